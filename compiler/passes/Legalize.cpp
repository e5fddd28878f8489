// SPDX-License-Identifier: MIT
//
// Rewrites what the BPF back end would need a library for, and what the
// machines have no operation for. Anything left over is done natively, so this
// pass is about staying in the kernel and never about being right. No
// optimisation may follow it, as that would undo the work.

#include "Operation.h"
#include "Passes.h"
#include "program.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LowerAtomic.h"

using namespace llvm;

namespace anycall {

/// A switch is never split among programs, so a larger one becomes a chain.
constexpr unsigned CasesMax = 128;

static void replace(Instruction &I, Value *With) {
  if (With)
    I.replaceAllUsesWith(With);
  I.eraseFromParent();
}

static Value *makePair(IRBuilder<> &B, Type *Pair, Value *First,
                       Value *Second) {
  Value *Half = B.CreateInsertValue(Constant::getNullValue(Pair), First, 0);
  return B.CreateInsertValue(Half, Second, 1);
}

static std::pair<Value *, Value *> halves(IRBuilder<> &B, Value *V,
                                          bool Signed) {
  V = B.CreateIntCast(V, B.getInt128Ty(), Signed);
  return {B.CreateTrunc(V, B.getInt64Ty()),
          B.CreateTrunc(B.CreateLShr(V, 64), B.getInt64Ty())};
}

static Value *join(IRBuilder<> &B, Value *Low, Value *High) {
  Value *Upper = B.CreateShl(B.CreateZExt(High, B.getInt128Ty()), 64);
  return B.CreateOr(Upper, B.CreateZExt(Low, B.getInt128Ty()));
}

/// The low 128 bits of the product.
static Value *multiplyWide(IRBuilder<> &B, Value *X, Value *Y, bool Signed) {
  auto [XLow, XHigh] = halves(B, X, Signed);
  auto [YLow, YHigh] = halves(B, Y, Signed);
  auto Lower = [&](Value *V) { return B.CreateAnd(V, UINT32_MAX); };
  auto Upper = [&](Value *V) { return B.CreateLShr(V, 32); };
  Value *X0 = Lower(XLow), *X1 = Upper(XLow), *Y0 = Lower(YLow),
        *Y1 = Upper(YLow);

  Value *Carry = Upper(B.CreateMul(X0, Y0));
  Value *Middle = B.CreateAdd(B.CreateMul(X1, Y0), Carry);
  Value *Other = B.CreateAdd(B.CreateMul(X0, Y1), Lower(Middle));
  Value *High = B.CreateMul(X1, Y1);
  for (Value *Term : {Upper(Middle), Upper(Other), B.CreateMul(XLow, YHigh),
                      B.CreateMul(XHigh, YLow)})
    High = B.CreateAdd(High, Term);
  return join(B, B.CreateMul(XLow, YLow), High);
}

static Value *shiftWide(IRBuilder<> &B, BinaryOperator &Shift) {
  auto Opcode = Shift.getOpcode();
  bool Signed = Opcode == Instruction::AShr;
  Value *Count = B.CreateTrunc(Shift.getOperand(1), B.getInt64Ty());
  Value *V = B.CreateIntCast(Shift.getOperand(0), B.getInt128Ty(), Signed);
  Value *Far = B.CreateBinOp(Opcode, V, B.getIntN(128, 64));
  V = B.CreateSelect(B.CreateIsNotNull(B.CreateAnd(Count, 64)), Far, V);

  auto [Low, High] = halves(B, V, false);
  Count = B.CreateAnd(Count, 63);
  bool Left = Opcode == Instruction::Shl;
  Value *Across = B.CreateIntrinsic(Left ? Intrinsic::fshl : Intrinsic::fshr,
                                    B.getInt64Ty(), {High, Low, Count});
  Value *Within = B.CreateBinOp(Opcode, Left ? Low : High, Count);
  return Left ? join(B, Within, Across) : join(B, Across, Within);
}

static Value *multiplyChecked(IRBuilder<> &B, WithOverflowInst &Call) {
  Type *T = Call.getLHS()->getType();
  bool Signed = Call.isSigned();
  Value *Product;
  if (T->getIntegerBitWidth() <= 32) {
    Value *X = B.CreateIntCast(Call.getLHS(), B.getInt64Ty(), Signed);
    Product =
        B.CreateMul(X, B.CreateIntCast(Call.getRHS(), X->getType(), Signed));
  } else {
    Product = multiplyWide(B, Call.getLHS(), Call.getRHS(), Signed);
  }
  Value *Result = B.CreateTrunc(Product, T);
  Value *Restored = B.CreateIntCast(Result, Product->getType(), Signed);
  return makePair(B, Call.getType(), Result, B.CreateICmpNE(Restored, Product));
}

static Value *lowerArithmetic(Instruction &I) {
  IRBuilder<> B(&I);
  Type *T = I.getType();
  if (T->getScalarSizeInBits() > 128)
    return nullptr;
  if (I.getOpcode() == Instruction::Mul)
    return B.CreateTrunc(
        multiplyWide(B, I.getOperand(0), I.getOperand(1), false), T);
  if (I.isShift())
    return B.CreateTrunc(shiftWide(B, cast<BinaryOperator>(I)), T);
  if (auto *Call = dyn_cast<WithOverflowInst>(&I))
    return Call->getLHS()->getType()->getIntegerBitWidth() <= 64
               ? multiplyChecked(B, *Call)
               : nullptr;
  if (auto *Call = dyn_cast<IntrinsicInst>(&I);
      Call && Call->getIntrinsicID() == Intrinsic::cttz) {
    Value *V = Call->getArgOperand(0), *Inverse = B.CreateNot(V);
    Value *Below = B.CreateAnd(Inverse, B.CreateSub(V, ConstantInt::get(T, 1)));
    return B.CreateUnaryIntrinsic(Intrinsic::ctpop, Below);
  }
  return nullptr;
}

/// Counting by "n += a == b" would otherwise fork in each round of a loop.
static Value *compareWithoutBranch(Instruction &I) {
  auto *Compare =
      isa<ZExtInst>(I) ? dyn_cast<ICmpInst>(I.getOperand(0)) : nullptr;
  Type *T = Compare ? Compare->getOperand(0)->getType() : nullptr;
  if (!T || !T->isIntegerTy() || T->getIntegerBitWidth() > 32)
    return nullptr;
  IRBuilder<> B(&I);
  CmpInst::Predicate Predicate = Compare->getPredicate();
  Value *X = B.CreateIntCast(Compare->getOperand(0), B.getInt64Ty(),
                             Compare->isSigned());
  Value *Y = B.CreateIntCast(Compare->getOperand(1), B.getInt64Ty(),
                             Compare->isSigned());
  if (ICmpInst::isGT(Predicate) || ICmpInst::isGE(Predicate))
    std::swap(X, Y);
  // This is negative exactly if the comparison holds.
  Value *Sign = Compare->isEquality() ? B.CreateXor(X, Y) : B.CreateSub(X, Y);
  if (Predicate == CmpInst::ICMP_NE)
    Sign = B.CreateNeg(Sign);
  else if (CmpInst::isTrueWhenEqual(Predicate))
    Sign = B.CreateSub(Sign, B.getInt64(1));
  return B.CreateZExtOrTrunc(B.CreateLShr(Sign, 63), I.getType());
}

static void splitAccess(Instruction &I) {
  Type *T = getLoadStoreType(&I);
  if (!T->isIntegerTy() || I.isAtomic())
    return;
  IRBuilder<> B(&I);
  uint64_t Size = I.getDataLayout().getTypeStoreSize(T);
  Type *Whole = B.getIntNTy(Size * 8);
  Value *Loaded = ConstantInt::get(Whole, 0);
  forEachPiece(Size, [&](uint64_t At, unsigned Bits) {
    Value *Address =
        B.CreatePtrAdd(getLoadStorePointerOperand(&I), B.getInt64(At));
    if (isa<LoadInst>(I)) {
      Value *Piece = B.CreateAlignedLoad(B.getIntNTy(Bits), Address, Align(1));
      Loaded =
          B.CreateOr(B.CreateShl(B.CreateZExt(Piece, Whole), At * 8), Loaded);
    } else {
      Value *Rest = B.CreateLShr(B.CreateZExt(I.getOperand(0), Whole), At * 8);
      B.CreateAlignedStore(B.CreateTrunc(Rest, B.getIntNTy(Bits)), Address,
                           Align(1));
    }
  });
  replace(I, isa<LoadInst>(I) ? B.CreateTrunc(Loaded, T) : nullptr);
}

/// The module's swap tells only whether it succeeded, so the old value comes
/// from a load. Both kinds of atomic become a loop over the two.
static void lowerAtomic(Instruction &I) {
  auto *Update = dyn_cast<AtomicRMWInst>(&I);
  Value *Address = I.getOperand(0);
  Type *T = I.getOperand(1)->getType();
  uint64_t Size = I.getDataLayout().getTypeStoreSize(T);
  if (!T->isIntOrPtrTy() || Size > 8)
    return;

  BasicBlock *Loop = I.getParent()->splitBasicBlock(&I);
  BasicBlock *Try = Loop->splitBasicBlock(&I), *Done = Try->splitBasicBlock(&I);
  Loop->getTerminator()->eraseFromParent();
  Try->getTerminator()->eraseFromParent();
  IRBuilder<> B(&I);
  const auto Order = AtomicOrdering::SequentiallyConsistent;

  B.SetInsertPoint(Loop);
  LoadInst *Old = B.CreateAlignedLoad(T, Address, Align(Size));
  Old->setAtomic(Order);
  Value *Matches = Update ? B.getTrue() : B.CreateICmpEQ(Old, I.getOperand(1));
  if (Update)
    B.CreateBr(Try);
  else
    B.CreateCondBr(Matches, Try, Done);

  B.SetInsertPoint(Try);
  Value *New = Update ? buildAtomicRMWValue(Update->getOperation(), B, Old,
                                            Update->getValOperand())
                      : I.getOperand(2);
  Value *Swap =
      B.CreateAtomicCmpXchg(Address, Old, New, Align(Size), Order, Order);
  B.CreateCondBr(B.CreateExtractValue(Swap, 1), Done, Loop);

  B.SetInsertPoint(&I);
  replace(I, Update ? Old : makePair(B, I.getType(), Old, Matches));
}

/// Variables of variable size come from the span, the free part of the stack.
/// Saving the stack pushes the old span onto it.
static void addSpan(Function &F) {
  IRBuilder<> B(&F.getEntryBlock(), F.getEntryBlock().begin());
  Type *Span = ArrayType::get(B.getInt64Ty(), 2);
  AllocaInst *Current = B.CreateAlloca(Span);
  Current->setMetadata(SpanMetadata, MDNode::get(F.getContext(), {}));
  auto Field = [&](Value *Base, unsigned Index) {
    return B.CreateConstGEP1_32(B.getInt64Ty(), Base, Index);
  };

  for (Instruction &I : make_early_inc_range(instructions(F))) {
    auto *Call = dyn_cast<IntrinsicInst>(&I);
    bool Saves = Call && Call->getIntrinsicID() == Intrinsic::stacksave;
    if (!Saves && !(Call && Call->getIntrinsicID() == Intrinsic::stackrestore))
      continue;
    B.SetInsertPoint(&I);
    Value *From = Saves ? Current : Call->getArgOperand(0), *To = Current;
    Value *Start = B.CreateLoad(B.getInt64Ty(), Field(From, 0));
    Value *Limit = B.CreateLoad(B.getInt64Ty(), Field(From, 1));
    if (Saves) {
      AllocaInst *Saved = B.CreateAlloca(Span);
      Saved->setAlignment(Align(uint64_t{2} * ANYCALL_FRAME_ALIGN));
      To = Saved;
    }
    B.CreateStore(Start, Field(To, 0));
    B.CreateStore(Limit, Field(To, 1));
    replace(I, Saves ? To : nullptr);
  }
}

static void splitSwitch(SwitchInst *Switch) {
  while (Switch->getNumCases() > CasesMax) {
    BasicBlock *First = Switch->getParent(),
               *Default = Switch->getDefaultDest();
    BasicBlock *Second =
        BasicBlock::Create(First->getContext(), "", First->getParent());
    auto *Rest = SwitchInst::Create(Switch->getCondition(), Default, 0, Second);
    auto Move = [&](BasicBlock *Target) {
      for (PHINode &Phi : Target->phis())
        Phi.setIncomingBlock(Phi.getBasicBlockIndex(First), Second);
    };
    Switch->setMetadata(LLVMContext::MD_prof, nullptr);
    Move(Default);
    Switch->setDefaultDest(Second);
    for (unsigned Moved = 0; Moved < CasesMax; ++Moved) {
      auto Case = std::prev(Switch->case_end());
      Rest->addCase(Case->getCaseValue(), Case->getCaseSuccessor());
      Move(Case->getCaseSuccessor());
      Switch->removeCase(Case);
    }
  }
}

static void legalize(Instruction &I, SmallVectorImpl<WeakTrackingVH> &Unused) {
  if (auto *Call = dyn_cast<IntrinsicInst>(&I);
      Call && Call->isAssumeLikeIntrinsic()) {
    if (I.use_empty())
      I.eraseFromParent();
  } else if (auto *Phi = dyn_cast<PHINode>(&I)) {
    // BPF must be able to take every edge.
    if (!isCarried(Phi->getType()))
      DemotePHIToStack(Phi);
  } else if (auto *Switch = dyn_cast<SwitchInst>(&I)) {
    splitSwitch(Switch);
  } else if (!isCarried(I.getType()) || !all_of(I.operands(), [](Value *V) {
               return isCarried(V->getType());
             })) {
    return;
  } else if (Value *Bit = compareWithoutBranch(I)) {
    auto *Compare = cast<Instruction>(I.getOperand(0));
    replace(I, Bit);
    Unused.push_back(Compare);
  } else if (isa<AtomicRMWInst, AtomicCmpXchgInst>(I)) {
    lowerAtomic(I);
  } else if (classify(I) == Operation::Native) {
    if (isa<LoadInst, StoreInst>(I))
      splitAccess(I);
    else if (Value *Result = lowerArithmetic(I))
      replace(I, Result);
  } else if (auto *Store = dyn_cast<StoreInst>(&I);
             Store &&
             Store->getOrdering() == AtomicOrdering::SequentiallyConsistent) {
    IRBuilder<>(I.getNextNode()).CreateFence(Store->getOrdering());
    Store->setOrdering(AtomicOrdering::Release);
  }
}

void legalize(Function &F) {
  removeUnreachableBlocks(F);
  SmallVector<WeakTrackingVH> Unused;
  for (Instruction *I : to_vector(make_pointer_range(instructions(F))))
    legalize(*I, Unused);
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(Unused);

  if (any_of(instructions(F), [](Instruction &I) {
        auto *Call = dyn_cast<IntrinsicInst>(&I);
        return (isa<AllocaInst>(I) && !isInFrame(&I)) ||
               (Call && Call->getIntrinsicID() == Intrinsic::stacksave);
      }))
    addSpan(F);

  // The entry block may be split, but never among the variables at its top.
  BasicBlock &Entry = F.getEntryBlock();
  for (Instruction &I : make_early_inc_range(Entry))
    if (isInFrame(&I) && &I != &Entry.front())
      I.moveBefore(&Entry.front());
}

} // namespace anycall
