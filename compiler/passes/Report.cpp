// SPDX-License-Identifier: MIT
//
// Tells the user what was chosen, and where the kernel is left.

#include "Operation.h"
#include "Passes.h"
#include "Select.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/Path.h"
#include <set>

using namespace llvm;

namespace anycall {

/// Names come from files, and must not drive the terminal.
static void say(const Twine &Line) {
  for (char C : Line.str())
    if (uint8_t(C) < ' ' || C == '\x7f')
      errs() << "\\x" << toHex(StringRef(&C, 1));
    else
      errs() << C;
  errs() << '\n';
}

/// A build system's probe lacks every function of the real program, and some
/// probes fail if the compiler prints anything.
static bool isProbe(const Program &P) {
  StringRef Source = P.Code->getSourceFileName();
  return sys::path::stem(Source) == "conftest" ||
         Source.contains("CMakeFiles/") || Source.contains("meson-private/");
}

static void reportStale(const Program &P, const Options &Opts) {
  auto Profile = readProfile(Opts.Profile);
  if (!Profile)
    return say("anycall-cc: warning: " + toString(Profile.takeError()));
  if (Profile->empty())
    say("anycall-cc: the profile " + Opts.Profile + " recommends no function");
  for (const Recommendation &Entry : *Profile)
    if (none_of(P.Roots,
                [&](const Root &R) { return R.Name == Entry.Function; }))
      say("anycall-cc: warning: the profile " + Opts.Profile + " recommends '" +
          Entry.Function +
          "', which this program lacks or must keep native: if the source has "
          "changed, record the profile again");
}

void reportChoices(const Program &P, const Options &Opts) {
  if (Opts.Partial || isProbe(P))
    return;
  for (const Root &R : P.Roots)
    if (R.Why != Choice::Marked)
      say(R.Location + ": anycall-cc chose '" + R.Name + "': " +
          (R.Why == Choice::Profiled ? "the profile recommends it"
                                     : "it makes system calls in a loop"));
  if (!Opts.Profile.empty())
    reportStale(P, Opts);
}

static std::string describeExit(const Instruction &I, const Options &Opts) {
  const auto *Call = dyn_cast<CallBase>(&I);
  const auto *Callee =
      Call ? dyn_cast<Function>(Call->getCalledOperand()) : nullptr;
  if (Callee && !Callee->isIntrinsic()) {
    StringRef Name =
        Callee->hasFnAttribute("anycall-name")
            ? Callee->getFnAttribute("anycall-name").getValueAsString()
            : Callee->getName();
    std::string Text = ("the call to '" + Name + "' leaves the kernel").str();
    if (Callee->hasFnAttribute(KeepAttribute))
      return Text + (Opts.Wrapped.contains(Name) ? ", as it is wrapped"
                                                 : ", for pthread_cancel");
    return Text;
  }
  if (Call && Call->isInlineAsm())
    return "inline assembly leaves the kernel";
  if (Call && !Callee)
    return "this call leaves the kernel if anycall-cc did not compile its "
           "target";
  auto IsFloat = [](const Value *V) {
    return V->getType()->isFPOrFPVectorTy();
  };
  if (IsFloat(&I) || any_of(I.operands(), IsFloat))
    return "floating point leaves the kernel";
  return ("'" + (Callee ? Callee->getName() : I.getOpcodeName()) +
          "' on this type leaves the kernel")
      .str();
}

void reportExits(const Module &M, const Options &Opts) {
  std::set<std::tuple<StringRef, unsigned, std::string>> Exits;
  for (const Function &F : M)
    for (const Instruction &I : instructions(F))
      if (const DILocation *Where = I.getDebugLoc();
          Where && !isa<UnreachableInst>(I) &&
          classify(I) == Operation::Native) {
        // Code that was merged from several lines has none.
        unsigned Line = Where->getLine()
                            ? Where->getLine()
                            : Where->getScope()->getSubprogram()->getLine();
        Exits.insert({Where->getFilename(), Line, describeExit(I, Opts)});
      }
  for (const auto &[File, Line, Text] : Exits)
    say(File + ":" + Twine(Line) + ": remark: " + Text + " [-Rpass=anycall]");
}

} // namespace anycall
