# SPDX-License-Identifier: MIT
"""The parts of anycall-vm that need no guest."""

import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from anycall_vm import host, module, qemu, rootfs
from anycall_vm.kernels import Kernel

pytestmark = pytest.mark.unsanitized


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_entry_is_filled_once_however_many_ask():
    fills = []
    together = threading.Barrier(8)

    def ask(_):
        together.wait()
        entry = host.cached("group/entry", lambda work: fills.append((work / "f").write_text("x")))
        return (entry / "f").read_text()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == ["x"] * 8
    assert len(fills) == 1


def test_failed_fill_leaves_nothing():
    def fail(work):
        (work / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        host.cached("entry", fail)
    assert list(host.cached("entry", lambda work: None).iterdir()) == []


def test_only_unused_entries_are_pruned():
    used, unused = (host.cached(f"group/{name}", lambda work: None) for name in "ab")
    for entry in (used, unused):
        os.utime(entry, (0, 0))
    host.cached("group/a", None)
    host.prune(used.parent)
    assert [entry for entry in used.parent.iterdir() if entry.is_dir()] == [used]


def test_missing_program_names_its_package():
    with pytest.raises(host.VmError, match="nonesuch is missing: install the package nonesuch"):
        host.program("nonesuch")


def test_module_depends_on_the_headers_that_it_names():
    files = module.read_sources(module.SOURCE)
    assert {"source/Kbuild", "include/anycall/abi.h", "include/anycall/syscalls.def"} < set(files)
    assert "include/anycall/bpf.h" not in files


def test_module_without_btf_is_an_error(tmp_path):
    """Kbuild only warns when the headers lack a vmlinux."""
    (tmp_path / "Makefile").write_text("modules:\n\tgcc -c -x c /dev/null -o $(M)/bare.ko\n")
    with pytest.raises(host.VmError, match="bare.ko was built without BTF"):
        module.build_module(Kernel("mock", tmp_path / "image", headers=tmp_path), tmp_path)


def test_entries_of_tmp_are_shared_only_when_named():
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        name = Path(path).name
        assert name in rootfs.named_in_tmp(f"{path}/below", [])
        assert name in rootfs.named_in_tmp("/", [f"cat <{path}/file"])
        assert name in rootfs.named_in_tmp("/", [f"/bin:{path}:/sbin"])
        assert name in rootfs.named_in_tmp("/tmp", [f"./{name}"])
        assert name not in rootfs.named_in_tmp("/", [name, f"{path}x", f"/var{path}"])


@pytest.mark.parametrize(
    ("flags", "tried"),
    [("fpu vmx sse", True), ("fpu svm", True), ("fpu hypervisor", False), ("svm_lock", False)],
)
def test_kvm_is_tried_only_on_a_processor_that_virtualises(flags, tried):
    assert qemu.processor_virtualises(f"model name\t: vmx\nflags\t\t: {flags}\n") == tried
