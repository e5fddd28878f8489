# SPDX-License-Identifier: MIT
"""The ways of using the library, and real programs under it."""

import os
import shutil
import subprocess

import pytest
from service import CREDS, Host, bypassed

COUNTER = """
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rusage usage;
	struct timespec time;

	for (int i = argc > 1 ? atoi(argv[1]) : 1000; i; i--)
		if (getpid() != syscall(SYS_getpid) || getrusage(RUSAGE_SELF, &usage) ||
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time))
			return 1;
	return 0;
}
"""

# Enough calls to enrol after all, should a loaded machine make the first attempts time out.
PLENTY = "150000"

SHELL = """
for i in 1 2 3; do
    (read -r own _ </proc/self/stat; [[ $BASHPID == "$own" && $BASHPID != $$ ]]) || exit 1
    [[ $(echo $i | cat) == $i ]] || exit 2
done
read -r own _ </proc/self/stat
for i in {1..5000}; do [[ $BASHPID == "$own" ]] || exit 3; done
"""

PYTHON = """
import asyncio, multiprocessing, os, resource, subprocess, threading, time

def check():
    for _ in range(200):
        assert f"{os.getpid()}/task/{threading.get_native_id()}" == os.readlink("/proc/thread-self")
        assert f"PPid:\\t{os.getppid()}\\n" in open("/proc/self/status").read()
    assert len({(os.getpid(), os.getppid()) for _ in range(5000)}) == 1
    times = [time.thread_time_ns() for _ in range(5000)]
    faults = [resource.getrusage(resource.RUSAGE_SELF).ru_minflt for _ in range(5000)]
    assert times == sorted(times) and faults == sorted(faults)

async def main():
    assert await asyncio.to_thread(check) is None

check()
child = multiprocessing.get_context("fork").Process(target=check)
child.start()
child.join()
assert child.exitcode == 0
assert int(subprocess.check_output(["sh", "-c", "echo $PPID"])) == os.getpid()
asyncio.run(main())
"""

JAVA = """
import java.lang.management.*;

class Clocks {
    static void check() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long last = 0;
        for (int i = 0; i < 20000; i++) {
            long now = threads.getCurrentThreadCpuTime();
            if (now < last || now <= 0)
                System.exit(1);
            last = now;
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread other = new Thread(Clocks::check);
        other.start();
        check();
        other.join();
        System.exit(new ProcessBuilder("true").start().waitFor());
    }
}
"""


def counts(argv, env=None):
    done = Host.run(argv, env={"BYSYSCALL_LOG": "info"} | (env or {}))
    assert done.returncode == 0, done.stderr
    return bypassed(done.stderr)


@pytest.fixture(scope="module")
def compile_counter(tmp_path_factory):
    def build(*flags):
        output = tmp_path_factory.mktemp("counter") / "counter"
        Host.run(["cc", "-xc", "-", "-o", output, *flags], input=COUNTER, check=True)
        return output

    return build


@pytest.fixture(scope="module")
def counter(compile_counter):
    return compile_counter()


@pytest.mark.parametrize("name", ["libanycall-bypass.so", "libbysyscall.so"])
def test_preloading(counter, stage, name):
    env = {"LD_PRELOAD": stage / "lib" / name}
    assert Host.run([counter], env=env, check=True).stderr == ""
    logged = Host.run([counter], env=env | {"BYSYSCALL_LOG": "info"}, check=True)
    assert logged.stderr == "getpid: bypassed 999 times\n"


def test_the_kernel_sees_few_calls(counter, stage):
    preload = f"LD_PRELOAD={stage}/lib/libanycall-bypass.so"
    trace = Host.run(["strace", "-etrace=getpid", "-E", preload, counter], check=True).stderr
    assert trace.count("getpid()") == 1000 + 32


def test_a_process_that_never_asks_makes_no_calls_of_ours(stage):
    preload = f"LD_PRELOAD={stage}/lib/libanycall-bypass.so"
    trace = Host.run(["strace", "-E", preload, "/bin/true"], check=True).stderr
    assert "libanycall-bypass" in trace
    assert not any(word in trace for word in ("socket", "madvise", "/proc/"))


def test_linking_with_wrap(compile_counter, stage, host_service):
    search = {"PKG_CONFIG_PATH": stage / "lib/pkgconfig"}
    flags = Host.run(["pkg-config", "--libs", "libanycall-bypass"], env=search, check=True)
    env = host_service.env | {"LD_LIBRARY_PATH": stage / "lib"}
    exact = compile_counter(*flags.stdout.split(), "-Wl,--wrap=getpid")
    assert set(counts([exact, PLENTY], env)) == {"getpid"}
    wraps = "-Wl,--wrap=getpid,--wrap=getrusage,--wrap=clock_gettime"
    bounded = compile_counter(f"-L{stage}/lib", "-lbysyscall", wraps)
    assert set(counts([bounded, PLENTY], env)) == {"getpid", "getrusage", "clock_gettime"}


def test_behind_libc_it_needs_the_service(compile_counter, stage, host_service):
    """There its vfork() is not the one that the program calls."""
    late = compile_counter(
        "-Wl,--no-as-needed,--wrap=getpid", "-lc", f"-L{stage}/lib", "-lbysyscall"
    )
    env = {"LD_LIBRARY_PATH": stage / "lib"}
    assert counts([late], env) == {}
    assert "getpid" in counts([late, PLENTY], env | host_service.env)


def test_the_command(counter, host_service):
    def log(*options):
        argv = ["anycall", "bypass", *options, counter, PLENTY]
        done = Host.run(argv, env=host_service.env, check=True)
        return set(bypassed(done.stderr))

    assert log() == set()
    assert log("-v") == {"getpid"}
    assert log("--verbose", "--all", "--") == {"getpid", "getrusage", "clock_gettime"}


@pytest.mark.unsanitized
def test_the_command_keeps_other_preloads(stage):
    argv = ["anycall", "bypass", "anycall", "bypass", "sh", "-c", 'echo "$LD_PRELOAD"; exit 7']
    done = Host.run(argv, env={"LD_PRELOAD": "libm.so.6"})
    assert done.stdout == f"libm.so.6:{stage}/lib/libanycall-bypass.so.0\n"
    assert done.returncode == 7


@pytest.mark.parametrize(
    ("argv", "status", "message"),
    [
        ([], 2, "needs a command"),
        (["--fast", "true"], 2, "--fast"),
        (["/no/such/file"], 127, "cannot execute /no/such/file"),
        (["/dev/null"], 126, "cannot execute /dev/null"),
    ],
)
def test_the_command_explains_mistakes(argv, status, message):
    done = Host.run(["anycall", "bypass", *argv])
    assert done.returncode == status and message in done.stderr


def test_a_misspelt_setting_is_reported(counter):
    done = Host.run(["anycall", "bypass", "-v", counter], env={"ANYCALL_BYPASS": "al"}, check=True)
    assert "ANYCALL_BYPASS has an unknown value" in done.stderr
    assert set(bypassed(done.stderr)) == {"getpid"}


def test_a_set_user_id_program_ignores_its_environment(compile_counter, stage, public_path):
    """It runs in a mount namespace whose /run is empty, so the default socket is not there."""
    if os.geteuid():
        pytest.skip("needs root")
    program = compile_counter(f"-L{stage}/lib", "-lbysyscall", f"-Wl,-rpath,{stage}/lib")
    copy = shutil.copy(program, public_path)
    os.chown(copy, 0, 4242)
    os.chmod(copy, 0o2755)
    argv = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /run && exec "$0"']
    assert counts([*argv, program]) == {"getpid": 999}
    assert counts([*argv, copy]) == {}


def test_bash(host_service):
    assert counts(["anycall", "bypass", "bash", "-c", SHELL], host_service.env)["getpid"] > 100


@pytest.mark.parametrize("served", [False, True])
def test_python(host_service, served):
    argv = ["anycall", "bypass", "--all", "/usr/bin/python3", "-c", PYTHON]
    found = counts(argv, host_service.env if served else {})
    assert found["getpid"] > 100
    assert ({"getppid", "getrusage", "clock_gettime"} <= set(found)) == served


def test_java(host_service, tmp_path):
    (tmp_path / "Clocks.java").write_text(JAVA)
    argv = ["anycall", "bypass", "--all", "java", "-XX:TieredStopAtLevel=1", "Clocks.java"]
    done = Host.run(argv, env=host_service.env | {"BYSYSCALL_LOG": "info"}, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert bypassed(done.stderr)["clock_gettime"] > 10000


def doctor(env=None):
    lines = Host.run(["anycall", "doctor"], env=env, check=True).stdout.splitlines()
    return {line[:28].strip(): line[29:] for line in lines}


def test_doctor_without_a_service():
    report = doctor()
    assert report["getpid, gettid"].startswith("bypassed")
    assert report["getppid"].startswith("passed through")
    assert "anycalld is not running" in report["anycalld"]


def test_doctor_names_what_passes_through(new_service):
    service = new_service("--no-clocks")
    report = doctor(service.env)
    assert report["getpid, gettid"] == report["getppid"] == "bypassed"
    assert ("fexit" in report["user and group ids"]) == (not service.status().offered & CREDS)
    assert "--no-clocks" in report["getrusage, CPU clocks"]
    assert "--load-programs" in report["programs for all users"]


def test_only_the_wrappers_are_exported(stage):
    library = stage / "lib/libanycall-bypass.so"
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True).split()
    calls = "getpid gettid getppid getuid geteuid getgid getegid getresuid getresgid getpgrp"
    calls = [*calls.split(), "getsid", "getrusage", "clock_gettime"]
    watched = ["clone", "prctl", "syscall", "vfork"]
    assert sorted(symbols) == sorted([*calls, *(f"__wrap_{call}" for call in calls), *watched])
