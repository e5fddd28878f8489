// SPDX-License-Identifier: MIT

#ifndef ANYCALL_PASSES_EMIT_H
#define ANYCALL_PASSES_EMIT_H

#include "Machine.h"
#include "Passes.h"
#include "llvm/ADT/SetVector.h"

namespace anycall {

/// How many arguments each of the module's functions takes, by its number.
using Arities = llvm::DenseMap<int, unsigned>;

/// Returns the program, with loops that the verifier follows only twice.
llvm::Expected<std::string> converge(llvm::StringRef Program, const Arities &);

/// Adds the thunks, the struct anycall_program, and its constructor.
void describeProgram(Program &P, const Plans &All,
                     llvm::ArrayRef<llvm::Constant *> Steps,
                     const Addresses &Tables, llvm::StringRef Image);

} // namespace anycall

#endif // ANYCALL_PASSES_EMIT_H
