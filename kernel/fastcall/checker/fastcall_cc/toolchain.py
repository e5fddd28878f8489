# SPDX-License-Identifier: MIT
"""Runs GCC and binutils. Nothing that they make of the source is trusted."""

import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .decode import count_instructions
from .layout import (
    BODY_START,
    DISPATCH_INSTRUCTIONS,
    KINDS,
    REGIONS,
    WINDOW_SIZE,
    Body,
    Region,
    Rejected,
)
from .verify import Proof

HERE = Path(__file__).resolve().parent
# With -fno-tree-ter GCC keeps to the order of the source, which needs fewer registers. A function
# that fits the seven free ones has no stack to set up.
FLAGS = """
    -std=gnu11 -O2 -g -Wall -Wextra -Werror -ffreestanding -fPIE -fvisibility=hidden
    -mgeneral-regs-only -ffixed-r10 -ffixed-r11 -mfunction-return=thunk-extern
    -fcf-protection=none -fno-stack-protector -fno-stack-clash-protection
    -fno-asynchronous-unwind-tables -fno-jump-tables -fno-tree-switch-conversion -fno-tree-ter
    -fno-reorder-blocks-and-partition -fno-align-jumps -fno-align-labels -fno-align-loops
""".split()  # noqa: SIM905
CLOBBERED = ("rdi", "rsi", "rdx", "r8", "r9")
INT3 = b"\xcc"
JUMP_TO_NEXT = b"\xe9\0\0\0\0"


@dataclass(frozen=True)
class Image:
    text: bytes
    entry: int
    regions: tuple[Region, ...]
    # From the first instruction after SYSCALL to SYSRET.
    worst_case: int


def run(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace")
    except FileNotFoundError:
        raise Rejected(f"{command[0]} is missing: install gcc and binutils") from None
    if done.returncode:
        raise Rejected(f"{command[0]} failed:\n{done.stderr.rstrip()}")
    return done.stdout


def section(elf: Path, name: str) -> bytes:
    output = elf.with_suffix(name)
    run("objcopy", "-O", "binary", "-j", name, elf, output)
    return output.read_bytes()


def parse_regions(declared: bytes) -> tuple[Region, ...]:
    if len(declared) % 24:
        raise Rejected("the section .regions is malformed: declare regions with FASTCALL_REGION")
    regions: dict[int, Region] = {}
    for index, kind, size in struct.iter_unpack("<3Q", declared):
        if index >= REGIONS:
            raise Rejected(f"there is no region {index}: they go from 0 to {REGIONS - 1}")
        if index in regions:
            raise Rejected(f"region {index} is declared twice")
        if kind not in KINDS:
            raise Rejected(f"region {index} is none of FASTCALL_{{{','.join(KINDS.values())}}}")
        if not 0 < size <= WINDOW_SIZE:
            raise Rejected(f"region {index} has {size} bytes, and must have 1 to {WINDOW_SIZE}")
        regions[index] = Region(index, KINDS[kind], size)
    return tuple(regions[index] for index in sorted(regions))


def link(compiled: Path, elf: Path, dropped_bytes: int) -> bytes:
    # An undefined function is left for the checker, which can say where it is called.
    options = [f"--defsym=dropped_bytes={dropped_bytes}", "--unresolved-symbols=ignore-all"]
    run("ld", *options, "-T", HERE / "function.lds", "-o", elf, compiled)
    code = section(elf, ".text")
    return code[: len(code) - dropped_bytes]


def compile_body(source: Path, options: list[str], elf: Path) -> Body:
    compiled = elf.with_suffix(".o")
    name = source if source.is_absolute() else f"./{source}"
    run("gcc", *FLAGS, "-I", HERE.parent / "include", *options, "-c", name, "-o", compiled)
    code = link(compiled, elf, 0)
    # The exit code follows the body, so a return at its very end can be left out.
    if code.endswith(JUMP_TO_NEXT):
        code = link(compiled, elf, len(JUMP_TO_NEXT))
    if f"fastcall_main T {BODY_START:x} " not in run("nm", "--portability", elf):
        raise Rejected('it must define "FASTCALL long fastcall_main(...)", and mark nothing else')
    return Body(code, parse_regions(section(elf, ".regions")))


def source_line(elf: Path, address: int) -> str | None:
    """The innermost place that is not in our own header."""
    places = run("addr2line", "--inlines", "-e", elf, hex(address)).splitlines()
    own = [place for place in places if "fastcall_function.h:" not in place and "?" not in place]
    return own[0].partition(" (discriminator")[0] if own else None


def wrap(body: Body, proof: Proof, work: Path) -> Image:
    usage = proof.usage
    touched = usage.read | usage.written
    stack = "rsp" in touched
    dirty = usage.written | ({"rdi"} if usage.params else set()) | ({"r8"} if stack else set())
    switches = {
        "USES_PARAMS": int(usage.params),
        "USES_STACK": int(stack),
        "USES_RCX": int("rcx" in touched),
        "CLEARED": ",".join(name for name in CLOBBERED if name in dirty),
    }
    wrapper = work / "wrapper.o"
    defines = [f"-D{name}={value}" for name, value in switches.items()]
    run("gcc", *defines, "-c", HERE / "wrapper.S", "-o", wrapper)
    before, after = section(wrapper, ".entry"), section(wrapper, ".exit")
    assert max(len(before), len(after)) <= BODY_START

    text = before.rjust(BODY_START, INT3) + body.code + after
    worst_case = DISPATCH_INSTRUCTIONS + count_instructions(before + after) + proof.longest_path
    return Image(text, BODY_START - len(before), body.regions, worst_case)
