# SPDX-License-Identifier: MIT
"""Guests for tests. A kernel warning, oops or stall raises from the command that met it."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
from anycall_vm import module as modules
from anycall_vm.guest import Guest
from anycall_vm.kernels import get_kernel
from anycall_vm.qemu import Options
from anycall_vm.rootfs import named_in_tmp


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "guest_kernel" in item.fixturenames:
            item.add_marker(pytest.mark.guest)
        unfit = item.get_closest_marker("not_on_debug")
        if unfit and config.getoption("--kernel") == "debug":
            item.add_marker(pytest.mark.skip(*unfit.args))


def make_guest(kernel, module=True, **options):
    """`module` is the path of a build of the anycall module, True for ours, or None."""
    if module is True:
        module = modules.build_module(kernel) if kernel.headers else None
    if kernel.debug:
        # With an NVMe device it could not start from a snapshot.
        kernel = replace(kernel, devices=False)
        # KASAN makes a call for each access to memory, and each would return through a thunk.
        options = {"mitigations": False, "memory_mib": 1024} | options
    # The checkout may itself be in /tmp, of which a guest has its own.
    return Guest(kernel, Options(**options), module or None, named_in_tmp(__file__, []))


@pytest.fixture(scope="session")
def guest_kernel(request):
    """The kernel that --kernel names."""
    return get_kernel(request.config.getoption("--kernel"))


@pytest.fixture(scope="session")
def guest(guest_kernel):
    """Two CPUs. PTI is off, since it makes emulated system calls many times slower."""
    with make_guest(guest_kernel, pti=False) as shared:
        yield shared


@pytest.fixture(scope="session")
def icount_guest(guest_kernel):
    """One CPU with PTI, on which a nanosecond is an instruction."""
    with make_guest(guest_kernel, icount=True) as shared:
        yield shared


@pytest.fixture
def new_guest(guest_kernel):
    """Makes guests for this test alone, from make_guest's arguments. PTI is off unless asked."""
    with ExitStack() as guests:

        def make(kernel=None, pti=False, **arguments):
            chosen = get_kernel(kernel) if kernel else guest_kernel
            return guests.enter_context(make_guest(chosen, pti=pti, **arguments))

        yield make


@pytest.fixture(scope="session")
def build_module(guest_kernel):
    """Builds the module whose Kbuild file is in a directory, and returns its path."""
    return lambda source, **options: modules.build_module(guest_kernel, source, **options)
