// SPDX-License-Identifier: MIT
//
// The machine that runs in the kernel. Every pointer of the user's is a plain
// number to it. It holds three kernel pointers, to the context, the window and
// the frame, and never stores or compares them.
//
// The process can change the context and the window at any time, and may not be
// trusted. So each address is masked into the window on every use, and the only
// dispatch is a tree of comparisons.

#include "Machine.h"
#include "program.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"
#include <anycall/abi.h>

using namespace llvm;

namespace anycall {
namespace {

/// What the offset field of a load or store can reach, less the largest slot.
constexpr uint64_t NearOffset = 32000;

class BPFMachine : public Machine {
public:
  BPFMachine(const Plans &All, const Plan &P, Function &Out, Addresses &Tables)
      : Machine(All, P, Out), Tables(Tables) {}
  void build(unsigned Program);

private:
  /// A versioned loop has both. All other code has only the first.
  enum Version { Fast, General };

  Value *reach(Value *Address) override;
  Value *inFrame(uint64_t Offset) override;
  Value *constant(Constant *C) override;
  Value *operate(Instruction &I, Operation Op) override;
  void jump(BasicBlock *From, BasicBlock *To) override;
  void transfer(Value *Point, Value *NewFrame) override;
  void grow(Value *, Value *) override { stop(); }

  Value *context(anycall_word Word) {
    return offset(Out.getArg(0), Word * 8UL);
  }
  Value *callModule(unsigned Index, ArrayRef<Value *> Arguments,
                    Type *Result = nullptr);
  Value *toWord(Value *V);
  Value *fromWord(Value *Word, Type *T);
  Value *threadAddress(Constant *Key);
  void exit(BasicBlock *Through, Value *Point);
  void stop();
  void stopIf(Value *Condition);
  void yield(BasicBlock *To);
  void repeat(const TightLoop &Loop);
  void guardLoop();

  Value *compute(Instruction &I);
  Value *accessDirectly(Instruction &I, Value *Pointer);
  Value *accessThroughModule(Instruction &I, Value *Address);
  Value *reachLocal(Value *Pointer);
  Value *access(Instruction &I);
  Value *swap(AtomicCmpXchgInst &I);
  Value *divide(Instruction &I);
  Value *systemCall(CallBase &Call);
  void emitVersion(BasicBlock *Block, Version Which);

  Addresses &Tables;
  Value *Window = nullptr, *Frame = nullptr;
  AllocaInst *NextPoint = nullptr, *Budget = nullptr;
  BasicBlock *Stop = nullptr, *Again = nullptr;
  Version Emitting = Fast;
  DenseMap<const BasicBlock *, BasicBlock *> Blocks[2];
  /// Where each entry starts, with all its values in the frame.
  DenseMap<const BasicBlock *, BasicBlock *> Entries;
  DenseMap<const Instruction *, Value *> Leaders;
  /// The pointers that the current block has masked.
  DenseMap<const Value *, Value *> Reached;
};

} // namespace

Value *BPFMachine::reach(Value *Address) {
  // In assembly, since LLVM would drop a mask that it can prove needless.
  auto *Type =
      FunctionType::get(B.getPtrTy(), {B.getInt64Ty(), B.getPtrTy()}, false);
  std::string Text =
      "$0 &= " + std::to_string(ANYCALL_WINDOW_SIZE - 1) + "\n$0 += $2";
  CallInst *Sum = B.CreateCall(InlineAsm::get(Type, Text, "=&r,0,r", false),
                               {Address, Window});
  Sum->setDoesNotAccessMemory();
  Sum->setDoesNotThrow();
  Sum->addFnAttr(Attribute::WillReturn);
  return Sum;
}

Value *BPFMachine::inFrame(uint64_t Offset) {
  return Offset < NearOffset ? offset(Frame, Offset)
                             : reach(B.CreateAdd(self(), B.getInt64(Offset)));
}

Value *BPFMachine::constant(Constant *C) {
  Type *T = C->getType();
  if (isa<UndefValue>(C))
    return Constant::getNullValue(T);
  if (isa<ConstantData>(C))
    return C;
  if (T->isIntegerTy() && T->getIntegerBitWidth() > 64) {
    Instruction *Expanded = cast<ConstantExpr>(C)->getAsInstruction();
    Value *V = compute(*Expanded);
    Expanded->deleteValue();
    return V;
  }
  if (T->isAggregateType()) {
    Value *Whole = Constant::getNullValue(T);
    for (unsigned I = 0; I < C->getNumOperands(); ++I)
      Whole =
          B.CreateInsertValue(Whole, constant(C->getAggregateElement(I)), I);
    return Whole;
  }

  // One entry serves all the addresses within a variable.
  APInt Offset(64, 0);
  if (T->isPointerTy())
    C = cast<Constant>(C->stripAndAccumulateConstantOffsets(P.F.getDataLayout(),
                                                            Offset, true));
  Value *Entry = offset(Window, Tables.Global.offsetOf(C));
  Value *V = loadSlot(B, T, Entry);
  return offset(V, Offset.getZExtValue());
}

Value *BPFMachine::threadAddress(Constant *Key) {
  Value *Table = loadWord(context(ANYCALL_WORD_THREAD));
  Value *Offset = B.getInt64(Tables.Thread.offsetOf(Key));
  return loadWord(reach(B.CreateAdd(Table, Offset)));
}

Value *BPFMachine::toWord(Value *V) {
  Type *T = V->getType();
  if (T->isPointerTy())
    return B.CreatePtrToInt(V, B.getInt64Ty());
  V = B.CreateBitCast(V, B.getIntNTy(T->getPrimitiveSizeInBits()));
  return B.CreateZExt(V, B.getInt64Ty());
}

Value *BPFMachine::fromWord(Value *Word, Type *T) {
  if (T->isPointerTy())
    return B.CreateIntToPtr(Word, T);
  return B.CreateBitCast(
      B.CreateTrunc(Word, B.getIntNTy(T->getPrimitiveSizeInBits())), T);
}

Value *BPFMachine::callModule(unsigned Index, ArrayRef<Value *> Arguments,
                              Type *Result) {
  SmallVector<Type *> Types(Arguments.size(), B.getInt64Ty());
  return B.CreateCall(
      FunctionType::get(Result ? Result : B.getInt64Ty(), Types, false),
      B.CreateIntToPtr(B.getInt64(ANYCALL_FN_BASE + Index), B.getPtrTy()),
      Arguments);
}

void BPFMachine::exit(BasicBlock *Through, Value *Point) {
  B.CreateStore(Point, NextPoint);
  B.CreateBr(Through);
}

/// Leaves the current block, from its start, to the native machine.
void BPFMachine::stop() {
  spill(Current);
  exit(Stop, B.getInt32(P.point(Current)));
}

void BPFMachine::stopIf(Value *Condition) {
  unlikely(Condition, [&] { stop(); });
}

void BPFMachine::yield(BasicBlock *To) {
  spill(To);
  exit(Again, B.getInt32(P.point(To)));
}

void BPFMachine::transfer(Value *Point, Value *NewFrame) {
  storeSlot(B, NewFrame, context(ANYCALL_WORD_FRAME));
  exit(Again, Point);
}

/// may_goto proves to the verifier that the loop ends, but only after millions
/// of rounds. Our own budget is there so that signals need not wait that long.
void BPFMachine::repeat(const TightLoop &Loop) {
  if (!Loop.Polls) {
    Value *Left =
        B.CreateSub(B.CreateLoad(B.getInt64Ty(), Budget), B.getInt64(1));
    B.CreateStore(Left, Budget);
    unlikely(B.CreateIsNull(Left), [&] { yield(Loop.Header); });
  }
  B.CreateBr(Blocks[Emitting][Loop.Header]);
}

/// At the top, where the verifier first comes knowing nothing: see
/// Converge.cpp.
void BPFMachine::guardLoop() {
  BasicBlock *Rest = newBlock(), *Spent = newBlock(/*Cold=*/true);
  auto *Type = FunctionType::get(B.getVoidTy(), false);
  B.CreateCallBr(Type, InlineAsm::get(Type, "may_goto ${0:l}", "!i", true),
                 Rest, {Spent});
  B.SetInsertPoint(Spent);
  yield(Current);
  B.SetInsertPoint(Rest);
}

void BPFMachine::jump(BasicBlock *From, BasicBlock *To) {
  const TightLoop *Loop = P[From].Tight;
  if (!P.isDirect(From, To))
    return yield(To);
  if (Loop && Loop->Header == To)
    return repeat(*Loop);
  if (P[To].IsEntry) {
    spill(To);
    B.CreateBr(Entries[To]);
  } else {
    B.CreateBr(Blocks[Loop && P[To].Tight == Loop ? Emitting : Fast][To]);
  }
}

Value *BPFMachine::compute(Instruction &I) {
  if (isa<FreezeInst>(I))
    return read(I.getOperand(0));
  Instruction *Copy = copy(I);
  if (isa<GetElementPtrInst>(I)) {
    // By the layout of x86-64, not of BPF.
    Value *Offset = emitGEPOffset(&B, P.F.getDataLayout(), Copy, true);
    Value *Sum = B.CreatePtrAdd(Copy->getOperand(0), Offset);
    Copy->deleteValue();
    return Sum;
  }
  if (auto *Call = dyn_cast<CallInst>(Copy)) {
    Call->setCalledFunction(Out.getParent()->getOrInsertFunction(
        Call->getCalledFunction()->getName(), Call->getFunctionType()));
    Call->setAttributes({});
    // The flag of these two allows poison.
    if (is_contained({Intrinsic::abs, Intrinsic::ctlz}, Call->getIntrinsicID()))
      Call->setArgOperand(1, B.getFalse());
  }
  return B.Insert(Copy);
}

static unsigned sizeOf(Instruction &Access) {
  return Access.getDataLayout().getTypeStoreSize(getLoadStoreType(&Access));
}

/// The claim of alignment is false, but the JIT for x86 does not need it.
Value *BPFMachine::accessDirectly(Instruction &I, Value *Pointer) {
  Type *Bits = B.getIntNTy(8 * sizeOf(I));
  if (auto *Load = dyn_cast<LoadInst>(&I))
    return fromWord(
        B.CreateAlignedLoad(Bits, Pointer, Align(sizeOf(I)), !Load->isSimple()),
        I.getType());
  Value *V = B.CreateTrunc(toWord(read(I.getOperand(0))), Bits);
  return B.CreateAlignedStore(V, Pointer, Align(sizeOf(I)), true);
}

Value *BPFMachine::accessThroughModule(Instruction &I, Value *Address) {
  unsigned Shift = Log2_32(sizeOf(I));
  if (isa<StoreInst>(I)) {
    Value *V = toWord(read(I.getOperand(0)));
    stopIf(
        B.CreateIsNotNull(callModule(ANYCALL_FN_STORE1 + Shift, {Address, V})));
    return nullptr;
  }
  Value *V = callModule(ANYCALL_FN_LOAD1 + Shift, Address);
  stopIf(B.CreateICmpEQ(V, B.getInt64(ANYCALL_FAULT)));
  return fromWord(V, I.getType());
}

/// The accesses of one block to the fields of one element share a mask.
Value *BPFMachine::reachLocal(Value *Pointer) {
  Value *Base = Pointer;
  uint64_t Offset = 0;
  // The plan keeps a value at hand only in the blocks that use it.
  if (auto *Sum = dyn_cast<GetElementPtrInst>(Pointer);
      Sum && Sum->getParent() == Current)
    if (auto Parts = splitOffset(Sum, Sum->getDataLayout());
        Parts.first == Sum->getPointerOperand())
      std::tie(Base, Offset) = Parts;
  Value *&Direct = Reached[Base];
  if (!Direct)
    Direct = reach(toWord(read(Base)));
  return offset(Direct, Offset);
}

Value *BPFMachine::access(Instruction &I) {
  Value *Pointer = getLoadStorePointerOperand(&I);
  if (std::optional<int64_t> Offset = P.frameOffset(Pointer))
    return accessDirectly(I, inFrame(*Offset));
  const bool Versioned = P[Current].Tight && P[Current].Tight->Versioned;
  if (auto Found = P.Followers.find(&I);
      Found != P.Followers.end() && Emitting == Fast)
    return accessDirectly(
        I, offset(Leaders[Found->second.Leader], Found->second.Distance));

  Place Where = P.Places.lookup(&I);
  auto Lead = [&](Value *Direct) {
    if (Emitting == Fast)
      Leaders[&I] = Direct;
    return accessDirectly(I, Direct);
  };
  if (Where == Place::Window)
    return Lead(reachLocal(Pointer));
  Value *Address = toWord(read(Pointer));
  if (Where == Place::Outside || Emitting == General)
    return accessThroughModule(I, Address);

  // The window is aligned to its size, and the frame is in it.
  Value *Outside = B.CreateICmpUGE(B.CreateXor(Address, self()),
                                   B.getInt64(ANYCALL_WINDOW_SIZE));
  if (Versioned) {
    unlikely(Outside, [&] { B.CreateBr(Blocks[General][Current]); });
    return Lead(reach(Address));
  }

  AllocaInst *Result = isa<LoadInst>(I) ? newVariable(I.getType()) : nullptr;
  BasicBlock *Join = newBlock();
  auto Finish = [&](Value *V) {
    if (Result)
      B.CreateStore(V, Result);
    B.CreateBr(Join);
  };
  unlikely(Outside, [&] { Finish(accessThroughModule(I, Address)); });
  Finish(accessDirectly(I, reach(Address)));
  B.SetInsertPoint(Join);
  return Result ? B.CreateLoad(I.getType(), Result) : nullptr;
}

Value *BPFMachine::swap(AtomicCmpXchgInst &I) {
  uint64_t Size =
      I.getDataLayout().getTypeStoreSize(I.getNewValOperand()->getType());
  Value *Outcome = callModule(
      ANYCALL_FN_SWAP, {toWord(read(I.getPointerOperand())), B.getInt64(Size),
                        toWord(read(I.getCompareOperand())),
                        toWord(read(I.getNewValOperand()))});
  stopIf(B.CreateIsNeg(Outcome));
  return B.CreateInsertValue(Constant::getNullValue(I.getType()),
                             B.CreateIsNull(Outcome), 1);
}

/// BPF gives a result where x86 traps.
Value *BPFMachine::divide(Instruction &I) {
  auto *Copy = cast<BinaryOperator>(copy(I));
  Value *Dividend = Copy->getOperand(0), *Divisor = Copy->getOperand(1);
  stopIf(B.CreateIsNull(Divisor));
  if (I.getOpcode() == Instruction::SDiv ||
      I.getOpcode() == Instruction::SRem) {
    APInt Smallest =
        APInt::getSignedMinValue(I.getType()->getIntegerBitWidth());
    unlikely(B.CreateICmpEQ(Divisor, Constant::getAllOnesValue(I.getType())),
             [&] { stopIf(B.CreateICmpEQ(Dividend, B.getInt(Smallest))); });
  }
  return B.Insert(Copy);
}

Value *BPFMachine::systemCall(CallBase &Call) {
  SystemCall How = findSystemCall(Call).value_or(SystemCall());
  // The runtime wraps syscall() itself.
  if (Call.getCalledOperand()->getName() != "syscall")
    Tables.Replaced.offsetOf(cast<Constant>(Call.getCalledOperand()));
  auto Word = [&](Value *V) { return toWord(read(V)); };
  if (How.Guarded)
    stopIf(
        B.CreateICmp(How.Predicate, Word(How.Guarded), B.getInt64(How.Bound)));

  ArrayRef<Value *> Arguments = How.Arguments;
  if (Arguments.size() > 5) {
    Value *Fifth = Word(Arguments[Arguments.size() - 2]);
    callModule(ANYCALL_FN_STAGE, {Fifth, Word(Arguments.back())},
               B.getVoidTy());
  }
  Value *Raw = callModule(How.Number ? How.Number->getZExtValue()
                                     : unsigned(ANYCALL_FN_SYSCALL),
                          to_vector(map_range(Arguments.take_front(5), Word)));
  return convertResult(Call, How, Raw, [&](Value *Error) {
    if (How.Result == SystemCall::Pure || How.Result == SystemCall::Vdso)
      return stop();
    stopIf(B.CreateICmpEQ(Error, B.getInt64(ANYCALL_STOPPED)));
    if (How.Result == SystemCall::Errno) {
      auto *Key = cast<Constant>(errnoLocation(*P.F.getParent()).getCallee());
      callModule(ANYCALL_FN_STORE4, {threadAddress(Key), B.CreateNeg(Error)});
    }
  });
}

Value *BPFMachine::operate(Instruction &I, Operation Op) {
  switch (Op) {
  case Operation::Compute:
    return compute(I);
  case Operation::Access:
    return access(I);
  case Operation::Swap:
    return swap(cast<AtomicCmpXchgInst>(I));
  case Operation::Fence:
    // The verifier must see that the word is aligned.
    return B.CreateAtomicRMW(
        AtomicRMWInst::Xchg,
        offset(reach(B.CreateAnd(self(), -ANYCALL_FRAME_ALIGN)),
               offsetof(anycall_frame, fence)),
        B.getInt64(0), Align(8), AtomicOrdering::SequentiallyConsistent);
  case Operation::Divide:
    return divide(I);
  case Operation::SystemCall:
    return systemCall(cast<CallBase>(I));
  case Operation::ThreadAddress:
    // The variable of llvm.threadlocal.address, or else the callee.
    return fromWord(threadAddress(cast<Constant>(I.getOperand(0))),
                    I.getType());
  case Operation::InKernel:
    return B.getTrue();
  case Operation::Demoted:
    return B.getFalse();
  case Operation::Copy: {
    auto Word = [&](Value *V) { return toWord(read(V)); };
    auto Arguments = to_vector(map_range(cast<CallBase>(I).args(), Word));
    stopIf(B.CreateIsNotNull(callModule(ANYCALL_FN_COPY_USER, Arguments)));
    return nullptr;
  }
  default:
    return nullptr;
  }
}

void BPFMachine::emitVersion(BasicBlock *Block, Version Which) {
  Emitting = Which;
  Current = Block;
  Reached.clear();
  B.SetInsertPoint(Blocks[Which][Block]);
  if (P[Block].Tight && P[Block].Tight->Header == Block)
    guardLoop();
  // Keeps LLVM from carrying a homed value across the cut in a register.
  if (P[Block].IsCut && !P[Block].IsEntry)
    B.CreateCall(InlineAsm::get(FunctionType::get(B.getVoidTy(), false), "",
                                "~{memory}", true));
  if (P[Block].Head == Operation::Native || P[Block].Head == Operation::Twin)
    stop();
  else
    emitBlock(Block);
}

void BPFMachine::build(unsigned Program) {
  NextPoint = newVariable(B.getInt32Ty());
  Budget = newVariable(B.getInt64Ty());
  auto Own = to_vector(make_filter_range(
      P.Order, [&](BasicBlock *Block) { return P[Block].Program == Program; }));
  auto IsVersioned = [&](BasicBlock *Block) {
    return P[Block].Tight && P[Block].Tight->Versioned;
  };
  for (BasicBlock *Block : Own) {
    if (P[Block].IsEntry)
      Entries[Block] = newBlock(/*Cold=*/true);
    Blocks[Fast][Block] = newBlock(/*Cold=*/true);
  }
  for (BasicBlock *Block : make_filter_range(Own, IsVersioned))
    Blocks[General][Block] = newBlock(/*Cold=*/true);
  Again = newBlock(/*Cold=*/true);
  Stop = newBlock(/*Cold=*/true);
  BasicBlock *Refuse = newBlock(/*Cold=*/true);

  Window = callModule(ANYCALL_FN_WINDOW,
                      B.getInt64(ANYCALL_WINDOW_SIZE + ANYCALL_WINDOW_SLACK),
                      B.getPtrTy());
  unlikely(B.CreateIsNull(Window), [&] { B.CreateBr(Refuse); });
  Frame = reach(loadWord(context(ANYCALL_WORD_FRAME)));
  SwitchInst *Dispatch = B.CreateSwitch(
      loadSlot(B, B.getInt32Ty(), context(ANYCALL_WORD_POINT)), Refuse);

  B.SetInsertPoint(Refuse);
  B.CreateRet(B.getInt32(0));
  for (BasicBlock *Exit : {Again, Stop}) {
    B.SetInsertPoint(Exit);
    Value *Point = B.CreateLoad(B.getInt32Ty(), NextPoint);
    storeSlot(B, Point, context(ANYCALL_WORD_POINT));
    // ANYCALL_DONE is past the last program, and so ends the run.
    B.CreateRet(Exit == Stop
                    ? B.getInt32(0)
                    : B.CreateAdd(B.CreateLShr(Point, ANYCALL_POINT_SHIFT),
                                  B.getInt32(ANYCALL_AGAIN)));
  }

  for (BasicBlock *Block : Own) {
    if (P[Block].IsEntry) {
      Dispatch->addCase(B.getInt32(P.point(Block)), Entries[Block]);
      B.SetInsertPoint(Entries[Block]);
      reload(Block);
      if (P[Block].Tight)
        B.CreateStore(loadWord(context(ANYCALL_WORD_BUDGET)), Budget);
      B.CreateBr(Blocks[Fast][Block]);
    }
    emitVersion(Block, Fast);
    if (IsVersioned(Block))
      emitVersion(Block, General);
  }
  finish();
}

Function *buildBPFMachine(const Plans &All, const Plan &P, unsigned Program,
                          Module &Into, Addresses &Tables) {
  IRBuilder<> B(Into.getContext());
  Function *Out =
      Function::Create(FunctionType::get(B.getInt32Ty(), B.getPtrTy(), false),
                       GlobalValue::ExternalLinkage, Twine(Program), Into);
  Out->addFnAttr("no-jump-tables", "true");
  Out->setDoesNotThrow();
  BPFMachine(All, P, *Out, Tables).build(Program);
  return Out;
}

} // namespace anycall
