// SPDX-License-Identifier: MIT
//
// Usage: anycall-opt PASS LIBC FILE
// Runs one of anycall-ld's passes over a file, and prints the result. The file
// is IR, except that "merge" takes records and "converge" bytecode.
// External functions whose name starts with "root" count as marked.

#include "Emit.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace anycall;

static void runMachines(StringRef Pass, Module &M) {
  Plans All;
  std::vector<const Plan *> Order;
  unsigned Count = 0;
  for (Function &F : M)
    if (!F.isDeclaration())
      Order.push_back(&All.try_emplace(&F, F, Count).first->second);

  Module BPF("bpf", M.getContext());
  Addresses Tables;
  for (const Plan *P : Order) {
    if (Pass == "plan")
      P->print(outs());
    else if (Pass == "native")
      outs() << *buildNativeMachine(All, *P);
    else
      outs() << *buildBPFMachine(All, *P, P->FirstProgram, BPF, Tables);
  }
  if (verifyModule(BPF, &errs()))
    exit(1);
}

int main(int Count, char **Arguments) {
  if (Count != 4)
    return 2;
  StringRef Pass = Arguments[1];
  Options Opts;
  Opts.LibcPath = Arguments[2];
  LLVMContext Context;
  ExitOnError Check;
  auto File = Check(errorOrToExpected(MemoryBuffer::getFile(Arguments[3])));
  if (Pass == "merge") {
    outs() << *Check(merge(File->getBuffer(), Context, Opts)).Code;
    return 0;
  }
  if (Pass == "converge") {
    outs() << Check(converge(File->getBuffer(), Arities()));
    return 0;
  }

  SMDiagnostic Problem;
  Program P{parseIR(*File, Problem, Context), {}, {}};
  if (!P.Code) {
    Problem.print("anycall-opt", errs());
    return 1;
  }
  Module &M = *P.Code;

  if (Pass == "closure") {
    for (Function &F : M) {
      if (F.getName().starts_with("root"))
        P.Roots.push_back({&F, "", "", "", Choice::Marked, {}, CallingConv::C});
      if (F.hasAddressTaken())
        P.AddressTaken.insert(F.getName());
    }
    takeClosure(P);
  } else if (Pass == "lower-libc") {
    Check(lowerLibc(M, Opts));
  } else if (Pass == "optimize") {
    auto Target = Check(createTarget(M.getTargetTriple(), "x86-64"));
    optimize(M, *Target);
    optimizeLowered(M, *Target);
  } else if (Pass == "legalize" || Pass == "offsets") {
    for (Function &F : M)
      if (!F.isDeclaration())
        Pass == "legalize" ? legalize(F) : sinkOffsets(F);
  } else {
    runMachines(Pass, M);
    return verifyModule(M, &errs());
  }
  outs() << M;
  return verifyModule(M, &errs());
}
