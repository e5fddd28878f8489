# SPDX-License-Identifier: MIT
"""Random trees and options, against GNU du and a plain search."""

import os
from random import Random

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from tools.harness import MAGIC, run
from tools.trees import du_options, grow, holds, regular_files

# Each example makes a tree of its own. A smaller seed is no simpler, so nothing is shrunk.
examples = settings(
    max_examples=25,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
seeds = st.integers(0, 2**32)
sizes = st.sampled_from([5, 40, 300, 1200])


def new_top():
    return f"t{len(os.listdir())}"


@examples
@given(seed=seeds, size=sizes)
def test_du_equals_gnu_du(in_memory, like_gnu, seed, size):
    random = Random(seed)
    paths = grow(new_top(), random, size)
    for _ in range(6):
        options = du_options(random)
        how = {"threads": (1, random.choice([2, 3, 16])), "fds": random.choice([6, 30, None])}
        # Some builds of GNU du match no wildcard against a name that is invalid in the locale.
        how["env"] = {"LC_ALL": "C"}
        roots = random.choices(paths, k=random.choice([0, 0, 3]))
        roots.insert(random.randint(0, len(roots)), paths[0])
        if random.random() < 0.2:
            names = b"\0".join(random.sample(paths, len(paths)))
            like_gnu(*options, "--files0-from=-", input=names, **how)
        else:
            like_gnu(*options, "--", *roots, **how)


@examples
@given(seed=seeds, size=sizes)
def test_magic_equals_a_plain_search(in_memory, seed, size):
    random = Random(seed)
    paths = grow(new_top(), random, size, locked=False)
    files = list(regular_files(paths[0]))
    for _ in range(3):
        patterns = random.sample([b"a", b"ab", b"ba", b"\0", b"\0a", b"#!"], random.randint(1, 3))
        offset = random.choice([0, 0, 1, 2, 5000, -2, -3, -5002])
        argv = [MAGIC, "-0", "--hex", f"--offset={offset}", *(f"-e{p.hex()}" for p in patterns)]
        argv.append(f"-j{random.choice([1, 2, 5])}")
        fds = random.choice([6, 30, None])

        listed = [path for path in random.sample(paths, len(paths)) if os.path.exists(path)]
        for done, candidates in (
            (run(*argv, paths[0], fds=fds), files),
            (run(*argv, input=b"\0".join(listed), fds=fds), filter(os.path.isfile, listed)),
        ):
            expected = [path for path in candidates if holds(path, patterns, offset)]
            assert done.stdout.split(b"\0")[:-1] == expected
            assert (done.returncode, done.stderr) == (0 if expected else 1, b"")
