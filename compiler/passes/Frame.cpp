// SPDX-License-Identifier: MIT
//
// The part of the plan that says where each value lives.
//
// Stopping must store every value that is in a register. So a value stays in
// one only for a few blocks, and only a few at a time. That bounds the code for
// stopping, and keeps spills well within BPF's 512 bytes of stack.

#include "Plan.h"
#include "program.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace anycall {

constexpr unsigned RangeMax = 6, TightRangeMax = 64;
constexpr unsigned LiveMax = 8;

Type *slotType(Type *T) {
  if (!T->isIntegerTy() || !isCarried(T))
    return T;
  return Type::getIntNTy(T->getContext(),
                         bit_ceil(std::max(T->getIntegerBitWidth(), 32U)));
}

uint64_t slotSize(Type *T, const DataLayout &Layout) {
  return T->isVoidTy() ? 0 : alignTo(Layout.getTypeAllocSize(slotType(T)), 8);
}

std::optional<int64_t> Plan::frameOffset(const Value *Pointer) const {
  if (!Pointer->getType()->isPointerTy() || !isCarried(Pointer->getType()))
    return std::nullopt;
  APInt Offset(64, 0);
  auto Found = Variables.find(Pointer->stripAndAccumulateConstantOffsets(
      F.getDataLayout(), Offset, true));
  if (Found == Variables.end())
    return std::nullopt;
  return int64_t(Found->second + Offset.getZExtValue());
}

/// Returns false if \p I must be homed.
bool Plan::keepInRegisters(Instruction &I) {
  BasicBlock *Home = I.getParent();
  SmallSetVector<BasicBlock *, 8> Range;
  for (const Use &U : I.uses()) {
    auto *User = cast<Instruction>(U.getUser());
    auto *Phi = dyn_cast<PHINode>(User);
    BasicBlock *Block = Phi ? Phi->getIncomingBlock(U) : User->getParent();
    if (Block != Home)
      Range.insert(Block);
  }

  const BlockPlan &Own = Blocks[Home];
  for (unsigned Next = 0; Next < Range.size(); ++Next) {
    const BlockPlan &Other = Blocks[Range[Next]];
    if (Other.IsEntry || Other.IsCut || Other.Live.size() >= LiveMax ||
        Range.size() > (Own.Tight ? TightRangeMax : RangeMax))
      return false;
    for (BasicBlock *Previous : predecessors(Range[Next]))
      if (Previous != Home)
        Range.insert(Previous);
  }
  if (isa<PHINode>(I)) {
    if (Own.IsCut || Own.Live.size() >= LiveMax)
      return false;
    Range.insert(Home);
  }
  if (!Range.empty() && (!isCarried(I.getType()) ||
                         slotSize(I.getType(), F.getDataLayout()) > 16))
    return false;

  for (BasicBlock *Block : Range)
    Blocks[Block].Live.push_back(&I);
  if (!Range.empty())
    InRegisters.insert(&I);
  return true;
}

void Plan::layOutFrame() {
  const DataLayout &Layout = F.getDataLayout();
  FrameSize = sizeof(anycall_frame);
  auto AddSlot = [&](const Value *V) {
    if (Slots.try_emplace(V, FrameSize).second)
      FrameSize += slotSize(V->getType(), Layout);
  };

  for (Argument &A : F.args()) {
    Homed.insert(&A);
    AddSlot(&A);
  }
  ArgumentsEnd = FrameSize;

  for (BasicBlock *Block : Order)
    for (Instruction &I : *Block) {
      if (I.getType()->isVoidTy() || classify(I) == Operation::Local)
        continue;
      // A callee stores its result straight into the caller's frame.
      if (calleeOf(I) || !keepInRegisters(I)) {
        Homed.insert(&I);
        AddSlot(&I);
      }
    }
  for (BasicBlock *Block : Order)
    if (Blocks[Block].Point)
      for_each(Blocks[Block].Live, AddSlot);

  // Small variables first: an instruction's own offset reaches only 32 KiB.
  SmallVector<std::pair<uint64_t, AllocaInst *>> Locals;
  for (Instruction &I : F.getEntryBlock())
    if (auto *Variable = dyn_cast<AllocaInst>(&I);
        Variable && isInFrame(Variable))
      Locals.push_back(
          {Variable->getAllocationSize(Layout).value_or(TypeSize::getZero()),
           Variable});
  stable_sort(Locals, less_first());
  for (auto [Size, Variable] : Locals) {
    FrameSize = alignTo(FrameSize, Variable->getAlign());
    Variables[Variable] = FrameSize;
    FrameSize += std::max<uint64_t>(Size, 1);
    if (Variable->hasMetadata(SpanMetadata))
      Span = Variable;
  }
  FrameSize = alignTo(FrameSize, ANYCALL_FRAME_ALIGN);
}

} // namespace anycall
