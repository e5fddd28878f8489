// SPDX-License-Identifier: MIT
//
// Gives each function that a root may call a private body, and leaves its name
// to stand for its address. A call through a pointer becomes a search among the
// functions that the pointer may name, and failing that a native call.
//
// A marked function takes along all that it calls. One that the compiler chose
// takes only what its hot blocks call (Hot.h), and calls the rest natively.
//
// A candidate may be a program's main loop, which cannot leave the slower
// native machine however much it loses. So once it is demoted, it calls plain
// functions for the inner loops, and those decide for themselves. That choice
// slows the loop around it, so small callees, which are mostly retries, do not
// get it.

#include "Hot.h"
#include "Operation.h"
#include "Passes.h"
#include "Select.h"
#include "SystemCalls.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include <deque>
#include <map>

using namespace llvm;

namespace anycall {
namespace {

/// A search of more functions than this costs as much as leaving the kernel.
constexpr unsigned TargetsMax = 256;
/// How many unoptimised instructions the functions that nobody marked may
/// bring along. Each costs load time.
constexpr unsigned AutomaticBudget = 20000;

class Closure {
public:
  explicit Closure(Program &P);
  void run();

private:
  FunctionType *signatureOf(const CallBase &Call) const;
  SmallVector<Function *> targetsOf(const CallBase &Call) const;
  bool wants(Function &F);
  Function *bodyOf(Function &F);
  void adopt(Function &Body);
  Function *dispatcherFor(CallBase &Call);
  void redirect(CallBase &Call);
  void drain();
  void analyse();
  BlockSet hotLoops(const HotPaths &Paths, const Function &F) const;
  bool isIdle(const CallBase &Call) const;

  Program &P;
  Module &M;
  /// The functions that a pointer may name, by type.
  DenseMap<FunctionType *, SmallVector<Function *>> Pointees;
  DenseMap<Function *, Function *> Bodies;
  std::map<std::tuple<Type *, Type *, void *, unsigned>, Function *>
      Dispatchers;
  std::deque<Function *> Pending;
  std::optional<SystemCallReach> Reach;
  /// The calls and the callees that are not worth following.
  DenseSet<const CallBase *> Cold;
  DenseSet<const Function *> Unwanted;
  /// The large functions that have a hot loop of system calls.
  DenseSet<const Function *> Looping;
  /// Set once the marked functions have all that they call.
  bool Selective = false;
  /// Set once the profiled ones have too.
  bool Guessing = false;
  unsigned Spent = 0;
};

} // namespace

Closure::Closure(Program &P) : P(P), M(*P.Code) {
  for (Function &F : M)
    if (P.AddressTaken.contains(F.getName()) &&
        (!F.isDeclaration() || isKernelLibc(F)))
      Pointees[F.getFunctionType()].push_back(&F);
}

/// Unlike the call's own type, this names the variadic arguments too.
FunctionType *Closure::signatureOf(const CallBase &Call) const {
  SmallVector<Type *> Types;
  for (Value *Argument : Call.args())
    Types.push_back(Argument->getType());
  return FunctionType::get(Call.getType(), Types, false);
}

SmallVector<Function *> Closure::targetsOf(const CallBase &Call) const {
  SmallVector<Function *> Targets = Pointees.lookup(signatureOf(Call));
  if (Call.getFunctionType()->isVarArg())
    append_range(Targets, Pointees.lookup(Call.getFunctionType()));
  if (Targets.size() > TargetsMax)
    Targets.clear();
  return Targets;
}

/// No symbol names a native copy of such a function.
static bool needsBody(const Function &F) {
  return F.hasLocalLinkage() || F.hasAvailableExternallyLinkage();
}

bool Closure::wants(Function &F) {
  if (!Selective || needsBody(F))
    return true;
  unsigned Size = F.getInstructionCount();
  if (Unwanted.contains(&F) || Spent + Size > AutomaticBudget)
    return false;
  Spent += Size;
  return true;
}

/// Frames have no calling convention, so the callee copies a byval argument.
void Closure::adopt(Function &Body) {
  Bodies[&Body] = &Body;
  Pending.push_back(&Body);
  for (auto Kind : {Attribute::OptimizeNone, Attribute::NoInline,
                    Attribute::MinSize, Attribute::OptimizeForSize})
    Body.removeFnAttr(Kind);
  // A lookup table would be memory outside the window.
  Body.addFnAttr("no-jump-tables", "true");
  Body.setCallingConv(CallingConv::C);

  IRBuilder<> B(&Body.getEntryBlock(), Body.getEntryBlock().begin());
  for (Argument &A : Body.args()) {
    Type *Copied = A.getParamByValType();
    if (!Copied)
      continue;
    AllocaInst *Copy = B.CreateAlloca(Copied);
    Copy->setAlignment(
        std::max(Copy->getAlign(), A.getParamAlign().valueOrOne()));
    A.replaceAllUsesWith(Copy);
    B.CreateMemCpy(Copy, Copy->getAlign(), &A, Align(1),
                   M.getDataLayout().getTypeAllocSize(Copied));
    A.removeAttr(Attribute::ByVal);
    A.removeAttr(Attribute::Alignment);
  }
}

Function *Closure::bodyOf(Function &F) {
  if (Function *Known = Bodies.lookup(&F))
    return Known;
  if (F.isDeclaration() || !wants(F))
    return nullptr;

  Function *Body = &F;
  if (!F.hasLocalLinkage()) {
    Body = Function::Create(F.getFunctionType(), GlobalValue::InternalLinkage,
                            F.getName() + ".body", M);
    Body->setAttributes(F.getAttributes());
    Body->setSubprogram(F.getSubprogram());
    Body->splice(Body->begin(), &F);
    for (auto [Old, New] : zip(F.args(), Body->args()))
      Old.replaceAllUsesWith(&New);
    F.deleteBody();
  }
  adopt(*Body);
  return Bodies[&F] = Body;
}

static void callBody(CallBase &Call, Function &Body) {
  Call.setCalledFunction(&Body);
  Call.setCallingConv(CallingConv::C);
  Call.setAttributes({});
  cast<CallInst>(Call).setTailCallKind(CallInst::TCK_None);
}

/// Adds a copy of \p Call that is made in its place after a demotion.
static void addPlainTwin(CallBase &Call) {
  IRBuilder<> B(&Call);
  CallInst *Demoted = B.CreateCall(
      Call.getModule()->getOrInsertFunction(DemotedName, B.getInt1Ty()));
  Demoted->setOnlyAccessesInaccessibleMemory();
  Demoted->setDoesNotThrow();
  Instruction *Then = nullptr, *Else = nullptr;
  SplitBlockAndInsertIfThenElse(Demoted, &Call, &Then, &Else);

  auto *Twin = cast<CallInst>(Call.clone());
  Twin->addFnAttr(Attribute::get(B.getContext(), TwinAttribute));
  Twin->setTailCallKind(CallInst::TCK_None);
  Twin->insertBefore(Then);
  if (!Call.use_empty()) {
    PHINode *Result = IRBuilder<>(&Call).CreatePHI(Call.getType(), 2);
    Call.replaceAllUsesWith(Result);
    Result->addIncoming(Twin, Then->getParent());
    Result->addIncoming(&Call, Else->getParent());
  }
  Call.moveBefore(Else);
}

/// Returns a function of the pointer and then the arguments of \p Call.
Function *Closure::dispatcherFor(CallBase &Call) {
  FunctionType *Signature = signatureOf(Call);
  Function *&Dispatcher = Dispatchers[{Signature, Call.getFunctionType(),
                                       Call.getAttributes().getRawPointer(),
                                       Call.getCallingConv()}];
  if (Dispatcher)
    return Dispatcher;

  IRBuilder<> B(M.getContext());
  SmallVector<Type *> Types{B.getPtrTy()};
  append_range(Types, Signature->params());
  Dispatcher = Function::Create(FunctionType::get(Call.getType(), Types, false),
                                GlobalValue::InternalLinkage, "dispatch", M);
  Dispatcher->addFnAttrs(
      AttrBuilder(M.getContext(),
                  Call.getFunction()->getAttributes().getFnAttrs())
          .removeAttribute(Attribute::NoReturn)
          .removeAttribute(Attribute::Memory)
          .removeAttribute(Attribute::AllocSize)
          .removeAttribute(Attribute::AlwaysInline));
  Value *Pointer = Dispatcher->getArg(0);
  SmallVector<Value *> Arguments(
      drop_begin(make_pointer_range(Dispatcher->args())));
  auto NewBlock = [&] {
    return BasicBlock::Create(M.getContext(), "", Dispatcher);
  };
  auto CallAndReturn = [&](Value *Callee) {
    CallInst *Inner = B.CreateCall(Call.getFunctionType(), Callee, Arguments);
    Inner->setAttributes(Call.getAttributes());
    Inner->setCallingConv(Call.getCallingConv());
    B.CreateRet(Inner->getType()->isVoidTy() ? nullptr : Inner);
    return Inner;
  };

  B.SetInsertPoint(NewBlock());
  for (Function *Target : targetsOf(Call)) {
    Function *Body = bodyOf(*Target);
    if (!Body && !isKernelLibc(*Target))
      continue;
    BasicBlock *Match = NewBlock(), *Next = NewBlock();
    B.CreateCondBr(B.CreateICmpEQ(Pointer, Target), Match, Next);
    B.SetInsertPoint(Match);
    CallInst *Inner = CallAndReturn(Target);
    if (Body)
      callBody(*Inner, *Body);
    B.SetInsertPoint(Next);
  }
  // Merging the calls would undo the search.
  CallAndReturn(Pointer)->addFnAttr(Attribute::NoMerge);
  return Dispatcher;
}

void Closure::redirect(CallBase &Call) {
  if (auto *Callee = dyn_cast<Function>(Call.getCalledOperand())) {
    Function *Body = Callee->getFunctionType() == signatureOf(Call)
                         ? bodyOf(*Callee)
                         : nullptr;
    if (Body && Guessing && Looping.contains(Callee))
      addPlainTwin(Call);
    if (Body)
      callBody(Call, *Body);
    return;
  }
  if (Call.isInlineAsm() || targetsOf(Call).empty())
    return;
  SmallVector<Value *> Arguments{Call.getCalledOperand()};
  append_range(Arguments, Call.args());
  Call.replaceAllUsesWith(
      IRBuilder<>(&Call).CreateCall(dispatcherFor(Call), Arguments));
  Call.eraseFromParent();
}

/// False if a profile shows that \p Callee made none of \p Caller's calls.
static bool mayBeBusy(const Function &Caller, const Function &Callee) {
  Attribute Through = Caller.getFnAttribute(ThroughAttribute);
  Attribute Local = Callee.getFnAttribute("anycall-name");
  return !Through.isValid() ||
         is_contained(split(Through.getValueAsString(), ' '),
                      Local.isValid() ? Local.getValueAsString()
                                      : Callee.getName());
}

BlockSet Closure::hotLoops(const HotPaths &Paths, const Function &F) const {
  return Paths.roundLoops(
      F, [&](const CallBase &Call) { return Reach->reaches(Call); });
}

/// Bodies move as they are taken, so all is worked out first.
void Closure::analyse() {
  // Two passes, so that the second can see through pointers.
  SystemCallReach Direct(M, [](const CallBase &) { return false; });
  Reach.emplace(M, [this, Direct](const CallBase &Call) {
    return Call.isIndirectCall() && any_of(targetsOf(Call), [&](Function *F) {
             return Direct.reaches(*F) || isSystemCallFunction(F->getName());
           });
  });
  HotPaths Paths(M);
  erase_if(P.Roots, [&](const Root &R) {
    return R.Why == Choice::Candidate && hotLoops(Paths, *R.Body).empty();
  });
  DenseSet<const Function *> Roots;
  for (const Root &R : P.Roots)
    Roots.insert(R.Body);

  for (const Function &F : M) {
    if (F.isDeclaration())
      continue;
    BlockSet Hot = hotLoops(Paths, F);
    bool Large = F.getInstructionCount() > SmallFunction;
    if (Large && !Hot.empty() && !needsBody(F))
      Looping.insert(&F);
    // A function that only computes is best left to run natively, at full
    // speed.
    if (Hot.empty() && (Paths.alwaysLeaves(F) || (Large && !Reach->reaches(F))))
      Unwanted.insert(&F);
    if (Hot.empty() || !Roots.contains(&F))
      set_union(Hot, Paths.throughBody(F));
    // A profile knows better than a guess.
    bool Everywhere = Hot.empty() && Roots.contains(&F);
    for (const Instruction &I : instructions(F))
      if (const auto *Call = dyn_cast<CallBase>(&I);
          Call &&
          (!(Everywhere || Hot.contains(I.getParent())) || isIdle(*Call)))
        Cold.insert(Call);
  }
}

/// True if a profile shows that \p Call made no system calls, and it is large.
bool Closure::isIdle(const CallBase &Call) const {
  auto Idle = [&](const Function *Callee) {
    return !mayBeBusy(*Call.getFunction(), *Callee) &&
           Callee->getInstructionCount() > SmallFunction;
  };
  if (const Function *Callee = Call.getCalledFunction())
    return Idle(Callee);
  SmallVector<Function *> Targets = targetsOf(Call);
  return any_of(Targets, Idle) && none_of(Targets, [&](const Function *F) {
           return mayBeBusy(*Call.getFunction(), *F);
         });
}

void Closure::drain() {
  for (; !Pending.empty(); Pending.pop_front())
    for (Instruction *I :
         to_vector(make_pointer_range(instructions(*Pending.front())))) {
      auto *Call = dyn_cast<CallBase>(I);
      if (!Call)
        continue;
      const Function *Callee = Call->getCalledFunction();
      if (!Cold.erase(Call) || !Selective || (Callee && needsBody(*Callee)))
        redirect(*Call);
    }
}

void Closure::run() {
  if (any_of(P.Roots, [](const Root &R) { return R.Why != Choice::Marked; }))
    analyse();
  for (Root &R : P.Roots)
    if (R.Why == Choice::Marked)
      adopt(*R.Body);
  drain();

  // Small candidates go first, so that one huge function cannot use the budget.
  Selective = true;
  std::multimap<std::pair<Choice, unsigned>, Function *> Chosen;
  for (Root &R : P.Roots)
    if (R.Why != Choice::Marked)
      Chosen.insert({{R.Why, R.Body->getInstructionCount()}, R.Body});
  for (auto [Key, Body] : Chosen) {
    auto [Why, Size] = Key;
    Guessing = Why == Choice::Candidate;
    if (Guessing && Spent + Size > AutomaticBudget)
      break;
    Spent += Guessing ? Size : 0;
    adopt(*Body);
    drain();
  }
  erase_if(P.Roots, [&](const Root &R) { return !Bodies.contains(R.Body); });

  for (Function &F : M)
    if (!F.isDeclaration() && !F.hasLocalLinkage() && !Bodies.contains(&F))
      F.deleteBody();
}

void takeClosure(Program &P) { Closure(P).run(); }

} // namespace anycall
