// SPDX-License-Identifier: MIT
//
// Joins the records into one module that defines no data. Every variable and
// every function's address is the one that the ordinary objects define.

#include "Passes.h"
#include "Select.h"
#include "SystemCalls.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace anycall {
namespace {

struct Record {
  StringRef Bitcode;
  std::string Tag;
  uint64_t Gates;
};

} // namespace

static std::vector<Record> splitRecords(StringRef Bytes) {
  std::vector<Record> Records;
  StringMap<unsigned> Copies;
  RecordHeader Header;
  while (Bytes.size() >= sizeof(Header)) {
    memcpy(&Header, Bytes.data(), sizeof(Header));
    if (Header.Magic != RecordMagic || Header.Size > Bytes.size())
      break;
    if (Header.Version == RecordVersion) {
      std::string Tag(Header.Tag, sizeof(Header.Tag));
      Records.push_back(
          {Bytes.substr(sizeof(Header), Header.Size), Tag, Header.Gates});
      ++Copies[Tag];
    }
    Bytes = Bytes.substr(alignTo(sizeof(Header) + Header.Size, 16));
  }
  // A file that is linked twice has two sets of statics under one set of names.
  erase_if(Records, [&](const Record &R) { return Copies[R.Tag] > 1; });
  return Records;
}

bool hasGates(StringRef Records) {
  return any_of(splitRecords(Records), [](const Record &R) { return R.Gates; });
}

static bool holdsLabel(const Constant *C) {
  return isa<BlockAddress>(C) ||
         (!isa<GlobalValue>(C) && any_of(C->operands(), [](const Use &U) {
           return holdsLabel(cast<Constant>(U));
         }));
}

static void detachVariables(Module &M) {
  for (GlobalVariable &V : make_early_inc_range(M.globals())) {
    if (V.hasAppendingLinkage()) {
      V.eraseFromParent();
    } else if (!V.isDeclaration() && !V.hasLocalLinkage()) {
      bool Folds = V.isConstant() && V.hasDefinitiveInitializer() &&
                   !holdsLabel(V.getInitializer());
      if (!Folds)
        V.setInitializer(nullptr);
      V.setLinkage(Folds ? GlobalValue::AvailableExternallyLinkage
                         : GlobalValue::ExternalLinkage);
      V.setUnnamedAddr(GlobalValue::UnnamedAddr::None);
      V.setComdat(nullptr);
    }
  }
}

static void replaceByDeclaration(GlobalValue &Old) {
  Module &M = *Old.getParent();
  GlobalValue *New;
  if (auto *Type = dyn_cast<FunctionType>(Old.getValueType()))
    New = Function::Create(Type, GlobalValue::ExternalLinkage, "", M);
  else
    New = new GlobalVariable(M, Old.getValueType(), false,
                             GlobalValue::ExternalLinkage, nullptr, "", nullptr,
                             Old.getThreadLocalMode());
  New->setVisibility(Old.getVisibility());
  New->takeName(&Old);
  Old.replaceAllUsesWith(New);
  Old.eraseFromParent();
}

static void detachFunctions(Module &M, const Options &Opts) {
  for (Function &F : M) {
    F.setComdat(nullptr);
    // The link may have chosen another definition of a weak or wrapped symbol.
    if (!F.isDeclaration() &&
        (F.hasFnAttribute(OpaqueAttribute) || F.isInterposable() ||
         (!F.hasLocalLinkage() && Opts.Wrapped.contains(F.getName()))))
      F.deleteBody();
  }
  for (GlobalAlias &Alias : make_early_inc_range(M.aliases()))
    replaceByDeclaration(Alias);
  for (GlobalIFunc &Resolved : make_early_inc_range(M.ifuncs()))
    replaceByDeclaration(Resolved);
}

static void keepEssentialFlags(Module &M) {
  NamedMDNode *Flags = M.getOrInsertModuleFlagsMetadata();
  SmallVector<MDNode *> All(Flags->operands());
  Flags->clearOperands();
  for (MDNode *Flag : All) {
    StringRef Name = cast<MDString>(Flag->getOperand(1))->getString();
    if (Name == "Debug Info Version" || Name.starts_with("cf-protection"))
      Flags->addOperand(Flag);
  }
}

static std::string locationOf(const Function &F) {
  const DISubprogram *Source = F.getSubprogram();
  return Source ? (Source->getFilename() + ":" + Twine(Source->getLine())).str()
                : F.getParent()->getSourceFileName();
}

static void takeRoots(Module &M, StringRef Tag, std::vector<Root> &Roots) {
  NamedMDNode *Gates = M.getOrInsertNamedMetadata(GateList);
  for (auto [Index, Node] : enumerate(Gates->operands())) {
    auto *F = mdconst::extract<Function>(Node->getOperand(0));
    auto *Why = mdconst::extract<ConstantInt>(Node->getOperand(1));
    std::string Gate = gateName(Tag, Index);
    // An external copy survives linking, and keeps its signature.
    ValueToValueMapTy Map;
    Function *Copy = CloneFunction(F, Map);
    Copy->setName(Gate + ".root");
    Copy->setLinkage(GlobalValue::ExternalLinkage);
    Roots.push_back({nullptr, F->getName().str(), locationOf(*F), Gate,
                     Choice(Why->getZExtValue()), F->getAttributes(),
                     F->getCallingConv()});
  }
  Gates->eraseFromParent();
}

static void nameExports(Module &M, StringRef Tag) {
  NamedMDNode *Exports = M.getOrInsertNamedMetadata(ExportList);
  for (auto [Index, Node] : enumerate(Exports->operands())) {
    auto *Value = mdconst::extract<GlobalValue>(Node->getOperand(0));
    if (auto *F = dyn_cast<Function>(Value))
      F->addFnAttr("anycall-name", F->getName());
    Value->setName(exportName(Tag, Index));
    Value->setLinkage(GlobalValue::ExternalLinkage);
    Value->setVisibility(GlobalValue::HiddenVisibility);
  }
  Exports->eraseFromParent();
}

void markKept(Module &M, const Options &Opts) {
  for (Function &F : M)
    if (F.isDeclaration() &&
        (Opts.Wrapped.contains(F.getName()) ||
         (Opts.Cancels && isCancellationPoint(F.getName()))))
      F.addFnAttr(KeepAttribute);
}

/// reportChoices() tells the user about a profile that cannot be read.
static void noteSavings(Program &P, StringRef Path) {
  auto Profile = expectedToOptional(readProfile(Path));
  if (!Profile)
    return;
  for (const Recommendation &Entry : *Profile)
    for (Root &R : P.Roots)
      if (Entry.Saved && R.Name == Entry.Function)
        R.Body->addFnAttr(SavedAttribute, std::to_string(*Entry.Saved));
}

Expected<Program> merge(StringRef Records, LLVMContext &Context,
                        const Options &Opts) {
  Program Result;
  Result.Code = std::make_unique<Module>("anycall", Context);
  Linker Joiner(*Result.Code);
  for (const Record &R : splitRecords(Records)) {
    // LLVM's reader may crash on damaged bitcode, or read another program.
    if (recordTag(R.Bitcode) != R.Tag)
      return createStringError("an object file is damaged: rebuild them all");
    auto Unit = parseBitcodeFile(MemoryBufferRef(R.Bitcode, R.Tag), Context);
    if (!Unit)
      return Unit.takeError();
    Module &M = **Unit;
    takeRoots(M, R.Tag, Result.Roots);
    nameExports(M, R.Tag);
    for (Function &F : M)
      if (F.hasAddressTaken(nullptr, false, true, /*IgnoreLLVMUsed=*/true))
        Result.AddressTaken.insert(F.getName());
    detachVariables(M);
    detachFunctions(M, Opts);
    keepEssentialFlags(M);
    M.setModuleInlineAsm("");
    std::string Name = M.getSourceFileName();
    Result.Code->setSourceFileName(Name);
    if (Joiner.linkInModule(std::move(*Unit)))
      return createStringError("cannot merge the code of " + Name);
  }
  for (Root &R : Result.Roots)
    R.Body = Result.Code->getFunction(R.Gate + ".root");
  if (!Opts.Profile.empty())
    noteSavings(Result, Opts.Profile);
  Result.Code->setPICLevel(PICLevel::BigPIC);
  markKept(*Result.Code, Opts);
  return Result;
}

} // namespace anycall
