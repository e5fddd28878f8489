# SPDX-License-Identifier: MIT
"""Which engine runs, and what happens when the kernel's cannot."""

import signal
import subprocess

import pytest
from compiler.support import HERE, cc, outcome, run

STATS = {"ANYCALL_STATS": "1"}
FORCED = {"ANYCALL_ENGINE": "kernel"}
LONG = 200_000
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("engine") / "engine"
    cc("-O2", HERE / "programs/engine.c", "-lseccomp", "-o", path)
    return path


def test_short_work_loads_nothing(guest, program):
    done = guest.run(["strace", "-e", "bpf,ioctl", program, "burst", "500"], env=STATS)
    assert outcome(done).stdout == "500\n"
    assert "bpf(" not in done.stderr and "ioctl(" not in done.stderr


def test_one_long_first_call_reaches_the_kernel(guest, program):
    done = run(guest, "auto", program, "burst", LONG)
    assert (done.stdout, done.entries) == (f"{LONG}\n", 1)
    assert done.calls > 0.9 * LONG


def test_a_function_that_stops_gaining_goes_native(guest, program):
    done = run(guest, "auto", program, "burst", LONG, "ones", 20_000)
    assert done.stdout == f"{LONG}\n20000\n"
    assert 1 < done.entries < 1000
    assert run(guest, "kernel", program, "ones", 2000).entries == 2000


def test_the_native_engine_never_enters(guest, program):
    done = run(guest, "native", program, "burst", 50_000)
    assert (done.stdout, done.engine, done.entries) == ("50000\n", "native", 0)


@pytest.mark.parametrize(
    "wrapper, reason",
    [
        ("strace -o /dev/null", "strace"),
        (AS_NOBODY, "anycalld"),
        ("unshare -m sh -c 'mount -t tmpfs none /dev && exec \"$@\"' sh", "modprobe anycall"),
    ],
)
def test_forced_says_why_and_auto_goes_on(guest, program, wrapper, reason):
    command = f"cp {program} /tmp/engine && {wrapper} /tmp/engine burst 30000"
    forced = guest.run(command, env=FORCED)
    assert (forced.returncode, forced.stdout) == (125, "")
    assert forced.stderr.count("\n") == 1 and reason in forced.stderr
    if reason != "strace":
        done = outcome(guest.run(command, env=STATS))
        assert (done.stdout, done.engine) == ("30000\n", "native")


@pytest.mark.not_on_debug("it would not end in time")
def test_nothing_hides_from_strace(guest, program):
    done = guest.run(["strace", "-c", "-U", "calls,name", program, "burst", "16000"], env=STATS)
    assert outcome(done).engine == "native"
    assert "16000 getppid" in done.stderr and " ioctl" in done.stderr


def test_a_preloaded_wrapper_sees_every_call(guest, program, tmp_path):
    (tmp_path / "fake.c").write_text("int getppid(void) { return -1; }\n")
    cc("-shared", "-fPIC", tmp_path / "fake.c", "-o", tmp_path / "fake.so")
    command = ["env", f"LD_PRELOAD={tmp_path}/fake.so", program, "burst", str(LONG)]
    assert run(guest, "auto", *command).stdout == "0\n"
    assert "LD_PRELOAD" in guest.run(command, env=FORCED).stderr


@pytest.mark.parametrize("how", ["prctl", "syscall", "libseccomp", "raw"])
def test_set_up_does_not_get_a_confined_program_killed(guest, program, how):
    number = ["prctl", "syscall", "libseccomp", "raw"].index(how)
    steps = ["confine", number, "burst", 50_000]
    # A filter that a raw instruction installs after the load cannot be noticed.
    loaded = [] if how == "raw" else ["burst", LONG]
    done = run(guest, "auto", program, *loaded, *steps)
    assert done.stdout.endswith("0\n50000\n") and done.entries == len(loaded) / 2

    forced = guest.run([program, *map(str, loaded + steps)], env=FORCED)
    assert forced.returncode == 125 and "seccomp" in forced.stderr


def test_memory_past_the_memlock_limit_is_still_reached(guest, program):
    limited = ["setpriv", "--bounding-set=-ipc_lock", "prlimit", "--memlock=4194304"]
    done = run(guest, "kernel", *limited, program, "burst", 1, "allocate", 10)
    assert (done.stdout, done.entries) == ("1\n2560\n", 11)


@pytest.mark.slow
def test_endless_recursion_overflows(guest, program):
    assert guest.run([program, "runaway", "-1"], env=FORCED).returncode == -signal.SIGSEGV


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["lts", "newest"])
def test_loops_of_any_length(new_guest, program, kernel):
    steps = ["rounds", "100000000", "naps", "1000"]
    expected = subprocess.check_output([program, *steps[:2]], text=True) + "1000\n"
    done = run(new_guest(kernel=kernel), "kernel", program, *steps)
    assert (done.stdout, done.entries, done.calls) == (expected, 2, 1000)


@pytest.mark.unsanitized
def test_an_unknown_engine_is_an_error(program):
    done = subprocess.run([program], env={"ANYCALL_ENGINE": "fast"}, capture_output=True, text=True)
    assert done.returncode == 125 and "use auto, kernel or native" in done.stderr


def test_the_allocator(obj):
    subprocess.run([obj / "tests/compiler/heap"], check=True)


LAST_PAGE = """
#include <anycall.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

ANYCALL long seek(int fd) { errno = 0; return lseek(fd, -4096, SEEK_SET); }

int main(void) {
    long offset = seek(open("/proc/self/mem", O_RDONLY));
    printf("%ld %d", offset, errno);
}
"""


def test_the_result_just_below_the_errors_is_no_error(guest, tmp_path):
    (tmp_path / "seek.c").write_text(LAST_PAGE)
    cc("-O2", tmp_path / "seek.c", "-o", tmp_path / "seek")
    done = run(guest, "kernel", tmp_path / "seek")
    assert (done.stdout, done.calls) == ("-4096 0", 1)
