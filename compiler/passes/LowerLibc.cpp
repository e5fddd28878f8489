// SPDX-License-Identifier: MIT
//
// Replaces calls of libc, memory intrinsics and 128-bit divisions with the
// functions of compiler/libc. This comes after optimisation, which both
// simplifies such calls and invents new ones.

#include "Operation.h"
#include "Passes.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace anycall {

constexpr StringLiteral Prefix = "__anycall_";
/// Sizes up to which loads and stores beat a call.
constexpr uint64_t ExpandMax = 32, ExpandLocalMax = 256;

static bool isWorthExpanding(const MemIntrinsic &Call) {
  auto IsLocal = [](const Value *V) {
    return isa<AllocaInst>(getUnderlyingObject(V));
  };
  const auto *Size = dyn_cast<ConstantInt>(Call.getLength());
  const auto *Copy = dyn_cast<MemTransferInst>(&Call);
  bool Local = IsLocal(Call.getDest()) && !isa<MemMoveInst>(Call) &&
               (!Copy || IsLocal(Copy->getSource()));
  return Size && Size->getZExtValue() <= (Local ? ExpandLocalMax : ExpandMax);
}

static void expand(MemIntrinsic &Call) {
  IRBuilder<> B(&Call);
  SmallVector<std::pair<uint64_t, Value *>> Pieces;
  auto Flush = [&] {
    for (auto [At, Piece] : Pieces)
      B.CreateAlignedStore(Piece,
                           B.CreatePtrAdd(Call.getDest(), B.getInt64(At)),
                           Align(1), Call.isVolatile());
    Pieces.clear();
  };
  forEachPiece(
      cast<ConstantInt>(Call.getLength())->getZExtValue(),
      [&](uint64_t At, unsigned Bits) {
        Type *Piece = B.getIntNTy(Bits);
        if (auto *Copy = dyn_cast<MemTransferInst>(&Call)) {
          Value *From = B.CreatePtrAdd(Copy->getSource(), B.getInt64(At));
          Pieces.push_back({At, B.CreateAlignedLoad(Piece, From, Align(1),
                                                    Call.isVolatile())});
        } else {
          Value *Byte = B.CreateZExt(cast<MemSetInst>(Call).getValue(), Piece);
          Value *Ones = B.getInt(APInt::getSplat(Bits, APInt(8, 1)));
          Pieces.push_back({At, B.CreateMul(Byte, Ones)});
        }
        if (!isa<MemMoveInst>(Call))
          Flush();
      });
  Flush();
}

static Function *helper(Module &M, StringRef Name) {
  return M.getFunction((Prefix + Name.ltrim('_')).str());
}

static void lowerMemory(MemIntrinsic &Call) {
  if (isWorthExpanding(Call)) {
    expand(Call);
  } else {
    IRBuilder<> B(&Call);
    Value *Second = Call.getArgOperand(1);
    StringRef Name = isa<MemMoveInst>(Call) ? "memmove" : "memcpy";
    if (isa<MemSetInst>(Call)) {
      Second = B.CreateZExt(Second, B.getInt32Ty());
      Name = "memset";
    }
    B.CreateCall(helper(*Call.getModule(), Name),
                 {Call.getDest(), Second,
                  B.CreateZExt(Call.getLength(), B.getInt64Ty())});
  }
  Call.eraseFromParent();
}

static void lowerWideDivision(Instruction &I) {
  IRBuilder<> B(&I);
  Type *Wide = B.getInt128Ty();
  unsigned Opcode = I.getOpcode();
  bool Signed = Opcode == Instruction::SDiv || Opcode == Instruction::SRem;
  bool Remainder = Opcode == Instruction::URem || Opcode == Instruction::SRem;
  // Negates V if Sign is all ones.
  auto ApplySign = [&](Value *V, Value *Sign) {
    return B.CreateSub(B.CreateXor(V, Sign), Sign);
  };

  SmallVector<Value *> Signs, Arguments;
  for (Value *Operand : I.operands()) {
    Value *V = B.CreateIntCast(Operand, Wide, Signed);
    Signs.push_back(Signed ? B.CreateAShr(V, 127) : ConstantInt::get(Wide, 0));
    V = ApplySign(V, Signs.back());
    Arguments.push_back(B.CreateTrunc(V, B.getInt64Ty()));
    Arguments.push_back(B.CreateTrunc(B.CreateLShr(V, 64), B.getInt64Ty()));
  }
  Arguments.push_back(B.getInt64(Remainder));
  Value *Halves = B.CreateCall(helper(*I.getModule(), "divide128"), Arguments);
  Value *Low = B.CreateZExt(B.CreateExtractValue(Halves, 0), Wide);
  Value *High = B.CreateZExt(B.CreateExtractValue(Halves, 1), Wide);
  Value *Result =
      ApplySign(B.CreateOr(Low, B.CreateShl(High, 64)),
                Remainder ? Signs[0] : B.CreateXor(Signs[0], Signs[1]));
  I.replaceAllUsesWith(B.CreateTrunc(Result, I.getType()));
  I.eraseFromParent();
}

static void lowerCall(CallInst &Call) {
  Function *Callee = Call.getCalledFunction();
  if (!Callee || !Callee->isDeclaration() ||
      Callee->hasFnAttribute(KeepAttribute))
    return;
  Function *Replacement = helper(*Call.getModule(), Callee->getName());
  if (Replacement && !Replacement->isDeclaration() &&
      Replacement->getFunctionType() == Call.getFunctionType()) {
    Call.setCalledFunction(Replacement);
    Call.setAttributes({});
  }
}

static void lower(Instruction &I) {
  Type *Result = I.getType();
  if (auto *Memory = dyn_cast<MemIntrinsic>(&I)) {
    if (all_of(Memory->args(),
               [](Value *V) { return isCarried(V->getType()); }))
      lowerMemory(*Memory);
  } else if (auto *Call = dyn_cast<CallInst>(&I)) {
    lowerCall(*Call);
  } else if (I.isIntDivRem() && Result->isIntegerTy() &&
             Result->getIntegerBitWidth() <= 128 &&
             Result->getIntegerBitWidth() > 64) {
    lowerWideDivision(I);
  }
}

static void prepareLibc(Module &Libc) {
  if (NamedMDNode *Flags = Libc.getModuleFlagsMetadata())
    Flags->eraseFromParent();
  for (Function &F : Libc) {
    // So that it may be inlined into code for any processor.
    for (StringRef Name : {"target-cpu", "target-features", "tune-cpu"})
      F.removeFnAttr(Name);
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallInst>(&I))
        if (StringRef Name = Call->getCalledOperand()->getName();
            Name.starts_with("mem") || Name.starts_with("st"))
          Call->addFnAttr(Attribute::get(F.getContext(), TwinAttribute));
  }
}

Error lowerLibc(Module &M, const Options &Opts) {
  SmallVector<Function *> Own;
  for (Function &F : M)
    if (!F.isDeclaration()) {
      // Or the passes that follow would turn loops back into calls.
      F.addFnAttr("no-builtins");
      Own.push_back(&F);
    }

  SMDiagnostic Problem;
  std::unique_ptr<Module> Libc =
      parseIRFile(Opts.LibcPath, Problem, M.getContext());
  if (!Libc)
    return createStringError(Opts.LibcPath + ": " + Problem.getMessage());
  prepareLibc(*Libc);
  if (Linker::linkModules(M, std::move(Libc)))
    return createStringError("cannot link " + Opts.LibcPath);
  markKept(M, Opts);

  for (Function *F : Own)
    for (Instruction &I : make_early_inc_range(instructions(*F)))
      lower(I);
  for (Function &F : M)
    if (!F.isDeclaration() && F.getName().starts_with(Prefix))
      F.setLinkage(GlobalValue::InternalLinkage);
  return Error::success();
}

} // namespace anycall
