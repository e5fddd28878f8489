// SPDX-License-Identifier: MIT
//
// Makes the verifier's second visit to a loop its last.
//
// It stops following a loop once the state at may_goto lies within an earlier
// one. Live values are wholly unknown on the first visit, so they always do.
// But Linux 6.12 also compares the registers and stack slots that are dead, and
// so would go round until it had seen all their combinations. This pass, which
// works on finished bytecode, clears them just before each may_goto.

#include "Emit.h"
#include <bitset>
#include <linux/bpf.h>

using namespace llvm;

namespace anycall {
namespace {

constexpr uint8_t MayGoto = BPF_JMP | 0xe0;
constexpr unsigned Registers = 10, HalfSlots = 512 / 4;
/// The registers, and then each four bytes of stack.
using Places = std::bitset<Registers + 1 + HalfSlots>;
constexpr unsigned long CallerSaved = 0b111111;

struct Effect {
  Places Reads, Writes, Live, Set;
  SmallVector<unsigned, 2> Next, Previous;
};

} // namespace

static unsigned halfSlot(int Offset) {
  return Registers + 1 + (Offset + 512) / 4;
}

static bool isJump(const bpf_insn &I) {
  return (BPF_CLASS(I.code) == BPF_JMP || BPF_CLASS(I.code) == BPF_JMP32) &&
         BPF_OP(I.code) != BPF_CALL && BPF_OP(I.code) != BPF_EXIT;
}

static bool isLongJump(const bpf_insn &I) {
  return I.code == (BPF_JMP32 | BPF_JA);
}

static unsigned targetOf(const bpf_insn &I, unsigned At) {
  return At + 1 + (isLongJump(I) ? I.imm : I.off);
}

static void touchStack(Places &Set, const bpf_insn &I, unsigned Base) {
  if (Base != BPF_REG_10)
    return;
  Set.set(halfSlot(I.off));
  if (BPF_SIZE(I.code) == BPF_DW)
    Set.set(halfSlot(I.off + 4));
}

static Effect effectOf(const bpf_insn &I, const Arities &Calls) {
  Effect E;
  const bool FromRegister = BPF_SRC(I.code) == BPF_X;
  switch (BPF_CLASS(I.code)) {
  case BPF_LD:
    E.Writes[I.dst_reg] = I.code != 0;
    break;
  case BPF_LDX:
    E.Writes.set(I.dst_reg);
    touchStack(E.Reads.set(I.src_reg), I, I.src_reg);
    break;
  case BPF_STX:
    E.Reads.set(I.src_reg);
    E.Writes[I.src_reg] = BPF_MODE(I.code) == BPF_ATOMIC;
    [[fallthrough]];
  case BPF_ST:
    E.Reads.set(I.dst_reg);
    touchStack(E.Writes, I, I.dst_reg);
    break;
  case BPF_ALU:
  case BPF_ALU64:
    E.Writes.set(I.dst_reg);
    E.Reads[I.dst_reg] = BPF_OP(I.code) != BPF_MOV;
    if (FromRegister && BPF_OP(I.code) != BPF_END)
      E.Reads.set(I.src_reg);
    break;
  default:
    if (BPF_OP(I.code) == BPF_CALL) {
      E.Reads = ((1UL << Calls.lookup(I.imm)) - 1) << 1;
      E.Writes = CallerSaved;
    } else if (BPF_OP(I.code) == BPF_EXIT) {
      E.Reads.set(BPF_REG_0);
    } else if (BPF_OP(I.code) != BPF_JA && I.code != MayGoto) {
      E.Reads.set(I.dst_reg).set(FromRegister ? I.src_reg : I.dst_reg);
    }
  }
  return E;
}

/// Finds what is live, and what may have been set, before each instruction.
static std::vector<Effect> analyze(ArrayRef<bpf_insn> Code,
                                   const Arities &Calls) {
  std::vector<Effect> All;
  for (const bpf_insn &I : Code)
    All.push_back(effectOf(I, Calls));
  auto Link = [&](unsigned From, unsigned To) {
    All[From].Next.push_back(To);
    All.at(To).Previous.push_back(From);
  };
  for (auto [At, I] : enumerate(Code)) {
    if (isJump(I))
      Link(At, targetOf(I, At));
    if (I.code != (BPF_JMP | BPF_EXIT) &&
        !(isJump(I) && BPF_OP(I.code) == BPF_JA))
      Link(At, At + 1);
  }

  All.front().Set.set(BPF_REG_1);
  for (bool Changed = true; Changed;) {
    Changed = false;
    auto Grow = [&](Places &Set, Places More) {
      Changed |= (More & ~Set).any();
      Set |= More;
    };
    for (Effect &E : reverse(All)) {
      Grow(E.Live, E.Reads);
      for (unsigned Next : E.Next)
        Grow(E.Live, All[Next].Live & ~E.Writes);
    }
    for (auto [E, I] : zip(All, Code)) {
      Places After = E.Set | E.Writes;
      if (I.code == (BPF_JMP | BPF_CALL))
        After &= ~Places(CallerSaved - 1);
      for (unsigned Next : E.Next)
        Grow(All[Next].Set, After);
    }
  }
  return All;
}

/// What the instructions on the cycles through \p Start write.
static Places writtenInLoop(const std::vector<Effect> &All, unsigned Start) {
  auto Explore = [&](auto Edges) {
    SetVector<unsigned> Seen;
    Seen.insert(Start);
    for (unsigned I = 0; I < Seen.size(); ++I)
      for (unsigned Other : All[Seen[I]].*Edges)
        Seen.insert(Other);
    return Seen;
  };
  SetVector<unsigned> Before = Explore(&Effect::Previous);
  Places Written;
  for (unsigned After : Explore(&Effect::Next))
    if (Before.contains(After))
      Written |= All[After].Writes;
  return Written;
}

static void clear(Places Dead, std::vector<bpf_insn> &Out) {
  for (uint8_t Register = 0; Register < Registers; ++Register)
    if (Dead[Register])
      Out.push_back({BPF_ALU | BPF_MOV | BPF_K, Register, 0, 0, 0});
  for (int16_t Offset = -512; Offset < 0; Offset += 4) {
    if (!Dead[halfSlot(Offset)])
      continue;
    bool Whole = Offset % 8 == 0 && Dead[halfSlot(Offset + 4)];
    Out.push_back({uint8_t(BPF_ST | BPF_MEM | (Whole ? BPF_DW : BPF_W)),
                   BPF_REG_10, 0, Offset, 0});
    Offset += Whole ? 4 : 0;
  }
}

Expected<std::string> converge(StringRef Bytes, const Arities &Calls) {
  std::vector<bpf_insn> Code(Bytes.size() / sizeof(bpf_insn)), Out;
  memcpy(Code.data(), Bytes.data(), Bytes.size());
  if (none_of(Code, [](const bpf_insn &I) { return I.code == MayGoto; }))
    return Bytes.str();

  std::vector<Effect> All = analyze(Code, Calls);
  // Where each instruction has gone, and where jumps to it must land.
  std::vector<int> Moved, Landing;
  for (auto [At, I] : enumerate(Code)) {
    Landing.push_back(Out.size());
    if (I.code == MayGoto)
      clear(writtenInLoop(All, At) & All[At].Set & ~All[At].Live, Out);
    Moved.push_back(Out.size());
    Out.push_back(I);
  }
  for (auto [At, I] : enumerate(Code)) {
    if (!isJump(I))
      continue;
    int Distance = Landing[targetOf(I, At)] - Moved[At] - 1;
    if (isLongJump(I))
      Out[Moved[At]].imm = Distance;
    else if (isInt<16>(Distance))
      Out[Moved[At]].off = Distance;
    else
      return createStringError("a program is too long for its jumps");
  }
  return std::string(reinterpret_cast<const char *>(Out.data()),
                     Out.size() * sizeof(bpf_insn));
}

} // namespace anycall
