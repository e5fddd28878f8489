# SPDX-License-Identifier: MIT
"""The engine changes the speed, never the result."""

import functools
import os
import subprocess

import pytest
from compiler.support import HERE, cc, outcome, plain_output, run, verified

pytestmark = pytest.mark.unsanitized

FORTIFIED = "-O2 -D_FORTIFY_SOURCE=3 -D_FILE_OFFSET_BITS=64 -fstack-protector-strong"

# Program: (the most kernel entries, the fewest calls made in them). Where the first is the
# number of marked calls in main(), nothing left the kernel.
EXPECTED = {
    "arithmetic": (2, 0),
    "calls": (8, 0),
    "faults": (12, 2),
    "files": (3, 64),
    "leaving": (600, 300),
    "memory": (10, 0),
    "processes": (13, 1100),
    "signals": (3000, 5000),
    "strings": (3, 0),
}
QUICK = [(name, "-O2") for name in EXPECTED]
QUICK += [("calls", "-O0 -g"), ("files", FORTIFIED), ("strings", FORTIFIED)]
OTHER_FLAGS = ["-O0", "-O1 -static", "-O3 -no-pie -fno-pie -Wl,--gc-sections -ffunction-sections"]
SLOW = [(name, flags) for name in EXPECTED for flags in OTHER_FLAGS]
CASES = QUICK + [pytest.param(*case, marks=pytest.mark.slow) for case in SLOW]


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    @functools.cache
    def build(name, flags):
        program = tmp_path_factory.mktemp(name) / name
        arguments = [*flags.split(), HERE / f"corpus/{name}.c"]
        cc(*arguments, "-o", program)
        return program, plain_output(f"{program}.plain", *arguments)

    return build


@pytest.mark.parametrize("name, flags", CASES)
def test_each_engine_gives_the_plain_result(guest, obj, build, name, flags):
    program, expected = build(name, flags)
    most_entries, fewest_calls = EXPECTED[name]

    forced = run(guest, "kernel", program)
    assert (forced.stdout, forced.engine) == (expected, "kernel")
    assert forced.entries <= most_entries and forced.calls >= fewest_calls
    assert run(guest, "auto", program).stdout == expected

    emitted, seen = verified(guest, obj, program)
    assert seen <= 20 * emitted


@pytest.mark.parametrize("name, flags", QUICK)
def test_runs_without_the_module(build, name, flags):
    program, expected = build(name, flags)
    env = {**os.environ, "ANYCALL_STATS": "1"}
    if os.path.exists("/dev/anycall"):
        env["ANYCALL_ENGINE"] = "native"
    done = outcome(subprocess.run([program], capture_output=True, text=True, env=env))
    assert (done.stdout, done.engine, done.entries) == (expected, "native", 0)
