# SPDX-License-Identifier: MIT
"""The fastcall checker's parsers, which are in Python, under Hypothesis.

ABUSE_SECONDS is turned into a number of examples, and ABUSE_SEED chooses them.
"""

import importlib
import os
import struct
import sys
from collections import Counter

import pytest
from fuzz.targets import ROOT
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

# Capstone comes from the distribution, as it does for the command itself.
ours = sys.path[:]
sys.path += [str(ROOT / "kernel/fastcall/checker"), "/usr/lib/python3/dist-packages"]
layout, toolchain, verify = (
    importlib.import_module(f"fastcall_cc.{name}") for name in ("layout", "toolchain", "verify")
)
sys.path[:] = ours

SEED = int(os.environ.get("ABUSE_SEED", 1))
EXAMPLES = 200 * int(os.environ.get("ABUSE_SECONDS", 3))
REGIONS = (layout.Region(0, "PRIVATE", 64), layout.Region(1, "DEVICE", 8))
# Clears eax, and points rdx at region 0.
PROLOGUE = b"\x31\xc0\x48\x8d\x15" + struct.pack("<i", REGIONS[0].start - layout.BODY_START - 9)
PREFIXES = [b"", b"", b"\x48", b"\x48", b"\x66", b"\xf0", b"\xf3", b"\x41", b"\x67"]


def examples(strategy, share=1):
    options = settings(max_examples=EXAMPLES // share, suppress_health_check=list(HealthCheck))
    return lambda test: seed(SEED)(options(given(strategy)(test)))


@st.composite
def instructions(draw):
    """A prefix, any opcode, and operands that are mostly registers or memory that may be used."""
    prefix = draw(st.sampled_from(PREFIXES)) + draw(st.sampled_from([b"", b"", b"\x0f"]))
    opcode, register, other, *rest = draw(st.binary(min_size=12, max_size=12))
    place = draw(st.sampled_from([b"\xc0", b"\xc6", b"\x02", b"\x07", b"\x44\x24\xf8", None]))
    operands = bytes([place[0] | register & 0x38]) + place[1:] if place else bytes([other])
    code = prefix + bytes([opcode]) + operands + bytes(rest)
    first = next(DISASSEMBLER.disasm_lite(code, 0, 1), None)
    return code[: first[1]] if first else code


DISASSEMBLER = sys.modules["fastcall_cc.decode"].disassembler()


def test_any_code_is_proved_or_rejected():
    verdicts = Counter()

    @examples(st.lists(instructions(), min_size=1, max_size=8))
    def judge(candidates):
        """Keeps each instruction that passes, so that the later ones meet varied states."""
        code = PROLOGUE
        for candidate in candidates:
            try:
                proof = verify.verify(layout.Body(code + candidate, REGIONS))
            except layout.Rejected as error:
                assert str(error).isprintable()
                verdicts[str(error).rpartition('" at ')[2].partition(": ")[2][:20]] += 1
            else:
                code += candidate
                assert 2 < proof.longest_path <= len(code)
                assert proof.usage.stack_bytes <= layout.STACK_SIZE
                assert not proof.usage.written & {"r10", "r11"}
                verdicts["proved"] += 1

    judge()
    assert verdicts["proved"] > verdicts.total() / 10 and len(verdicts) > 10


def test_any_regions_are_sound_or_rejected():
    number = st.integers(0, 8) | st.sampled_from([layout.WINDOW_SIZE, layout.WINDOW_SIZE + 1])
    rows = st.lists(st.tuples(number, number, number), max_size=3)
    packed = rows.map(lambda rows: b"".join(struct.pack("<3Q", *row) for row in rows))
    counts = set()

    @examples(packed | st.binary(max_size=50), share=3)
    def judge(declared):
        try:
            regions = toolchain.parse_regions(declared)
        except layout.Rejected:
            return counts.add(None)
        counts.add(len(regions))
        assert len({region.start for region in regions}) == len(declared) / 24
        assert all(r.index < layout.REGIONS and 0 < r.size <= layout.WINDOW_SIZE for r in regions)

    judge()
    assert counts >= {None, 0, 1}
