# SPDX-License-Identifier: MIT
"""`make install` from a clone, which has only what is committed, and is gone afterwards."""

import re
import shutil
import sys

import pytest
from anycall_vm.kernels import get_kernel
from install.manual import Manual, readme_example
from install.support import engine, run

pytestmark = pytest.mark.slow

CLONE = "deleted-clone"
LOADER = """
#include <anycall/libanycall.h>
#include <stdio.h>

int main(void)
{
	struct anycall_object *object;

	return !anycall_open("missing.bpf.o", &object) || puts(anycall_error()) < 0;
}
"""
GETPID = "import os; [os.getpid() for _ in range(100)]"


@pytest.fixture(scope="module")
def prefix(root, tmp_path_factory):
    work, manual = tmp_path_factory.mktemp("prefix"), Manual()
    run(["git", "clone", "--quiet", "--depth=1", root.as_uri(), work / CLONE])
    run(manual["^make$"], work / CLONE)
    run(manual["make install"].removeprefix("sudo "), work / CLONE, PREFIX=work / "first")
    assert run("git status --porcelain", work / CLONE).stdout == ""
    shutil.rmtree(work / CLONE)
    return (work / "first").rename(work / "moved")


@pytest.fixture
def shell(prefix, tmp_path):
    """Runs a command in an empty directory, with the checkout's programs out of reach."""
    paths = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    return lambda command, **env: run(command, tmp_path, **paths, **env)


@pytest.fixture
def example(shell, tmp_path):
    """A command that runs the README's example, and prints 15."""
    (tmp_path / "example.c").write_text(readme_example())
    (tmp_path / "five").write_text("12345")
    shell("anycall-cc -O2 example.c -o example")
    return "env ANYCALL_STATS=1 ./example five five five"


def test_no_file_names_the_clone(prefix):
    files = [path for path in prefix.rglob("*") if not path.is_dir()]
    assert len(files) > 100
    for path in files:
        assert path.resolve(strict=True).is_relative_to(prefix)
    assert [path for path in files if CLONE.encode() in path.read_bytes()] == []


def test_the_example_runs_on_both_engines(shell, example):
    native = shell(example, ANYCALL_ENGINE="native")
    kernel = shell(f"anycall-vm -- {example}", ANYCALL_ENGINE="kernel")
    assert (native.stdout, engine(native)) == ("15\n", "native")
    assert (kernel.stdout, engine(kernel)) == ("15\n", "kernel")


def test_the_tools_work(shell, prefix, tmp_path):
    assert shell(f"anycall-du -s {prefix}").stdout == shell(f"du -s {prefix}").stdout
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "text").write_text("plain\n")
    assert shell("anycall-magic '#!/bin/sh' .").stdout == "./script\n"


def test_the_command_finds_its_parts(shell, example):
    assert shell("anycall run example.c five five").stdout == "10\n"
    report = shell("anycall-vm --pti off -- sh -c 'anycall doctor && anycall bench getpid'").stdout
    assert re.search("kernel engine +works", report)
    done = shell(f"anycall bypass {sys.executable} -c '{GETPID}'", BYSYSCALL_LOG="info")
    assert int(re.search(r"getpid: bypassed (\d+)", done.stderr)[1]) >= 99


def test_the_profiler_works(shell):
    done = shell(
        "anycall-vm --pti off -- anycall profile -- dd if=/dev/zero of=/dev/null count=999"
    )
    assert re.search(r"read.*write|write.*read", done.stdout + done.stderr, re.DOTALL)


def test_the_service_works(shell):
    script = """
        cp "$(command -v anycall-du)" /run && anycalld --store /run/store install /run/anycall-du
        anycalld --store /run/store --load-programs &
        until test -S $ANYCALL_SOCKET; do kill -0 $!; sleep 0.2; done
        setpriv --reuid=1000 --regid=1000 --clear-groups /run/anycall-du /dev/pts
    """
    env = {"ANYCALL_SOCKET": "/run/socket", "ANYCALL_STATS": 1, "ANYCALL_ENGINE": "kernel"}
    assert (
        engine(shell(["anycall-vm", "--pti", "off", "--", "sh", "-ec", script], **env)) == "kernel"
    )


def test_pkg_config_finds_the_libraries(shell, root, prefix, tmp_path):
    (tmp_path / "loader.c").write_text(LOADER)
    (tmp_path / "pid.c").write_text("#include <unistd.h>\nint main(void) { return !getpid(); }\n")
    shell("cc loader.c -o loader $(pkg-config --cflags --libs libanycall)")
    shell("cc pid.c -o pid $(pkg-config --cflags --libs libanycall-bypass)")
    assert "missing.bpf.o" in shell("./loader", LD_LIBRARY_PATH=prefix / "lib").stdout
    assert (
        f"{prefix}/lib/libanycall-bypass" in shell("ldd pid", LD_LIBRARY_PATH=prefix / "lib").stdout
    )
    shutil.copy(root / "examples/bpf/hello.bpf.c", tmp_path)
    shell("clang-19 $(pkg-config --variable=bpf_cflags libanycall) -c hello.bpf.c")
    assert (
        "Hello from the kernel" in shell("anycall-vm --pti off -- anycall run hello.bpf.o").stdout
    )


def test_the_module_builds_with_btf_from_an_image(shell, prefix, example, new_guest, tmp_path):
    kernel = get_kernel("lts")
    if kernel.chroot:
        pytest.skip("Debian 12's headers need its own compiler")
    (image,) = kernel.root.glob("boot/vmlinuz-*")
    shell([prefix / "share/anycall/module/build-module", kernel.headers, image])
    guest = new_guest("lts", module=tmp_path / "anycall.ko")
    done = guest.run(example, {"ANYCALL_ENGINE": "kernel"}, tmp_path)
    assert (done.stdout, engine(done)) == ("15\n", "kernel")
