// SPDX-License-Identifier: MIT
//
// The pass that anycall-cc loads into clang. The real work waits for the link,
// when every file is known. This only prepares for it:
//
//  * the unit's bitcode goes into the object file;
//  * its local symbols get hidden aliases, so that code generated later can
//    share its data;
//  * each chosen function starts by looking at a gate, a pointer that stays
//    null unless the runtime wants the call.
//
// So the object also links and runs without anycall-ld.

#include "Record.h"
#include "Select.h"
#include "program.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/PassPlugin.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace anycall;

namespace {

using Gates = MapVector<Function *, Choice>;

class Message : public DiagnosticInfo {
  std::string Text;

public:
  Message(const Twine &Text, DiagnosticSeverity Severity)
      : DiagnosticInfo(getNextAvailablePluginDiagnosticKind(), Severity),
        Text(Text.str()) {}
  void print(DiagnosticPrinter &Printer) const override { Printer << Text; }
};

struct Obstacle {
  std::string What;
  DebugLoc Where;
};

struct EmbedPass : PassInfoMixin<EmbedPass> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &);
  static bool isRequired() { return true; }
};

} // namespace

/// What depends on the native frame or on native code addresses, if anything.
static std::string obstacleIn(const Instruction &I) {
  if (I.getParent()->hasAddressTaken() || isa<IndirectBrInst, CallBrInst>(I))
    return "it takes the address of a label";
  if (isa<InvokeInst>(I) || I.isEHPad())
    return "it has a cleanup that runs during unwinding";
  const auto *Call = dyn_cast<CallInst>(&I);
  if (!Call)
    return "";
  if (Call->canReturnTwice())
    return ("it calls " + Call->getCalledOperand()->getName().ltrim('_') +
            ", which returns twice")
        .str();
  switch (Call->getIntrinsicID()) {
  case Intrinsic::returnaddress:
  case Intrinsic::addressofreturnaddress:
  case Intrinsic::frameaddress:
  case Intrinsic::eh_sjlj_setjmp:
  case Intrinsic::eh_unwind_init:
  case Intrinsic::read_register:
    return "it looks at its own stack frame";
  default:
    return "";
  }
}

static Obstacle findObstacle(const Function &F) {
  for (const Instruction &I : instructions(F))
    if (std::string What = obstacleIn(I); !What.empty())
      return {What, I.getDebugLoc()};
  if (F.isVarArg())
    return {"it takes a variable number of arguments", {}};
  if (F.hasFnAttribute(Attribute::Naked))
    return {"it is naked", {}};
  if (F.hasFnAttribute(Attribute::SanitizeAddress) ||
      F.hasFnAttribute(Attribute::SanitizeMemory) ||
      F.hasFnAttribute(Attribute::SanitizeThread))
    return {"it is built with a sanitizer", {}};
  Type *Result = F.getReturnType();
  if (Result->isSized() &&
      F.getDataLayout().getTypeAllocSize(Result) > ANYCALL_RESULT_MAX)
    return {"it returns too large a vector", {}};
  return {};
}

static void warnNative(const Function &F) {
  Obstacle Found = findObstacle(F);
  std::string Text =
      ("'" + F.getName() + "' stays native: " + Found.What).str();
  F.getContext().diagnose(DiagnosticInfoUnsupported(
      F, Text,
      Found.Where ? DiagnosticLocation(Found.Where)
                  : DiagnosticLocation(F.getSubprogram()),
      DS_Warning));
}

/// The profiler credits the innermost loop, which may only retry after an
/// error. A loop that calls two functions so credited is the one that makes the
/// burst.
static void chooseCommonCallers(Module &M, Gates &Chosen) {
  SmallVector<Function *> Callers;
  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    for (auto Loop = scc_begin(&F); !Loop.isAtEnd(); ++Loop) {
      SmallPtrSet<Function *, 2> Callees;
      for (BasicBlock *Block : *Loop)
        for (Instruction &I : *Block)
          if (auto *Call = dyn_cast<CallBase>(&I);
              Call &&
              Chosen.lookup(Call->getCalledFunction()) == Choice::Profiled)
            Callees.insert(Call->getCalledFunction());
      if (Loop.hasCycle() && Callees.size() > 1)
        Callers.push_back(&F);
    }
  }
  for (Function *F : Callers)
    Chosen.insert({F, Choice::Profiled});
}

static void chooseFromProfile(Module &M, StringRef Path, Gates &Chosen) {
  auto Profile = readProfile(Path);
  if (!Profile)
    return M.getContext().diagnose(
        Message(toString(Profile.takeError()), DS_Error));

  StringRef Unit = sys::path::filename(M.getSourceFileName());
  for (const Recommendation &Entry : *Profile) {
    Function *F = M.getFunction(Entry.Function);
    if (!F || F->isDeclaration())
      continue;
    // Static functions of other files may have the same name.
    StringRef File = sys::path::filename(Entry.File);
    const DISubprogram *Source = F->getSubprogram();
    if (!F->hasLocalLinkage() || File.empty() || File == Unit ||
        (Source && File == sys::path::filename(Source->getFilename()))) {
      Chosen.insert({F, Choice::Profiled});
      if (!Entry.Through.empty())
        F->addFnAttr(ThroughAttribute, Entry.Through);
    }
  }
  chooseCommonCallers(M, Chosen);
}

/// anycall-ld makes the final choice, when it knows what other files define.
static void chooseCandidates(Module &M, Gates &Chosen) {
  TargetLibraryInfoImpl Library{Triple(M.getTargetTriple())};
  SystemCallReach Reach(M, [&](const CallBase &Call) {
    const Function *Callee = Call.getCalledFunction();
    LibFunc Known;
    return !Callee || !(Callee->doesNotAccessMemory() ||
                        Library.getLibFunc(Callee->getName(), Known));
  });
  for (Function &F : M)
    if (!F.isDeclaration() && Reach.reachesInLoop(F))
      Chosen.insert({&F, Choice::Candidate});
}

static bool needsExport(const GlobalValue &Value, bool Automatic) {
  if (!Value.hasLocalLinkage() || Value.getSection() == "llvm.metadata")
    return false;
  const auto *F = dyn_cast<Function>(&Value);
  return !F || F->hasAddressTaken() || F->hasFnAttribute(OpaqueAttribute) ||
         (Automatic && F->getInstructionCount() > SmallFunction);
}

static void addGate(Function &F, const Twine &Name) {
  LLVMContext &Context = F.getContext();
  BasicBlock &Entry = F.getEntryBlock();
  BasicBlock *Plain =
      Entry.splitBasicBlock(Entry.getFirstNonPHIOrDbgOrAlloca());
  // A fixed-size local must stay in the entry block.
  for (Instruction &I : make_early_inc_range(*Plain))
    if (isa<AllocaInst>(I) && isa<ConstantInt>(I.getOperand(0)))
      I.moveBefore(Entry.getTerminator());
  Entry.getTerminator()->eraseFromParent();

  IRBuilder<> B(&Entry);
  if (DISubprogram *Source = F.getSubprogram())
    B.SetCurrentDebugLocation(
        DILocation::get(Context, Source->getScopeLine(), 0, Source));
  auto *Gate = new GlobalVariable(*F.getParent(), B.getPtrTy(), false,
                                  GlobalValue::WeakAnyLinkage,
                                  Constant::getNullValue(B.getPtrTy()), Name);
  Gate->setVisibility(GlobalValue::HiddenVisibility);
  LoadInst *Thunk = B.CreateAlignedLoad(B.getPtrTy(), Gate, Align(8));
  Thunk->setAtomic(AtomicOrdering::Unordered);
  BasicBlock *Divert = BasicBlock::Create(Context, "", &F);
  B.CreateCondBr(B.CreateIsNotNull(Thunk), Divert, Plain,
                 MDBuilder(Context).createUnlikelyBranchWeights());

  B.SetInsertPoint(Divert);
  SmallVector<Value *> Arguments(make_pointer_range(F.args()));
  CallInst *Call = B.CreateCall(F.getFunctionType(), Thunk, Arguments);
  Call->setCallingConv(F.getCallingConv());
  Call->setAttributes(F.getAttributes().removeFnAttributes(Context));
  B.CreateRet(Call->getType()->isVoidTy() ? nullptr : Call);
}

/// Returns the tag of the record.
static std::string embed(Module &M, uint64_t GateCount) {
  std::string Bitcode;
  raw_string_ostream Stream(Bitcode);
  WriteBitcodeToFile(M, Stream);

  RecordHeader Header{
      RecordMagic, RecordVersion, Bitcode.size(), GateCount, {}};
  std::string Tag = recordTag(Bitcode);
  copy(Tag, Header.Tag);
  Bitcode.insert(0, reinterpret_cast<const char *>(&Header), sizeof(Header));

  // Only assembly can ask for a section that is linked and yet not loaded.
  std::string Text =
      (".pushsection " + RecordSection + ",\"\",@progbits").str();
  Bitcode.resize(alignTo(Bitcode.size(), 16));
  for (size_t At = 0; At < Bitcode.size(); At += 16) {
    std::string Bytes = Bitcode.substr(At, 16);
    std::reverse(Bytes.begin(), Bytes.end());
    Text += (At % 1024 ? ",0x" : "\n.octa 0x") + toHex(Bytes);
  }
  M.appendModuleInlineAsm(Text + "\n.popsection");
  return Tag;
}

PreservedAnalyses EmbedPass::run(Module &M, ModuleAnalysisManager &) {
  Triple Target(M.getTargetTriple());
  if (Target.getArch() != Triple::x86_64 || Target.isX32() ||
      !Target.isOSLinux() || M.getNamedMetadata(GateList))
    return PreservedAnalyses::all();

  Gates Chosen;
  for (Function *F : takeMarks(M))
    Chosen.insert({F, Choice::Marked});
  const char *Profile = getenv("ANYCALL_CC_PROFILE");
  const bool Automatic = getenv("ANYCALL_CC_AUTO");
  if (Profile)
    chooseFromProfile(M, Profile, Chosen);
  if (Automatic)
    chooseCandidates(M, Chosen);

  for (Function &F : M)
    if (!F.isDeclaration() && !findObstacle(F).What.empty())
      F.addFnAttr(OpaqueAttribute);
  Chosen.remove_if([](const Gates::value_type &Entry) {
    const Function &F = *Entry.first;
    if (F.hasFnAttribute(OpaqueAttribute) && Entry.second == Choice::Marked)
      warnNative(F);
    return F.hasFnAttribute(OpaqueAttribute) || F.isDeclarationForLinker();
  });

  LLVMContext &Context = M.getContext();
  SmallVector<GlobalValue *> Exports;
  for (GlobalValue &Value : M.global_values())
    if (needsExport(Value, Profile || Automatic))
      Exports.push_back(&Value);
  NamedMDNode *ExportNodes = M.getOrInsertNamedMetadata(ExportList);
  for (GlobalValue *Value : Exports)
    ExportNodes->addOperand(MDNode::get(Context, ValueAsMetadata::get(Value)));
  NamedMDNode *GateNodes = M.getOrInsertNamedMetadata(GateList);
  for (auto [F, Why] : Chosen) {
    Constant *Code = ConstantInt::get(Type::getInt32Ty(Context), unsigned(Why));
    GateNodes->addOperand(MDNode::get(
        Context, {ValueAsMetadata::get(F), ValueAsMetadata::get(Code)}));
  }

  std::string Tag = embed(M, Chosen.size());
  ExportNodes->eraseFromParent();
  GateNodes->clearOperands();
  // Weak, so that a file may still be linked twice.
  for (auto [Index, Value] : enumerate(Exports)) {
    GlobalAlias *Alias = GlobalAlias::create(GlobalValue::WeakAnyLinkage,
                                             exportName(Tag, Index), Value);
    Alias->setVisibility(GlobalValue::HiddenVisibility);
    Alias->setThreadLocalMode(Value->getThreadLocalMode());
  }
  for (auto [Index, Entry] : enumerate(Chosen))
    addGate(*Entry.first, gateName(Tag, Index));
  return PreservedAnalyses::none();
}

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT PassPluginLibraryInfo
llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "anycall", ANYCALL_VERSION,
          [](PassBuilder &Builder) {
            Builder.registerPipelineStartEPCallback(
                [](ModulePassManager &Passes, OptimizationLevel) {
                  Passes.addPass(EmbedPass());
                });
          }};
}
