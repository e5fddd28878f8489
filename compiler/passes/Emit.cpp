// SPDX-License-Identifier: MIT
//
// Runs the passes in order, and the two back ends.

#include "Emit.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SHA256.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <anycall/abi.h>
#include <anycall/image.h>

using namespace llvm;

namespace anycall {

Expected<std::unique_ptr<TargetMachine>> createTarget(StringRef Triple,
                                                      StringRef CPU) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  LLVMInitializeBPFTargetInfo();
  LLVMInitializeBPFTarget();
  LLVMInitializeBPFTargetMC();
  LLVMInitializeBPFAsmPrinter();
  LLVMInitializeBPFAsmParser();

  std::string Problem;
  const Target *Found = TargetRegistry::lookupTarget(Triple, Problem);
  if (!Found)
    return createStringError(Problem);
  TargetOptions Settings;
  Settings.UseInitArray = true;
  return std::unique_ptr<TargetMachine>(
      Found->createTargetMachine(Triple, CPU, "", Settings, Reloc::PIC_));
}

Expected<Program> prepare(StringRef Records, LLVMContext &Context,
                          TargetMachine &Native, const Options &Opts) {
  Expected<Program> P = merge(Records, Context, Opts);
  if (!P)
    return P;
  Module &M = *P->Code;
  takeClosure(*P);
  reportChoices(*P, Opts);
  if (P->Roots.empty())
    return P;

  if (!Opts.Remarks)
    StripDebugInfo(M);
  optimize(M, Native);
  if (Error Problem = lowerLibc(M, Opts))
    return Problem;
  optimizeLowered(M, Native);
  for (Function &F : M)
    if (!F.isDeclaration()) {
      legalize(F);
      sinkOffsets(F);
    }
  if (Opts.Remarks)
    reportExits(M, Opts);
  StripDebugInfo(M);
  return P;
}

static Expected<std::string> compile(Module &M, TargetMachine &Target) {
  std::string Problems;
  raw_string_ostream ProblemStream(Problems);
  if (verifyModule(M, &ProblemStream))
    return createStringError("generated invalid code: " + Problems);

  SmallString<0> Object;
  raw_svector_ostream Stream(Object);
  legacy::PassManager Passes;
  if (Target.addPassesToEmitFile(Passes, Stream, nullptr,
                                 CodeGenFileType::ObjectFile))
    return createStringError("LLVM cannot write object files for " +
                             M.getTargetTriple());
  Passes.run(M);
  if (M.getContext().getDiagHandlerPtr()->HasErrors)
    return createStringError("cannot compile for " + M.getTargetTriple());
  return std::string(Object);
}

/// The back end would give an undefined value whatever a register holds, which
/// may be nothing, or a kernel pointer.
static void defineEverything(Module &BPF) {
  for (Function &F : BPF)
    for (Instruction &I : instructions(F))
      for (Use &Operand : I.operands())
        if (isa<UndefValue>(Operand))
          Operand = Constant::getNullValue(Operand->getType());
}

static Arities findArities(Module &BPF) {
  Arities Calls;
  for (Function &F : BPF)
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallInst>(&I))
        if (auto *Number = dyn_cast<ConstantExpr>(Call->getCalledOperand()))
          Calls[int(cast<ConstantInt>(Number->getOperand(0))->getZExtValue())] =
              Call->arg_size();
  return Calls;
}

/// Each function of \p Object is a program, and is named by its index.
static Expected<std::string> packImage(StringRef Object, unsigned Count,
                                       const Arities &Calls) {
  auto File =
      object::ObjectFile::createELFObjectFile(MemoryBufferRef(Object, "BPF"));
  if (!File)
    return File.takeError();
  for (const object::SectionRef &Section : (*File)->sections())
    if (!Section.relocations().empty())
      return createStringError("the bytecode refers to a symbol");

  std::vector<std::string> Programs(Count);
  for (object::ELFSymbolRef Symbol : (*File)->symbols())
    if (unsigned Index = 0; Symbol.getELFType() == ELF::STT_FUNC &&
                            !cantFail(Symbol.getName()).getAsInteger(10, Index))
      Programs.at(Index) =
          cantFail(cantFail(Symbol.getSection())->getContents())
              .substr(cantFail(Symbol.getValue()), Symbol.getSize());

  std::string Body;
  for (std::string &Code : Programs) {
    if (Error Problem = converge(Code, Calls).moveInto(Code))
      return Problem;
    uint32_t Length = Code.size() / 8;
    Body.append(reinterpret_cast<const char *>(&Length), sizeof(Length));
  }
  Body.resize(alignTo(Body.size(), 8));
  for (StringRef Code : Programs)
    Body += Code;

  anycall_image Header{ANYCALL_IMAGE_MAGIC,
                       ANYCALL_IMAGE_VERSION,
                       ANYCALL_ABI_VERSION,
                       uint32_t(sizeof(Header) + Body.size()),
                       Count,
                       {}};
  copy(SHA256::hash(arrayRefFromStringRef(Body)), Header.digest);
  return Body.insert(0, reinterpret_cast<const char *>(&Header),
                     sizeof(Header));
}

static Expected<std::string> buildImage(ArrayRef<const Plan *> Order,
                                        const Plans &All, Addresses &Tables) {
  auto Target = createTarget("bpfel", "v4");
  if (!Target)
    return Target.takeError();
  Module BPF("anycall.bpf", Order.front()->F.getContext());
  BPF.setTargetTriple("bpfel");
  BPF.setDataLayout((*Target)->createDataLayout());
  for (const Plan *P : Order)
    for (unsigned Program = P->FirstProgram; Program < P->EndProgram; ++Program)
      buildBPFMachine(All, *P, Program, BPF, Tables);
  runPipeline(BPF, **Target, "function(early-cse,adce)");
  defineEverything(BPF);
  Arities Calls = findArities(BPF);

  // Strength reduction would add loop variables that start from a constant.
  auto *DisableLSR =
      static_cast<cl::opt<bool> *>(cl::getRegisteredOptions()["disable-lsr"]);
  DisableLSR->setValue(true);
  Expected<std::string> Object = compile(BPF, **Target);
  if (!Object)
    return Object;
  return packImage(*Object, Order.back()->EndProgram, Calls);
}

Expected<std::string> emit(Program &P, TargetMachine &Native) {
  Module &M = *P.Code;
  Plans All;
  std::vector<const Plan *> Order;
  unsigned Count = 0;
  for (Function &F : M)
    if (!F.isDeclaration())
      Order.push_back(&All.try_emplace(&F, F, Count).first->second);
  if (Count > ANYCALL_PROGRAMS_MAX)
    return createStringError("the marked functions and their callees need " +
                             Twine(Count) + " BPF programs, and the limit is " +
                             Twine(ANYCALL_PROGRAMS_MAX));

  Addresses Tables;
  Expected<std::string> Image = buildImage(Order, All, Tables);
  if (!Image)
    return Image;
  std::vector<Constant *> Steps;
  for (const Plan *Own : Order)
    Steps.resize(Own->EndProgram, buildNativeMachine(All, *Own));
  describeProgram(P, All, Steps, Tables, *Image);

  for (const Plan *Own : Order)
    Own->F.setLinkage(GlobalValue::InternalLinkage);
  runPipeline(M, Native, "globaldce,function(early-cse,adce)");
  return compile(M, Native);
}

} // namespace anycall
