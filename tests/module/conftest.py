# SPDX-License-Identifier: MIT
"""Runs the cases of module-test. See harness.h."""

import pytest
from guest import make_guest


@pytest.fixture(scope="module")
def bare_guest(guest_kernel):
    """Not the shared guest, because cases load the module themselves and unplug CPUs."""
    with make_guest(guest_kernel, module=None, pti=False) as guest:
        yield guest


@pytest.fixture(scope="module")
def foreign_object(guest_kernel):
    implicit = b"\0bpf_wq_set_callback\0" in (guest_kernel.headers / "vmlinux").read_bytes()
    return "foreign-implicit.bpf.o" if implicit else "foreign.bpf.o"


@pytest.fixture
def run_case(bare_guest, obj, foreign_object):
    def run(module, case, parameters="", env=None, timeout=600):
        directory = obj / "tests/module"
        env = {"FOREIGN_OBJECT": directory / foreign_object, **(env or {})}
        # There, insmod takes longer than most cases.
        if bare_guest.kernel.debug and not parameters:
            env["KEEP_MODULE"] = "1"
        done = bare_guest.run(
            [directory / "module-test", module, parameters, case],
            env=env,
            timeout=timeout,
        )
        if done.returncode:
            bare_guest.stop()
        # Audit cannot be turned off again, and would keep later cases from the fast path.
        elif case.startswith("audit"):
            bare_guest.finish()
        return done

    return run
