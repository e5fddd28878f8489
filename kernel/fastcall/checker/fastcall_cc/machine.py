# SPDX-License-Identifier: MIT
"""Runs one instruction on ranges of values, and checks the memory that it touches.

Memory other than the stack is never remembered. Each load from a region gives any number at all,
so the proof holds whatever another thread or a device writes there in mid-call.
"""

from dataclasses import dataclass, field
from typing import TypeVar

from . import decode, values
from .decode import Instruction, Memory, Operand, Register
from .layout import PARAMS_SIZE, STACK_SIZE, WINDOW_SIZE, Region, Rejected
from .values import Number, Pointer, Saved, Unknown, Value, any_number, as_number

PRESERVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
STACK_TOP = Pointer("stack", 0, 0)
Key = TypeVar("Key")


@dataclass
class State:
    registers: dict[str, Value]
    # Whole 8-byte values on the stack, by offset.
    spills: dict[int, Value] = field(default_factory=dict)
    # The offsets of the stack's bytes that hold part of a number.
    numeric: frozenset[int] = frozenset()

    @staticmethod
    def at_entry() -> "State":
        registers: dict[str, Value] = {name: Saved(name) for name in PRESERVED}
        registers |= {name: any_number(8) for name in ("rsi", "rdx", "rcx")}
        registers |= {name: Unknown() for name in ("rax", "r8", "r9")}
        return State(registers | {"rdi": Pointer("params", 0, 0), "rsp": STACK_TOP})

    def copy(self) -> "State":
        return State(dict(self.registers), dict(self.spills), self.numeric)

    def join(self, other: "State") -> "State":
        def both(a: dict[Key, Value], b: dict[Key, Value]) -> dict[Key, Value]:
            return {key: values.join(a[key], b[key]) for key in a.keys() & b.keys()}

        registers = both(self.registers, other.registers)
        return State(registers, both(self.spills, other.spills), self.numeric & other.numeric)


@dataclass
class Usage:
    """What the entry and exit code have to provide for."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    params: bool = False
    stack_bytes: int = 0


class Machine:
    def __init__(self, state: State, regions: tuple[Region, ...], usage: Usage) -> None:
        self.state = state
        self.regions = regions
        self.usage = usage

    def register(self, name: str) -> Value:
        self.usage.read.add(name)
        value = self.state.registers[name]
        return value

    def address(self, place: Memory) -> Value:
        total: Value = values.wrap(place.offset, place.offset, 8)
        if place.base == "rip":
            return Pointer("text", place.offset, place.offset)
        if place.base:
            total = values.add(self.register(place.base), total)
        if place.index:
            index = self.register(place.index)
            if place.scale > 1:
                index = values.multiply(as_number(index, 8), Number(place.scale, place.scale), 8)
            total = values.add(total, index)
        return total

    def narrow_address(self, place: Memory, size: int) -> Value:
        """A narrow LEA is arithmetic, in which the registers' upper bytes play no part."""
        total: Value = values.wrap(place.offset, place.offset, size)
        for name, scale in ((place.base, 1), (place.index, place.scale)):
            if name:
                term = self.address(place) if name == "rip" else self.register(name)
                product = values.multiply(as_number(term, size), Number(scale, scale), size)
                total = values.add(total, product, size)
        return total

    def region_at(self, pointer: Pointer, end: int) -> Region:
        for region in self.regions:
            if region.start <= pointer.low < region.start + WINDOW_SIZE:
                last = end - 1 - region.start
                if last >= region.size:
                    reach = f"byte {last:#x} of" if last < 1 << 32 else "any distance beyond"
                    raise Rejected(
                        f"it can reach {reach} region {region.index}, which has"
                        f" {region.size:#x} bytes: bound indices with fastcall_index()"
                    )
                return region
        raise Rejected("it can access memory outside the function's regions")

    def checked(self, place: Memory, writing: bool) -> Pointer:
        pointer = self.address(place)
        if not isinstance(pointer, Pointer):
            raise Rejected("its address is not derived from a region, the parameters or the stack")
        end = pointer.high + place.size
        if pointer.base == "text":
            self.region_at(pointer, end)
        elif pointer.base == "params":
            self.usage.params = True
            if writing:
                raise Rejected("it writes to the parameters, which are read-only")
            if pointer.low < 0 or end > PARAMS_SIZE:
                raise Rejected(f"it can read outside the {PARAMS_SIZE} bytes of parameters")
        else:
            if pointer.low < -STACK_SIZE or end > 0:
                raise Rejected(f"it can reach outside the {STACK_SIZE} bytes of stack")
            self.usage.stack_bytes = max(self.usage.stack_bytes, -pointer.low)
        return pointer

    def check_atomic(self, place: Memory) -> None:
        """A lock on uncached memory or across cache lines locks the bus, and can raise #AC."""
        pointer = self.checked(place, writing=True)
        if pointer.base != "text" or self.region_at(pointer, pointer.high).kind == "DEVICE":
            raise Rejected("an atomic operation must be on a region of memory")
        if pointer.low != pointer.high or pointer.low % place.size:
            raise Rejected("an atomic operation needs a constant, aligned address")

    def load(self, place: Memory) -> Value:
        pointer = self.checked(place, writing=False)
        if pointer.base == "stack":
            if pointer.low == pointer.high and place.size == 8 and pointer.low in self.state.spills:
                return self.state.spills[pointer.low]
            if not self.state.numeric.issuperset(range(pointer.low, pointer.high + place.size)):
                return Unknown()
        return any_number(place.size)

    def store(self, place: Memory, value: Value) -> None:
        pointer = self.checked(place, writing=True)
        exact = pointer.low == pointer.high
        whole = pointer.base == "stack" and exact and place.size == 8
        if not whole:
            value = as_number(value, place.size)
        if pointer.base != "stack":
            return
        state, span = self.state, range(pointer.low, pointer.high + place.size)
        state.spills = {
            at: old for at, old in state.spills.items() if not span.start - 8 < at < span.stop
        }
        if whole:
            state.spills[pointer.low] = value
        if exact:
            numeric = isinstance(value, Number)
            state.numeric = state.numeric.union(span) if numeric else state.numeric.difference(span)

    def read(self, operand: Operand, size: int) -> Value:
        """`size` is for an immediate, which has none of its own."""
        if isinstance(operand, int):
            return values.wrap(operand, operand, size)
        if isinstance(operand, Memory):
            return self.load(operand)
        value = self.register(operand.name)
        if operand.high:
            as_number(value, 2)
            return any_number(1)
        return value if operand.size == 8 else as_number(value, operand.size)

    def number(self, operand: Operand, size: int) -> Number:
        return as_number(self.read(operand, size), size_of(operand, size))

    def write(self, operand: Operand, value: Value) -> None:
        if isinstance(operand, Memory):
            self.store(operand, value)
            return
        assert isinstance(operand, Register)
        if operand.size < 8:
            value = as_number(value, operand.size)
        if operand.size < 4:
            known = values.known_bytes(self.state.registers[operand.name])
            known = known if operand.high else max(known, operand.size)
            value = any_number(8) if known == 8 else Unknown(known)
        if operand.name == "rsp" and not is_stack_pointer(value):
            raise Rejected("it moves the stack pointer off the stack, or by a variable amount")
        self.usage.written.add(operand.name)
        self.state.registers[operand.name] = value

    def arithmetic(self, name: str, operands: tuple[Operand, ...], size: int) -> Value:
        if name in ("inc", "dec"):
            name, operands = "add" if name == "inc" else "sub", (*operands, 1)
        if name == "imul":
            operands = operands[-2:]
        first, last = operands[0], operands[-1]
        # The idioms that set a register without reading it.
        if name in ("xor", "sub", "sbb") and first == last:
            return any_number(size) if name == "sbb" else Number(0, 0)
        if name == "or" and isinstance(last, int) and not ~last % (1 << 8 * size):
            return values.wrap(-1, -1, size)
        if name in ("add", "sub"):
            function = values.add if name == "add" else values.subtract
            return function(self.read(first, size), self.read(last, size), size)
        numbers = [self.number(operand, size) for operand in operands]
        if len(numbers) != 2:
            return any_number(size)
        return values.combine(name, numbers[0], numbers[1], size)

    def exchange(self, name: str, first: Operand, second: Operand, size: int) -> None:
        # Memory goes first, as its address may depend on a register that is about to change.
        if isinstance(second, Memory):
            first, second = second, first
        a, b = self.read(first, size), self.read(second, size)
        if name == "xchg":
            self.write(first, b)
            self.write(second, a)
            return
        if not isinstance(first, Memory):
            raise Rejected("this instruction is forbidden on two registers")
        as_number(a, size)
        self.write(first, values.join(as_number(b, size), any_number(size)))
        if name == "xadd":
            self.write(second, any_number(size))
        else:
            # If the comparison holds, the accumulator keeps even its upper half.
            as_number(self.register("rax"), 8)
            self.write(Register("rax", 8), any_number(8))

    def stack_operation(self, name: str, operand: Operand) -> None:
        rsp, top = Register("rsp", 8), Memory("rsp", None, 1, 0, 8)
        if name == "push":
            value = self.read(operand, 8)
            self.write(rsp, values.subtract(self.register("rsp"), Number(8, 8), 8))
            self.write(top, value)
        else:
            value = self.read(top, 8)
            self.write(rsp, values.add(self.register("rsp"), Number(8, 8)))
            self.write(operand, value)

    def implicit(self, name: str, operands: tuple[Operand, ...], size: int) -> None:
        """The instructions that work on rax and rdx without naming them."""
        rax, rdx = Register("rax", 8), Register("rdx", 8)
        if name == "rdtsc":
            self.write(rax, any_number(4))
            self.write(rdx, any_number(4))
        elif name == "cdqe":
            self.write(rax, values.sign_extend(self.number(Register("rax", 4), 4), 4, 8))
        elif name in ("cdq", "cqo"):
            self.number(Register("rax", 4 if name == "cdq" else 8), 8)
            self.write(rdx, any_number(8))
        elif size < 4:
            raise Rejected("this instruction is forbidden on fewer than 32 bits")
        else:
            self.number(operands[0], size)
            self.number(Register("rax", size), size)
            self.write(rax, any_number(size))
            self.write(rdx, any_number(size))

    def step(self, instruction: Instruction) -> None:
        name, operands = instruction.name, instruction.operands
        if name in decode.INERT or name in decode.BRANCHES or name == "jmp":
            return
        size = size_of(operands[0], 8) if operands else 8
        for operand in operands:
            if instruction.atomic and isinstance(operand, Memory):
                self.check_atomic(operand)

        if not operands or (name in ("mul", "imul") and len(operands) == 1):
            self.implicit(name, operands, size)
            return
        first, last = operands[0], operands[-1]
        if name in ("push", "pop"):
            self.stack_operation(name, first)
        elif name in decode.COMPARISONS:
            for operand in operands:
                self.number(operand, size)
        elif name in decode.EXCHANGES:
            self.exchange(name, first, last, size)
        elif name == "lea":
            if not isinstance(last, Memory):
                raise Rejected("it traps without a memory operand")
            self.write(first, self.address(last) if size == 8 else self.narrow_address(last, size))
        elif name == "movzx":
            self.write(first, self.number(last, size))
        elif name in decode.MOVES:
            self.write(first, self.read(last, size))
        elif name in decode.SIGN_EXTENSIONS:
            self.write(first, values.sign_extend(self.number(last, size), size_of(last, 8), size))
        elif name in decode.SETS:
            self.write(first, Number(0, 1))
        elif name in decode.CONDITIONAL_MOVES:
            self.write(first, values.join(self.read(first, size), self.read(last, size)))
        elif name in decode.BIT_SCANS:
            # With a source of zero, all 64 bits of the destination may stay as they were.
            assert isinstance(first, Register)
            self.number(last, size)
            as_number(self.register(first.name), 8)
            self.write(Register(first.name, 8), any_number(8))
        else:
            self.write(first, self.arithmetic(name, operands, size))

    def check_exit(self) -> None:
        registers = self.state.registers
        if not isinstance(registers["rax"], Number):
            raise Rejected("the result is an address, or is not set on every path")
        for name, wanted in (*((name, Saved(name)) for name in PRESERVED), ("rsp", STACK_TOP)):
            if registers[name] != wanted:
                raise Rejected(f"it returns without restoring {name}")


def size_of(operand: Operand, default: int) -> int:
    return default if isinstance(operand, int) else operand.size


def is_stack_pointer(value: Value) -> bool:
    if not isinstance(value, Pointer) or value.base != "stack":
        return False
    return -STACK_SIZE <= value.low == value.high <= 0
