# SPDX-License-Identifier: MIT
"""anycall-magic's patterns, lists and kinds of file."""

import bz2
import gzip
import json
import lzma
import os
import select
import shutil
import sqlite3
import subprocess
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from tools.harness import MAGIC, TIMEOUT, command, output, run
from tools.trees import write


def found(*argv, **arguments):
    done = run(MAGIC, *argv, **arguments)
    assert (done.returncode, done.stderr) == (0 if done.stdout else 1, b"")
    return sorted(done.stdout.decode().splitlines())


@pytest.fixture
def tree():
    write({"t/a": b"hello world", "t/d/b": b"help", "t/d/c": b"say hello", "t/e": b""})


@pytest.mark.parametrize(
    ("argv", "names"),
    [
        (["hel"], ["t/a", "t/d/b"]),
        (["help!"], []),
        (["--offset", "4", "hello"], ["t/d/c"]),
        (["--offset=0x6", "world"], ["t/a"]),
        (["--offset=010", "d"], ["t/a"]),
        (["--offset=-5", "hello"], ["t/d/c"]),
        (["--offset=-4", "he"], ["t/d/b"]),
        (["--offset=-5", "help"], []),
        (["--offset=4611686018427387904", "h"], []),
        (["-e", "help", "-e", "say"], ["t/d/b", "t/d/c"]),
        (["-e", "rld", "-e", "e", "-o-3"], ["t/a", "t/d/b"]),
        (["--hex", "68656C70"], ["t/d/b"]),
        (["--hex", "0x68, 0x65 6c:\\x70"], ["t/d/b"]),
    ],
    ids=str,
)
def test_patterns(tree, argv, names):
    assert found(*argv, "t") == names


def test_long_pattern_at_a_far_offset():
    pattern = "0123456789" * 3000
    for name, contents in {"yes": pattern, "no": pattern[:-1] + "x"}.items():
        with open(name, "w") as file:
            file.seek(5 << 30)
            file.write(contents)
    assert found(f"--offset={5 << 30}", pattern, ".") == ["./yes"]
    assert found("--offset=-30000", pattern, ".") == ["./yes"]


def test_types_of_real_files():
    shutil.copy("/bin/sh", "elf")
    write({"script": b"#!/bin/sh\n", "pdf": b"%PDF-1.7\n", "png": b"\x89PNG\r\n\x1a\n\0\0"})
    write({"gzip": gzip.compress(b""), "bzip2": bz2.compress(b""), "xz": lzma.compress(b"")})
    write({"iso": bytes(32768) + b"\1CD001"})
    with tarfile.open("tar", "w") as tar, zipfile.ZipFile("zip", "w") as archive:
        tar.add("pdf")
        archive.write("pdf")
    with closing(sqlite3.connect("sqlite")) as database:
        database.execute("create table t (c)")
    names = os.listdir()
    write({"text": b"plain"})

    matches = json.loads(output(MAGIC, "--json", "--type", ",".join(names), "."))["matches"]
    assert {m["path"]: m["match"] for m in matches} == {f"./{name}": name for name in names}
    assert found("-t", "TAR", "-t", "elf", "-e", "ain", "-o-3", ".") == ["./elf", "./tar", "./text"]


def test_every_listed_type_is_found_and_documented(root):
    manual = (root / "man/man1/anycall-magic.1").read_text()
    rows = [line.split("\t") for line in output(MAGIC, "--list-types").decode().splitlines()]
    for index, (name, offset, digits) in enumerate(rows):
        write({f"{index}": bytes(int(offset)) + bytes.fromhex(digits)})
        assert found("--type", name, f"{index}") == [f"{index}"]
        assert name in manual


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "nothing to look for"),
        ([""], "pattern is empty"),
        (["--hex", "7f4"], "two digits for each byte"),
        (["--hex", "zz"], "two digits for each byte"),
        (["--offset=1k", "a"], "invalid offset '1k'"),
        (["--offset=99999999999999999999", "a"], "up to 2^62"),
        (["--offset=-2", "abc"], "need --offset=-3"),
        (["--type=elf,exe"], "unknown type 'exe'"),
        (["--type="], "unknown type ''"),
        (["--type=elf", "--offset=1"], "do not apply to --type"),
        (["-j0", "a"], "from 1 to 256"),
        (["--nonsense"], "--help"),
    ],
    ids=str,
)
def test_mistakes(argv, message):
    done = run(MAGIC, *argv)
    assert (done.returncode, done.stdout) == (2, b"")
    assert message in done.stderr.decode()


def test_exit_status_is_that_of_grep(tree):
    assert run(MAGIC, "hel", "t").returncode == 0
    assert run(MAGIC, "absent", "t").returncode == 1
    done = run(MAGIC, "say", "missing", "t")
    assert (done.returncode, done.stdout) == (2, b"t/d/c\n")
    assert done.stderr == b"anycall-magic: cannot access 'missing': No such file or directory\n"


def test_count_and_json(tree):
    assert output(MAGIC, "--count", "hel", "t") == b"2\n"
    none = run(MAGIC, "-c", "absent", "t")
    assert (none.returncode, none.stdout) == (1, b"0\n")
    summary = {"version": 1, "count": 1, "complete": True}
    assert json.loads(output(MAGIC, "--json", "-c", "say", "t")) == summary
    assert json.loads(output(MAGIC, "--json", "-e", "no", "-e", "say", "t")) == summary | {
        "matches": [{"path": "t/d/c", "match": "say"}]
    }
    assert json.loads(run(MAGIC, "--json", "absent", "t").stdout)["matches"] == []


def test_only_named_links_are_followed(tree):
    os.symlink("a", "t/file-link")
    os.symlink("d", "t/dir-link")
    assert found("hel", "t") == ["t/a", "t/d/b"]
    assert found("hel", "t/file-link", "t/dir-link") == ["t/dir-link/b", "t/file-link"]
    assert found("hel", input=b"t/file-link\nt/dir-link\nt/\n") == ["t/file-link"]


@pytest.mark.parametrize(
    "names",
    [
        b"t/a\nt/d/c\nt/d/b\n",
        b"t/a\nt/d/c\nt/d/b",
        b"t/a\r\nt/d/c\r\nt/d/b\r\n",
        b"\n\nt/a\n \t\n\r\nt/d/b\n\n",
        b"\xef\xbb\xbft/a\r\n\xef\xbb\xbft/d/b\r",
    ],
)
def test_list_as_people_save_it(tree, names):
    assert output(MAGIC, "hel", input=names) == b"t/a\nt/d/b\n"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("t/a\n".encode("utf-16"), b"UTF-16"),
        (b"t/a\0t/d/b\0", b"need -0"),
        (b"t/a\rt/d/b\r", b"CR alone"),
        (b"t/" * (1 << 20), b"File name too long"),
    ],
    ids=["utf-16", "nul", "cr", "long"],
)
def test_unusable_list_is_explained(tree, names, message):
    done = run(MAGIC, "hel", input=names)
    assert (done.returncode, done.stdout) == (2, b"")
    assert message in done.stderr and len(done.stderr) < 5000


def test_null_keeps_every_byte():
    write({"a\r": b"x", " ": b"x", "b\nc": b"x"})
    assert output(MAGIC, "-0", "x", input=b"a\r\0\0 \0b\nc") == b"a\r\0 \0b\nc\0"


@pytest.mark.parametrize("threads", ["-j1", "-j4"])
def test_long_list_keeps_its_order(tree, threads):
    names = [b"./" * (number % 50) + b"t/a\n" for number in range(12000)]
    assert output(MAGIC, threads, "hel", input=b"t/e\r\n".join(names)) == b"".join(names)


@pytest.mark.parametrize("threads", ["-j1", "-j4"])
def test_answers_before_the_list_ends(tree, threads):
    argv = command([MAGIC, threads, "hel"])
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as magic:
        for name in (b"t/a\n", b"t/d/b\n"):
            magic.stdin.write(name)
            assert select.select([magic.stdout], [], [], TIMEOUT)[0]
            assert magic.stdout.readline() == name


@pytest.mark.parametrize("kernel", ["this", "6.12", "5.4"])
def test_fifos_and_devices_are_never_opened(faults, kernel):
    write({"t/file": b"\0", "t/other": b"\1", "t/masked": b""})
    os.mkfifo("t/fifo")
    watcher = os.open("t/fifo", os.O_RDWR)
    os.write(watcher, b"\0")
    trace = ["strace", "-fyqq", "-o", "trace", "-e", "openat,openat2", "-e", "status=successful"]
    env = faults(old_kernel=kernel) | {"ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
    # The directory entry still says that this is a regular file.
    mounts = "mount --bind /dev/zero t/masked"
    listed = b"t/fifo\nt/masked\n/dev/zero\nt/file\n"

    for paths in (["t"], ["t/fifo", "/dev/zero", "t/file"], []):
        argv = [*trace, MAGIC, "--hex", "00", *paths]
        assert output(*argv, mounts=mounts, env=env, input=listed) == b"t/file\n"
        opened = Path("trace").read_text()
        assert "t/file>" in opened
        assert not [name for name in ("t/fifo", "t/masked", "/dev/zero") if name in opened]
    assert os.read(watcher, 2) == b"\0"
    os.close(watcher)
    assert kernel == "this" or faults.happened() == {"old kernel"}


def test_files_that_misreport_their_size():
    assert os.stat("/proc/version").st_size == 0
    assert found("Linux version", "/proc/version") == ["/proc/version"]
    assert found("Linux", input=b"/proc/version\n") == ["/proc/version"]
    assert found("Linux", "/proc/sys/kernel/ostype") == ["/proc/sys/kernel/ostype"]
    for path in ("/proc/version", "/sys/devices/system/cpu/online"):
        assert found("--offset=-2", "--hex", Path(path).read_bytes()[-2:].hex(), path) == [path]


def test_unreadable_file_is_reported(tree):
    os.chmod("t/a", 0)
    done = run(MAGIC, "hel", "t")
    assert (done.returncode, done.stdout) == (2, b"t/d/b\n")
    assert done.stderr == b"anycall-magic: cannot read 't/a': Permission denied\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="giving a file away needs root")
def test_files_of_other_users_are_read(tree):
    os.chown("t/a", 12345, 12345)
    assert found("hel", "t") == ["t/a", "t/d/b"]
