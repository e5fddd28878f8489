// SPDX-License-Identifier: MIT
//
// From the records of a linked file to the object that completes it. In order:
//
//   Merge      one module, whose data is that of the objects already compiled
//   Closure    private copies of the chosen functions and all that they call
//   Optimize   LLVM's own pipeline
//   LowerLibc  mem* and str* become loops
//   Legalize   what BPF lacks becomes what it has, where that is cheap
//   Offsets    constant offsets move to the accesses that use them
//   Plan       points, frames and programs
//   Machine    each function as BPF (BPFMachine) and as x86 (NativeMachine)
//   Converge   the bytecode's loops, tidied for the verifier
//   Emit       bytecode, thunks and the tables that the runtime reads

#ifndef ANYCALL_PASSES_PASSES_H
#define ANYCALL_PASSES_PASSES_H

#include "Record.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace anycall {

struct Options {
  std::string LibcPath;
  std::string Profile;
  /// Symbols that the user's link redirects with --wrap.
  llvm::StringSet<> Wrapped;
  /// The program uses pthread_cancel(), which cannot see a call in the kernel.
  bool Cancels = false;
  bool Remarks = false;
  /// The records are those of one object file, not of a whole link.
  bool Partial = false;
};

/// A function with a gate.
struct Root {
  llvm::Function *Body;
  std::string Name, Location, Gate;
  Choice Why;
  /// How the gate calls the thunk.
  llvm::AttributeList Attributes;
  llvm::CallingConv::ID Convention;
};

struct Program {
  std::unique_ptr<llvm::Module> Code;
  std::vector<Root> Roots;
  /// Functions that a pointer may point to.
  llvm::StringSet<> AddressTaken;
};

bool hasGates(llvm::StringRef Records);
llvm::Expected<Program> merge(llvm::StringRef Records, llvm::LLVMContext &,
                              const Options &);
void markKept(llvm::Module &, const Options &);

/// Drops the candidates that have no loop of system calls after all. Then the
/// only bodies left are those of the roots and their callees.
void takeClosure(Program &);

void runPipeline(llvm::Module &, llvm::TargetMachine &, llvm::StringRef Passes);
void optimize(llvm::Module &, llvm::TargetMachine &);
/// Inlines libc, and unrolls the loops that scan memory.
void optimizeLowered(llvm::Module &, llvm::TargetMachine &);

llvm::Error lowerLibc(llvm::Module &, const Options &);
void legalize(llvm::Function &);
void sinkOffsets(llvm::Function &);

void reportChoices(const Program &, const Options &);
void reportExits(const llvm::Module &, const Options &);

llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createTarget(llvm::StringRef Triple, llvm::StringRef CPU);

/// Runs everything up to and including Offsets.
llvm::Expected<Program> prepare(llvm::StringRef Records, llvm::LLVMContext &,
                                llvm::TargetMachine &, const Options &);
/// Runs the rest, and returns the object file.
llvm::Expected<std::string> emit(Program &, llvm::TargetMachine &);

} // namespace anycall

#endif // ANYCALL_PASSES_PASSES_H
