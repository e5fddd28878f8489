# SPDX-License-Identifier: MIT
"""Each detector of the debug kernel fires, and fails the run."""

import subprocess
from pathlib import Path

import pytest
from anycall_vm.guest import KernelComplaint
from anycall_vm.kernels import get_kernel
from anycall_vm.module import build_module

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def faulty():
    return build_module(get_kernel("debug"), Path(__file__).with_name("faulty"))


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("use_after_free", "BUG: KASAN: slab-use-after-free"),
        ("wide_shift", "UBSAN: shift-out-of-bounds"),
        ("lock_inversion", "WARNING: possible circular locking dependency"),
        ("sleep_in_atomic", "BUG: sleeping function called from invalid context"),
    ],
)
def test_report_fails_the_command(new_guest, faulty, fault, report):
    guest = new_guest("debug", module=None)
    with pytest.raises(KernelComplaint, match=rf"(?s){report}.*\[faulty\]"):
        guest.run(["/sbin/insmod", faulty, f"fault={fault}"])


def test_command_line_guest_has_everything_and_fails_for_a_leak(faulty):
    devices = ["/dev/anycall", "/dev/fastcall/edu0", "/dev/fastcall/empty"]
    script = f"ls {' '.join(devices)} && /sbin/insmod {faulty} fault=leak"
    command = ["anycall-vm", "--kernel", "debug", "--memory", "512", "--", "sh", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (125, devices), done.stderr
    assert "unreferenced object" in done.stderr and "[faulty]" in done.stderr
