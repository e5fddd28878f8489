# SPDX-License-Identifier: MIT
"""What is followed, how a run ends, and what the user is told when it goes wrong."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from subprocess import PIPE

import pytest


def calls_of(result, function):
    return sum(each["calls"] for each in result["candidates"] if each["function"] == function)


def kinds(result):
    return [warning["kind"] for warning in result["warnings"]]


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def joined(pid, *arguments):
    command = ["anycall", "profile", "-o", "-", "-p", str(pid), *arguments]
    with started(command, stderr=PIPE) as profiler:
        assert f"following process {pid}" in profiler.stderr.readline()
        yield profiler


def test_threads_and_children_are_followed(profile, workload):
    result = profile(workload("family", 5000))
    assert (result["processes"], result["threads"], calls_of(result, "direct")) == (2, 4, 20_000)


def test_a_running_family_is_joined_and_no_other(workload):
    with started(workload("waiting", 5000)) as target:
        assert target.stdout.read(2) == "rr"
        with joined(target.pid) as profiler:
            subprocess.run(workload("direct", 1234), check=True)
            target.communicate("go", timeout=300)
            result = json.loads(profiler.communicate(timeout=300)[0])
    assert (profiler.returncode, result["pid"], result["command"]) == (0, target.pid, None)
    assert (result["processes"], calls_of(result, "direct")) == (2, 10_000)


@pytest.mark.parametrize("arguments", [[], ["-d", "0.05"]])
def test_a_joined_process_outlives_the_run(arguments):
    with started(["cat"]) as target, joined(target.pid, *arguments) as profiler:
        if not arguments:
            profiler.send_signal(signal.SIGINT)
        assert not json.loads(profiler.communicate(timeout=300)[0])["worthwhile"]
        assert profiler.returncode == 0
        assert target.communicate("alive", timeout=300)[0] == "alive"


def test_the_command_keeps_its_streams_and_status(run):
    done = run("sh", "-c", "cat; ls /proc/$$/fd; exit 7", input="text\n")
    assert (done.returncode, done.stdout.split()) == (7, ["text", "0", "1", "2"])


def test_a_signal_reaches_the_command_and_the_report_is_kept(tmp_path):
    command = ["anycall", "profile", "-o", tmp_path / "out", "--", "sh", "-c", "echo; exec cat"]
    with started(command) as profiler:
        profiler.stdout.readline()
        profiler.terminate()
        assert profiler.wait(timeout=300) == 128 + signal.SIGTERM
    assert json.loads((tmp_path / "out").read_text())["exit_status"] == 128 + signal.SIGTERM


def test_lost_events_are_counted(profile, workload):
    result = profile(workload("flood", 3000))
    attributed = sum(each["calls"] for each in result["candidates"])
    assert result["lost_samples"] > 0 and result["unattributed_calls"] > 0
    assert attributed + result["unattributed_calls"] == result["calls"] > 3000
    assert "lost-events" in kinds(result)
    assert f"{result['lost_samples']:,} stack samples were lost" in result["table"]


def test_missing_privilege_is_named_and_nothing_runs(run, tmp_path):
    powerless = ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin"]
    done = run("touch", tmp_path / "ran", under=powerless)
    assert done.returncode == 125
    assert "needs root, or CAP_BPF and CAP_PERFMON" in done.stderr
    assert not os.listdir(tmp_path)


def test_the_two_capabilities_suffice(profile, workload):
    limited = ["setpriv", "--bounding-set=-all,+bpf,+perfmon,+dac_override"]
    assert calls_of(profile(workload("direct", 1000), under=limited), "direct") == 1000


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "give a command after --, or -p PID"),
        (["--frobnicate"], 2, "unknown option --frobnicate"),
        (["-o"], 2, "-o needs a value"),
        (["-o", "--", "true"], 2, "-o needs a value"),
        (["-p", "12 34"], 2, 'one process id, not "12 34"'),
        (["-p", "\x1b[2J"], 2, r'not "\x1b[2J"'),
        (["-p", "99999999999"], 2, "one process id"),
        (["-p", "2147483647", "true"], 2, "either -p or a command"),
        (["-p", "2147483647"], 125, "there is no process 2147483647"),
        (["-d", "nan"], 2, "number of seconds"),
        (["-d", "1", "true"], 2, "-d needs -p"),
        (["-o", "x", "--html=x", "true"], 2, "both name x"),
        (["-o", "missing/x", "touch", "ran"], 125, "cannot write missing/x: No such file"),
        (["--html=.", "touch", "ran"], 125, "cannot write .: Is a directory"),
        (["-o", "/dev/full", "true"], 125, "cannot write /dev/full: No space left"),
        (["-o", "old", "./absent"], 127, "cannot run ./absent: No such file"),
        (["--html", "./old", "-x"], 126, "cannot run ./old: Permission denied"),
    ],
)
def test_mistakes_are_explained_and_cost_nothing(run, tmp_path, arguments, status, message):
    (tmp_path / "old").write_text("kept")
    done = run(*arguments, cwd=tmp_path)
    assert done.returncode == status
    assert message in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "kept"}


def test_a_failed_write_keeps_the_old_file(run, tmp_path):
    (tmp_path / "old").write_text("kept")
    done = run("-o", "old", "true", under=["prlimit", "--fsize=100"], cwd=tmp_path)
    assert (done.returncode, "File too large" in done.stderr) == (125, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "kept"}


@pytest.mark.slow
def test_memory_is_bounded(workload, tmp_path):
    """Fills the tree of stacks, and turns the tables of sites and processes over."""
    short, long = " ".join(workload("direct", 10)), " ".join(workload("branching", 1_000_000))
    script = f"for i in $(seq 1500); do {short}; done; {long}"
    outputs = ["-o", tmp_path / "out", "--html", tmp_path / "out.html"]
    measure = ["time", "-f", "%M", "-o", tmp_path / "peak"]
    subprocess.run([*measure, "anycall", "profile", *outputs, "sh", "-c", script], check=True)
    result = json.loads((tmp_path / "out").read_text())
    assert result["processes"] > 1500 and result["calls"] > 1_000_000
    assert "limit" in kinds(result)
    assert int((tmp_path / "peak").read_text()) < 64 * 1024
