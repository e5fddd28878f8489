// SPDX-License-Identifier: MIT
//
// Rewrites each access to a field of a local array's element as the element's
// address plus a constant, computed just before the access.
//
// The BPF machine then masks the element's address once for all its fields, and
// the constant goes into the load or store. Otherwise each field's address
// would be a value of its own, to be computed, masked, verified, and often kept
// in the frame.

#include "Operation.h"
#include "Passes.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace anycall {

void sinkOffsets(Function &F) {
  SmallVector<WeakTrackingVH> Unused;
  for (Instruction &I : instructions(F)) {
    if (classify(I) != Operation::Access)
      continue;
    Value *Pointer = getLoadStorePointerOperand(&I);
    auto [Base, Offset] = splitOffset(Pointer, F.getDataLayout());
    if (!Offset || isa<AllocaInst>(Base) || placeOf(Base) != Place::Window)
      continue;
    IRBuilder<> B(&I);
    I.setOperand(isa<LoadInst>(I) ? LoadInst::getPointerOperandIndex()
                                  : StoreInst::getPointerOperandIndex(),
                 B.CreateInBoundsPtrAdd(Base, B.getInt64(Offset)));
    Unused.push_back(Pointer);
  }
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(Unused);
}

} // namespace anycall
