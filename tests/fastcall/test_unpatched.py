# SPDX-License-Identifier: MIT
"""What users of an ordinary kernel see."""

import json
import os
import subprocess

import pytest

REASON = "not supported: this kernel lacks the fastcall patches"


@pytest.fixture
def run(request):
    """Runs on this machine, unless its kernel is a patched one."""
    if os.path.exists("/sys/kernel/fastcall"):
        return request.getfixturevalue("guest").run
    return lambda command: subprocess.run(command, capture_output=True, text=True)


def test_library_reports_the_reason(run, stage):
    done = run([stage / "libexec/anycall-fastcall-cat", "nvme-logs"])
    assert (done.returncode, done.stdout) == (1, "")
    assert REASON in done.stderr


def test_doctor_says_why(run):
    assert REASON in run(["anycall", "doctor"]).stdout


def test_bench_refuses_but_has_a_baseline(run):
    done = run(["anycall", "bench", "fastcall", "--json"])
    assert (done.returncode, done.stdout) == (1, "")
    assert REASON in done.stderr
    done = run(["anycall", "bench", "fastcall", "--json", "--baseline", "--rounds", "1"])
    assert json.loads(done.stdout).keys() == {"version", "unit", "fork", "getppid"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--provider", "."], "needs --kernel fastcall"),
        (["--disk", "/etc/passwd"], "needs a kernel with an NVMe device"),
        (["--kernel", "fastcall", "--disk", "/nowhere"], "needs a file"),
    ],
)
def test_bad_guest_options_are_refused_before_any_build(options, cause):
    done = subprocess.run(["anycall-vm", *options, "--", "true"], capture_output=True, text=True)
    assert done.returncode == 125
    assert cause in done.stderr
