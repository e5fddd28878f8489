# SPDX-License-Identifier: MIT
"""Which function gets the credit for a burst, and what is advised."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("workload.c").read_text().splitlines()
CALLS = 20_000


def line_of(text):
    [number] = [number for number, line in enumerate(SOURCE, 1) if text in line]
    return number


def named(result, function):
    [candidate] = [each for each in result["candidates"] if each["function"] == function]
    return candidate


def in_turn(commands):
    """One run for many programs, since most of a short run is the profiler's start."""
    return ["sh", "-ec", "; ".join(" ".join(command) for command in commands)]


def warnings(result):
    return {warning["kind"]: warning["message"] for warning in result["warnings"]}


def test_a_loop_is_found_by_function_file_and_line(profile, workload):
    result = profile(workload("direct", 100_000))
    best = result["candidates"][0]
    assert (result["format"], result["version"]) == ("anycall-profile", 1)
    assert (best["function"], best["line"]) == ("direct", line_of("void direct("))
    assert best["file"].endswith("tests/profile/workload.c")
    assert (best["mechanism"], best["recommended"], best["calls"]) == ("anycall", True, 100_000)
    [site] = best["sites"]
    assert "fstat" in site["syscall"] and site["line"] == line_of("direct's call")
    assert best["entries_saved"] == best["calls"] - best["bursts"]
    assert best["saving_ns"] == pytest.approx(best["entries_saved"] * result["transition_ns"], 0.01)
    assert (result["worthwhile"], result["unattributed_calls"]) == (True, 0)
    assert f"direct  {best['file']}:{best['line']}" in result["table"]
    assert "Worth trying: AnyCall" in result["table"]


@pytest.mark.parametrize("build", ["gcc", "clang", "unoptimized", "debug-frame", "static"])
def test_the_function_that_holds_the_loop_is_chosen(profile, workload, build):
    names = ["wrapped", "inliner", "recursive", "big_frame", "selective"]
    result = profile(in_turn(workload(name, CALLS, build) for name in names))
    expected = {"wrapped": 2 * CALLS, "inlined": 2 * CALLS} | dict.fromkeys(names[2:], CALLS)
    best = result["candidates"][:5]
    assert {each["function"]: each["calls"] for each in best} == expected
    for each in best:
        assert each["mechanism"] == "anycall"
        assert each["line"] == line_of(f"void {each['function']}(")
    through = {site["syscall"]: site["through"] for site in named(result, "wrapped")["sites"]}
    assert through == {"read": "read_retrying", "write": "write_fully"}


def test_the_best_comes_first(profile, workload):
    candidates = profile(workload("ranked", 100_000))["candidates"]
    assert [each["function"] for each in candidates[:2]] == ["big_frame", "direct"]
    savings = [each["saving_ns"] for each in candidates]
    assert savings == sorted(savings, reverse=True)


def test_each_function_gets_its_mechanism(profile, workload):
    expected = {
        "identity": ("bypass", ""),
        "thread_clock": ("bypass", ""),
        "raw_identity": ("anycall", ""),
        "off_list": ("none", "map is not on the allowlist"),
        "masked": ("none", "ppoll with a signal mask is not on the allowlist"),
        "stdio": ("none", "inside a library"),
    }
    result = profile(in_turn(workload(name, 5000) for name in expected))
    for name, (mechanism, reason) in expected.items():
        candidate = named(result, name)
        assert candidate["mechanism"] == mechanism, name
        assert reason in candidate["reason"]
        assert mechanism != "none" or not candidate["recommended"]


def test_bypass_is_advised_only_where_it_can_be_preloaded(profile, workload):
    best = profile(workload("identity", CALLS))["candidates"][0]
    assert (best["mechanism"], best["recommended"]) == ("bypass", True)
    best = profile(workload("identity", CALLS, "static"))["candidates"][0]
    assert (best["function"], best["mechanism"]) == ("identity", "anycall")


def test_a_small_saving_is_called_not_worth_it(profile, workload):
    result = profile(workload("compute", 300_000_000))
    assert named(result, "direct")["calls"] == 2000
    assert not result["worthwhile"]
    assert not any(each["recommended"] for each in result["candidates"])
    assert "under 2%, not worth it" in result["table"]


def test_calls_far_apart_are_no_burst(profile, workload):
    paced = named(profile(["env", "PACE=2000000", *workload("paced", 50)]), "paced")
    assert (paced["mechanism"], paced["entries_saved"]) == ("none", 0)
    assert paced["reason"] == "the calls are too far apart"


def test_counts_equal_those_of_strace(profile, workload, tmp_path):
    command = workload("off_list", 300)
    subprocess.run(["strace", "-qqo", tmp_path / "trace", *command], check=True)
    lines = (tmp_path / "trace").read_text().splitlines()
    expected = Counter(line.partition("(")[0] for line in lines) - Counter(["execve"])

    result, counted = profile(command), Counter()
    for candidate in result["candidates"]:
        for site in candidate["sites"]:
            counted[site["syscall"]] += site["calls"]
    assert counted == expected
    assert result["calls"] == expected.total()


@pytest.fixture
def copy(workload, tmp_path):
    return shutil.copy(workload("direct", 0)[0], tmp_path / "program")


def test_a_stripped_program_is_reported(profile, copy):
    symbols = subprocess.check_output(["nm", copy], text=True).splitlines()
    [address] = [int(line.split()[0], 16) for line in symbols if line.endswith(" wrapped")]
    subprocess.run(["strip", copy], check=True)
    result = profile([copy, "wrapped", str(CALLS)])
    best = result["candidates"][0]
    assert (best["function"], best["file"], best["line"]) == (f"program+{address:#x}", None, None)
    assert (best["mechanism"], best["recommended"]) == ("anycall", False)
    assert warnings(result)["stripped"].startswith(f"{copy} is stripped")
    assert f"Warning: {copy} is stripped" in result["table"]


def test_symbols_are_enough_for_a_name(profile, copy):
    subprocess.run(["strip", "--strip-debug", copy], check=True)
    result = profile([copy, "wrapped", str(CALLS)])
    best = result["candidates"][0]
    assert (best["function"], best["file"], best["recommended"]) == ("wrapped", None, True)
    assert "no-debug-info" in warnings(result)


def test_a_program_that_cannot_be_unwound_is_reported(profile, workload, copy):
    program = workload("wrapped", 0, "debug-frame")[0]
    subprocess.run(["strip", "--strip-debug", "-o", copy, program], check=True)
    result = profile([copy, "wrapped", str(CALLS)])
    assert warnings(result)["no-unwind-tables"].startswith(f"{copy} lacks unwind tables")
    assert "not worth it" not in result["verdict"].lower()


def test_a_separate_debug_file_is_read(profile, copy):
    subprocess.run(["objcopy", "--only-keep-debug", copy, f"{copy}.debug"], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={copy}.debug", copy], check=True)
    best = profile([copy, "inliner", str(CALLS)])["candidates"][0]
    assert (best["function"], best["line"]) == ("inlined", line_of("void inlined("))


def test_a_program_that_is_gone_is_reported(profile, copy):
    script = f"kill -STOP $PPID; {copy} direct 1000; rm {copy}; kill -CONT $PPID"
    assert str(copy) in warnings(profile(["sh", "-c", script]))["unreadable"]


def test_in_a_guest_with_the_program_on_overlayfs(guest, workload):
    program, *arguments = workload("wrapped", 2000)
    script = f"""set -e; cd $(mktemp -d); mkdir lower upper work merged; cp {program} lower/program
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged
        trap 'umount merged' EXIT
        anycall profile -o - -- merged/program {" ".join(arguments)}"""
    result = json.loads(guest.run(script, timeout=600, check=True).stdout)
    wrapped = named(result, "wrapped")
    assert result["cpu_ns"] > 1.5 * result["calls"] * result["transition_ns"]
    assert (wrapped["calls"], wrapped["line"]) == (4000, line_of("void wrapped("))
    assert wrapped["object"].endswith("/merged/program")
