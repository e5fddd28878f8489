# SPDX-License-Identifier: MIT
"""The anycall command."""

import json
import re
import shutil

import pytest

PROGRAMS = """
    SEC("syscall") int count(struct anycall_arguments *arguments) { return arguments->argc; }
    SEC("syscall") int enter(struct anycall_arguments *arguments)
    {
        __u64 path = 0;

        return anycall_copy_from_user(&path, arguments->argv + 8, 8) ?: chdir(path);
    }
"""


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("frobnicate", 'unknown command "frobnicate"'),
        ("doctor now", "doctor takes no arguments"),
        ("doctor --fix", 'unknown option "--fix"'),
        ("run", "run needs a program"),
        ("run -vxv a.o", 'unknown option "-x"'),
        ("run --program", 'a value is missing after "--program"'),
        ("run --share 1M a.o", "--share takes a whole number from 0 to 131072"),
        ("run -v /bin/true", "is no BPF object: leave out the options"),
        ("bench --rounds 0", "--rounds takes a whole number"),
        ("bench getppid", 'no benchmark is named "getppid"'),
    ],
)
def test_usage_errors(host, complaint, arguments, words):
    done = host(["anycall", *arguments.split()])
    assert words in complaint(done)
    assert done.returncode == 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [("do", "doctor"), ("run --pro", "--program"), ("bench wa", "walk")],
)
def test_completion(host, stage, line, expected):
    script = f""". {stage}/share/bash-completion/completions/anycall
        COMP_WORDS=(anycall {line}) COMP_CWORD={len(line.split())}
        _anycall anycall; echo "${{COMPREPLY[@]}}" """
    assert host(["bash", "-c", script]).stdout == expected + "\n"


def test_doctor_measures_and_advises(host):
    report = host(["anycall", "doctor"], check=True).stdout
    assert re.search(r"system call +[1-9]\d* ns for getpid", report)
    assert "\nMitigations\n  " in report
    assert re.search(r"kernel engine +(works|unavailable: .+: .+)", report)


def test_doctor_knows_emulated_time(guest):
    report = guest.run(["anycall", "doctor"], check=True).stdout
    assert re.search(r"kernel engine +works\n +kernel call +\d+ emulated ns", report)


def test_run_passes_arguments_and_the_status(guest, bpf, complaint):
    path = bpf(PROGRAMS)
    assert guest.run(["anycall", "run", path, "--verbose", "b"]).returncode == 3
    assert guest.run(["anycall", "run", "-p", "enter", path, "/"]).returncode == 0
    failed = guest.run(["anycall", "run", "-p", "enter", path, "/absent"])
    assert "returned -2: No such file" in complaint(failed)


def test_run_takes_a_pipe_and_an_object_without_btf(guest, bpf, root):
    path = bpf((root / "examples/bpf/hello.bpf.c").read_text(), "", ["-g0"])
    done = guest.run(f"cat {path} | ANYCALL_STATS=1 anycall run /dev/stdin", check=True)
    assert done.stdout == "Hello from the kernel\n"
    assert done.stderr == "anycall: engine=kernel entries=1 calls=1\n"


def test_run_executes_an_executable(host):
    done = host(["anycall", "run", "/bin/sh", "-c", 'echo "$0"; exit 7', "--help"])
    assert (done.returncode, done.stdout) == (7, "--help\n")


def test_run_compiles_with_the_compiler_beside_it(host, stage, tmp_path, complaint):
    for directory in ("bin", "tmp"):
        (tmp_path / directory).mkdir()
    (tmp_path / "lib").symlink_to(stage / "lib")
    shutil.copy(stage / "bin/anycall", tmp_path / "bin")
    (tmp_path / "-a.c").write_text("int main(int argc, char **argv) { return 40 + argc; }\n")
    (tmp_path / "bad.c").write_text("?\n")

    def run(*arguments):
        command = ["bin/anycall", "run", "--", *arguments]
        return host(command, cwd=tmp_path, env={"TMPDIR": str(tmp_path / "tmp")})

    assert "anycall-cc: No such file or directory: install the compiler" in complaint(run("-a.c"))
    (tmp_path / "bin/anycall-cc").symlink_to(shutil.which("cc"))
    assert run("-a.c", "x").returncode == 42
    assert run("bad.c").stderr.endswith("bad.c did not compile: see the messages above\n")
    assert list((tmp_path / "tmp").iterdir()) == []


def test_bench_prints_a_table_and_leaves_no_files(guest):
    script = "mkdir /tmp/bench && TMPDIR=/tmp/bench anycall bench -r1 getpid && rmdir /tmp/bench"
    lines = guest.run(script, check=True).stdout.splitlines()
    assert lines[0].startswith("Unit: emulated ns")
    assert re.fullmatch(r"getpid +call +\d+ +\d+ +sys +[\d.]+ +1 +300", lines[-1])


def bench(guest, *arguments):
    done = guest.run(["anycall", "bench", "--json", *arguments], check=True, timeout=600)
    report = json.loads(done.stdout)
    return report["unit"], {row["name"]: row for row in report["results"]}


def test_bench_makes_its_calls_in_the_kernel(guest):
    _, rows = bench(guest, "--rounds=1")
    assert {name: (row.get("entries"), row.get("calls")) for name, row in rows.items()} == {
        "load": (None, None),
        "enter": (300, 0),
        "getpid": (1, 300),
        "fstatat": (1, 300),
        "open-close": (2, 600),
        "fstat-copy": (1, 300),
        "fstat-window": (1, 300),
        "magic": (2, 2 + 4 * 1000 + 10),
        "walk": (1, 1000 + 20 * 5 + 3),
    }


@pytest.mark.not_on_debug("the detectors add instructions")
def test_instruction_counts_meet_their_goals(icount_guest, request):
    unit, rows = bench(icount_guest, "load", "enter", "getpid", "fstatat")
    assert unit == "instructions"
    assert rows["getpid"]["value"] <= 0.40 * rows["getpid"]["peer_value"]
    assert rows["fstatat"]["value"] <= rows["fstatat"]["peer_value"] - 150
    # The goals are for 6.12. Other kernels have their own costs in ioctl() and the verifier.
    allowance = 1 if request.config.getoption("--kernel") == "lts" else 1.25
    assert rows["enter"]["value"] <= allowance * 2.5 * rows["enter"]["peer_value"]
    assert rows["load"]["value"] <= allowance * 10_000_000
