# SPDX-License-Identifier: MIT
"""What is known of a value on every path to an instruction.

Nothing is learnt from a comparison. A bound therefore comes from arithmetic alone, and holds on
mispredicted paths too.
"""

from dataclasses import dataclass

from .layout import Rejected


@dataclass(frozen=True)
class Number:
    """An unsigned range, ends included."""

    low: int
    high: int


@dataclass(frozen=True)
class Pointer:
    """A range of signed offsets from the "text", the "params" or the top of the "stack"."""

    base: str
    low: int
    high: int


@dataclass(frozen=True)
class Saved:
    """What the caller had in a register that must be preserved."""

    register: str


@dataclass(frozen=True)
class Unknown:
    """Perhaps an address, perhaps never set, except that its lowest `known` bytes are a number."""

    known: int = 0


Value = Number | Pointer | Saved | Unknown


def any_number(size: int) -> Number:
    return Number(0, (1 << 8 * size) - 1)


def wrap(low: int, high: int, size: int) -> Number:
    """The range modulo the operand size. One that straddles a wrap tells nothing."""
    bits = 8 * size
    if low >> bits != high >> bits:
        return any_number(size)
    return Number(low % (1 << bits), high % (1 << bits))


def as_number(value: Value, size: int) -> Number:
    """The lowest `size` bytes. An address never becomes a number, so none can be given away."""
    if isinstance(value, Number):
        return wrap(value.low, value.high, size)
    if isinstance(value, Unknown) and value.known >= size:
        return any_number(size)
    if isinstance(value, Pointer):
        raise Rejected("it uses an address as a number, or lets one leave the function")
    raise Rejected("it uses a value that is not set on every path, or may be an address")


def known_bytes(value: Value) -> int:
    if isinstance(value, Number):
        return 8
    return value.known if isinstance(value, Unknown) else 0


def join(a: Value, b: Value) -> Value:
    if a == b:
        return a
    if isinstance(a, Number) and isinstance(b, Number):
        return Number(min(a.low, b.low), max(a.high, b.high))
    if isinstance(a, Pointer) and isinstance(b, Pointer) and a.base == b.base:
        return Pointer(a.base, min(a.low, b.low), max(a.high, b.high))
    return Unknown(min(known_bytes(a), known_bytes(b)))


def add(a: Value, b: Value, size: int = 8) -> Value:
    if isinstance(b, Pointer):
        a, b = b, a
    step = as_number(b, size)
    if isinstance(a, Pointer) and size == 8:
        # Offsets are exact integers, of which the processor keeps the low 64 bits.
        bias = 1 << 64 if step.low >> 63 else 0
        return Pointer(a.base, a.low + step.low - bias, a.high + step.high - bias)
    start = as_number(a, size)
    return wrap(start.low + step.low, start.high + step.high, size)


def subtract(a: Value, b: Value, size: int) -> Value:
    step = as_number(b, size)
    if isinstance(a, Pointer) and size == 8:
        bias = 1 << 64 if step.low >> 63 else 0
        return Pointer(a.base, a.low - step.high + bias, a.high - step.low + bias)
    start = as_number(a, size)
    return wrap(start.low - step.high, start.high - step.low, size)


def multiply(a: Number, b: Number, size: int) -> Number:
    return wrap(a.low * b.low, a.high * b.high, size)


def sign_extend(value: Number, size: int, new_size: int) -> Number:
    return value if value.high < 1 << (8 * size - 1) else any_number(new_size)


def combine(name: str, a: Number, b: Number, size: int) -> Number:
    """The result of any two-operand instruction but addition and subtraction."""
    if name == "and":
        return Number(0, min(a.high, b.high))
    if name in ("or", "xor"):
        return Number(0, (1 << max(a.high, b.high).bit_length()) - 1)
    if name == "imul":
        return multiply(a, b, size)
    if name in ("shl", "sal", "shr") and b.low == b.high:
        count = b.low % (64 if size == 8 else 32)
        if name == "shr":
            return Number(a.low >> count, a.high >> count)
        return wrap(a.low << count, a.high << count, size)
    return any_number(size)
