// SPDX-License-Identifier: MIT

#include "Select.h"
#include "SystemCalls.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace anycall {

/// Further from a loop than this, a call is most often an error message.
constexpr unsigned ReachDepth = 4;
constexpr uint64_t ProfileSizeMax = 64 << 20;
/// LLVM's JSON parser recurses.
constexpr int ProfileDepthMax = 1000;

SmallVector<Function *> takeMarks(Module &M) {
  SmallVector<Function *> Marked;
  GlobalVariable *List = M.getGlobalVariable("llvm.global.annotations");
  if (!List || !List->hasInitializer())
    return Marked;

  for (Value *Entry : List->getInitializer()->operands()) {
    auto *Fields = cast<User>(Entry);
    auto *F = dyn_cast<Function>(Fields->getOperand(0));
    StringRef Text;
    if (F && getConstantStringInfo(Fields->getOperand(1), Text) &&
        Text == "anycall" && !is_contained(Marked, F))
      Marked.push_back(F);
  }
  // The list would make each marked function look address-taken.
  if (!Marked.empty())
    List->eraseFromParent();
  for (Function *F : Marked)
    F->removeDeadConstantUsers();
  return Marked;
}

static bool nestsTooDeep(StringRef Text) {
  int Depth = 0;
  bool InString = false;
  for (size_t I = 0; I < Text.size(); ++I) {
    char C = Text[I];
    if (C == '"')
      InString = !InString;
    else if (InString)
      I += C == '\\';
    else if ((C == '[' || C == '{') && ++Depth > ProfileDepthMax)
      return true;
    else if (C == ']' || C == '}')
      --Depth;
  }
  return false;
}

/// Compilers name their clones "walk.part.0" and the like.
static StringRef functionName(const json::Object &Fields, StringRef Key) {
  return Fields.getString(Key).value_or("").split('.').first;
}

static std::string calleesOf(const json::Object &Candidate) {
  std::string Names;
  if (const json::Array *Sites = Candidate.getArray("sites"))
    for (const json::Value &Site : *Sites)
      if (const json::Object *Fields = Site.getAsObject())
        Names += (functionName(*Fields, "through") + " ").str();
  return Names;
}

Expected<std::vector<Recommendation>> readProfile(StringRef Path) {
  auto Refuse = [&](const Twine &Why) {
    return createStringError("cannot use the profile " + Path + ": " + Why +
                             ": record one with \"anycall profile -o FILE\"");
  };
  uint64_t Size = 0;
  if (!sys::fs::file_size(Path, Size) && Size > ProfileSizeMax)
    return Refuse("it is larger than 64 MiB");
  auto File = MemoryBuffer::getFile(Path);
  if (!File)
    return Refuse(File.getError().message());

  StringRef Text = (*File)->getBuffer();
  Text.consume_front("\xef\xbb\xbf");
  if (Text.trim().empty())
    return Refuse("it is empty");
  if (Text.starts_with("\xff\xfe") || Text.starts_with("\xfe\xff"))
    return Refuse("it is in UTF-16, not UTF-8");
  if (nestsTooDeep(Text))
    return Refuse("it nests deeper than 1,000 levels");
  Expected<json::Value> Parsed = json::parse(Text);
  if (!Parsed)
    return Refuse("it is not JSON: " + toString(Parsed.takeError()));
  const json::Object *Top = Parsed->getAsObject();
  if (!Top || Top->getString("format") != "anycall-profile")
    return Refuse("it is not a profile");
  if (Top->getInteger("version") != 1)
    return Refuse("this compiler reads version 1 only");
  const json::Array *Candidates = Top->getArray("candidates");
  if (!Candidates)
    return Refuse("it has no list of candidates");

  std::vector<Recommendation> Result;
  for (const json::Value &Entry : *Candidates) {
    const json::Object *Fields = Entry.getAsObject();
    if (!Fields)
      return Refuse("a candidate is not an object");
    std::optional<bool> Recommended = Fields->getBoolean("recommended");
    StringRef Mechanism = Fields->getString("mechanism").value_or("");
    if (!Recommended)
      return Refuse("a candidate's \"recommended\" is not true or false");
    if (!is_contained({"anycall", "bypass", "none"}, Mechanism))
      return Refuse("a \"mechanism\" is not anycall, bypass or none");
    if (!*Recommended || Mechanism != "anycall")
      continue;
    StringRef Name = functionName(*Fields, "function");
    if (Name.empty())
      return Refuse("a recommended function has no name");
    std::optional<int64_t> Saved = Fields->getInteger("entries_saved");
    if (Saved.value_or(0) < 0)
      return Refuse("a function saves a negative number of entries");
    Result.push_back({Name.str(), Fields->getString("file").value_or("").str(),
                      calleesOf(*Fields), Saved});
  }
  return Result;
}

SystemCallReach::SystemCallReach(Module &M,
                                 std::function<bool(const CallBase &)> MayReach)
    : MayReach(std::move(MayReach)) {
  for (unsigned Depth = 0; Depth < ReachDepth; ++Depth) {
    SmallVector<const Function *> Found;
    for (const Function &F : M)
      if (!reaches(F) && any_of(instructions(F), [&](const Instruction &I) {
            return isa<CallBase>(I) && reaches(cast<CallBase>(I));
          }))
        Found.push_back(&F);
    Reaching.insert(Found.begin(), Found.end());
  }
}

bool SystemCallReach::reaches(const CallBase &Call) const {
  const Function *Callee = Call.getCalledFunction();
  if (Call.isInlineAsm() || Call.doesNotReturn() ||
      (Callee && Callee->isIntrinsic()))
    return false;
  if (Callee && !Callee->isDeclaration())
    return reaches(*Callee);
  if (std::optional<SystemCall> Known = findSystemCall(Call))
    return Known->Result != SystemCall::Vdso;
  return MayReach(Call);
}

bool SystemCallReach::reachesInLoop(const Function &F) const {
  for (auto Component = scc_begin(&F); !Component.isAtEnd(); ++Component)
    if (Component.hasCycle())
      for (const BasicBlock *Block : *Component)
        for (const Instruction &I : *Block)
          if (isa<CallBase>(I) && reaches(cast<CallBase>(I)))
            return true;
  return false;
}

} // namespace anycall
