# SPDX-License-Identifier: MIT
"""The examples agree with their plain twins, and with what the tree really holds."""

import os
import re

import pytest

FILES = {
    "script": "#!/bin/sh\nexit\n",
    "just the magic": "#!/bin/sh",
    "short": "#!/bin/s",
    "empty": "",
    "bash": "#!/bin/bash\n",
    "late": "\n#!/bin/sh\n",
    "a/b/.hidden": "#!/bin/sh -e\n",
    "a/..dots": "text",
}
SCRIPTS = ["script", "just the magic", "a/b/.hidden"]


@pytest.fixture
def tree(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def search(stage):
    return stage / "libexec/anycall-magic-search"


@pytest.fixture(
    params=[pytest.param("anycall", marks=pytest.mark.guest), "sys-burst", "sys", "libc"]
)
def variant(request, host, search, tree):
    """Searches a list in the tree. Only the first variant needs a guest."""
    run = request.getfixturevalue("guest").run if request.param == "anycall" else host
    return lambda text: run([search, request.param], input=text, cwd=tree)


def test_search_goes_on_past_bad_lines(variant):
    listed = ["\ufeffscript", "absent", "", "a", "script\r", "script ", *FILES, "script"]
    done = variant("\n".join(listed))
    assert done.returncode == 1
    assert done.stdout.splitlines() == [*SCRIPTS, "script"]
    bom, absent, directory, crlf, space, summary = done.stderr.splitlines()
    assert "byte order mark" in bom
    assert absent.endswith("absent: No such file or directory")
    assert directory.endswith("a: Is a directory")
    assert "script?: No such file or directory (the list has CRLF" in crlf
    assert "ends with a space" in space
    assert summary.startswith("magic-search: files=14 matches=4")


def test_search_refuses_a_list_with_nul_bytes(variant, complaint):
    assert "without -print0" in complaint(variant("script\0bash\0"))


@pytest.mark.not_on_debug("it would not end in time")
def test_search_spans_batches_and_survives_signals(guest, search, tree):
    """Once a stop has waited 100 ms the calls fail, and must be made again. None may leak."""
    names = ["./" * 40 + "script", "bash", "short", "empty"] * 3000
    script = f"""cp -r {tree} /tmp/signals && cd /tmp/signals && cat >list && ulimit -n 16
        {search} anycall <list & pid=$!
        while kill -STOP $pid; do sleep 0.15; kill -CONT $pid; sleep 0.02; done 2>/dev/null &
        wait $pid"""
    done = guest.run(script, input="\n".join(names), check=True)
    assert done.stdout.splitlines() == names[::4]


def test_walk_counts_a_tree(guest, host, stage, tree):
    (tree / "loop").symlink_to(".")
    for number in range(60):
        (tree / "a" / f"{number:0200}").touch()
    size = sum(map(len, FILES.values())) + 1
    expected = f"directories=2 files={len(FILES) + 61} bytes={size}\n"
    walk = stage / "libexec/anycall-tree-walk"
    assert host([walk, "sys", tree], check=True).stdout == expected
    done = guest.run([walk, "anycall", tree], env={"ANYCALL_STATS": "1"}, check=True)
    assert done.stdout == expected
    assert done.stderr.startswith("anycall: engine=kernel entries=1 ")


@pytest.mark.parametrize("how", ["anycall", "sys"])
def test_walk_reports_what_is_too_deep(guest, stage, how):
    script = f"mkdir -p /tmp/deep/{'d/' * 130} && {stage}/libexec/anycall-tree-walk {how} /tmp/deep"
    done = guest.run(script)
    assert (done.returncode, done.stdout) == (1, "directories=128 files=0 bytes=0\n")
    assert "1 entries were unreadable or deeper than 128 levels" in done.stderr


def check_demo(done):
    assert done.returncode == 0, done.stderr
    assert f"Both searches found the same {len(SCRIPTS)} scripts." in done.stdout
    calls, entries = map(int, re.findall(r"Kernel entries .*: +(\d+)", done.stdout))
    assert calls > 3 * len(FILES) and entries == 1
    assert done.stdout.endswith(f"anycall: engine=kernel entries=1 calls={calls}\n")


def test_the_demo_uses_a_loaded_module(guest, host, root, obj, tree):
    source, program = root / "examples/c/scripts.c", obj.parent / "demo-scripts"
    assert host(["anycall-cc", "-O2", "-D_GNU_SOURCE", source, "-o", program]).returncode == 0
    env = {"DEMO_TREE": str(tree), "DEMO_COMPILED": "1"}
    done = guest.run([root / "scripts/demo", obj.parent], env=env)
    check_demo(done)
    assert "guest" not in done.stdout


@pytest.mark.slow
def test_make_demo(host, root, tree):
    done = host(["make", "-sC", root, "--no-print-directory", "demo", f"DEMO_TREE={tree}"])
    check_demo(done)
    assert "runs in a guest" in done.stdout or os.path.exists("/dev/anycall")


@pytest.mark.slow
def test_100000_files_take_200_entries_or_fewer(guest, root, search):
    command = [root / "bench/core/many-files", search, 100_000, "anycall"]
    output = guest.run(command, check=True, timeout=1200).stdout
    entries = re.fullmatch(r"magic-search: files=100000 matches=100 entries=(\d+)\n", output)
    assert int(entries[1]) <= 200
