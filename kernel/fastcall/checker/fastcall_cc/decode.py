# SPDX-License-Identifier: MIT
"""Finds every instruction that can run, and their order.

Decoding follows the jumps, so a jump into the middle of an instruction hides nothing. An
instruction is admitted only if it is listed here, in a form that cannot fault on a valid address.
"""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import capstone  # type: ignore[import-not-found,import-untyped,unused-ignore]

from .layout import BODY_START, Body, Rejected

CONDITIONS = "a ae b be e ne g ge l le o no p np s ns".split()  # noqa: SIM905
BRANCHES = {f"j{condition}" for condition in CONDITIONS}
SETS = {f"set{condition}" for condition in CONDITIONS}
CONDITIONAL_MOVES = {f"cmov{condition}" for condition in CONDITIONS}
MOVES = {"mov", "movabs", "movzx", "movnti"}
SIGN_EXTENSIONS = {"movsx", "movsxd"}
COMPARISONS = {"cmp", "test", "bt"}
BIT_TESTS = {"bt", "bts", "btr", "btc"}
LOCKABLE = {"add", "sub", "adc", "sbb", "and", "or", "xor", "not", "neg", "inc", "dec"}
# These change nothing but their first operand and the flags.
ARITHMETIC = LOCKABLE | {"shl", "sal", "shr", "sar", "rol", "ror", "shld", "shrd", "imul"}
ARITHMETIC |= {"bts", "btr", "btc", "bswap"}
BIT_SCANS = {"bsf", "bsr", "tzcnt"}
EXCHANGES = {"xchg", "xadd", "cmpxchg"}
INERT = {"nop", "endbr64", "pause", "lfence", "sfence", "mfence"}
ALLOWED = BRANCHES | SETS | CONDITIONAL_MOVES | MOVES | SIGN_EXTENSIONS | COMPARISONS | ARITHMETIC
ALLOWED |= BIT_SCANS | EXCHANGES | INERT
ALLOWED |= {"jmp", "lea", "push", "pop", "mul", "rdtsc", "cdqe", "cdq", "cqo"}
REASONS = {
    "call": "it calls out of the function: only inline code can run",
    "ret": "it returns by the stack: a function ends by jumping to __x86_return_thunk",
    "div": "a division can trap: divide by a constant, or shift",
    "idiv": "a division can trap: divide by a constant, or shift",
    "ud2": "it traps: the compiler puts it where behaviour is undefined",
}

LOCK, OPERAND_SIZE, REP = 0xF0, 0x66, 0xF3
PREFIXES = {LOCK, OPERAND_SIZE, REP, 0xF2, 0x67, 0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65}
REX = range(0x40, 0x50)


@dataclass(frozen=True)
class Register:
    name: str
    size: int
    # ah, bh, ch and dh.
    high: bool = False


@dataclass(frozen=True)
class Memory:
    """A base of "rip" stands for the start of the text, to which `offset` has been adjusted."""

    base: str | None
    index: str | None
    scale: int
    offset: int
    size: int


Operand = Register | Memory | int


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str
    name: str
    operands: tuple[Operand, ...]
    atomic: bool
    successors: tuple[int, ...]


class BadInstruction(Rejected):
    def __init__(self, address: int, text: str, reason: str) -> None:
        super().__init__(f'"{text}" at +{address - BODY_START:#x}: {reason}')
        self.address = address


def register_names() -> dict[str, Register]:
    """Leaves out r10 and r11, where the user's return address and flags are kept."""
    rows = [(f"r{x}x", f"e{x}x", f"{x}x", f"{x}l") for x in "abcd"]
    rows += [(f"r{x}", f"e{x}", x, f"{x}l") for x in ("si", "di", "bp", "sp")]
    rows += [(f"r{n}", f"r{n}d", f"r{n}w", f"r{n}b") for n in (8, 9, 12, 13, 14, 15)]
    names = {name: Register(row[0], 8 >> i) for row in rows for i, name in enumerate(row)}
    return names | {f"{x}h": Register(f"r{x}x", 1, high=True) for x in "abcd"}


REGISTERS = register_names()


def convert_register(raw: Any, number: int) -> Register:
    name = raw.reg_name(number)
    if name not in REGISTERS:
        raise Rejected(f"the register {name} is forbidden")
    return REGISTERS[name]


def convert_operand(raw: Any, operand: Any) -> Operand:
    if operand.type == capstone.x86.X86_OP_REG:
        return convert_register(raw, operand.reg)
    if operand.type == capstone.x86.X86_OP_IMM:
        return int(operand.imm)
    place = operand.mem
    if place.base == capstone.x86.X86_REG_RIP:
        return Memory("rip", None, 1, raw.address + raw.size + place.disp, operand.size)
    base, index = (convert_register(raw, n).name if n else None for n in (place.base, place.index))
    return Memory(base, index, place.scale, place.disp, operand.size)


def checked_prefixes(code: bytes, name: str) -> set[int]:
    """Read from the bytes, since a disassembler drops the prefixes that it finds redundant."""
    length = next(i for i, byte in enumerate(code) if byte not in PREFIXES and byte not in REX)
    if any(byte in REX for byte in code[: max(length - 1, 0)]):
        raise Rejected("a REX prefix that is not the last prefix is forbidden")
    allowed = {LOCK, OPERAND_SIZE}
    if name in ("pause", "tzcnt", "endbr64"):
        allowed = {REP}
    elif name == "nop":
        allowed = {OPERAND_SIZE, 0x2E}
    elif name in BRANCHES | INERT | {"jmp", "push", "pop", "movnti", "bswap", "movsxd", "rdtsc"}:
        allowed = set()
    found = set(code[:length]) & PREFIXES
    if found - allowed:
        raise Rejected(f"the prefix {min(found - allowed):#x} is forbidden")
    if OPERAND_SIZE in found and code[length - 1] in REX and code[length - 1] & 8:
        raise Rejected("its prefixes ask for two operand sizes")
    # Processors give other meanings to encodings that disassemblers take for a NOP.
    plain = code[length:].startswith(b"\x0f\x1f") or code in (b"\x90", b"\x66\x90", b"\xf3\x90")
    if name in ("nop", "pause") and not plain:
        raise Rejected("this encoding is forbidden")
    return found


def convert(raw: Any, body: Body) -> Instruction:
    name = raw.mnemonic.split()[-1]
    if name not in ALLOWED:
        raise Rejected(REASONS.get(name, "this instruction is forbidden"))
    locked = LOCK in checked_prefixes(bytes(raw.bytes), name)
    operands = () if name in INERT else tuple(convert_operand(raw, op) for op in raw.operands)
    to_memory = bool(operands) and isinstance(operands[0], Memory)
    if locked and not (to_memory and name in LOCKABLE | EXCHANGES):
        raise Rejected("it traps with a lock prefix")
    if name in BIT_TESTS and to_memory and not isinstance(operands[1], int):
        raise Rejected("the bit number can reach beyond the operand")

    successors: tuple[int, ...] = (raw.address + raw.size,)
    if name in BRANCHES or name == "jmp":
        target = operands[0]
        if not isinstance(target, int):
            raise Rejected("an indirect jump can leave the function")
        if not BODY_START <= target <= body.end:
            raise Rejected("it jumps out of the function: only inline code can run")
        successors = (target,) if name == "jmp" else (*successors, target)
    atomic = locked or name == "xchg"
    return Instruction(raw.address, text_of(raw), name, operands, atomic, successors)


def text_of(raw: Any) -> str:
    return f"{raw.mnemonic} {raw.op_str}".strip()


def disassembler() -> Any:
    engine = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    engine.detail = True
    return engine


def count_instructions(code: bytes) -> int:
    return len(list(disassembler().disasm_lite(code, 0)))


def decode(body: Body) -> list[Instruction]:
    """The reachable instructions, each after all that can precede it."""
    engine = disassembler()
    found: dict[int, Instruction] = {}
    pending = [BODY_START]
    while pending:
        address = pending.pop()
        if address in found or address == body.end:
            continue
        code = body.code[address - BODY_START :][:15]
        raw = next(engine.disasm(code, address, 1), None)
        if raw is None:
            raise BadInstruction(address, code[:4].hex(" "), "this is no valid instruction")
        try:
            found[address] = convert(raw, body)
        except Rejected as error:
            raise BadInstruction(address, text_of(raw), str(error)) from None
        pending += reversed(found[address].successors)

    try:
        graph = {address: each.successors for address, each in found.items()}
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        last = found[max(error.args[1])]
        reason = "it closes a loop: unroll it with #pragma GCC unroll"
        raise BadInstruction(last.address, last.text, reason) from None
    return [found[address] for address in reversed(order) if address != body.end]
