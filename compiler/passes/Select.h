// SPDX-License-Identifier: MIT
//
// Finds the functions that should run in the kernel.

#ifndef ANYCALL_PASSES_SELECT_H
#define ANYCALL_PASSES_SELECT_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace anycall {

/// Returns the functions marked ANYCALL, and removes the marks.
llvm::SmallVector<llvm::Function *> takeMarks(llvm::Module &M);

struct Recommendation {
  std::string Function;
  std::string File; ///< Empty if the profiled program had no debug information.
  std::string Through; ///< The callees that made its calls, between spaces.
  std::optional<int64_t> Saved; ///< Kernel entries, in the recorded run.
};

/// On a function chosen from a profile: its Recommendation::Through, if any.
constexpr llvm::StringLiteral ThroughAttribute = "anycall-through";
/// Likewise its Recommendation::Saved.
constexpr llvm::StringLiteral SavedAttribute = "anycall-saved";

/// Reads the recommendations in a file that "anycall profile" wrote.
llvm::Expected<std::vector<Recommendation>> readProfile(llvm::StringRef Path);

/// Tells which code comes to make system calls within a few calls.
class SystemCallReach {
public:
  /// \p MayReach decides for the calls whose callee has no body in \p M.
  SystemCallReach(llvm::Module &M,
                  std::function<bool(const llvm::CallBase &)> MayReach);

  bool reaches(const llvm::Function &F) const { return Reaching.contains(&F); }
  bool reaches(const llvm::CallBase &Call) const;
  bool reachesInLoop(const llvm::Function &F) const;

private:
  std::function<bool(const llvm::CallBase &)> MayReach;
  llvm::DenseSet<const llvm::Function *> Reaching;
};

} // namespace anycall

#endif // ANYCALL_PASSES_SELECT_H
