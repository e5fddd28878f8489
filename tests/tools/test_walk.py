# SPDX-License-Identifier: MIT
"""Hard trees, seen through both tools."""

import json
import os
import random
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from tools.harness import DU, MAGIC, TIMEOUT, command, on_terminal, output, run
from tools.trees import chain, write

BOTH = pytest.mark.parametrize("tool", [(DU, "-a"), (MAGIC, "x")], ids=["du", "magic"])


def test_32768_levels_with_few_descriptors(in_memory):
    chain("t", 32768)
    inodes = b"%d\tt\n" % (3 * 32768 + 2)
    assert output(DU, "-s", "--inodes", "-j4", "t", fds=6) == inodes
    assert output(DU, "-s", "--inodes", "-j4", "--exclude=*.o", "--exclude=x", "t") == inodes
    assert output(MAGIC, "bottom", "t", fds=8) == b"t/" + b"d/" * 32768 + b"leaf\n"


def test_inherited_descriptors_are_allowed_for(like_gnu):
    chain("t", 60)
    busy = [os.open("/dev/null", os.O_RDONLY) for _ in range(60)]
    done = run(DU, "-a", "t", pass_fds=busy, fds=max(busy) + 8)
    for fd in busy:
        os.close(fd)
    assert (done.stdout, done.stderr) == (like_gnu("-a", "t").stdout, b"")


def test_way_back_through_links_with_few_descriptors(like_gnu):
    for level in range(20):
        write({f"{level}/a{level}": b"x", f"{level}/sub/f": b"x", f"{level}/z{level}": b"x"})
        os.symlink(f"../../{(level + 1) % 20}", f"{level}/sub/next")
    assert like_gnu("-aL", "0", fds=6).stdout.count(b"\n") == 100


@pytest.mark.parametrize("entries", [10000, 10001, pytest.param(210000, marks=pytest.mark.slow)])
def test_large_directory_has_the_order_of_gnu_du(like_gnu, entries):
    write({f"seeds/{number}": b"x" for number in range(20)})
    os.mkdir("t")
    for number in range(entries):
        if number % 1000:
            os.link(f"seeds/{number % 20}", f"t/{number}")
        else:
            os.makedirs(f"t/{number}/a/b")
    like_gnu("-al", "t", threads=(1, 3))
    like_gnu("-al", "--exclude=*7", "t", threads=[1], fds=6)
    assert output(MAGIC, "-c", "x", "t") == b"%d\n" % (entries - len(range(0, entries, 1000)))


def test_unreadable_directories(like_gnu):
    write({name: b"x" for name in ("t/a/f", "t/locked/f", "t/listed/f", "t/z/f")})
    os.chmod("t/locked", 0)
    os.chmod("t/listed", 0o444)
    du = like_gnu("-a", "t")
    assert du.returncode == 1
    assert sorted(du.stderr.splitlines()) == [
        b"anycall-du: cannot access 't/listed/f': Permission denied",
        b"anycall-du: cannot read directory 't/locked': Permission denied",
    ]
    magic = run(MAGIC, "x", "t")
    assert (magic.returncode, sorted(magic.stdout.split())) == (2, [b"t/a/f", b"t/z/f"])
    assert b"'t/locked'" in magic.stderr and b"'t/listed/f'" in magic.stderr


def test_failed_listing(faults):
    write({"t/bad/broken": b"x", "t/good/f": b"x"})
    done = run(MAGIC, "x", "t", env=faults(read_error="broken"))
    assert (done.returncode, done.stdout) == (2, b"t/good/f\n")
    assert done.stderr == b"anycall-magic: cannot read directory 't/bad': Input/output error\n"


@BOTH
def test_some_types_unknown(faults, tool):
    write({name: b"x" for name in ("t/?dir/f", "t/?dir/?f", "t/dir/?f", "t/f", "outside/f")})
    os.mkfifo("t/?fifo")
    os.symlink("../outside", "t/?link")
    assert output(*tool, "t", env=faults(unknown_type="?")) == output(*tool, "t")
    assert faults.happened() == {"unknown type"}


@BOTH
def test_entries_vanish_or_change_their_type(faults, tool):
    names = ("t/mark", "t/gone", "t/gone-dir/f", "t/dir/f", "t/file", "t/pipe", "outside/secret")
    write({name: b"x" for name in names})
    change = """rm -r t/gone t/gone-dir t/dir t/file t/pipe && mkfifo t/pipe &&
                ln -s ../outside t/dir && ln -s ../outside/secret t/file"""
    done = run(*tool, "-j1", "t", env=faults(trigger="mark", command=change))
    assert faults.happened() == {"command"}
    assert done.returncode == (1 if tool[0] == DU else 2)
    assert done.stdout == output(*tool, "t")
    assert done.stderr.count(b"No such file or directory\n") == done.stderr.count(b"\n") == 2


@BOTH
@pytest.mark.parametrize("replaced", [False, True])
def test_no_escape_when_a_directory_moves_out(faults, tool, replaced):
    """With six descriptors, the way back up has to be found again."""
    siblings = [f"s{number}" for number in range(30)]
    write({f"t/up/{name}/f": b"x" for name in siblings})
    write({f"outside/{name}/secret": b"x" for name in siblings})
    first = os.listdir("t/up")[0]
    write({f"t/up/{first}/deeper/mark": b"x"})
    change = f"mv t/up/{first} outside/moved"
    if replaced:
        change += " && mv t/up old && mv outside t/up"
    # The library and the shell need descriptors of their own, so only the soft limit is low.
    env = faults(trigger="mark", command=change)
    done = run(*tool, "-j1", "t", env=env, fds="16:1024")
    assert faults.happened() == {"command"}
    assert b"secret" not in done.stdout
    if replaced:
        assert done.returncode != 0 and b"cannot read directory 't/up'" in done.stderr
    else:
        assert (done.returncode, done.stdout.count(b"/f\n")) == (0, 30)


@BOTH
def test_tree_in_constant_motion(tool):
    write({f"t/{a}/{b}/{c}": b"x" for a in range(8) for b in range(8) for c in range(8)})
    write({f"outside/{number}/secret": b"x" for number in range(8)})
    stop = threading.Event()

    def churn():
        generator = random.Random(1)
        while not stop.is_set():
            here, other = generator.sample(range(8), 2)
            there = generator.choice([f"t/{other}/0/moved", "outside/moved"])
            os.rename(f"t/{here}", there)
            os.rename(there, f"t/{here}")

    mover = threading.Thread(target=churn)
    mover.start()
    try:
        for fds in [6, 40, None] * 4:
            done = run(*tool, "-j3", "t", fds=fds)
            assert done.returncode in (0, 1, 2) and b"secret" not in done.stdout
    finally:
        stop.set()
        mover.join()


def test_directory_mounted_inside_itself(like_gnu):
    write({"t/f": b"x", "t/a/loop/hidden": b"x"})
    mounts = "mount --bind t t/a/loop"
    for options in ("-a", "-al", "-aL"):
        assert b"loop" not in like_gnu(options, "t", mounts=mounts).stdout
    assert output(MAGIC, "x", "t", mounts=mounts) == b"t/f\n"


def test_link_loops(like_gnu):
    write({"t/a/b/f": b"x"})
    os.symlink("../..", "t/a/b/up")
    os.symlink(".", "t/a/self")
    assert like_gnu("-aL", "t").returncode == like_gnu("-aLl", "t").returncode == 0
    os.symlink("knot", "t/knot")
    assert b"'t/knot': Too many levels" in like_gnu("-aL", "t").stderr


def test_exponentially_many_ways_through_links(like_gnu):
    for level in range(36):
        write({f"{level}/f": b"x"})
        for name in "abc" if level < 35 else "":
            os.symlink(f"../{level + 1}", f"{level}/{name}")
    assert like_gnu("-bsL", "0").stdout == b"36\t0\n"


def test_one_file_system(like_gnu):
    write({"t/f": b"x", "t/other/hidden": b""})
    mounts = "mount -t tmpfs none t/other; printf x >t/other/g"
    assert b"other" not in like_gnu("-ax", "t", mounts=mounts).stdout
    assert b"other/g" in like_gnu("-ax", "t", "t/other", mounts=mounts).stdout
    assert output(MAGIC, "-x", "x", "t", mounts=mounts) == b"t/f\n"
    assert output(MAGIC, "-c", "x", "t", mounts=mounts) == b"2\n"


ODD_NAMES = {
    b"\x1b[2J": rb"\x1b[2J",
    b"a\n\t\r\\": rb"a\n\t\r\\",
    b"\xff\xc3\xed\xa0\x80": rb"\xff\xc3\xed\xa0\x80",
    '\x9b\u202e"\x7f'.encode(): rb'\xc2\x9b\xe2\x80\xae"\x7f',
    "é 漢😀".encode(): "é 漢😀".encode(),
}


@BOTH
@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names(tool, name):
    write({name: b"x"})
    assert output(*tool, name).split(b"\t", tool[0] == DU)[-1] == name + b"\n"
    assert on_terminal(*tool, name).split(b"\t")[-1] == ODD_NAMES[name] + b"\n"
    assert b"'%s?'" % ODD_NAMES[name] in run(*tool, name + b"?").stderr

    text = output(*tool, "--json", name).decode()
    assert text.replace("\n", "").isprintable()
    [entry] = json.loads(text)["entries" if tool[0] == DU else "matches"]
    assert entry["path"] == name.decode(errors="backslashreplace")
    assert bytes.fromhex(entry.get("path_hex", entry["path"].encode().hex())) == name


@pytest.mark.parametrize("ignore_sigpipe", [False, True])
@pytest.mark.parametrize("tool", [(DU, "-l", "--files0-from=-"), (MAGIC, "-0", "x")], ids=str)
def test_stops_quietly_when_the_reader_leaves(tool, ignore_sigpipe):
    """The input never ends, so only the closed pipe can stop the tool."""
    write({"f": b"x"})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen(["sh", "-c", "yes f | tr '\\n' '\\0'"], stdout=subprocess.PIPE) as names,
        subprocess.Popen(
            command(tool), stdin=names.stdout, restore_signals=not ignore_sigpipe, **pipes
        ) as process,
    ):
        assert process.stdout.read(1)
        process.stdout.close()
        assert process.wait(TIMEOUT) == (141 if ignore_sigpipe else -signal.SIGPIPE)
        assert process.stderr.read() == b""


@BOTH
def test_full_disk(tool):
    write({"t/f": b"x"})
    with open("/dev/full", "wb") as full:
        done = run(*tool, "t", stdout=full)
    assert done.returncode == (1 if tool[0] == DU else 2)
    assert done.stderr.endswith(b": write error: No space left on device\n")


def test_slow_reader_of_a_non_blocking_pipe(like_gnu):
    """Several megabytes of records wait for the reader, so tasks stall and resume."""
    write({f"t/{a}/{b:x>200}": b"" for a in range(10) for b in range(30)})
    argv = ["-al", *["t"] * 150]
    expected = like_gnu(*argv, threads=[1]).stdout
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with subprocess.Popen(command([DU, "-j8", *argv]), stdout=writer) as du:
        os.close(writer)
        with open(reader, "rb", buffering=0) as pipe:
            assert b"".join(iter(lambda: pipe.read(512), b"")) == expected
    assert du.returncode == 0


@pytest.mark.unsanitized  # LeakSanitizer does not work under strace.
@BOTH
def test_threads_share_the_work(tool):
    write({f"t/{a}/{b}": b"x" for a in range(40) for b in range(50)})
    for option, threads in (("-j1", 0), ("-j3", 2)):
        output("strace", "-fqq", "-o", "trace", "-e", "clone,clone3", *tool, option, "t")
        assert Path("trace").read_text().count("CLONE_THREAD") == threads
