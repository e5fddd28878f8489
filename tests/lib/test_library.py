# SPDX-License-Identifier: MIT
"""The functions of libanycall, and the installed product."""

import re
import subprocess

import pytest

CASES = "context rounds globals six_arguments window user_memory threads fork close libbpf"


@pytest.fixture
def api(obj):
    return [obj / "tests/lib/api", obj / "tests/lib/api.bpf.o"]


def test_an_object_opens_without_the_module(host, api):
    done = host([*api, "unloaded"])
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("case", CASES.split())
def test_api(guest, api, case):
    done = guest.run([*api, case])
    assert (done.returncode, done.stderr) == (0, "")


def test_each_process_prints_its_own_statistics(guest, api):
    done = guest.run([*api, "fork"], env={"ANYCALL_STATS": "1"}, check=True)
    assert done.stderr.splitlines() == [
        "anycall: engine=kernel entries=1 calls=1",
        "anycall: engine=kernel entries=2 calls=2",
    ]


def test_every_declared_function_is_versioned_and_has_a_manual(stage):
    header = (stage / "include/anycall/libanycall.h").read_text()
    declared = set(re.findall(r"^ANYCALL_API .*?(\w+)\(", header, re.MULTILINE))
    symbols = subprocess.check_output(
        ["nm", "-Dj", "--defined-only", stage / "lib/libanycall.so"], text=True
    ).split()
    assert "anycall_run" in declared
    assert set(symbols) == {"ANYCALL_0.1", *(f"{name}@@ANYCALL_0.1" for name in declared)}
    for name in declared:
        assert f"{name}(" in (stage / f"share/man/man3/{name}.3").read_text()


def test_the_header_serves_cpp(stage):
    command = ["c++", "-fsyntax-only", "-Wall", "-Werror", "-pedantic", "-xc++"]
    done = subprocess.run([*command, stage / "include/anycall/libanycall.h"])
    assert done.returncode == 0


def test_the_bpf_header_has_the_layouts_of_x86_64(bpf):
    source = """
        #include <linux/eventpoll.h>
        _Static_assert(sizeof(struct epoll_event) == 12, "");
        _Static_assert(sizeof(struct stat) == 144, "");
    """
    assert bpf(source).exists()


def test_a_kernel_pointer_in_a_system_call_does_not_compile(bpf, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        bpf('SEC("syscall") int f(void) { return write(1, "text", 4); }')
    assert "pointer to integer conversion" in capfd.readouterr().err


def test_make_install_serves_a_client_outside_the_checkout(guest, root, obj, tmp_path, pkg_config):
    prefix = tmp_path / "prefix"
    install = ["make", "-C", root, "install", f"PREFIX={prefix}", f"BUILD={obj.parent}"]
    subprocess.run(install, check=True)
    for command in (
        ["clang-19", *pkg_config(prefix, "--variable=bpf_cflags"), "-c", "-o", "hello.bpf.o"]
        + [root / "examples/bpf/hello.bpf.c"],
        ["cc", root / "examples/bpf/hello.c", *pkg_config(prefix, "--cflags", "--libs")],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)

    # An empty file system hides the checkout from the installed programs.
    script = f"""mount -t tmpfs none {root} &&
        LD_LIBRARY_PATH={prefix}/lib ./a.out && {prefix}/bin/anycall doctor"""
    done = guest.run(["unshare", "--mount", "sh", "-c", script], cwd=tmp_path, check=True)
    assert done.stdout.startswith("Hello from the kernel\n")
    assert re.search(r"kernel engine +works", done.stdout)
