# SPDX-License-Identifier: MIT
"""Every parser that is written in C or C++, and how to fuzz it."""

import json
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from compiler.support import cc

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Program:
    """`replaced` names the functions of libc for which the sources call fuzz_NAME()."""

    harnesses: str
    sources: str = ""
    libraries: str = ""
    replaced: str = ""


@dataclass(frozen=True)
class Target:
    """`seeds` is a list of inputs, or makes one from the build and a scratch directory.

    `words` names the files whose string literals form the dictionary. A parser that `exits` on
    bad input frees nothing first, so it is not checked for leaks.
    """

    program: str
    runs: int
    seeds: list[str | bytes] | Callable[[Path, Path], list[bytes]]
    words: str = ""
    longest: int = 128
    exits: bool = False


def under(directory, names):
    return " ".join(f"{directory}/{name}.c" for name in names.split()) + " "


WALK = under("tools/walk", "list output quote util")
FILES = "_exit open read close"
PROGRAMS = {
    "loader": Program(
        "loader.c",
        under("lib", "check_btf check_elf device error hooks image open window")
        + "daemon/request.c",
        "-lbpf",
    ),
    "du": Program("du.c walk.c", WALK + under("tools/du", "date exclude options size"), "", FILES),
    "magic": Program(
        "magic.c walk.c", WALK + under("tools/magic", "job options signatures"), "", FILES
    ),
    "commands": Program("driver.c http.c run.c settings.c", "tools/anycall/cli.c", "", "exit"),
    "profile": Program(
        "profile.c",
        under("tools/profile", "calls candidates debuginfo escape flame flow html json object")
        + under("tools/profile", "recording report source spaces table unwind util"),
        "-ldw -lelf -lcapstone -lseccomp",
    ),
    "compiler": Program("compiler.cpp", "", "{obj}/compiler/libanycall_select.a -lLLVM-19"),
}


def section(path, name, scratch):
    output = scratch / "section"
    command = ["objcopy", "-Ielf64-little", f"--dump-section={name}={output}", path, scratch / "o"]
    subprocess.run(command, check=True)
    return output.read_bytes()


def objects(obj):
    return [obj / "examples/bpf/hello.bpf.o", obj / "tests/lib/api.bpf.o"]


def compiled(scratch, name, *options):
    """Seeds must not depend on where the checkout is."""
    cc("-O2", *options, "total_size.c", "-o", scratch / name, cwd=ROOT / "examples/c")
    return scratch / name


def images(_, scratch):
    return [section(compiled(scratch, "program"), ".anycall.image", scratch)]


def records(_, scratch):
    one = section(compiled(scratch, "o.o", "-c"), ".anycall.ir", scratch)
    return [one, one + one]


def requests(*_):
    return [struct.pack("<4I32x", 1, operation, 0, 0) for operation in (1, 2, 3)]


def lines(*commands):
    return [command.replace(" ", "\0") for command in commands]


CANDIDATE = {"function": "walk.part.0", "file": "a.c", "mechanism": "anycall", "recommended": True}
CANDIDATE |= {"entries_saved": 9, "sites": [{"through": "stat"}]}
PROFILE = {"format": "anycall-profile", "version": 1, "candidates": [CANDIDATE]}
NAMES = ["plain", "<a & 'b'>\"\\\n\x1b", "é€😀\u202e\x9b" * 4, b"\xc0\x80\xed\xa0\x80\xf4\x90\x80"]

TARGETS = {
    "object": Target(
        "loader", 10000, lambda obj, _: [path.read_bytes() for path in objects(obj)], longest=0
    ),
    "btf": Target(
        "loader", 30000, lambda obj, tmp: [section(o, ".BTF", tmp) for o in objects(obj)], longest=0
    ),
    "image": Target("loader", 30000, images, longest=0),
    "request": Target("loader", 100000, requests),
    "list": Target(
        "du", 8000, ["0\ufeffa\r\n\n b\n", "1a\0\0b", "2a\0-\0", "0a\rb\r"], "tools/walk/list.c"
    ),
    "quote": Target("du", 2000, NAMES),
    "size": Target("du", 50000, ["10K", "'1MB", "-0x10KiB", "si", "\n-1"], "tools/du/size.c", 32),
    "time_style": Target(
        "du", 8000, ["iso", "posix-full", "+%s %3N %:z %-d%"], "tools/du/date.c", exits=True
    ),
    "exclude": Target("du", 50000, lines("a/b/c.o *.o", "a/[b \\[b a/?b [!a-c]"), longest=32),
    "exclude_file": Target("du", 8000, ["*.o\r\n\n\ufeffa b \t\n\f\n"], exits=True),
    "du_options": Target(
        "du",
        30000,
        lines("-sh -B1K -d0 a b", "--time=c --time-style=iso -t-4K -X f --top=3 -j2"),
        "tools/du/options.c",
        exits=True,
    ),
    "magic_options": Target(
        "magic",
        30000,
        lines("-t elf,tar -e abc -o 0x10 a", "--hex -o-22 504b -j2"),
        "tools/magic/options.c tools/magic/signatures.c",
        exits=True,
    ),
    "hex": Target("magic", 10000, ["7f45", "0x7f, \\x45:4C"], longest=32, exits=True),
    "settings": Target(
        "commands",
        30000,
        lines("ANYCALL_BYPASS=none ANYCALL_SOCKET=/" + "s" * 106, "ANYCALL_BYPASS=all"),
        "bypass/settings.c",
        256,
    ),
    "run_arguments": Target(
        "commands", 20000, lines("-v -p main --share=64 a.o b", "-- -a.c"), "tools/anycall/run.c"
    ),
    "driver_arguments": Target(
        "commands",
        20000,
        lines("-fanycall-auto -Rpass=any -c d/a.c", "-fuse-ld=gold -o"),
        "compiler/driver/main.c",
        exits=True,
    ),
    "http": Target(
        "commands", 20000, ["GET / HTTP/1.1\r\nA: b\r\n\r\nGET / HTTP/1.0\r\n\r\n"], longest=256
    ),
    "escape": Target("profile", 10000, NAMES),
    "loops": Target("profile", 3000, ["twelve bytes"], longest=12),
    "machine_code": Target(
        "profile", 5000, [bytes.fromhex("ffd0 8b00 83f804 74f7 29c6 75f3 ffe0")]
    ),
    "program": Target(
        "profile",
        1000,
        lambda obj, _: [
            (obj / f"tests/profile/workload-{c}").read_bytes() for c in ("gcc", "clang")
        ],
        longest=0,
    ),
    "records": Target("profile", 1500, ["m z0libc.so\0lib\0\nabc\nm09\1<a>\0\n1\0\0005"]),
    "profile": Target(
        "compiler", 20000, [json.dumps(PROFILE, indent=1)], "compiler/passes/Select.cpp", 512
    ),
    "embedded_records": Target("compiler", 2000, records, longest=0),
}
