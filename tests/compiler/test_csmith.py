# SPDX-License-Identifier: MIT
"""Random programs from Csmith give the same checksum in the kernel."""

import itertools
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from compiler.support import INCLUDE, cc, run

pytestmark = pytest.mark.unsanitized

BATCH = 10
SHAPE = ["--max-funcs", "4", "--max-block-depth", "4", "--max-array-dim", "2"]
FLAGS = ["-w", "-I/usr/include/csmith", "-include", "anycall.h"]
# Some of Csmith's programs never end. The others take a few milliseconds.
LIMIT = "ulimit -t 1; exec $0"


def generate(directory, seed):
    """Returns the program and its plain output, or None if it does not end."""
    # Csmith writes and reads a file in its working directory, so each run has its own.
    directory = directory / str(seed)
    directory.mkdir()
    command = ["csmith", "--seed", str(seed), *SHAPE]
    text = subprocess.check_output(command, text=True, cwd=directory)
    text, marks = re.subn(r"^static (?=.* func_1\(void\)$)", "ANYCALL static ", text, flags=re.M)
    assert marks == 1
    source, program = directory / f"{seed}.c", directory / f"{seed}"
    source.write_text(text)
    subprocess.run(["clang-19", *FLAGS, f"-I{INCLUDE}", source, "-o", program], check=True)
    plain = subprocess.run(["sh", "-c", LIMIT, program], capture_output=True, text=True)
    if plain.returncode:
        return None
    # An unoptimised build leaves the most for anycall-ld, and is the quickest.
    cc(*FLAGS, "-O2" if seed % 4 == 0 else "-O0", source, "-o", program)
    return program, plain.stdout


def compare(guest, directory, first_seed, count):
    def next_that_ends(seed):
        return next(filter(None, (generate(directory, s) for s in itertools.count(seed, 1000))))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for program, expected in pool.map(next_that_ends, range(first_seed, first_seed + count)):
            done = run(guest, "kernel", program)
            assert (done.stdout, done.engine, done.entries) == (expected, "kernel", 1), program


def test_a_few(guest, tmp_path):
    compare(guest, tmp_path, 500, 5)


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(1, 201, BATCH))
def test_two_hundred(guest, tmp_path, first_seed):
    compare(guest, tmp_path, first_seed, BATCH)
