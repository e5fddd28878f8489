# SPDX-License-Identifier: MIT
"""On a kernel that it cannot serve, the module says why, and programs go on natively."""

import re

import pytest
from anycall_vm import rootfs
from anycall_vm.kernels import debian_kernel, get_kernel
from anycall_vm.module import build_module
from guest import make_guest
from install.manual import readme_example
from install.support import engine, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def old_kernel():
    """Debian 12's own, Linux 6.1. Like the others it is only unpacked."""
    return debian_kernel("6.1", ("bookworm",), "amd64")


@pytest.fixture
def refusal(root, tmp_path):
    """What build-module says of headers that it must refuse."""

    def build(kernel, headers=None):
        if kernel.chroot:
            pytest.skip("Debian 12's headers need its own compiler")
        done = run(
            [root / "kernel/anycall/build-module", headers or kernel.headers], tmp_path, False
        )
        assert done.returncode == 1
        assert not (tmp_path / "anycall.ko").exists()
        assert f"cannot be built for Linux {kernel.release}" in done.stderr
        (error,) = re.findall("error: (.*)", done.stderr)
        return error

    return build


def check_that_programs_run_natively(guest, directory):
    (directory / "example.c").write_text(readme_example())
    run("anycall-cc -O2 example.c -o example", directory)
    done = guest.run("./example example.c", {"ANYCALL_STATS": "1"}, directory, check=True)
    assert (int(done.stdout), engine(done)) == (len(readme_example()), "native")
    done = guest.run("./example example.c", {"ANYCALL_ENGINE": "kernel"}, directory)
    assert done.returncode and "/dev/anycall" in done.stderr
    ours, theirs = (guest.run([du, "-s", directory], check=True) for du in ("anycall-du", "du"))
    assert ours.stdout == theirs.stdout


def test_an_old_kernel_is_refused(refusal, old_kernel):
    assert "needs Linux 6.12 or later" in refusal(old_kernel)


def test_programs_run_on_an_old_kernel(old_kernel, tmp_path, monkeypatch):
    # Its 9p knows fewer ways to cache than that of the kernels that anycall-vm offers.
    steps = [[w.replace("=readahead", "=mmap") for w in step] for step in rootfs.host_entries()]
    monkeypatch.setattr(rootfs, "host_entries", lambda: steps)
    with make_guest(old_kernel, module=None, pti=False) as guest:
        check_that_programs_run_natively(guest, tmp_path)
        assert "needs Linux 6.12 or later" in guest.run("anycall doctor", check=True).stdout


@pytest.mark.parametrize("option", ["CONFIG_KPROBES", "CONFIG_DEBUG_INFO_BTF_MODULES"])
def test_a_missing_option_is_named(refusal, tmp_path, option):
    kernel = get_kernel("lts")
    headers = tmp_path / "headers"
    run(["cp", "--archive", "--symbolic-link", kernel.headers, headers])
    for name in ("include/generated/autoconf.h", "include/config/auto.conf"):
        text = (headers / name).read_text()
        (headers / name).unlink()
        (headers / name).write_text(re.sub(rf".*\b{option}\b.*\n", "", text))
    assert re.search(f"anycall needs .*{option}", refusal(kernel, headers))


def test_a_missing_function_is_named(new_guest, tmp_path):
    """The module is made to ask for a function that no kernel has."""
    module = build_module(get_kernel("lts")).read_bytes()
    assert b"__x64_sys_getpid\0" in module
    (tmp_path / "anycall.ko").write_bytes(
        module.replace(b"__x64_sys_getpid\0", b"__x64_sys_absent\0")
    )
    guest = new_guest("lts", module=None)
    assert guest.run(["insmod", tmp_path / "anycall.ko"]).returncode
    assert "this kernel is not supported: it has no __x64_sys_absent" in guest.log
    check_that_programs_run_natively(guest, tmp_path)
