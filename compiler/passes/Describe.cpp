// SPDX-License-Identifier: MIT
//
// Generates what joins the machines to the runtime: see runtime/program.h.

#include "Emit.h"
#include "Select.h"
#include "program.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include <anycall/image.h>

using namespace llvm;

namespace anycall {

/// Before the program's own constructors, and after its destructors.
constexpr int Priority = 101;
/// A real run may be this many times longer than the one that was profiled.
constexpr uint64_t ShortfallMax = 10;

static Function *startFunction(IRBuilder<> &B, Module &M, FunctionType *Type,
                               const Twine &Name) {
  Function *F = Function::Create(Type, GlobalValue::InternalLinkage, Name, M);
  F->setUWTableKind(UWTableKind::Async);
  B.SetInsertPoint(BasicBlock::Create(M.getContext(), "", F));
  return F;
}

static void callRuntime(IRBuilder<> &B, StringRef Name,
                        ArrayRef<Value *> Arguments) {
  SmallVector<Type *> Types(Arguments.size(), B.getPtrTy());
  B.CreateCall(B.GetInsertBlock()->getModule()->getOrInsertFunction(
                   Name, FunctionType::get(B.getVoidTy(), Types, false)),
               Arguments);
}

static GlobalVariable *define(Module &M, Constant *Value, const Twine &Name) {
  auto *V = new GlobalVariable(M, Value->getType(), true,
                               GlobalValue::InternalLinkage, Value, Name);
  V->setAlignment(Align(8));
  return V;
}

static Constant *definePointers(Module &M, ArrayRef<Constant *> Pointers,
                                const Twine &Name) {
  auto *Type =
      ArrayType::get(PointerType::getUnqual(M.getContext()), Pointers.size());
  return define(M, ConstantArray::get(Type, Pointers), Name);
}

static Function *buildThunk(const Root &R, const Plan &P,
                            Constant *Descriptor) {
  Module &M = *P.F.getParent();
  IRBuilder<> B(M.getContext());
  Function *Thunk =
      startFunction(B, M, P.F.getFunctionType(), R.Name + ".thunk");
  Thunk->setAttributes(R.Attributes.removeFnAttributes(M.getContext()));
  Thunk->setCallingConv(R.Convention);
  Thunk->setUWTableKind(UWTableKind::Async);
  // These decide how vectors are passed.
  for (StringRef Name :
       {"target-cpu", "target-features", "min-legal-vector-width"})
    if (R.Attributes.hasFnAttr(Name))
      Thunk->addFnAttr(R.Attributes.getFnAttr(Name));

  uint64_t Size = std::max<uint64_t>(P.ArgumentsEnd, ANYCALL_RESULT_MAX);
  AllocaInst *Values = B.CreateAlloca(ArrayType::get(B.getInt8Ty(), Size));
  Values->setAlignment(Align(8));
  for (auto [Parameter, Argument] : zip(P.F.args(), Thunk->args())) {
    uint64_t Offset = P.Slots.lookup(&Parameter) - sizeof(anycall_frame);
    storeSlot(B, &Argument, B.CreatePtrAdd(Values, B.getInt64(Offset)));
  }
  callRuntime(B, "anycall_runtime_invoke", {Descriptor, Values});
  Type *Result = Thunk->getReturnType();
  B.CreateRet(Result->isVoidTy() ? nullptr : loadSlot(B, Result, Values));
  return Thunk;
}

static DenseSet<const Function *> findSystemCallers(const Plans &All) {
  SetVector<const Function *> Callers;
  for (const auto &[F, P] : All)
    if (any_of(instructions(F), [](const Instruction &I) {
          return classify(I) == Operation::SystemCall;
        }))
      Callers.insert(F);
  for (unsigned Next = 0; Next < Callers.size(); ++Next)
    for (const User *U : Callers[Next]->users())
      if (const auto *Call = dyn_cast<Instruction>(U))
        Callers.insert(Call->getFunction());
  return {Callers.begin(), Callers.end()};
}

/// False if the recorded run is far too short to repay the load.
static bool profileRepaysLoad(const Program &Whole, uint64_t ImageSize) {
  const uint64_t Needed =
      (ANYCALL_PRICE_LOAD + ImageSize * ANYCALL_PRICE_LOAD_PER_BYTE) /
      ANYCALL_PRICE_SYSCALL;
  std::optional<uint64_t> Saved;
  for (const Root &R : Whole.Roots)
    if (R.Why == Choice::Profiled)
      Saved = SaturatingAdd(
          Saved.value_or(0),
          R.Body->getFnAttributeAsParsedInteger(SavedAttribute, Needed));
  if (!Saved || *Saved >= Needed / ShortfallMax)
    return true;
  errs() << "anycall-cc: the profiled run would save " << *Saved
         << " kernel entries, and loading costs as much as " << Needed
         << ": its functions will move only with ANYCALL_ENGINE=kernel\n";
  return false;
}

static Constant *describeFunctions(Program &Whole, const Plans &All,
                                   bool Repays) {
  Module &M = *Whole.Code;
  IRBuilder<> B(M.getContext());
  SmallVector<Type *> Fields(sizeof(anycall_function) / 8, B.getInt64Ty());
  Fields[0] = Fields[1] = B.getPtrTy();
  auto *Type = ArrayType::get(StructType::get(M.getContext(), Fields),
                              Whole.Roots.size());
  GlobalVariable *Table =
      define(M, Constant::getNullValue(Type), "anycall.functions");
  Table->setConstant(false);

  DenseSet<const Function *> Callers = findSystemCallers(All);
  SmallVector<Constant *> Entries;
  for (const Root &R : Whole.Roots) {
    const Plan &P = All.at(R.Body);
    auto *Gate = cast<GlobalValue>(M.getOrInsertGlobal(R.Gate, B.getPtrTy()));
    Gate->setVisibility(GlobalValue::HiddenVisibility);
    auto *Descriptor = ConstantExpr::getGetElementPtr(
        B.getInt8Ty(), Table,
        B.getInt64(Entries.size() * sizeof(anycall_function)));
    uint64_t Flags = Callers.contains(R.Body) ? ANYCALL_MAKES_CALLS : 0;
    if (R.Why == Choice::Profiled)
      Flags = Repays ? Flags | ANYCALL_PROFILED : 0;
    Entries.push_back(ConstantStruct::getAnon(
        {Gate, buildThunk(R, P, Descriptor), B.getInt64(P.entry()),
         B.getInt64(P.FrameSize),
         B.getInt64(P.ArgumentsEnd - sizeof(anycall_frame)),
         B.getInt64(slotSize(P.F.getReturnType(), M.getDataLayout())),
         B.getInt64(Flags), B.getInt64(0), B.getInt64(0)}));
  }
  Table->setInitializer(ConstantArray::get(Type, Entries));
  return Table;
}

static Function *buildFiller(Module &M, const AddressTable &Table,
                             bool PerThread) {
  IRBuilder<> B(M.getContext());
  Function *F =
      startFunction(B, M, FunctionType::get(B.getVoidTy(), B.getPtrTy(), false),
                    "anycall.fill");
  for (auto [Key, Offset] : Table) {
    Value *V = Key;
    if (auto *Getter = dyn_cast<Function>(Key); Getter && PerThread)
      V = B.CreateCall(Getter);
    else if (PerThread)
      V = B.CreateThreadLocalAddress(Key);
    storeSlot(B, V, B.CreatePtrAdd(F->getArg(0), B.getInt64(Offset)));
  }
  B.CreateRetVoid();
  return F;
}

void describeProgram(Program &P, const Plans &All, ArrayRef<Constant *> Steps,
                     const Addresses &Tables, StringRef Image) {
  Module &M = *P.Code;
  IRBuilder<> B(M.getContext());
  GlobalVariable *Bytecode =
      define(M, ConstantDataArray::getString(M.getContext(), Image, false),
             "anycall.image");
  Bytecode->setSection(ANYCALL_IMAGE_SECTION);

  Constant *Fields[] = {
      Bytecode,
      definePointers(M, Steps, "anycall.steps"),
      describeFunctions(P, All, profileRepaysLoad(P, Image.size())),
      B.getInt64(P.Roots.size()),
      buildFiller(M, Tables.Global, false),
      B.getInt64(Tables.Global.size()),
      buildFiller(M, Tables.Thread, true),
      B.getInt64(Tables.Thread.size()),
      definePointers(M, to_vector(make_first_range(Tables.Replaced)),
                     "anycall.replaced"),
      B.getInt64(Tables.Replaced.size()),
  };
  static_assert(sizeof(Fields) == sizeof(anycall_program));

  FunctionType *Type = FunctionType::get(B.getVoidTy(), false);
  appendToGlobalCtors(M, startFunction(B, M, Type, "anycall.start"), Priority);
  callRuntime(B, "anycall_runtime_start",
              define(M, ConstantStruct::getAnon(Fields), "anycall.program"));
  B.CreateRetVoid();
  appendToGlobalDtors(M, startFunction(B, M, Type, "anycall.stop"), Priority);
  callRuntime(B, "anycall_runtime_stop", {});
  B.CreateRetVoid();
}

} // namespace anycall
