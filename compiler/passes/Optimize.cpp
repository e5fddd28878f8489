// SPDX-License-Identifier: MIT
//
// Runs LLVM's passes. BPF has no vectors and pays to verify each instruction,
// so nothing is vectorised and little is unrolled.

#include "Passes.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace anycall {

/// A call goes through the module, so more is worth inlining than natively.
constexpr int InlineThreshold = 500;
/// In unoptimised instructions, callees included.
constexpr unsigned InlinedSizeMax = 4000;
constexpr unsigned UnrolledSizeMax = 112;

static void run(Module &M, TargetMachine &Target,
                function_ref<ModulePassManager(PassBuilder &)> Build) {
  PipelineTuningOptions Tuning;
  Tuning.LoopInterleaving = Tuning.LoopVectorization = false;
  Tuning.SLPVectorization = Tuning.LoopUnrolling = false;
  Tuning.CallGraphProfile = false;
  Tuning.InlinerThreshold = InlineThreshold;

  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager Components;
  ModuleAnalysisManager Modules;
  PassBuilder Builder(&Target, Tuning);
  Builder.registerModuleAnalyses(Modules);
  Builder.registerCGSCCAnalyses(Components);
  Builder.registerFunctionAnalyses(Functions);
  Builder.registerLoopAnalyses(Loops);
  Builder.crossRegisterProxies(Loops, Functions, Components, Modules);

  Build(Builder).run(M, Modules);
}

void runPipeline(Module &M, TargetMachine &Target, StringRef Text) {
  run(M, Target, [&](PassBuilder &Builder) {
    ModulePassManager Passes;
    cantFail(Builder.parsePassPipeline(Passes, Text));
    return Passes;
  });
}

/// LLVM inlines a function with one caller whatever its size. That can make a
/// whole program one function, on which many passes take quadratic time.
static void limitInlining(Module &M) {
  CallGraph Graph(M);
  DenseMap<const Function *, uint64_t> Sizes;
  for (auto Component = scc_begin(&Graph); !Component.isAtEnd(); ++Component)
    for (CallGraphNode *Node : *Component) {
      Function *F = Node->getFunction();
      if (!F || F->isDeclaration())
        continue;
      uint64_t Size = F->getInstructionCount();
      for (const auto &[Call, Callee] : *Node)
        Size += Sizes.lookup(Callee->getFunction());
      if (Size > InlinedSizeMax && !F->hasFnAttribute(Attribute::AlwaysInline))
        F->addFnAttr(Attribute::NoInline);
      else
        Sizes[F] = Size;
    }
}

void optimize(Module &M, TargetMachine &Target) {
  runPipeline(M, Target, "globaldce");
  limitInlining(M);
  // Naming this pipeline in text would turn the vectorisers back on.
  run(M, Target, [](PassBuilder &Builder) {
    return Builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2);
  });
}

/// Unrolling lets neighbouring accesses share one test of their address, and
/// all share the loop's bookkeeping. That is most of a short scanning loop.
static unsigned unrollCount(const Loop &L) {
  if (!L.isInnermost() ||
      getBooleanLoopAttribute(&L, "llvm.loop.unroll.disable"))
    return 1;
  unsigned Size = 0;
  bool Scans = false;
  for (const BasicBlock *Block : L.blocks())
    for (const Instruction &I : Block->instructionsWithoutDebug()) {
      // Each copy of a choice would double the verifier's work.
      if (isa<CallBase, SelectInst>(I) ||
          (isa<PHINode>(I) && Block != L.getHeader()) ||
          (I.isTerminator() && count_if(successors(Block), [&](auto *S) {
                                 return L.contains(S);
                               }) > 1))
        return 1;
      const Value *Address = getLoadStorePointerOperand(&I);
      Scans |= Address && !L.isLoopInvariant(Address);
      Size += !isa<PHINode>(I);
    }
  return Scans && Size * 8 <= UnrolledSizeMax ? 8 : 1;
}

static void requestUnrolling(Function &F) {
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  for (Loop *L : Loops.getLoopsInPreorder()) {
    unsigned Count = unrollCount(*L);
    L->setLoopID(nullptr);
    if (Count > 1)
      addStringMetadataToLoop(L, "llvm.loop.unroll.count", Count);
    else
      L->setLoopAlreadyUnrolled();
  }
}

void optimizeLowered(Module &M, TargetMachine &Target) {
  const std::string Tidy =
      "early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
  runPipeline(M, Target,
              "cgscc(inline),globaldce,function(sroa," + Tidy +
                  ",loop-simplify)");
  for (Function &F : M)
    if (!F.isDeclaration())
      requestUnrolling(F);
  runPipeline(M, Target, "function(loop-unroll<O2>," + Tidy + ")");
}

} // namespace anycall
