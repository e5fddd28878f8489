# SPDX-License-Identifier: MIT
"""A function's surroundings, as the kernel's asm/fastcall.h lays them out."""

from dataclasses import dataclass

ABI_VERSION = 1
REGIONS = 7
WINDOW_SIZE = 0x40000
PARAMS_SIZE = 64
# Of each CPU's 512 bytes, the entry code takes 8 for the user's stack pointer.
STACK_SIZE = 504
TEXT_SIZE = 4096
# The entry code ends here, and the exit code follows the body.
BODY_START = 64
MAX_BODY_SIZE = TEXT_SIZE - 2 * BODY_START
# What entry_SYSCALL_64 runs up to and including its jump through the table.
DISPATCH_INSTRUCTIONS = 9

KINDS = {1: "PRIVATE", 2: "SHARED_RO", 3: "SHARED_RW", 4: "DEVICE"}


class Rejected(Exception):
    """The function cannot be built, or cannot be proved safe."""


@dataclass(frozen=True)
class Region:
    index: int
    kind: str
    size: int

    @property
    def start(self) -> int:
        """Relative to the text."""
        return (self.index + 1) * WINDOW_SIZE


@dataclass(frozen=True)
class Body:
    """Code that starts at BODY_START, and returns by reaching its own end."""

    code: bytes
    regions: tuple[Region, ...] = ()

    @property
    def end(self) -> int:
        return BODY_START + len(self.code)
