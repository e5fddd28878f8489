// SPDX-License-Identifier: MIT

#include "Hot.h"
#include "SystemCalls.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace anycall {

bool isKernelLibc(const Function &F) {
  StringRef Name = F.getName();
  return isSystemCallFunction(Name) || Name.starts_with("mem") ||
         Name.starts_with("str");
}

/// When in doubt, a function stays: the runtime corrects that mistake only.
static bool leavesKernel(const Function &Declared) {
  StringRef Name = Declared.getName();
  if (Declared.isIntrinsic() || Declared.onlyReadsMemory() ||
      isKernelLibc(Declared))
    return false;
  if (Name.ends_with("_chk") || Name.ends_with("_2"))
    return Name.contains("printf") || Name.contains("syslog");
  return !is_contained({"bzero", "sleep", "stpcpy", "usleep"}, Name);
}

HotPaths::HotPaths(const Module &M) {
  SetVector<const Function *> Pending;
  for (const Function &F : M)
    Pending.insert(&F);
  while (!Pending.empty()) {
    const Function *F = Pending.pop_back_val();
    if (alwaysLeaves(*F) ||
        !(F->isDeclaration() ? leavesKernel(*F) : throughBody(*F).empty()))
      continue;
    Leaving.insert(F);
    for (const User *U : F->users())
      if (const auto *Call = dyn_cast<CallBase>(U))
        Pending.insert(Call->getFunction());
  }
}

bool HotPaths::leaves(const BasicBlock &Block) const {
  return any_of(Block, [&](const Instruction &I) {
    const auto *Call = dyn_cast<CallBase>(&I);
    return Call && Leaving.contains(Call->getCalledFunction());
  });
}

/// The blocks of \p Within that one or more steps lead to from \p Pending.
template <typename Step>
static BlockSet flood(SmallVector<const BasicBlock *> Pending,
                      const BlockSet &Within, Step Neighbours) {
  BlockSet Seen;
  while (!Pending.empty())
    for (const BasicBlock *Next : Neighbours(Pending.pop_back_val()))
      if (Within.contains(Next) && Seen.insert(Next).second)
        Pending.push_back(Next);
  return Seen;
}

static auto after(const BasicBlock *Block) { return successors(Block); }
static auto before(const BasicBlock *Block) { return predecessors(Block); }

BlockSet HotPaths::throughBody(const Function &F) const {
  BlockSet Staying;
  SmallVector<const BasicBlock *> Returns;
  for (const BasicBlock &Block : F)
    if (!leaves(Block)) {
      Staying.insert(&Block);
      if (isa<ReturnInst>(Block.getTerminator()))
        Returns.push_back(&Block);
    }
  BlockSet Returning = flood(Returns, Staying, before);
  Returning.insert(Returns.begin(), Returns.end());
  if (!Returning.contains(&F.getEntryBlock()))
    return {};
  BlockSet Hot = flood({&F.getEntryBlock()}, Returning, after);
  Hot.insert(&F.getEntryBlock());
  return Hot;
}

BlockSet
HotPaths::roundLoops(const Function &F,
                     function_ref<bool(const CallBase &)> Wanted) const {
  BlockSet Hot;
  for (auto Component = scc_begin(&F); !Component.isAtEnd(); ++Component) {
    if (!Component.hasCycle())
      continue;
    BlockSet Staying;
    SmallVector<const BasicBlock *> Calling;
    for (const BasicBlock *Block : *Component)
      if (!leaves(*Block)) {
        Staying.insert(Block);
        if (any_of(*Block, [&](const Instruction &I) {
              return isa<CallBase>(I) && Wanted(cast<CallBase>(I));
            }))
          Calling.push_back(Block);
      }
    set_union(Hot, flood(Calling, flood(Calling, Staying, before), after));
  }
  return Hot;
}

} // namespace anycall
