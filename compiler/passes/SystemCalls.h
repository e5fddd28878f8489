// SPDX-License-Identifier: MIT
//
// Which libc functions are system calls that the module can make, and how.

#ifndef ANYCALL_PASSES_SYSTEMCALLS_H
#define ANYCALL_PASSES_SYSTEMCALLS_H

#include "llvm/IR/Constants.h"
#include "llvm/IR/InstrTypes.h"

namespace anycall {

struct SystemCall {
  enum Convention {
    Errno,    ///< Fails with -1 and errno.
    Positive, ///< Returns the error number.
    Pure,     ///< Cannot fail.
    Vdso,     ///< libc answers it without the kernel, and is asked on failure.
  };

  /// Null for syscall() with a number that is not a constant.
  llvm::ConstantInt *Number = nullptr;
  Convention Result = Errno;
  /// Operands of the call, or constants.
  llvm::SmallVector<llvm::Value *, 7> Arguments;

  /// libc treats the call specially if "Guarded Predicate Bound" holds.
  llvm::Value *Guarded = nullptr;
  llvm::CmpInst::Predicate Predicate = llvm::CmpInst::ICMP_EQ;
  uint64_t Bound = 0;
};

std::optional<SystemCall> findSystemCall(const llvm::CallBase &Call);

bool isSystemCallFunction(llvm::StringRef Name);
bool isCancellationPoint(llvm::StringRef Name);

} // namespace anycall

#endif // ANYCALL_PASSES_SYSTEMCALLS_H
