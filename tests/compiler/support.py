# SPDX-License-Identifier: MIT
"""Builds programs with anycall-cc, and runs them on each engine."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
INCLUDE = HERE.parent.parent / "include"
STATS = re.compile(r"anycall: engine=(\w+) entries=(\d+) calls=(\d+)\n")


@dataclass
class Outcome:
    stdout: str
    engine: str
    entries: int
    calls: int


def cc(*arguments, check=True, cwd=None):
    """Runs anycall-cc. With `check` it must succeed in silence, so that nothing stayed native."""
    command = ["anycall-cc", "-D_GNU_SOURCE", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    if check:
        assert (done.returncode, done.stderr) == (0, "")
    return done


def plain_output(output, *arguments):
    """What the program prints when plain clang builds it."""
    command = ["clang-19", "-D_GNU_SOURCE", f"-I{INCLUDE}", *arguments, "-o", output]
    subprocess.run(command, check=True)
    return subprocess.run([output], capture_output=True, text=True, check=True).stdout


def outcome(done):
    assert done.returncode == 0, done.stderr
    stats = STATS.findall(done.stderr)
    assert stats, done.stderr
    engine, entries, calls = stats[-1]
    return Outcome(done.stdout, engine, int(entries), int(calls))


def run(guest, engine, *command, timeout=300):
    env = {"ANYCALL_ENGINE": engine, "ANYCALL_STATS": "1"}
    return outcome(guest.run([str(word) for word in command], env=env, timeout=timeout))


def verified(guest, obj, program):
    """The instructions emitted and verified, over all the program's bytecode."""
    image = f"{program}.image"
    subprocess.run(["objcopy", "-Obinary", "-j.anycall.image", program, image], check=True)
    done = guest.run([str(obj / "tests/compiler/verify"), image], timeout=1200)
    assert done.returncode == 0, done.stderr
    counts = [[int(word) for word in line.split()] for line in done.stdout.splitlines()]
    return sum(emitted for emitted, _ in counts), sum(seen for _, seen in counts)
