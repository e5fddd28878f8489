# SPDX-License-Identifier: MIT
"""Random system calls give the same results, errno, memory and files on both engines.

ABUSE_SEED chooses the calls, and ABUSE_CALLS their number. See sequence.c for the method.
"""

import os
import re
import struct
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from compiler.support import INCLUDE, STATS, cc

pytestmark = pytest.mark.unsanitized

HERE = Path(__file__).parent
SEED = int(os.environ.get("ABUSE_SEED", 1))
CALLS = int(os.environ.get("ABUSE_CALLS", 20000))

Row = namedtuple("Row", "macro name kinds")
Outcome = namedtuple("Outcome", "row route kernel_calls errno signals result digest")
OUTCOME = struct.Struct("<HBBHHqQ")
ROUTES = ["constant number", "variable number", "libc", "left behind"]
LEFT_BEHIND = ROUTES.index("left behind")
ROWS = {
    number: Row(match[1], match[2], match[3].split(", ")[1:])
    for number, line in enumerate((HERE / "calls.def").read_text().splitlines(), 1)
    if (match := re.fullmatch(r"(RAW|LIBC|BOTH)\((\w+)(.*)\)", line))
}


@pytest.fixture(scope="module")
def sequence(guest, tmp_path_factory):
    """Returns the outcomes as bytes, and standard error."""
    program = tmp_path_factory.mktemp("differential") / "sequence"
    cc("-O2", *sorted(HERE.glob("*.c")), "-o", program)

    def run(engine, interface, seed, calls, *action):
        command = ["unshare", "--pid", "--kill-child", "--mount", program, interface, seed, calls]
        env = {"ANYCALL_ENGINE": engine, "ANYCALL_STATS": "1"}
        done = guest.run([*command, *action], env=env, text=False, timeout=600 + calls / 100)
        assert done.returncode == 0, done.stderr
        return done.stdout, done.stderr.decode()

    return run


def outcomes(log):
    return map(Outcome._make, OUTCOME.iter_unpack(log))


def differences(left, right):
    pairs = enumerate(zip(outcomes(left), outcomes(right), strict=True))
    return [(index, a, b) for index, (a, b) in pairs if a != b]


def test_every_allowed_call_is_drawn():
    table = (INCLUDE / "anycall/syscalls.def").read_text()
    allowed = re.findall(r"^ANYCALL_SYSCALL\((\w+), \w+, (\d)", table, re.MULTILINE)
    drawn = [(row.name, str(len(row.kinds))) for row in ROWS.values() if row.macro != "LIBC"]
    assert sorted(drawn) == sorted(allowed) != []


@pytest.mark.parametrize("interface, unused", [("syscall", "LIBC"), ("libc", "RAW")])
def test_the_engines_agree(sequence, interface, unused):
    arguments = (interface, SEED, CALLS // 2)
    kernel, kernel_stats = sequence("kernel", *arguments)
    native, native_stats = sequence("native", *arguments)
    if found := differences(kernel, native):
        index, ours, theirs = found[0]
        rest = Counter(ROWS[a.row].name if a.row else "files" for _, a, _ in found[1:])
        call = STATS.sub("", sequence("native", interface, SEED, index + 1, "show", index)[1])
        pytest.fail(f"outcome {index}, {ROUTES[ours.route]}: {call}\n{ours=}\n{theirs=}\n{rest=}")

    succeeded, errors, expected = Counter(), Counter(), 0
    for each in outcomes(kernel):
        expected += each.kernel_calls
        if each.route != LEFT_BEHIND and each.result == -1:
            errors[each.errno] += 1
        elif each.route != LEFT_BEHIND:
            succeeded[each.row] += 1
    assert succeeded.total() + errors.total() == CALLS // 2
    assert 0.4 < succeeded.total() / (CALLS // 2) < 0.8 and len(errors) >= 20
    assert [row for n, row in ROWS.items() if row.macro != unused and not succeeded[n]] == []

    assert STATS.findall(native_stats) == [("native", "0", "0")]
    [(engine, entries, made)] = STATS.findall(kernel_stats)
    # For some arguments, such as those of F_GETOWN, the compiler leaves the call to libc.
    fewest = expected * 0.99 if interface == "libc" else expected
    assert engine == "kernel" and fewest <= int(made) <= expected
    assert int(entries) < expected / 10
    print(
        f"{interface}: {succeeded.total()} calls succeeded, and {errors.total()} failed in"
        f" {len(errors)} ways; the kernel engine made {made} calls in {entries} entries"
    )


def test_a_planted_difference_is_found(sequence):
    arguments = ("native", "syscall", 1, 40)
    clean, _ = sequence(*arguments)
    reads = [n for n, row in ROWS.items() if row.kinds[1:2] == ["SPACE"]]
    at = next(i for i, each in enumerate(outcomes(clean)) if each.row in reads and each.result > 0)
    for action, index, field in [
        ("result", at, "result"),
        ("errno", at, "errno"),
        ("memory", at, "digest"),
        ("files", 40, "digest"),
    ]:
        [(found, before, after)] = differences(clean, sequence(*arguments, action, at)[0])
        assert found == index
        assert [
            name for name in Outcome._fields if getattr(before, name) != getattr(after, name)
        ] == [field]
