# SPDX-License-Identifier: MIT
"""Runs the cases of abuse-test. ABUSE_SEED selects their random choices."""

import os

import pytest
from anycall_vm.kernels import get_kernel
from anycall_vm.module import build_module
from guest import make_guest


@pytest.fixture(scope="package")
def debug_guest():
    """Cases load the module themselves. The guest is searched for leaks after the last."""
    with make_guest(get_kernel("debug"), module=None, pti=False) as guest:
        yield guest


@pytest.fixture
def abuse(obj):
    """Returns the lines that the case prints, as a dictionary."""

    def run(guest, case, env=None, timeout=900):
        seed = {"ABUSE_SEED": str(int(os.environ.get("ABUSE_SEED", "1")))}
        command = [obj / "tests/abuse/abuse-test", build_module(guest.kernel), "", case]
        done = guest.run(command, env=seed | (env or {}), timeout=timeout)
        print(seed, done.stdout, sep="\n")
        if done.returncode:
            guest.stop()
        assert done.returncode == 0, done.stderr
        return dict(line.split(": ") for line in done.stdout.splitlines()[1:])

    return run
