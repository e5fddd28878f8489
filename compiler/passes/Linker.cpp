// SPDX-License-Identifier: MIT
//
// anycall-ld: the linker that anycall-cc gives to clang.
//
// It runs the real linker, which picks the archive members and concatenates
// their records. If those have gates, it generates the machines and links once
// more. Should that fail, the first result is complete and runs natively.

#include "Passes.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace anycall;

namespace {

using Command = std::vector<std::string>;

/// A file that goes away with its owner.
class Temporary {
public:
  Temporary(StringRef Suffix, StringRef Contents) {
    int Descriptor = -1;
    ExitOnError Check("anycall-cc: cannot write a temporary file: ");
    Check(errorCodeToError(
        sys::fs::createTemporaryFile("anycall", Suffix, Descriptor, Path)));
    Remover.setFile(Path);
    raw_fd_ostream Stream(Descriptor, /*shouldClose=*/true);
    Stream << Contents;
    Stream.close();
    Check(errorCodeToError(Stream.error()));
  }
  std::string path() const { return std::string(Path); }

private:
  SmallString<64> Path;
  FileRemover Remover;
};

struct LinkedFile {
  std::string Records;
  bool Cancels = false;
};

} // namespace

static StringRef environment(const char *Name, StringRef Default = "") {
  const char *Value = getenv(Name);
  return Value ? Value : Default;
}

/// Returns the exit status. With \p Log, the messages go there.
static int run(const Command &Words,
               std::optional<StringRef> Log = std::nullopt) {
  ErrorOr<std::string> Path = sys::findProgramByName(Words.front());
  if (!Path) {
    errs() << "anycall-cc: cannot find " << Words.front()
           << ": install binutils\n";
    return 1;
  }
  SmallVector<StringRef> Arguments(Words.begin(), Words.end());
  std::optional<Temporary> Response;
  std::string Reference;
  if (!sys::commandLineFitsWithinSystemLimits(*Path, Arguments)) {
    std::string Text;
    raw_string_ostream Stream(Text);
    for (StringRef Word : drop_begin(Arguments)) {
      sys::printArg(Stream, Word, /*Quote=*/true);
      Stream << '\n';
    }
    Reference = "@" + Response.emplace("txt", Text).path();
    Arguments = {Arguments.front(), Reference};
  }
  int Status = sys::ExecuteAndWait(*Path, Arguments, std::nullopt,
                                   {std::nullopt, Log, Log});
  return Status < 0 ? 1 : Status;
}

static LinkedFile inspect(StringRef Path) {
  LinkedFile Result;
  if (!sys::fs::is_regular_file(Path))
    return Result;
  auto Opened = expectedToOptional(object::ObjectFile::createObjectFile(Path));
  auto *File = Opened ? dyn_cast<object::ELFObjectFileBase>(Opened->getBinary())
                      : nullptr;
  if (!File)
    return Result;
  for (const object::SectionRef &Section : File->sections())
    if (expectedToOptional(Section.getName()) == RecordSection)
      Result.Records = expectedToOptional(Section.getContents()).value_or("");
  // Every static program with threads defines it, so ask who refers to it.
  Result.Cancels = StringRef(Result.Records).contains("pthread_cancel");
  for (const object::SymbolRef &Symbol : File->getDynamicSymbolIterators())
    Result.Cancels |= expectedToOptional(Symbol.getName()) == "pthread_cancel";
  return Result;
}

static void printErrors(const DiagnosticInfo *Problem, void *) {
  if (Problem->getSeverity() != DS_Error)
    return;
  DiagnosticPrinterRawOStream Printer(errs() << "anycall-cc: ");
  Problem->print(Printer);
  errs() << '\n';
}

/// Returns the object file, which is empty if nothing was chosen.
static Expected<std::string> generate(const LinkedFile &File, Options Opts) {
  LLVMContext Context;
  Context.setDiagnosticHandlerCallBack(printErrors);
  Opts.Cancels = File.Cancels;
  auto Native = createTarget("x86_64-pc-linux-gnu", "x86-64");
  if (!Native)
    return Native.takeError();
  Expected<Program> P = prepare(File.Records, Context, **Native, Opts);
  if (!P)
    return P.takeError();
  if (P->Roots.empty() || Opts.Partial)
    return "";
  return emit(*P, **Native);
}

/// The runtime needs libc, so it goes before the libraries that clang adds.
static Command withInputs(Command Words, const Command &Inputs) {
  auto Place = find_if(Words, [](StringRef Word) {
    return Word == "-lgcc" || Word == "-lgcc_s" || Word == "-lc";
  });
  Words.insert(Place, Inputs.begin(), Inputs.end());
  return Words;
}

static Error linkAgain(Command Words, StringRef Object, StringRef Runtime,
                       const Options &Opts) {
  Temporary Generated("o", Object), Log("txt", "");
  // These tell the runtime that the program confines itself.
  for (StringRef Name : {"prctl", "syscall", "seccomp_load"})
    if (!Opts.Wrapped.contains(Name))
      Words.push_back(("--wrap=" + Name).str());
  if (is_contained(Words, "-lseccomp"))
    Words = withInputs(Words, {Generated.path(), Runtime.str(), "-lseccomp"});
  else
    Words = withInputs(Words, {Generated.path(), Runtime.str()});
  if (run(Words, Log.path()) == 0)
    return Error::success();
  auto Messages = MemoryBuffer::getFile(Log.path());
  return createStringError("cannot link them:\n" +
                           (Messages ? (*Messages)->getBuffer() : ""));
}

static int link(const Command &Words, StringRef Runtime, Options &Opts) {
  StringRef Output = "a.out";
  for (auto [Word, Next] : zip(Words, drop_begin(Words))) {
    StringRef Option = Word;
    if (Option == "-r" || Option == "--relocatable" || Option == "elf_i386")
      return run(Words);
    if (Option == "-o")
      Output = Next;
    else if (Option.starts_with("-") && Option.ltrim('-') == "wrap")
      Opts.Wrapped.insert(Next);
    else if (Option.consume_front("--wrap=") || Option.consume_front("-wrap="))
      Opts.Wrapped.insert(Option);
  }

  const Command Plain = withInputs(Words, {Runtime.str()});
  if (int Status = run(Plain))
    return Status;
  LinkedFile File = inspect(Output);
  if (File.Records.empty())
    return 0;

  if (hasGates(File.Records) || !Opts.Profile.empty()) {
    Expected<std::string> Object = generate(File, Opts);
    Error Problem = Object.takeError();
    if (!Problem && !Object->empty())
      Problem = linkAgain(Words, *Object, Runtime, Opts);
    if (Problem) {
      errs() << "anycall-cc: warning: all functions of " << Output
             << " stay native: " << toString(std::move(Problem)) << '\n';
      if (int Status = run(Plain))
        return Status;
    }
  }
  return run({"objcopy", ("--remove-section=" + RecordSection).str(), "--",
              (Output.starts_with("@") ? "./" + Output : Twine(Output)).str()});
}

int main(int Count, char **Arguments) {
  InitLLVM Initialized(Count, Arguments);
  setBugReportMsg(
      "anycall-cc has crashed. Please report it, with the source.\n");
  std::string Self = sys::fs::getMainExecutable(Arguments[0], nullptr);
  StringRef Home = sys::path::parent_path(Self);

  Options Opts;
  Opts.LibcPath = (Home + "/libc.bc").str();
  Opts.Profile = environment("ANYCALL_CC_PROFILE");
  Opts.Remarks = !environment("ANYCALL_CC_REMARKS").empty();

  if (Count == 3 && StringRef(Arguments[1]) == "--explain") {
    LinkedFile File = inspect(Arguments[2]);
    Opts.Partial = true;
    if (hasGates(File.Records))
      ExitOnError("anycall-cc: ")(generate(File, Opts));
    return 0;
  }

  BumpPtrAllocator Storage;
  StringSaver Saver(Storage);
  SmallVector<const char *> Expanded(Arguments + 1, Arguments + Count);
  cl::ExpandResponseFiles(Saver, cl::TokenizeGNUCommandLine, Expanded);
  Command Words{environment("ANYCALL_CC_LINKER", "ld").str()};
  append_range(Words, Expanded);
  return link(Words, (Home + "/libanycall-runtime.a").str(), Opts);
}
