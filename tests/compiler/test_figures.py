# SPDX-License-Identifier: MIT
"""The goals that are counts of instructions or pages."""

import json
import runpy
import subprocess

import pytest
from compiler.support import cc, plain_output, run, verified

pytestmark = pytest.mark.slow


def measure(root, obj, part):
    rows = json.loads(subprocess.check_output([root / "bench/compiler/run", obj.parent, part]))
    return {(row["name"], row["peer"]): (row["value"], row["peer_value"]) for row in rows}


def test_instructions(root, obj):
    figures = measure(root, obj, "speed")
    limits = {("getpid", "native"): 0.40, ("find-byte", "native"): 2, ("count-lines", "native"): 2}
    limits |= {key: 1.10 for key in figures if key[1] == "hand-written"}
    for key, limit in limits.items():
        assert figures[key][0] <= limit * figures[key][1], key
    kernel, native = figures["fstatat", "native"]
    assert native - kernel >= 100


def test_resident_memory(root, obj):
    figures = measure(root, obj, "memory")
    for name, limit in (("process", 1024), ("thread", 256)):
        kernel, native = figures[name, "native"]
        assert kernel - native <= limit


@pytest.mark.parametrize("kernel", ["lts", "newest"])
def test_a_long_program(new_guest, root, obj, tmp_path, kernel):
    source, program = tmp_path / "long.c", tmp_path / "long"
    generate = runpy.run_path(str(root / "bench/compiler/large_program.py"))["large_program"]
    source.write_text(generate(5000 if kernel == "lts" else 1000))
    cc(source, "-o", program)
    guest = new_guest(kernel=kernel)
    emitted, seen = verified(guest, obj, program)
    assert seen <= 20 * emitted
    done = run(guest, "kernel", program)
    assert (done.stdout, done.entries) == (plain_output(tmp_path / "plain", source), 1)
