// SPDX-License-Identifier: MIT

#include "Plan.h"
#include "program.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace anycall {

// Sizes are in instructions of LLVM.
constexpr unsigned BlockSizeMax = 32;
constexpr unsigned ProgramSizeMax = 600;
constexpr unsigned TightSizeMax = 200;
constexpr unsigned TightForksMax = 6;
constexpr unsigned BlockForksMax = 3;
constexpr uint64_t PathsMax = 8;
constexpr uint64_t FollowerDistanceMax = 4096;

static bool isNative(Operation Op) {
  return Op == Operation::Native || Op == Operation::Twin;
}

/// BPF has no conditional move, so these become branches that join again.
static unsigned forksIn(const Instruction &I) {
  // Carries and comparisons of halves take several.
  if (I.getNumOperands() &&
      I.getOperand(0)->getType()->getScalarSizeInBits() > 64 &&
      (isa<ICmpInst, IntrinsicInst>(I) ||
       is_contained({Instruction::Add, Instruction::Sub}, I.getOpcode())))
    return 3;
  if (isa<ICmpInst>(I))
    return any_of(I.users(), [&](const User *U) {
      return !isa<BranchInst, SelectInst>(U) ||
             cast<Instruction>(U)->getParent() != I.getParent();
    });
  return isa<SelectInst, IntrinsicInst>(I) ||
         classify(I) == Operation::SystemCall;
}

static unsigned forksIn(const BasicBlock &Block) {
  unsigned Forks = 0;
  for (const Instruction &I : Block)
    Forks += forksIn(I);
  return Forks;
}

static bool isLocal(const Value *Pointer) {
  const auto *I = dyn_cast<Instruction>(Pointer);
  return I && classify(*I) == Operation::Local;
}

bool Plan::canStop(const Instruction &I, Operation Op) {
  if (Op == Operation::Access)
    return (Places[&I] = placeOf(getLoadStorePointerOperand(&I))) !=
           Place::Window;
  return isNative(Op) ||
         is_contained({Operation::Reserve, Operation::Swap, Operation::Divide,
                       Operation::Call, Operation::SystemCall, Operation::Copy},
                      Op);
}

/// The last native instruction that may as well be run in one go with \p First.
static Instruction *endOfNativeRun(Instruction *First) {
  Instruction *Last = First;
  for (Instruction *I = First; I && !calleeOf(*I); I = I->getNextNode()) {
    Operation Op = classify(*I);
    if (Op == Operation::SystemCall)
      break;
    if (Op == Operation::Native)
      Last = I;
  }
  return Last;
}

/// Splits off all but the first piece of \p Block, and returns that rest.
BasicBlock *Plan::splitBlock(BasicBlock *Block) {
  Instruction *Head = Block->getFirstNonPHI();
  Operation Op = classify(*Head);
  BlockPlan &Own = Blocks[Block];
  Own.Head = Op;
  Own.CanStop = canStop(*Head, Op);

  if (isNative(Op) || Op == Operation::Call || Op == Operation::SystemCall) {
    Instruction *Last = Op == Operation::Native ? endOfNativeRun(Head) : Head;
    if (Last->isTerminator())
      return nullptr;
    BasicBlock *Rest = Block->splitBasicBlock(Last->getNextNode());
    Blocks[Rest].IsEntry = Op == Operation::Native || Op == Operation::Call;
    return Rest;
  }

  unsigned Size = 1, Forks = forksIn(*Head);
  for (Instruction *I = Head->getNextNode(); I; I = I->getNextNode()) {
    Operation Next = classify(*I);
    if (Next == Operation::Local)
      continue;
    bool Full = Size >= BlockSizeMax || Forks >= BlockForksMax;
    if (canStop(*I, Next) || (Full && !I->isTerminator()))
      return Block->splitBasicBlock(I);
    ++Size;
    Forks += forksIn(*I);
  }
  return nullptr;
}

void Plan::findEntries() {
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F)) {
    Blocks[Block].Position = Order.size();
    Order.push_back(Block);
  }
  Blocks[Order.front()].IsEntry = true;
  for (BasicBlock *Block : Order)
    for (BasicBlock *Next : successors(Block))
      if (Blocks[Next].Position <= Blocks[Block].Position)
        Blocks[Next].IsEntry = true;
}

bool Plan::isTight(const Loop &L) const {
  unsigned Size = 0, Forks = 0, Tests = 0;
  bool Calls = false;
  for (BasicBlock *Block : L.blocks()) {
    const BlockPlan &Own = (*this)[Block];
    if ((Own.IsEntry && Block != L.getHeader()) || isNative(Own.Head) ||
        Own.Head == Operation::Copy || Own.Head == Operation::Reserve ||
        Own.Head == Operation::Call)
      return false;
    Calls |= Own.Head == Operation::SystemCall;
    Tests += Own.Head == Operation::Access &&
             Places.lookup(Block->getFirstNonPHI()) == Place::Unknown;
    Size += Block->size();
    Forks +=
        forksIn(*Block) +
        count_if(successors(Block), [&](auto *S) { return L.contains(S); }) - 1;
  }
  // Within a loop the verifier joins few paths. One that is not versioned also
  // forks at each test of an address.
  Forks += Calls ? Tests : 0;
  return L.isInnermost() && Size <= TightSizeMax && Forks <= TightForksMax;
}

void Plan::findFollowers(const TightLoop &L, DominatorTree &Dominators,
                         LoopInfo &Loops) {
  TargetLibraryInfoImpl LibraryImpl;
  TargetLibraryInfo Library(LibraryImpl);
  AssumptionCache Assumptions(F);
  ScalarEvolution Evolution(F, Library, Assumptions, Dominators, Loops);
  auto AddressOf = [&](Instruction *I) {
    return Evolution.getSCEV(getLoadStorePointerOperand(I));
  };

  SmallVector<Instruction *> Leaders;
  auto Consider = [&](Instruction *I) {
    for (Instruction *Leader : Leaders) {
      const auto *Distance = dyn_cast<SCEVConstant>(
          Evolution.getMinusSCEV(AddressOf(I), AddressOf(Leader)));
      if (Distance && Distance->getAPInt().ult(FollowerDistanceMax) &&
          Dominators.dominates(Leader, I))
        Followers.insert({I, {Leader, Distance->getAPInt().getZExtValue()}});
    }
    if (!Followers.contains(I))
      Leaders.push_back(I);
  };
  for (BasicBlock *Block : L.Blocks)
    for (Instruction &I : *Block)
      if (auto Found = Places.find(&I);
          Found != Places.end() && !isLocal(getLoadStorePointerOperand(&I)) &&
          (Found->second == Place::Window ||
           (Found->second == Place::Unknown && L.Versioned)))
        Consider(&I);
}

void Plan::findTightLoops() {
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  for (Loop *L : Loops.getLoopsInPreorder()) {
    if (!isTight(*L))
      continue;
    // Or a value that is homed for the code after the loop is stored each
    // round.
    formLCSSA(*L, Dominators, &Loops, nullptr);
    TightLoop &Tight = TightLoops.emplace_back();
    Tight.Header = L->getHeader();
    Tight.Blocks.assign(L->block_begin(), L->block_end());
    sort(Tight.Blocks, [&](BasicBlock *A, BasicBlock *B) {
      return Blocks[A].Position < Blocks[B].Position;
    });

    SmallVector<BasicBlock *> Latches;
    L->getLoopLatches(Latches);
    bool Calls = false, Unknown = false;
    for (BasicBlock *Block : Tight.Blocks) {
      BlockPlan &Own = Blocks[Block];
      Own.Tight = &Tight;
      Unknown |= Own.Head == Operation::Access &&
                 Places[Block->getFirstNonPHI()] == Place::Unknown;
      Calls |= Own.Head == Operation::SystemCall;
      Tight.Polls |= Own.Head == Operation::SystemCall &&
                     all_of(Latches, [&](BasicBlock *Latch) {
                       return Dominators.dominates(Block, Latch);
                     });
    }
    Tight.Versioned = Unknown && !Calls;
    findFollowers(Tight, Dominators, Loops);
  }

  // Only a loop's header has predecessors outside it, so the rest may move up.
  std::vector<BasicBlock *> Grouped;
  for (BasicBlock *Block : Order)
    if (const TightLoop *Tight = Blocks[Block].Tight; !Tight)
      Grouped.push_back(Block);
    else if (Tight->Header == Block)
      append_range(Grouped, Tight->Blocks);
  Order = std::move(Grouped);
  for (auto [Position, Block] : enumerate(Order))
    Blocks[Block].Position = Position;
}

void Plan::assignPrograms(unsigned &NextProgram) {
  FirstProgram = NextProgram;
  unsigned Size = 0;
  for (BasicBlock *Block : Order) {
    BlockPlan &Own = Blocks[Block];
    if (Size > ProgramSizeMax && (!Own.Tight || Own.Tight->Header == Block)) {
      ++NextProgram;
      Size = 0;
    }
    Own.Program = NextProgram;
    Size += isNative(Own.Head) ? 1 : Block->size() + succ_size(Block);
    for (BasicBlock *Previous : predecessors(Block))
      if (Blocks[Previous].Position < Own.Position &&
          Blocks[Previous].Program != Own.Program)
        Own.IsEntry = true;
  }
  EndProgram = ++NextProgram;
}

bool Plan::isDirect(const BasicBlock *From, const BasicBlock *To) const {
  const BlockPlan &Source = (*this)[From], &Target = (*this)[To];
  return Source.Program == Target.Program &&
         (Source.Position < Target.Position ||
          (Source.Tight && Source.Tight->Header == To));
}

void Plan::placeCuts() {
  // An upper bound on the states in which the verifier leaves each block.
  DenseMap<const BasicBlock *, uint64_t> Paths;
  for (BasicBlock *Block : Order) {
    BlockPlan &Own = Blocks[Block];
    uint64_t Incoming = 0;
    for (BasicBlock *Previous : predecessors(Block))
      Incoming += Paths.lookup(Previous);
    if (Own.Tight) {
      Paths[Block] = PathsMax / 2;
      continue;
    }
    Own.IsCut = Own.IsEntry || Incoming > PathsMax;
    if (!isNative(Own.Head))
      Paths[Block] = (Own.IsCut ? 1 : Incoming)
                     << std::min(forksIn(*Block), 2 * BlockForksMax);
  }
}

void Plan::assignPoints() {
  uint32_t Next = 0;
  for (BasicBlock *Block : Order) {
    BlockPlan &Own = Blocks[Block];
    Next = std::max(Next, Own.Program << ANYCALL_POINT_SHIFT);
    if (Own.IsEntry || Own.CanStop)
      Own.Point = Next++;
    // The next point takes the result of a call that the BPF machine made.
    Next += Own.Head == Operation::SystemCall;
  }
}

Plan::Plan(Function &F, unsigned &NextProgram) : F(F) {
  for (BasicBlock *Block : to_vector(make_pointer_range(F)))
    while (Block)
      Block = splitBlock(Block);
  findEntries();
  findTightLoops();
  assignPrograms(NextProgram);
  placeCuts();
  assignPoints();
  layOutFrame();
}

void Plan::print(raw_ostream &Out) const {
  Out << F.getName() << ": frame " << FrameSize << ", programs "
      << EndProgram - FirstProgram << '\n';
  for (BasicBlock *Block : Order) {
    const BlockPlan &Own = (*this)[Block];
    Out << "  block"
        << (Own.IsEntry ? " entry"
            : Own.IsCut ? " cut"
                        : "")
        << (Own.CanStop ? " stops" : "") << (Own.Tight ? " tight" : "") << '\n';
    for (const Instruction &I : *Block)
      Out << "  " << I << (Homed.contains(&I) ? " ; homed" : "")
          << (Followers.contains(&I) ? " ; follows" : "") << '\n';
  }
}

} // namespace anycall
