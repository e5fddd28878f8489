// SPDX-License-Identifier: MIT
//
// What each instruction means to the machines.

#ifndef ANYCALL_PASSES_OPERATION_H
#define ANYCALL_PASSES_OPERATION_H

#include "llvm/ADT/bit.h"
#include "llvm/IR/Instructions.h"

namespace anycall {

enum class Operation {
  Compute, ///< The same on both machines. Includes branches and returns.
  Ignored,
  Local,   ///< A local variable, or a fixed offset into one.
  Reserve, ///< A local variable whose size or alignment a frame cannot give.
  Access,  ///< A load or store of 1, 2, 4 or 8 bytes.
  Swap,    ///< A compare-and-swap, of which only the success is used.
  Fence,
  Divide, ///< A division that might trap.
  Call,   ///< Of a function that has machines.
  SystemCall,
  ThreadAddress, ///< An address that is fixed for the thread.
  InKernel,      ///< These three are declared in compiler/libc/libc.h.
  Charge,
  Copy,
  Demoted, ///< Asks whether the runtime has given up on the current call.
  Twin,    ///< A call of plain code, on a path that BPF does not take.
  Native,  ///< Only the native machine can do it.
};

constexpr llvm::StringLiteral DemotedName = "__anycall_demoted";
constexpr llvm::StringLiteral TwinAttribute = "anycall-twin";
/// On the local variable that holds the struct anycall_span of a function with
/// Reserve operations.
constexpr llvm::StringLiteral SpanMetadata = "anycall.span";

Operation classify(const llvm::Instruction &I);

/// The function with machines that \p I calls, if any. Such a call is Native,
/// and still pushes a frame, if BPF cannot carry its arguments.
const llvm::Function *calleeOf(const llvm::Instruction &I);

/// True if BPF can at least move values of this type.
bool isCarried(const llvm::Type *T);

/// True if the variable has a fixed place in its frame.
bool isInFrame(const llvm::Value *V);

/// Where an access may go.
enum class Place { Window, Outside, Unknown };

Place placeOf(const llvm::Value *Pointer);

/// Splits \p Pointer into a pointer into the same object and a small offset
/// above it, which may be 0.
std::pair<llvm::Value *, uint64_t> splitOffset(llvm::Value *Pointer,
                                               const llvm::DataLayout &);

/// Calls Visit(offset, bits) for the fewest accesses that cover \p Size bytes.
template <typename Visitor> void forEachPiece(uint64_t Size, Visitor Visit) {
  for (uint64_t At = 0, Step = 0; At < Size; At += Step) {
    Step = llvm::bit_floor(std::min<uint64_t>(Size - At, 8));
    Visit(At, unsigned(Step * 8));
  }
}

} // namespace anycall

#endif // ANYCALL_PASSES_OPERATION_H
