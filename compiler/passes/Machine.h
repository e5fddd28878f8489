// SPDX-License-Identifier: MIT
//
// Turns a planned function into a machine: a function that starts at a given
// point with a given frame, and returns the point at which to go on. This is
// what the BPF and the native machine have in common.

#ifndef ANYCALL_PASSES_MACHINE_H
#define ANYCALL_PASSES_MACHINE_H

#include "Plan.h"
#include "SystemCalls.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/IRBuilder.h"

namespace anycall {

struct AddressTable : llvm::MapVector<llvm::Constant *, uint64_t> {
  /// Adds an entry if need be.
  uint64_t offsetOf(llvm::Constant *C) {
    return insert({C, size() * sizeof(uint64_t)}).first->second;
  }
};

/// Addresses that only the running process knows.
struct Addresses {
  AddressTable Global;
  /// Thread-local variables, and functions that return a per-thread address.
  AddressTable Thread;
  /// The libc functions that BPF stands in for.
  AddressTable Replaced;
};

/// Returns an anycall_step, in the module of the planned function.
llvm::Function *buildNativeMachine(const Plans &All, const Plan &P);

llvm::Function *buildBPFMachine(const Plans &All, const Plan &P,
                                unsigned Program, llvm::Module &Into,
                                Addresses &Tables);

llvm::FunctionCallee errnoLocation(llvm::Module &M);

/// These keep a value in the form that slotType() gives.
llvm::Value *loadSlot(llvm::IRBuilder<> &B, llvm::Type *T, llvm::Value *Slot,
                      bool Volatile = false);
void storeSlot(llvm::IRBuilder<> &B, llvm::Value *V, llvm::Value *Slot);

class Machine {
public:
  virtual ~Machine() = default;

protected:
  Machine(const Plans &All, const Plan &P, llvm::Function &Out);

  /// A pointer through which this machine reaches an address in a stack.
  virtual llvm::Value *reach(llvm::Value *Address) = 0;
  virtual llvm::Value *inFrame(uint64_t Offset) = 0;
  virtual llvm::Value *constant(llvm::Constant *C) = 0;
  /// Emits an instruction that needs no more than its operands.
  virtual llvm::Value *operate(llvm::Instruction &I, Operation Op) = 0;
  /// Ends the block by taking an edge. Its phis have been set.
  virtual void jump(llvm::BasicBlock *From, llvm::BasicBlock *To) = 0;
  /// Ends the block by going on at \p Point, with another frame.
  virtual void transfer(llvm::Value *Point, llvm::Value *Frame) = 0;
  /// The chunk after \p Limit is too small for \p Size bytes.
  virtual void grow(llvm::Value *Limit, llvm::Value *Size) = 0;

  /// A hot block follows the current one. A cold one goes last.
  llvm::BasicBlock *newBlock(bool Cold = false);
  /// Runs \p Then, out of line, if \p Condition holds. It may fall through.
  void unlikely(llvm::Value *Condition, llvm::function_ref<void()> Then);
  llvm::Value *offset(llvm::Value *Pointer, uint64_t Bytes);
  llvm::Value *loadWord(llvm::Value *Pointer, uint64_t Offset = 0);
  llvm::Value *self();

  llvm::Value *read(llvm::Value *V);
  void define(llvm::Instruction &I, llvm::Value *V);
  /// A copy of \p I with this machine's operands, which is not yet inserted.
  llvm::Instruction *copy(llvm::Instruction &I);
  /// What libc would return for \p Raw. \p SetErrno gets the error number.
  llvm::Value *convertResult(llvm::Instruction &Call, const SystemCall &How,
                             llvm::Value *Raw,
                             llvm::function_ref<void(llvm::Value *)> SetErrno);

  void spill(const llvm::BasicBlock *Block);
  void reload(const llvm::BasicBlock *Block);
  void emitBlock(llvm::BasicBlock *Block);
  void emitEdge(llvm::BasicBlock *From, llvm::BasicBlock *To);
  /// Turns the variables into SSA form, and drops what is not needed.
  void finish();

  llvm::AllocaInst *newVariable(llvm::Type *T);

  const Plans &All;
  const Plan &P;
  llvm::Function &Out;
  llvm::IRBuilder<> B;
  /// The block of the planned function that is being emitted.
  llvm::BasicBlock *Current = nullptr;

private:
  llvm::AllocaInst *registerOf(const llvm::Value *V);
  std::pair<llvm::Value *, llvm::Value *> freeSpan();
  std::pair<llvm::Value *, llvm::Value *> reserve(llvm::Value *Size);
  llvm::Value *emitReserve(llvm::AllocaInst &Variable);
  void emitCall(llvm::CallInst &Call);
  void emitReturn(llvm::ReturnInst &Return);
  void emitBranch(llvm::Instruction &Branch);

  llvm::DenseMap<const llvm::Value *, llvm::AllocaInst *> Registers;
  /// What the current block has defined.
  llvm::DenseMap<const llvm::Value *, llvm::Value *> Defined;
  std::vector<llvm::AllocaInst *> Variables;
};

} // namespace anycall

#endif // ANYCALL_PASSES_MACHINE_H
