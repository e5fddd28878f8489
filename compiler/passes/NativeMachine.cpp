// SPDX-License-Identifier: MIT
//
// The machine that can do everything, and start at every point. As it runs it
// adds up what the BPF machine would have saved or cost.

#include "Machine.h"
#include "program.h"
#include "llvm/IR/Module.h"
#include <anycall/abi.h>

using namespace llvm;

namespace anycall {
namespace {

class NativeMachine : public Machine {
public:
  NativeMachine(const Plans &All, const Plan &P, Function &Out)
      : Machine(All, P, Out) {}
  void build();

private:
  Value *reach(Value *Address) override {
    return B.CreateIntToPtr(Address, B.getPtrTy());
  }
  Value *inFrame(uint64_t Offset) override { return offset(Frame, Offset); }
  Value *constant(Constant *C) override {
    return isa<UndefValue>(C) ? Constant::getNullValue(C->getType()) : C;
  }
  Value *operate(Instruction &I, Operation Op) override;
  void jump(BasicBlock *From, BasicBlock *To) override;
  void transfer(Value *Point, Value *NewFrame) override;
  void grow(Value *Limit, Value *Size) override;

  Value *field(uint64_t Offset) { return offset(Out.getArg(0), Offset); }
  Value *add(AllocaInst *Counter, Value *Amount);
  int64_t gainOf(const BasicBlock *Block) const;
  void leave(Value *Point);
  void takeResult(BasicBlock *Block);

  Value *Frame = nullptr;
  AllocaInst *Fuel = nullptr, *Gain = nullptr;
  BasicBlock *Exit = nullptr;
  AllocaInst *NextPoint = nullptr;
  DenseMap<const BasicBlock *, BasicBlock *> Blocks;
};

} // namespace

Value *NativeMachine::add(AllocaInst *Counter, Value *Amount) {
  Value *Sum = B.CreateAdd(B.CreateLoad(B.getInt64Ty(), Counter), Amount);
  B.CreateStore(Sum, Counter);
  return Sum;
}

int64_t NativeMachine::gainOf(const BasicBlock *Block) const {
  const BlockPlan &Own = P[Block];
  int64_t Gained = -int64_t(Block->size() / 2);
  switch (Own.Head) {
  case Operation::SystemCall: {
    auto How = findSystemCall(*cast<CallBase>(Block->getFirstNonPHI()));
    bool Vdso = How && How->Result == SystemCall::Vdso;
    return Vdso ? -ANYCALL_PRICE_SYSCALL / 2 : ANYCALL_PRICE_SYSCALL;
  }
  case Operation::Native:
    return -ANYCALL_PRICE_ENTRY;
  case Operation::Call:
    return -2 * ANYCALL_PRICE_ROUND;
  default:
    if (Own.CanStop && !P.Followers.contains(Block->getFirstNonPHI()))
      Gained -= ANYCALL_PRICE_ACCESS;
    // That price is an average. A global always takes a call of the module.
    if (P.Places.lookup(Block->getFirstNonPHI()) == Place::Outside)
      Gained -= 3 * ANYCALL_PRICE_ACCESS / 2;
    if (Own.IsEntry && !Own.Tight)
      Gained -= ANYCALL_PRICE_ROUND / 2;
    return Gained;
  }
}

Value *NativeMachine::operate(Instruction &I, Operation Op) {
  switch (Op) {
  case Operation::InKernel:
    return B.getFalse();
  case Operation::Demoted:
    return B.CreateIsNotNull(
        loadWord(field(offsetof(anycall_machine, demoted))));
  case Operation::Charge:
    return add(Gain, B.CreateNeg(read(I.getOperand(0))));
  case Operation::Copy: {
    Value *To = read(I.getOperand(0)), *From = read(I.getOperand(1));
    return B.CreateMemCpy(To, Align(1), From, Align(1), read(I.getOperand(2)));
  }
  default:
    return B.Insert(copy(I));
  }
}

void NativeMachine::leave(Value *Point) {
  B.CreateStore(Point, NextPoint);
  B.CreateBr(Exit);
}

void NativeMachine::jump(BasicBlock *, BasicBlock *To) {
  if (P[To].IsEntry)
    unlikely(B.CreateIsNeg(add(Fuel, B.getInt64(-1))), [&] {
      spill(To);
      leave(B.getInt32(P.point(To)));
    });
  B.CreateBr(Blocks[To]);
}

void NativeMachine::transfer(Value *Point, Value *NewFrame) {
  storeSlot(B, NewFrame, field(offsetof(anycall_machine, frame)));
  leave(Point);
}

void NativeMachine::grow(Value *Limit, Value *Size) {
  FunctionCallee Grow = Out.getParent()->getOrInsertFunction(
      "anycall_runtime_grow", B.getVoidTy(), B.getPtrTy(), B.getInt64Ty(),
      B.getInt64Ty());
  B.CreateCall(Grow, {Out.getArg(0), Limit, Size});
}

void NativeMachine::takeResult(BasicBlock *Block) {
  auto &Call = *cast<CallBase>(Block->getFirstNonPHI());
  SystemCall How = findSystemCall(Call).value_or(SystemCall());
  Value *Raw = loadWord(field(offsetof(anycall_machine, result)));
  // A call may really return this, as lseek() on /proc/PID/mem does.
  unlikely(B.CreateICmpEQ(Raw, B.getInt64(ANYCALL_STOPPED)), [&] {
    define(Call, B.CreateTrunc(Raw, Call.getType()));
    emitEdge(Block, Block->getSingleSuccessor());
  });
  define(Call, convertResult(Call, How, Raw, [&](Value *Error) {
           if (How.Result == SystemCall::Vdso)
             B.CreateBr(Blocks[Block]);
           else if (How.Result == SystemCall::Errno)
             B.CreateStore(B.CreateTrunc(B.CreateNeg(Error), B.getInt32Ty()),
                           B.CreateCall(errnoLocation(*Out.getParent())));
         }));
  emitEdge(Block, Block->getSingleSuccessor());
}

void NativeMachine::build() {
  Fuel = newVariable(B.getInt64Ty());
  Gain = newVariable(B.getInt64Ty());
  NextPoint = newVariable(B.getInt32Ty());
  Frame = reach(loadWord(field(offsetof(anycall_machine, frame))));
  B.CreateStore(loadWord(field(offsetof(anycall_machine, fuel))), Fuel);
  B.CreateStore(loadWord(field(offsetof(anycall_machine, gain))), Gain);
  for (BasicBlock *Block : P.Order)
    Blocks[Block] = newBlock(/*Cold=*/true);
  Exit = newBlock(/*Cold=*/true);
  BasicBlock *Invalid = newBlock(/*Cold=*/true);
  SwitchInst *Dispatch = B.CreateSwitch(Out.getArg(1), Invalid);

  B.SetInsertPoint(Exit);
  storeSlot(B, B.CreateLoad(B.getInt64Ty(), Fuel),
            field(offsetof(anycall_machine, fuel)));
  storeSlot(B, B.CreateLoad(B.getInt64Ty(), Gain),
            field(offsetof(anycall_machine, gain)));
  B.CreateRet(B.CreateLoad(B.getInt32Ty(), NextPoint));
  B.SetInsertPoint(Invalid);
  B.CreateIntrinsic(Intrinsic::trap, {}, {});

  for (BasicBlock *Block : P.Order) {
    auto Start = [&](uint32_t Point) {
      B.SetInsertPoint(newBlock(/*Cold=*/true));
      Dispatch->addCase(B.getInt32(Point), B.GetInsertBlock());
      reload(Block);
    };
    if (P[Block].Point) {
      Start(P.point(Block));
      B.CreateBr(Blocks[Block]);
    }
    if (P[Block].Head == Operation::SystemCall) {
      Start(P.point(Block) + 1);
      takeResult(Block);
    }
    B.SetInsertPoint(Blocks[Block]);
    if (int64_t Gained = gainOf(Block))
      add(Gain, B.getInt64(Gained));
    emitBlock(Block);
  }
  finish();
}

Function *buildNativeMachine(const Plans &All, const Plan &P) {
  IRBuilder<> B(P.F.getContext());
  auto *Type =
      FunctionType::get(B.getInt32Ty(), {B.getPtrTy(), B.getInt32Ty()}, false);
  Function *Out = Function::Create(Type, GlobalValue::InternalLinkage,
                                   P.F.getName() + ".machine", P.F.getParent());
  for (Attribute A : P.F.getAttributes().getFnAttrs())
    if (A.hasAttribute(Attribute::StrictFP) ||
        (A.isStringAttribute() && !A.hasAttribute("no-jump-tables")))
      Out->addFnAttr(A);
  // A bad pointer must fault, and pthread_exit() must be able to unwind.
  Out->addFnAttr(Attribute::NullPointerIsValid);
  Out->setUWTableKind(UWTableKind::Async);
  NativeMachine(All, P, *Out).build();
  return Out;
}

} // namespace anycall
