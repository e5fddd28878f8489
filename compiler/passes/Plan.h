// SPDX-License-Identifier: MIT
//
// Decides everything on which the two machines of a function must agree.
//
// A *point* is a block at which the native machine can start. The BPF machine
// stops at one whenever it cannot go on: a fault, a signal, floating point. An
// *entry* is a point at which the BPF machine can start too.
//
// The verifier walks every path, and rejects what it cannot finish. The plan
// keeps its work linear:
//
//  * A program is a few hundred instructions with no calls and no cycles.
//  Calls,
//    returns and backward jumps return to the module, which runs the next one.
//  * The exception is a *tight* loop: small, innermost and all BPF.
//  * Where paths have multiplied, a *cut* keeps all live values in the frame.
//    The verifier knows nothing about memory, so the paths become one again.

#ifndef ANYCALL_PASSES_PLAN_H
#define ANYCALL_PASSES_PLAN_H

#include "Operation.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include <deque>
#include <map>

namespace anycall {

struct TightLoop {
  llvm::BasicBlock *Header = nullptr;
  llvm::SmallVector<llvm::BasicBlock *> Blocks;
  /// Every round makes a system call, and so the module sees signals.
  bool Polls = false;
  /// It is emitted twice: for the window, and for any memory.
  bool Versioned = false;
};

struct BlockPlan {
  unsigned Position = 0;
  unsigned Program = 0;
  std::optional<uint32_t> Point;
  bool IsEntry = false;
  bool IsCut = false;
  const TightLoop *Tight = nullptr;
  /// The first operation. Only that can make the BPF machine stop.
  Operation Head = Operation::Compute;
  bool CanStop = false;
  /// Values that are in registers when the block starts, its phis included.
  llvm::SmallVector<llvm::Value *, 4> Live;
};

/// An access at a small, known distance above an earlier one.
struct Follower {
  const llvm::Instruction *Leader;
  uint64_t Distance;
};

class Plan {
public:
  /// Splits the blocks of \p F, and takes program numbers from \p NextProgram.
  Plan(llvm::Function &F, unsigned &NextProgram);

  const BlockPlan &operator[](const llvm::BasicBlock *Block) const {
    return Blocks.find(Block)->second;
  }
  uint32_t point(const llvm::BasicBlock *Block) const {
    return (*this)[Block].Point.value_or(0);
  }
  uint32_t entry() const { return point(&F.getEntryBlock()); }
  /// True if the BPF machine takes the edge without returning to the module.
  bool isDirect(const llvm::BasicBlock *From, const llvm::BasicBlock *To) const;
  /// The offset in the frame that \p Pointer points to, if that is fixed.
  std::optional<int64_t> frameOffset(const llvm::Value *Pointer) const;
  void print(llvm::raw_ostream &Out) const;

  llvm::Function &F;
  /// In an order in which only the edges that close loops go backward.
  std::vector<llvm::BasicBlock *> Order;
  unsigned FirstProgram = 0, EndProgram = 0;
  std::deque<TightLoop> TightLoops;
  llvm::DenseMap<const llvm::Instruction *, Place> Places;
  llvm::DenseMap<const llvm::Instruction *, Follower> Followers;

  /// Values that are stored when they are made and loaded when they are used.
  llvm::DenseSet<const llvm::Value *> Homed;
  /// Values that cross blocks in registers, and are stored only on stopping.
  llvm::DenseSet<const llvm::Value *> InRegisters;
  /// Offsets in the frame of values, and of local variables.
  llvm::DenseMap<const llvm::Value *, uint64_t> Slots, Variables;
  const llvm::Value *Span = nullptr;
  uint64_t ArgumentsEnd = 0, FrameSize = 0;

private:
  bool canStop(const llvm::Instruction &I, Operation Op);
  llvm::BasicBlock *splitBlock(llvm::BasicBlock *Block);
  void findEntries();
  bool isTight(const llvm::Loop &L) const;
  void findTightLoops();
  void findFollowers(const TightLoop &L, llvm::DominatorTree &,
                     llvm::LoopInfo &);
  void assignPrograms(unsigned &NextProgram);
  void placeCuts();
  void assignPoints();
  // Frame.cpp
  bool keepInRegisters(llvm::Instruction &I);
  void layOutFrame();

  llvm::DenseMap<const llvm::BasicBlock *, BlockPlan> Blocks;
};

using Plans = std::map<const llvm::Function *, Plan>;

/// How a value of type \p T is kept in a frame.
llvm::Type *slotType(llvm::Type *T);
uint64_t slotSize(llvm::Type *T, const llvm::DataLayout &Layout);

} // namespace anycall

#endif // ANYCALL_PASSES_PLAN_H
