// SPDX-License-Identifier: MIT

#include "Machine.h"
#include "program.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

namespace anycall {

FunctionCallee errnoLocation(Module &M) {
  return M.getOrInsertFunction("__errno_location",
                               PointerType::getUnqual(M.getContext()));
}

Value *loadSlot(IRBuilder<> &B, Type *T, Value *Slot, bool Volatile) {
  Value *V = B.CreateAlignedLoad(slotType(T), Slot, Align(8), Volatile);
  return V->getType() == T ? V : B.CreateTrunc(V, T);
}

void storeSlot(IRBuilder<> &B, Value *V, Value *Slot) {
  Type *T = slotType(V->getType());
  B.CreateAlignedStore(V->getType() == T ? V : B.CreateZExt(V, T), Slot,
                       Align(8));
}

Machine::Machine(const Plans &All, const Plan &P, Function &Out)
    : All(All), P(P), Out(Out),
      B(BasicBlock::Create(Out.getContext(), "", &Out)) {}

BasicBlock *Machine::newBlock(bool Cold) {
  return BasicBlock::Create(Out.getContext(), "", &Out,
                            Cold ? nullptr : B.GetInsertBlock()->getNextNode());
}

void Machine::unlikely(Value *Condition, function_ref<void()> Then) {
  BasicBlock *Rest = newBlock(), *Aside = newBlock(/*Cold=*/true);
  B.CreateCondBr(Condition, Aside, Rest,
                 MDBuilder(Out.getContext()).createUnlikelyBranchWeights());
  B.SetInsertPoint(Aside);
  Then();
  if (!B.GetInsertBlock()->getTerminator())
    B.CreateBr(Rest);
  B.SetInsertPoint(Rest);
}

Value *Machine::offset(Value *Pointer, uint64_t Bytes) {
  return Bytes ? B.CreatePtrAdd(Pointer, B.getInt64(Bytes)) : Pointer;
}

Value *Machine::loadWord(Value *Pointer, uint64_t Offset) {
  return loadSlot(B, B.getInt64Ty(), offset(Pointer, Offset));
}

Value *Machine::self() {
  return loadWord(inFrame(offsetof(anycall_frame, self)));
}

AllocaInst *Machine::newVariable(Type *T) {
  BasicBlock &Entry = Out.getEntryBlock();
  return Variables.emplace_back(
      IRBuilder<>(&Entry, Entry.begin()).CreateAlloca(T));
}

AllocaInst *Machine::registerOf(const Value *V) {
  AllocaInst *&Register = Registers[V];
  if (!Register)
    Register = newVariable(V->getType());
  return Register;
}

Value *Machine::read(Value *V) {
  if (auto *C = dyn_cast<Constant>(V))
    return constant(C);
  if (!isa<Instruction, Argument>(V))
    return V;
  if (Value *Known = Defined.lookup(V))
    return Known;
  if (P.Homed.contains(V))
    return loadSlot(B, V->getType(), inFrame(P.Slots.lookup(V)));
  if (P.InRegisters.contains(V))
    return B.CreateLoad(V->getType(), registerOf(V));
  // What has no storage is the address of a local variable.
  Value *Address =
      B.CreateAdd(self(), B.getInt64(P.frameOffset(V).value_or(0)));
  return B.CreateIntToPtr(Address, V->getType());
}

void Machine::define(Instruction &I, Value *V) {
  if (P.Homed.contains(&I))
    storeSlot(B, V, inFrame(P.Slots.lookup(&I)));
  else if (P.InRegisters.contains(&I))
    B.CreateStore(V, registerOf(&I));
  if (!isa<PHINode>(I))
    Defined[&I] = V;
}

Instruction *Machine::copy(Instruction &I) {
  Instruction *Copy = I.clone();
  // Poison must not let either back end assume what the other does not.
  Copy->dropPoisonGeneratingFlags();
  Copy->dropUnknownNonDebugMetadata();
  auto *Call = dyn_cast<CallInst>(Copy);
  for (Use &Operand : Copy->operands())
    if (!Call || !Call->isCallee(&Operand) || !isa<Function>(Operand))
      Operand = read(Operand);
  if (Call)
    Call->setTailCallKind(CallInst::TCK_None);
  return Copy;
}

Value *Machine::convertResult(Instruction &Call, const SystemCall &How,
                              Value *Raw,
                              function_ref<void(Value *)> SetErrno) {
  AllocaInst *Result = newVariable(Call.getType());
  B.CreateStore(B.CreateTrunc(Raw, Call.getType()), Result);
  // The bound also takes in ANYCALL_STOPPED, so that success costs one test.
  unlikely(B.CreateICmpUGE(Raw, B.getInt64(-4096)), [&] {
    SetErrno(Raw);
    if (B.GetInsertBlock()->getTerminator())
      return;
    B.CreateStore(How.Result == SystemCall::Positive
                      ? B.CreateNeg(B.CreateTrunc(Raw, Call.getType()))
                      : Constant::getAllOnesValue(Call.getType()),
                  Result);
  });
  return B.CreateLoad(Call.getType(), Result);
}

void Machine::spill(const BasicBlock *Block) {
  for (Value *V : P[Block].Live)
    storeSlot(B, B.CreateLoad(V->getType(), registerOf(V)),
              inFrame(P.Slots.lookup(V)));
}

void Machine::reload(const BasicBlock *Block) {
  Defined.clear();
  // Volatile, so that the whole slot is loaded. The verifier must know nothing
  // about a loop's first values, or it would follow the loop round by round.
  for (Value *V : P[Block].Live)
    B.CreateStore(loadSlot(B, V->getType(), inFrame(P.Slots.lookup(V)), true),
                  registerOf(V));
}

/// The start and the limit of the free part of the stack's current chunk.
std::pair<Value *, Value *> Machine::freeSpan() {
  if (P.Span) {
    Value *Span = inFrame(P.Variables.lookup(P.Span));
    return {loadWord(Span, offsetof(anycall_span, start)),
            loadWord(Span, offsetof(anycall_span, limit))};
  }
  return {B.CreateAdd(self(), B.getInt64(P.FrameSize)),
          loadWord(inFrame(offsetof(anycall_frame, limit)))};
}

/// Returns a span that has \p Size bytes, in this chunk or the next.
std::pair<Value *, Value *> Machine::reserve(Value *Size) {
  AllocaInst *Start = newVariable(B.getInt64Ty()),
             *Limit = newVariable(B.getInt64Ty());
  auto Lacks = [&](std::pair<Value *, Value *> Span) {
    B.CreateStore(Span.first, Start);
    B.CreateStore(Span.second, Limit);
    return B.CreateICmpULT(B.CreateSub(Span.second, Span.first), Size);
  };
  std::pair<Value *, Value *> Own = freeSpan();
  auto NextSpan = [&]() -> std::pair<Value *, Value *> {
    Value *Span = reach(Own.second);
    return {loadWord(Span, offsetof(anycall_span, start)),
            loadWord(Span, offsetof(anycall_span, limit))};
  };

  unlikely(Lacks(Own), [&] {
    unlikely(Lacks(NextSpan()), [&] {
      grow(Own.second, Size);
      if (!B.GetInsertBlock()->getTerminator())
        Lacks(NextSpan());
    });
  });
  return {B.CreateLoad(B.getInt64Ty(), Start),
          B.CreateLoad(B.getInt64Ty(), Limit)};
}

Value *Machine::emitReserve(AllocaInst &Variable) {
  uint64_t Unit =
      P.F.getDataLayout().getTypeAllocSize(Variable.getAllocatedType());
  uint64_t Alignment =
      std::max<uint64_t>(Variable.getAlign().value(), ANYCALL_FRAME_ALIGN);
  auto RoundUp = [&](Value *V, uint64_t To) {
    return B.CreateAnd(B.CreateAdd(V, B.getInt64(To - 1)), -To);
  };
  Value *Count =
      B.CreateZExtOrTrunc(read(Variable.getArraySize()), B.getInt64Ty());
  Value *Size =
      RoundUp(B.CreateMul(Count, B.getInt64(Unit)), ANYCALL_FRAME_ALIGN);
  auto [Start, Limit] =
      reserve(B.CreateAdd(Size, B.getInt64(Alignment - ANYCALL_FRAME_ALIGN)));

  Start = RoundUp(Start, Alignment);
  Value *Span = inFrame(P.Variables.lookup(P.Span));
  storeSlot(B, B.CreateAdd(Start, Size),
            offset(Span, offsetof(anycall_span, start)));
  storeSlot(B, Limit, offset(Span, offsetof(anycall_span, limit)));
  return B.CreateIntToPtr(Start, B.getPtrTy());
}

void Machine::emitCall(CallInst &Call) {
  const Plan &Callee = All.at(Call.getCalledFunction());
  auto [Start, Limit] = reserve(B.getInt64(Callee.FrameSize));
  Value *Frame = reach(Start), *Self = self();
  auto Set = [&](uint64_t Offset, Value *V) {
    storeSlot(B, V, offset(Frame, Offset));
  };

  Set(offsetof(anycall_frame, self), Start);
  Set(offsetof(anycall_frame, limit), Limit);
  Set(offsetof(anycall_frame, caller), Self);
  Set(offsetof(anycall_frame, resume),
      B.getInt32(P.point(Current->getSingleSuccessor())));
  if (!Call.getType()->isVoidTy())
    Set(offsetof(anycall_frame, result),
        B.CreateAdd(Self, B.getInt64(P.Slots.lookup(&Call))));
  for (auto [Parameter, Argument] : zip(Callee.F.args(), Call.args()))
    Set(Callee.Slots.lookup(&Parameter), read(Argument));
  transfer(B.getInt32(Callee.entry()), Start);
}

void Machine::emitReturn(ReturnInst &Return) {
  if (Value *Result = Return.getReturnValue()) {
    Value *Slot = reach(loadWord(inFrame(offsetof(anycall_frame, result))));
    storeSlot(B, read(Result), Slot);
  }
  Value *Point =
      loadSlot(B, B.getInt32Ty(), inFrame(offsetof(anycall_frame, resume)));
  transfer(Point, loadWord(inFrame(offsetof(anycall_frame, caller))));
}

void Machine::emitEdge(BasicBlock *From, BasicBlock *To) {
  // Phis take their values all at once.
  SmallVector<std::pair<PHINode *, Value *>> Copies;
  for (PHINode &Phi : To->phis())
    if (Value *Incoming = Phi.getIncomingValueForBlock(From); Incoming != &Phi)
      Copies.push_back({&Phi, read(Incoming)});
  for (auto [Phi, V] : Copies)
    define(*Phi, V);
  jump(From, To);
}

void Machine::emitBranch(Instruction &Branch) {
  if (BasicBlock *Only = Current->getUniqueSuccessor())
    return emitEdge(Current, Only);

  // Blocks are laid out as they are made, so the edge that stays in a tight
  // loop, or else leads to the next block, must be the one to fall through.
  MapVector<BasicBlock *, BasicBlock *> Edges;
  const BlockPlan &Own = P[Current];
  Instruction *Copy = B.Insert(copy(Branch));
  for (unsigned I = 0; I < Copy->getNumSuccessors(); ++I) {
    BasicBlock *To = Copy->getSuccessor(I), *&Edge = Edges[To];
    if (!Edge)
      Edge = newBlock(Own.Tight ? P[To].Tight != Own.Tight
                                : P[To].Position != Own.Position + 1);
    Copy->setSuccessor(I, Edge);
  }
  for (auto [To, Edge] : Edges) {
    B.SetInsertPoint(Edge);
    emitEdge(Current, To);
  }
}

void Machine::emitBlock(BasicBlock *Block) {
  Current = Block;
  Defined.clear();
  for (Instruction &I : make_range(Block->getFirstNonPHIIt(), Block->end())) {
    Operation Op = classify(I);
    if (calleeOf(I))
      return emitCall(cast<CallInst>(I));
    if (auto *Return = dyn_cast<ReturnInst>(&I))
      return emitReturn(*Return);
    if (isa<BranchInst, SwitchInst>(I))
      return emitBranch(I);

    if (&I == P.Span) {
      Value *Span = inFrame(P.Variables.lookup(&I));
      storeSlot(B, B.CreateAdd(self(), B.getInt64(P.FrameSize)),
                offset(Span, offsetof(anycall_span, start)));
      storeSlot(B, loadWord(inFrame(offsetof(anycall_frame, limit))),
                offset(Span, offsetof(anycall_span, limit)));
    } else if (Op != Operation::Local) {
      Value *V = Op == Operation::Reserve ? emitReserve(cast<AllocaInst>(I))
                                          : operate(I, Op);
      if (!I.getType()->isVoidTy())
        define(I, V);
    }
  }
}

void Machine::finish() {
  for (BasicBlock &Block : Out)
    if (!Block.getTerminator())
      new UnreachableInst(Out.getContext(), &Block);
  removeUnreachableBlocks(Out);
  DominatorTree Dominators(Out);
  PromoteMemToReg(Variables, Dominators);
  for (BasicBlock &Block : Out)
    ConstantFoldTerminator(&Block, true);
  removeUnreachableBlocks(Out);
  for (BasicBlock &Block : make_early_inc_range(Out))
    MergeBlockIntoPredecessor(&Block);
}

} // namespace anycall
