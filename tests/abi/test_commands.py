# SPDX-License-Identifier: MIT
"""What scripts depend on: options, variables, and the output that is meant for programs."""

import json
import re

import pytest
from abi.records import assert_members, recorded
from service import Host

# What ships is the ordinary build.
pytestmark = pytest.mark.unsanitized

GETPID = """
#include <anycall.h>
#include <unistd.h>
ANYCALL void ask(void) { for (int i = 0; i < 100; i++) getpid(); }
int main(void) { ask(); }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("abi") / "program"
    Host.run(["anycall-cc", "-xc", "-", "-o", path], input=GETPID, check=True)
    return path


@pytest.mark.parametrize("line", recorded("options.txt"), ids=lambda line: line[:32])
def test_options_are_still_taken(line, tmp_path):
    """Each program reads its options in order, so --help ends it before it does anything."""
    command, options = (part.split() for part in line.split(": "))
    done = Host.run([*command, *options, "--help"], cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    if command in (["anycall-vm"], ["fastcall-cc"]):
        # argparse complains of an unknown option only at the end.
        names = {word.split("=")[0] for word in options if word.startswith("-")}
        assert names <= set(re.findall(r"-[\w-]+", done.stdout))


def test_engines_and_statistics(guest, program):
    script = """for engine in auto kernel native other; do
        ANYCALL_STATS=1 ANYCALL_ENGINE=$engine "$0" 2>&1; echo $?; done"""
    lines = guest.run(["sh", "-c", script, program], check=True).stdout.splitlines()
    native = "anycall: engine=native entries=0 calls=0"
    assert lines[:6] == [
        native,
        "0",
        "anycall: engine=kernel entries=1 calls=100",
        "0",
        native,
        "0",
    ]
    assert lines[7:] == ["125"]


@pytest.mark.parametrize(
    "setting, bypassed",
    [
        ("ANYCALL_BYPASS=exact", True),
        ("ANYCALL_BYPASS=all", True),
        ("ANYCALL_BYPASS=none", False),
        ("BYSYSCALL_LOG=debug", True),
    ],
)
def test_bypass_settings_and_log(stage, program, setting, bypassed):
    env = {
        "ANYCALL_BYPASS_SECCOMP": "trust",
        "ANYCALL_ENGINE": "native",
        "BYSYSCALL_LOG": "info",
        "LD_PRELOAD": stage / "lib/libbysyscall.so",
    }
    done = Host.run([program], env=env | dict([setting.split("=")]), check=True)
    assert re.fullmatch(r"getpid: bypassed \d+ times\n" if bypassed else "", done.stderr)


def test_json_of_du(tmp_path):
    (tmp_path / "a\udcff").write_text("text")
    done = Host.run(["anycall-du", "--json", "--time", "-ab", tmp_path], check=True)
    report = json.loads(done.stdout)
    assert_members(report, {int: "version", list: "entries", dict: "total", bool: "complete"})
    file, directory = report["entries"]
    assert_members(file, {str: "path path_hex type", int: "bytes inodes time"})
    assert_members(report["total"], {int: "bytes inodes"})
    assert (report["version"], file["type"], directory["type"]) == (1, "file", "directory")


def test_json_of_magic(tmp_path):
    (tmp_path / "a\udcff").write_bytes(b"\xff")
    report = json.loads(
        Host.run(["anycall-magic", "--json", "\udcff", tmp_path], check=True).stdout
    )
    assert_members(report, {int: "version count", list: "matches", bool: "complete"})
    assert_members(report["matches"][0], {str: "path path_hex match match_hex"})
    assert report["version"] == 1


def test_json_of_bench(guest):
    report = json.loads(guest.run("anycall bench --json -r1 getpid", check=True).stdout)
    assert_members(report, {int: "version", str: "unit", list: "results"})
    row = {str: "name per peer", float: "value peer_value", int: "entries calls"}
    assert_members(report["results"][0], row)
    assert report["version"] == 1


def test_json_of_bench_fastcall():
    report = json.loads(Host.run("anycall bench fastcall --json --baseline -r1", check=True).stdout)
    assert_members(report, {int: "version", str: "unit"})
    assert_members(report["fork"], {float: "without_registrations"})
    assert_members(report["getppid"], {float: "syscall"})
    assert report["version"] == 1
