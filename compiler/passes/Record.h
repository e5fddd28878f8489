// SPDX-License-Identifier: MIT
//
// What the plugin leaves in each object file for anycall-ld: the translation
// unit's bitcode from before optimisation. The linker concatenates the records.

#ifndef ANYCALL_PASSES_RECORD_H
#define ANYCALL_PASSES_RECORD_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/BLAKE3.h"

namespace anycall {

constexpr llvm::StringLiteral RecordSection = ".anycall.ir";
constexpr uint32_t RecordMagic = 0x52494341;
constexpr uint32_t RecordVersion = 1;

/// The first three fields are the same in every version, so that a record of
/// another version can be skipped. Its functions then stay native.
struct RecordHeader {
  uint32_t Magic;
  uint32_t Version;
  uint64_t Size; ///< Of the bitcode that follows.
  uint64_t Gates;
  char Tag[24]; ///< A hash of the bitcode, which makes symbol names unique.
};

inline std::string recordTag(llvm::StringRef Bitcode) {
  return llvm::toHex(llvm::BLAKE3::hash<sizeof(RecordHeader::Tag) / 2>(
      llvm::arrayRefFromStringRef(Bitcode)));
}

/// Why a function has a gate.
enum class Choice { Marked, Profiled, Candidate };

/// Named metadata. Entry N is {value} for the local symbol that has the hidden
/// alias exportName(N), or {function, Choice} for the gate gateName(N).
constexpr llvm::StringLiteral ExportList = "anycall.exports";
constexpr llvm::StringLiteral GateList = "anycall.gates";

/// On a function that can only be called as it was compiled.
constexpr llvm::StringLiteral OpaqueAttribute = "anycall-opaque";
/// On a declaration whose calls must really reach libc.
constexpr llvm::StringLiteral KeepAttribute = "anycall-keep";

/// Up to this many unoptimised instructions, a function is cheaper to take
/// into the kernel than to leave the kernel for.
constexpr unsigned SmallFunction = 150;

inline std::string exportName(llvm::StringRef Tag, unsigned Index) {
  return ("anycall." + Tag + "." + llvm::Twine(Index)).str();
}

inline std::string gateName(llvm::StringRef Tag, unsigned Index) {
  return ("anycall.gate." + Tag + "." + llvm::Twine(Index)).str();
}

} // namespace anycall

#endif // ANYCALL_PASSES_RECORD_H
