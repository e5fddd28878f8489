// SPDX-License-Identifier: MIT
//
// Guesses which code of an unmarked function is worth loading. Verifying an
// instruction costs as much as running it thousands of times, and most of a
// real program is set-up and error handling. Those nearly always call something
// that leaves the kernel, so the *hot* blocks are the ones on paths that don't.

#ifndef ANYCALL_PASSES_HOT_H
#define ANYCALL_PASSES_HOT_H

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/InstrTypes.h"

namespace anycall {

using BlockSet = llvm::DenseSet<const llvm::BasicBlock *>;

/// True for the functions of libc that can run in the kernel.
bool isKernelLibc(const llvm::Function &F);

class HotPaths {
public:
  explicit HotPaths(const llvm::Module &M);

  /// True if \p F cannot return without having left the kernel.
  bool alwaysLeaves(const llvm::Function &F) const {
    return Leaving.contains(&F);
  }
  /// The blocks on the way from the entry to a return.
  BlockSet throughBody(const llvm::Function &F) const;
  /// The blocks on the way round a loop from one wanted call to the next.
  BlockSet
  roundLoops(const llvm::Function &F,
             llvm::function_ref<bool(const llvm::CallBase &)> Wanted) const;

private:
  bool leaves(const llvm::BasicBlock &Block) const;

  llvm::DenseSet<const llvm::Function *> Leaving;
};

} // namespace anycall

#endif // ANYCALL_PASSES_HOT_H
