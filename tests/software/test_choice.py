# SPDX-License-Identifier: MIT
"""-fanycall-profile and -fanycall-auto, from the profiler to the guest."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from compiler.support import cc, run

pytestmark = pytest.mark.unsanitized

LOOPS = Path(__file__).parent / "loops.c"
MANY = 100_000


def profile_of(*functions, **fields):
    entry = {"file": "loops.c", "mechanism": "anycall", "recommended": True, **fields}
    candidates = [{"function": name, **entry} for name in functions]
    top = {"format": "anycall-profile", "version": 1, "candidates": candidates}
    return json.dumps(top, indent=1).encode()


def build(directory, flag, *sources):
    """Returns the program, the functions that were chosen, and the other messages."""
    program = directory / "program"
    done = cc("-O2", flag, *(sources or [LOOPS]), "-o", program, check=False)
    assert done.returncode == 0, done.stderr
    choice = re.compile(r"\S+\.c:\d+: anycall-cc chose '(\w+)': .*\n")
    return program, set(choice.findall(done.stderr)), choice.sub("", done.stderr)


def with_profile(directory, contents):
    (directory / "profile.json").write_bytes(contents)
    return f"-fanycall-profile={directory}/profile.json"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    program = tmp_path_factory.mktemp("plain") / "loops"
    subprocess.run(["clang-19", "-O2", "-g", LOOPS, "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def compare(guest, plain):
    """Runs a build in the guest, and checks that it prints what the plain one does."""

    def compare(program, name, count):
        done = run(guest, "auto", program, name, count)
        assert done.stdout == subprocess.check_output([plain, name, str(count)], text=True)
        return done

    return compare


@pytest.fixture(scope="module")
def automatic(tmp_path_factory):
    return build(tmp_path_factory.mktemp("auto"), "-fanycall-auto")


def test_a_recorded_profile_moves_its_function_at_the_first_call(guest, plain, compare, tmp_path):
    profile = tmp_path / "recorded.json"
    command = ["anycall", "profile", "-o", profile, "--", plain, "seek", "300000"]
    subprocess.run(command, check=True, capture_output=True)
    program, chosen, rest = build(tmp_path, f"-fanycall-profile={profile}")
    assert (chosen, rest) == ({"seek"}, "")
    done = compare(program, "seek", 10)
    assert (done.engine, done.entries, done.calls) == ("kernel", 1, 10)


def test_auto_chooses_the_loops_of_system_calls(automatic):
    assert automatic[1:] == ({"seek", "chatter"}, "")


def test_auto_moves_a_long_loop_in_mid_call(guest, automatic, compare):
    done = compare(automatic[0], "seek", MANY)
    assert done.entries == 1 and MANY / 2 < done.calls < MANY


@pytest.mark.parametrize("name, count", [("seek", 100), ("chatter", MANY)])
def test_auto_loads_nothing_where_it_would_lose(guest, automatic, compare, name, count):
    assert compare(automatic[0], name, count).entries == 0


def test_a_function_that_starts_to_lose_goes_back(guest, automatic, compare):
    done = compare(automatic[0], "sour", MANY)
    assert MANY / 4 < done.calls < MANY / 2 + 2000 and done.entries < 2000


def test_a_demoted_main_loop_leaves_its_inner_loops_to_themselves(guest, tmp_path):
    program, chosen, _ = build(tmp_path, "-fanycall-auto", LOOPS.with_name("nested.c"))
    assert chosen == {"outer", "inner"}
    done = run(guest, "auto", program)
    assert done.stdout == f"{100 * sum(25 * (i + 1) for i in range(0, 1000, 50))}\n"
    assert 50_000 < done.calls < 100_000 and done.entries <= 100


def test_a_profiled_function_that_loses_goes_back(guest, compare, tmp_path):
    program, _, _ = build(tmp_path, with_profile(tmp_path, profile_of("chatter")))
    assert 0 < compare(program, "chatter", MANY).entries < 2000
    assert run(guest, "kernel", program, "chatter", 5000).entries >= 5000


def test_the_shortest_profile_that_recommends_also_loads_at_once(guest, compare, tmp_path):
    flag = with_profile(tmp_path, profile_of("seek", entries_saved=1000))
    program, _, rest = build(tmp_path, flag)
    done = compare(program, "seek", 10)
    assert (rest, done.entries, done.calls) == ("", 1, 10)


def test_a_profile_far_too_short_leaves_the_function_plain(guest, compare, tmp_path):
    flag = with_profile(tmp_path, profile_of("seek", entries_saved=10))
    program, _, rest = build(tmp_path, flag)
    assert "will move only with ANYCALL_ENGINE=kernel" in rest
    assert compare(program, "seek", MANY).entries == 0
    assert run(guest, "kernel", program, "seek", 10).calls == 10


def test_a_loop_round_two_recommended_functions_is_chosen_too(tmp_path):
    flag = with_profile(tmp_path, profile_of("step", "recover"))
    assert build(tmp_path, flag, LOOPS.with_name("cold.c"))[1] == {"step", "recover", "drain"}


def test_a_probe_of_configure_is_not_told_that_the_profile_is_stale(tmp_path):
    (tmp_path / "conftest.c").write_text("int main(void) { return 0; }\n")
    flag = with_profile(tmp_path, profile_of("seek"))
    assert build(tmp_path, flag, tmp_path / "conftest.c")[1:] == (set(), "")


def test_error_handling_stays_out_of_the_image(guest, tmp_path):
    program, chosen, _ = build(tmp_path, "-fanycall-auto", LOOPS.with_name("cold.c"))
    assert chosen == {"drain"}
    done = run(guest, "kernel", program)
    # The calls of step() are made in the kernel, and those of recover() natively.
    assert (done.stdout, done.calls) == ("recovering\n100\n", 101)


def test_a_profile_may_have_a_bom_crlf_and_blank_lines(tmp_path):
    contents = b"\xef\xbb\xbf" + profile_of("seek.part.0").replace(b"\n", b"\r\n\r\n")
    assert build(tmp_path, with_profile(tmp_path, contents))[1:] == ({"seek"}, "")


@pytest.mark.parametrize(
    "contents, message",
    [
        (profile_of("gone\x1b[2J"), r"'gone\x1B[2J', which this program lacks"),
        (profile_of("seek", file="other.c"), "record the profile again"),
        (profile_of("seek", recommended=False), "recommends no function"),
    ],
    ids=["renamed", "moved", "empty"],
)
def test_a_stale_profile_is_reported_and_the_program_works(tmp_path, contents, message):
    program, chosen, rest = build(tmp_path, with_profile(tmp_path, contents))
    assert not chosen and message in rest
    assert subprocess.check_output([program, "seek", "4"]) == b"6\n"


BROKEN = {
    "it is not JSON": profile_of("seek")[:-20],
    "it is empty": b"",
    "it is in UTF-16": profile_of("seek").decode().encode("utf-16"),
    "it is not a profile": b"[]",
    "reads version 1 only": b'{"format": "anycall-profile", "version": 2}',
    "no list of candidates": b'{"format": "anycall-profile", "version": 1}',
    "has no name": profile_of(""),
    "a negative number": profile_of("seek", entries_saved=-1),
    "is not true or false": profile_of("seek", recommended="true"),
    "is not anycall, bypass or none": profile_of("seek", mechanism="AnyCall"),
    "nests deeper": b"[" * 1_000_000,
    "No such file": None,
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_profile_stops_the_compiler(tmp_path, cause):
    if BROKEN[cause] is not None:
        with_profile(tmp_path, BROKEN[cause])
    done = cc("-fanycall-profile=profile.json", "-c", LOOPS, check=False, cwd=tmp_path)
    assert done.returncode == 1 and not (tmp_path / "loops.o").exists()
    assert "cannot use the profile profile.json: " in done.stderr and cause in done.stderr
