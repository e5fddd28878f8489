# SPDX-License-Identifier: MIT
"""anycall-du's options and counting rules."""

import json
import os
import random
from pathlib import Path

import pytest
from tools.harness import DU, on_terminal, output, run
from tools.trees import write


@pytest.fixture
def tree():
    write({"t/big/file": b"x" * 8000, "t/mid/file": b"x" * 4000, "t/small.o": b"x" * 500})


def sparse(name, size):
    with open(name, "wb") as file:
        file.truncate(size)


def test_hard_link_counts_under_the_first_argument(like_gnu):
    write({"a/file": b"x" * 5000, "b/other": b"x"})
    os.link("a/file", "b/link")
    assert like_gnu("-bs", "a", "b").stdout == b"5000\ta\n1\tb\n"
    assert like_gnu("-bs", "b", "a").stdout == b"5001\tb\n0\ta\n"
    assert like_gnu("-bsl", "a", "b").stdout == b"5000\ta\n5001\tb\n"


def test_hole_takes_no_blocks(like_gnu):
    sparse("hole", 512 << 20)
    assert like_gnu("hole").stdout == b"0\thole\n"
    assert like_gnu("--apparent-size", "-h", "hole").stdout == b"512M\thole\n"


def test_sum_beyond_64_bits(like_gnu):
    os.mkdir("t")
    mounts = "mount -t tmpfs none t; truncate -s 9223372036854775807 t/a t/b t/c"
    assert like_gnu("-bs", "t", mounts=mounts).stdout == b"Infinity\tt\n"


@pytest.mark.parametrize(
    "argv",
    [
        [],
        ["t", "t"],
        ["t/big", "t", "t/mid"],
        ["-a", "t/big/file", "t", "t/small.o"],
        ["-l", "t", "t"],
        ["t/", "-l", "t//", "./t/.", "t//big///"],
        ["-c", "missing", "", "t", "t/small.o/"],
        ["-c", "--time", "--exclude=t", "t"],
        ["-sd0", "t"],
        ["-d0x1", "-Sac", "t"],
        ["--inodes", "-b", "t"],
        ["--inodes", "-BKB", "t"],
        ["--summ", "--appar", "--null", "--total", "t"],
        ["-a", "--exclude=big/file", "--exclude=t/mid", "--exclude=small", "t"],
        ["-a", "--exclude=b*e", "--exclude=*/mi?", "t/"],
        ["-a", "--exclude=", "--exclude=[", "--exclude=*.[!c]", "t"],
        ["--time=a", "--time-style=+%s %3N %N %:z %-d %% %e%", "t/small.o"],
    ],
    ids=" ".join,
)
def test_same_as_gnu(like_gnu, tree, argv):
    like_gnu(*argv, threads=[2], env={"TZ": "XYZ+3:30"})


def test_sizes_are_rounded_as_by_gnu(like_gnu):
    sizes = {0, 1, 999}
    for base in (1000, 1024):
        for unit in (base, base**2, base**3):
            for factor in (1, 1.1, 9.9, 10, base - 1, base):
                sizes |= {int(unit * factor) + step for step in (-1, 0, 1)}
    sizes |= {random.Random(bits).getrandbits(bits) for bits in range(1, 41)}
    for size in sizes:
        sparse(str(size), size)
    units = ["1", "7", "K", "k", "kB", "KB", "KiB", "M", "MB", "1M", "1MB", "2KiB", "G", "E"]
    units += ["0x100", "010", "'1", "'K", "si", "human", "h"]
    for style in ["-h", "--si", "-k", "-m", *(f"-B{unit}" for unit in units)]:
        assert like_gnu("-a", "--apparent-size", style, threads=[1]).returncode == 0


@pytest.mark.parametrize(
    "env",
    [
        {"DU_BLOCK_SIZE": "100", "BLOCK_SIZE": "1", "BLOCKSIZE": "2"},
        {"BLOCK_SIZE": "human-readable", "BLOCKSIZE": "2"},
        {"BLOCKSIZE": "K"},
        {"POSIXLY_CORRECT": ""},
        {"DU_BLOCK_SIZE": "", "BLOCK_SIZE": "1"},
        {"BLOCK_SIZE": "junk"},
        {"BLOCK_SIZE": "12junk"},
        {"TIME_STYLE": "posix-iso"},
        {"TIME_STYLE": "locale"},
        {"TIME_STYLE": "+%Y\n%m"},
    ],
    ids=str,
)
def test_environment(like_gnu, tree, env):
    assert like_gnu("--time", "t", env=env, threads=[1]).returncode == 0


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["-as"], "cannot both summarize"),
        (["-s", "-d1"], "conflicts with --max-depth"),
        (["-dx"], "invalid maximum depth 'x'"),
        (["-B0"], "must not be zero"),
        (["-B1.5K"], "give a whole number"),
        (["-B-1"], "give a whole number"),
        (["-B\n-1"], "give a whole number"),
        (["-B1Y"], "too large"),
        (["-t-0"], "above zero"),
        (["-t8E"], "too large"),
        (["-t", ""], "give a whole number"),
        (["--time=never"], "choose one of atime"),
        (["--time", "--time-style=fancy"], "choose one of full-iso"),
        (["-X", "missing"], "cannot open 'missing'"),
        (["-X", "."], "Is a directory"),
        (["--files0-from=missing"], "cannot open 'missing'"),
        (["--files0-from=."], "Is a directory"),
        (["--files0-from=-", "t"], "extra operand 't'"),
        (["--nonsense"], "--help"),
        (["--\x1b[2J"], "option '--\\x1b[2J' is unknown"),
        (["--all", "-\x1ba"], "option '-\\x1b' is unknown"),
        (["--all=1"], "option '--all=1' takes no argument"),
        (["t", "-aB"], "option '-B' needs an argument"),
        (["-B" + "é" * 3000 + "x"], "é...é"),
        (["-Bx" + "é" * 3000], "é...é"),
    ],
    ids=str,
)
def test_mistakes_fail_as_with_gnu(like_gnu, argv, message):
    done = like_gnu(*argv, threads=[1])
    assert (done.returncode, done.stdout) == (1, b"")
    assert message in done.stderr.decode()


@pytest.mark.parametrize("option", ["-j0", "-j257", "-j-1", "-j2x", "--top=0", "--top=ten"])
def test_bad_counts(option):
    done = run(DU, option)
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"give a number from 1 to" in done.stderr


def test_symbolic_links(like_gnu, tree):
    os.symlink("t", "link")
    os.symlink("../mid", "t/big/across")
    os.symlink("nowhere", "dangling")
    assert like_gnu("-bs", "link").stdout == b"1\tlink\n"
    assert like_gnu("-bsD", "link").stdout == b"12506\tlink\n"
    assert like_gnu("-bsL", "link").stdout == b"12500\tlink\n"
    assert like_gnu("-bsLl", "link").stdout == b"16500\tlink\n"
    assert like_gnu("-H", "dangling").returncode == 1


def test_files0_from(like_gnu, tree):
    names = b"t/big\0\0-\0t\0t/mid/file\0t"
    done = like_gnu("-bc", "--files0-from=-", input=names)
    assert done.stdout.endswith(b"4500\tt\n12500\ttotal\n")
    assert b"zero-length" in done.stderr and b"'-'" in done.stderr
    assert like_gnu("-c", "--files0-from=/dev/null").stdout == b"0\ttotal\n"
    assert b"must end with NUL" in like_gnu("--files0-from=-", input=b"t\r\n").stderr


@pytest.mark.parametrize(
    "patterns", [b"*.o\nbig\n", b"*.o\r\nbig", b"\xef\xbb\xbf*.o \r\n\r\n \t\r\nbig\r\n"]
)
def test_exclude_file_as_people_save_it(tree, patterns):
    Path("patterns").write_bytes(patterns)
    assert output(DU, "-bs", "-X", "patterns", "t") == b"4000\tt\n"


def test_a_page_break_is_no_pattern(tree):
    assert output(DU, "-bs", "-X-", "t/", input=b"*.o\n\f\nbig\n") == b"4000\tt/\n"


@pytest.mark.parametrize("patterns", [b"*.o\rbig\r", "*.o\n".encode("utf-16")])
def test_unusable_exclude_file_is_refused(tree, patterns):
    done = run(DU, "-X-", "t", input=patterns)
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"convert" in done.stderr


def test_exclude_file_with_many_names(tree):
    names = b"".join(b"name%d\n" % number for number in range(50000))
    assert output(DU, "-bs", "-X-", "t", input=names + b"mid\n") == b"8500\tt\n"


def test_json(tree):
    os.utime("t/small.o", (0, 1234))
    done = run(DU, "--json", "-b", "--time", "t/small.o", "t/big", "missing")
    latest = int(max(os.stat(path).st_mtime for path in ("t/big", "t/big/file")))
    assert done.returncode == 1
    assert json.loads(done.stdout) == {
        "version": 1,
        "entries": [
            {"path": "t/small.o", "type": "file", "bytes": 500, "inodes": 1, "time": 1234},
            {"path": "t/big", "type": "directory", "bytes": 8000, "inodes": 2, "time": latest},
        ],
        "total": {"bytes": 8500, "inodes": 3, "time": latest},
        "complete": False,
    }
    assert json.loads(output(DU, "--json", "-t1G"))["entries"] == []


def test_top(tree):
    assert output(DU, "-bc", "--top=2", "t/mid", "t/small.o", "t/big").decode().splitlines() == [
        f"8000\t{'█' * 20}\tt/big",
        f"4000\t{'█' * 10:20}\tt/mid",
        f"12500\t{'':20}\ttotal",
    ]
    assert output(DU, "-b", "--top=1", "t", env={"LC_ALL": "C"}) == b"12500\t%s\tt\n" % (b"#" * 20)


@pytest.mark.parametrize("count", [1, 7, 1000])
def test_top_is_a_stable_sort(count):
    generator = random.Random(count)
    for number in range(200):
        sparse(str(number), generator.randrange(40))
    entries = json.loads(output(DU, "-ab", "--json"))["entries"]
    ranked = json.loads(output(DU, "-ab", "--json", f"--top={count}"))["entries"]
    assert ranked == sorted(entries, key=lambda entry: -entry["bytes"])[:count]


def test_progress_shows_on_a_terminal_only_and_is_erased(tree, faults):
    slow = faults(trigger="small.o", command="sleep 0.6")
    shown = on_terminal(DU, "-bs", "t", streams=["stdout", "stderr"], env=slow)
    assert b" files  t" in shown
    assert shown.endswith(b"\r\x1b[K12500\tt\n")
    assert output(DU, "-bs", "t", env=slow) == b"12500\tt\n"
