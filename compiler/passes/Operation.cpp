// SPDX-License-Identifier: MIT

#include "Operation.h"
#include "SystemCalls.h"
#include "program.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace anycall {

/// A packed run of bit-fields is one integer, however long.
constexpr unsigned IntegerBitsMax = 512;
/// Well within the slack that follows the window.
constexpr uint64_t SmallOffsetMax = 4096;

bool isCarried(const Type *T) {
  if (T->isStructTy() || T->isArrayTy())
    return all_of(T->subtypes(), isCarried);
  if (T->isIntegerTy())
    return T->getIntegerBitWidth() <= IntegerBitsMax;
  if (T->isPointerTy())
    return T->getPointerAddressSpace() == 0;
  return T->isFloatTy() || T->isDoubleTy() || T->isVoidTy() || T->isLabelTy();
}

bool isInFrame(const Value *V) {
  const auto *Variable = dyn_cast<AllocaInst>(V);
  return Variable && Variable->isStaticAlloca() &&
         Variable->getAlign() <= ANYCALL_FRAME_ALIGN;
}

Place placeOf(const Value *Pointer) {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(Pointer, Objects);
  if (all_of(Objects, isInFrame))
    return Place::Window;
  bool Outside = all_of(Objects, [](const Value *V) {
    const auto *I = dyn_cast<Instruction>(V);
    return isa<GlobalValue>(V) ||
           (I && classify(*I) == Operation::ThreadAddress);
  });
  return Outside ? Place::Outside : Place::Unknown;
}

std::pair<Value *, uint64_t> splitOffset(Value *Pointer,
                                         const DataLayout &Layout) {
  APInt Offset(Layout.getIndexTypeSizeInBits(Pointer->getType()), 0);
  Value *Base =
      Pointer->stripAndAccumulateInBoundsConstantOffsets(Layout, Offset);
  if (Offset.uge(SmallOffsetMax) || Base->getType() != Pointer->getType())
    return {Pointer, 0};
  return {Base, Offset.getZExtValue()};
}

const Function *calleeOf(const Instruction &I) {
  const auto *Call = dyn_cast<CallInst>(&I);
  const Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  return Callee && !Callee->isDeclaration() ? Callee : nullptr;
}

static bool isWide(const Type *T) { return T->getScalarSizeInBits() > 64; }

static Operation computeUnless(bool Native) {
  return Native ? Operation::Native : Operation::Compute;
}

static bool isAccessible(const Instruction &I, Type *T) {
  uint64_t Size = I.getDataLayout().getTypeStoreSize(T);
  return !T->isAggregateType() && Size <= 8 && isPowerOf2_64(Size);
}

static Operation classifyIntrinsic(const IntrinsicInst &Call) {
  if (any_of(Call.args(), [](Value *V) {
        return V->getType()->getScalarSizeInBits() > 128;
      }))
    return Operation::Native;
  switch (Call.getIntrinsicID()) {
  case Intrinsic::threadlocal_address:
    return isa<Constant>(Call.getArgOperand(0)) ? Operation::ThreadAddress
                                                : Operation::Native;
  case Intrinsic::prefetch:
  case Intrinsic::x86_sse2_pause:
    return Operation::Ignored;
  case Intrinsic::abs:
  case Intrinsic::smax:
  case Intrinsic::smin:
  case Intrinsic::umax:
  case Intrinsic::umin:
  case Intrinsic::bswap:
  case Intrinsic::bitreverse:
  case Intrinsic::ctlz:
  case Intrinsic::ctpop:
  case Intrinsic::sadd_sat:
  case Intrinsic::ssub_sat:
  case Intrinsic::uadd_sat:
  case Intrinsic::usub_sat:
  case Intrinsic::sadd_with_overflow:
  case Intrinsic::ssub_with_overflow:
  case Intrinsic::uadd_with_overflow:
  case Intrinsic::usub_with_overflow:
    return Operation::Compute;
  case Intrinsic::fshl:
  case Intrinsic::fshr:
    return computeUnless(isWide(Call.getType()) &&
                         !isa<ConstantInt>(Call.getArgOperand(2)));
  default:
    return Operation::Native;
  }
}

static Operation classifyCall(const CallInst &Call) {
  if (const auto *Intrinsic = dyn_cast<IntrinsicInst>(&Call))
    return classifyIntrinsic(*Intrinsic);
  if (const auto *Asm = dyn_cast<InlineAsm>(Call.getCalledOperand())) {
    StringRef Text = StringRef(Asm->getAsmString()).trim();
    bool Barrier =
        Call.getType()->isVoidTy() && (Text.empty() || Text == "pause");
    return Barrier ? Operation::Ignored : Operation::Native;
  }
  if (Call.hasFnAttr(TwinAttribute))
    return Operation::Twin;
  if (findSystemCall(Call))
    return Operation::SystemCall;
  const Function *Callee = Call.getCalledFunction();
  if (!Callee)
    return Operation::Native;
  if (calleeOf(Call))
    return Operation::Call;
  return StringSwitch<Operation>(Callee->getName())
      .Case("__anycall_in_kernel", Operation::InKernel)
      .Case("__anycall_charge", Operation::Charge)
      .Case("__anycall_copy", Operation::Copy)
      .Case(DemotedName, Operation::Demoted)
      .Cases("__errno_location", "__ctype_b_loc", "__ctype_tolower_loc",
             "__ctype_toupper_loc", "pthread_self",
             Call.arg_empty() ? Operation::ThreadAddress : Operation::Native)
      .Default(Operation::Native);
}

static Operation classifyDivision(const Instruction &I) {
  if (isWide(I.getType()))
    return Operation::Native;
  const auto *Divisor = dyn_cast<ConstantInt>(I.getOperand(1));
  if (!Divisor)
    return Operation::Divide;
  return computeUnless(Divisor->isZero() || Divisor->isMinusOne());
}

Operation classify(const Instruction &I) {
  if (!isCarried(I.getType()) ||
      !all_of(I.operands(), [](Value *V) { return isCarried(V->getType()); }))
    return Operation::Native;

  switch (I.getOpcode()) {
  case Instruction::Alloca:
    return isInFrame(&I) ? Operation::Local : Operation::Reserve;
  case Instruction::GetElementPtr: {
    APInt Offset(64, 0);
    const Value *Base =
        I.stripAndAccumulateConstantOffsets(I.getDataLayout(), Offset, true);
    return isInFrame(Base) ? Operation::Local : Operation::Compute;
  }
  case Instruction::Load:
  case Instruction::Store: {
    Type *T = isa<LoadInst>(I) ? I.getType() : I.getOperand(0)->getType();
    return isAccessible(I, T) ? Operation::Access : Operation::Native;
  }
  case Instruction::AtomicCmpXchg:
    return isAccessible(I, I.getOperand(1)->getType()) ? Operation::Swap
                                                       : Operation::Native;
  case Instruction::Fence: {
    const auto &Fence = cast<FenceInst>(I);
    bool Real = Fence.getSyncScopeID() == SyncScope::System &&
                Fence.getOrdering() == AtomicOrdering::SequentiallyConsistent;
    return Real ? Operation::Fence : Operation::Ignored;
  }
  case Instruction::Call:
    return classifyCall(cast<CallInst>(I));
  case Instruction::UDiv:
  case Instruction::SDiv:
  case Instruction::URem:
  case Instruction::SRem:
    return classifyDivision(I);
  case Instruction::Mul:
    return computeUnless(isWide(I.getType()));
  case Instruction::Shl:
  case Instruction::LShr:
  case Instruction::AShr:
    return computeUnless(isWide(I.getType()) &&
                         !isa<ConstantInt>(I.getOperand(1)));
  case Instruction::Add:
  case Instruction::Sub:
  case Instruction::And:
  case Instruction::Or:
  case Instruction::Xor:
  case Instruction::ICmp:
  case Instruction::Select:
  case Instruction::Freeze:
  case Instruction::Trunc:
  case Instruction::ZExt:
  case Instruction::SExt:
  case Instruction::PtrToInt:
  case Instruction::IntToPtr:
  case Instruction::BitCast:
  case Instruction::ExtractValue:
  case Instruction::InsertValue:
  case Instruction::PHI:
  case Instruction::Br:
  case Instruction::Switch:
  case Instruction::Ret:
    return Operation::Compute;
  default:
    return Operation::Native;
  }
}

} // namespace anycall
