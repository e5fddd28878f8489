# SPDX-License-Identifier: MIT
"""Each TEST() of the C files here, between an insmod and an rmmod."""

import re
import subprocess
from pathlib import Path

import pytest
from anycall_vm.module import SOURCE

NOT_IN_DEBUG_KERNEL = {
    "task_work_does_not_interrupt_calls": "io_uring",
    "seccomp_can_be_suspended_by_a_tracer": "CHECKPOINT_RESTORE",
}


def marks_of(case):
    marks = [pytest.mark.slow] if case.startswith("slow_") else []
    if lacking := NOT_IN_DEBUG_KERNEL.get(case):
        marks.append(pytest.mark.not_on_debug(f"the debug kernel is built without {lacking}"))
    return marks


CASES = [
    pytest.param(name, marks=marks_of(name))
    for path in sorted(Path(__file__).parent.glob("*.c"))
    for name in re.findall(r"^TEST\((\w+)\)", path.read_text(), re.MULTILINE)
]
# These use up their guest, so they go last.
CASES.sort(key=lambda case: case.values[0].startswith("audit"))


@pytest.fixture(scope="module")
def module(build_module):
    return build_module(SOURCE)


def test_module_without_btf_refuses_to_load(bare_guest, module, tmp_path):
    stripped = tmp_path / "anycall.ko"
    subprocess.run(["objcopy", "--remove-section=.BTF", module, stripped], check=True)
    assert bare_guest.run(["/sbin/insmod", stripped]).returncode != 0
    assert "anycall: the module has no BTF: rebuild it with pahole" in bare_guest.log
    assert bare_guest.run("test -e /dev/anycall").returncode == 1


@pytest.mark.parametrize("case", CASES)
def test_case(run_case, module, case):
    done = run_case(module, case)
    assert done.returncode == 0, done.stderr
