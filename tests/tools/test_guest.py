# SPDX-License-Identifier: MIT
"""Both tools on both engines, in a guest, which also offers real device nodes."""

import os
import re
import shlex
import subprocess
from random import Random

import pytest
from tools.trees import chain, du_options, grow, holds, regular_files, write

# Loading needs some of root's capabilities. These are the ones that open every file.
AS_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner", "--inh-caps=-all"]
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 5))]
STATS = re.compile(rb"anycall: engine=(\w+) entries=(\d+) calls=(\d+)\n")
# The standard three, the module's, and three for the walk.
FEW_FDS = 7


class Place:
    """A directory in the guest's memory, and an engine to run the tools on."""

    def __init__(self, guest, engine):
        self.guest = guest
        self.engine = engine
        self.path = guest.run(["mktemp", "-d"], cwd="/", check=True).stdout.strip()

    def shell(self, script, **arguments):
        return self.guest.run(script, cwd=self.path, text=False, check=True, **arguments)

    def receive(self, top):
        self.shell("tar -xp", input=subprocess.check_output(["tar", "-cS", top]))

    def run(self, *argv, env=None, **arguments):
        env = {"LC_ALL": "C"} | (env or {})
        return self.guest.run([*AS_USER, *argv], cwd=self.path, text=False, env=env, **arguments)

    def tool(self, *argv, fds=None, **arguments):
        """Also checks which engine ran, and notes its kernel entries and calls."""
        env = {"ANYCALL_ENGINE": self.engine, "ANYCALL_STATS": "1"}
        limit = ["prlimit", f"--nofile={fds}"] if fds else []
        done = self.run(*limit, *argv, env=env, **arguments)
        stats = STATS.search(done.stderr)
        assert stats, done.stderr
        done.stderr = done.stderr.replace(stats[0], b"")
        self.entries, self.calls = int(stats[2]), int(stats[3])
        if self.engine == "native":
            assert stats[1] == b"native"
        else:
            assert stats[1] == b"kernel" and self.calls > 0, done.stderr
        return done

    def like_gnu(self, gnu_du, *argv, threads=2, fds=None, **arguments):
        ours = self.tool("anycall-du", f"-j{threads}", *argv, fds=fds, **arguments)
        gnu = self.run(gnu_du, *argv, **arguments)
        assert (ours.stdout, ours.returncode) == (gnu.stdout, gnu.returncode), argv
        assert bool(ours.stderr) == bool(gnu.stderr), ours.stderr


@pytest.fixture(params=["native", "kernel"])
def place(request, guest):
    place = Place(guest, request.param)
    yield place
    guest.run(["rm", "-rf", place.path], cwd="/", check=True)


def only_on(engine):
    return pytest.mark.parametrize("place", [engine], indirect=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_du_equals_gnu_du(place, gnu_du, seed):
    random = Random(seed)
    paths = grow("t", random, 300, locked=False)
    place.receive("t")
    deepest = os.path.dirname(max(paths, key=len))
    place.shell(f"chmod 0 {shlex.quote(os.fsdecode(deepest))}")

    for options in (["-a"], du_options(random), du_options(random)):
        # Reading changes the access times that tar has just set.
        options = [option for option in options if option != "--time=atime"]
        roots = [*random.choices(paths, k=random.choice([0, 3])), b"t"]
        how = {"threads": random.choice([1, 2, 5]), "fds": random.choice([FEW_FDS, 30, None])}
        place.like_gnu(gnu_du, *options, "--files0-from=-", input=b"\0".join(roots), **how)


@pytest.mark.parametrize("seed", SEEDS)
def test_magic_equals_a_plain_search(place, seed):
    random = Random(seed)
    grow("t", random, 300, locked=False)
    place.receive("t")
    files = list(regular_files(b"t"))

    for offset in (random.choice([0, 1, 5000]), random.choice([-2, -3, -5002])):
        patterns = random.sample([b"a", b"ab", b"ba", b"\0a", b"#!"], random.randint(1, 3))
        argv = ["anycall-magic", "-0", "--hex", f"--offset={offset}"]
        argv += [f"-j{random.choice([1, 2, 5])}", *(f"-e{p.hex()}" for p in patterns)]
        fds = random.choice([FEW_FDS + 1, 30, None])
        expected = [path for path in files if holds(path, patterns, offset)]
        walked = place.tool(*argv, "t", fds=fds)
        listed = place.tool(*argv, input=b"\0".join(files), fds=fds)
        assert sorted(walked.stdout.split(b"\0")[:-1]) == sorted(expected)
        assert listed.stdout.split(b"\0")[:-1] == expected
        for done in (walked, listed):
            assert (done.returncode, done.stderr) == (0 if expected else 1, b"")


def thousand_files(place):
    files = {f"t/{a}/{b}": b"x" * (b % 2) for a in range(40) for b in range(25)}
    write(files)
    place.receive("t")
    return "\n".join(files).encode()


@only_on("kernel")
def test_batches_stay_in_the_kernel(place):
    names = thousand_files(place)
    for argv, expected in (
        (["anycall-du", "-j1", "-sb", "t"], b"480\tt\n"),
        (["anycall-du", "-j1", "-sbx", "t"], b"480\tt\n"),
        (["anycall-magic", "-j1", "-c", "x", "t"], b"480\n"),
        (["anycall-magic", "-j1", "-c", "x"], b"480\n"),
    ):
        assert place.tool(*argv, input=names).stdout == expected
        assert place.calls > max(1000, 100 * place.entries), argv


@pytest.mark.slow
@only_on("auto")
def test_a_long_walk_moves_to_the_kernel_by_itself(place):
    thousand_files(place)
    roots = ["t"] * 150
    assert place.tool("anycall-du", "-sbl", *roots).stdout == b"480\tt\n" * 150
    assert place.tool("anycall-magic", "-c", "x", *roots).stdout == b"%d\n" % (480 * 150)


@pytest.mark.slow
@only_on("kernel")
def test_trees_that_outgrow_the_shared_memory(place, gnu_du):
    chain("deep", 1800)
    place.receive("deep")
    place.like_gnu(gnu_du, "-s", "--inodes", "deep", fds=FEW_FDS)
    found = place.tool("anycall-magic", "bottom", "deep").stdout
    assert found == b"deep/" + b"d/" * 1800 + b"leaf\n"

    place.shell("mkdir wide && cd wide && seq 10001 | xargs touch && echo x >5000")
    place.like_gnu(gnu_du, "-a", "wide")
    assert place.tool("anycall-magic", "x", "wide").stdout == b"wide/5000\n"


def test_devices_are_passed_over(place):
    place.shell("mknod zero c 1 5 && mkfifo fifo && head -c1 /dev/zero >file")
    for paths in (["."], []):
        done = place.tool("anycall-magic", "--hex", "00", *paths, input=b"zero\nfifo\n./file\n")
        assert (done.returncode, done.stdout, done.stderr) == (0, b"./file\n", b"")
