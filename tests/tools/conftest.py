# SPDX-License-Identifier: MIT
import subprocess
import tempfile

import pytest
from tools.harness import run


@pytest.fixture(scope="session")
def gnu_du(root):
    """9.2 changed how apparent sizes are counted, so the system's du may be too old."""
    return subprocess.check_output([root / "scripts/fetch-peer", "du"], text=True).strip()


def remove(path):
    """Python cannot remove all the trees that these tests make."""
    if subprocess.run(["rm", "-rf", path], stderr=subprocess.DEVNULL).returncode:
        subprocess.run(["chmod", "-R", "u+rwx", path], check=True)
        subprocess.run(["rm", "-rf", path], check=True)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """An empty working directory."""
    path = tmp_path / "work"
    path.mkdir()
    monkeypatch.chdir(path)
    yield path
    remove(path)


@pytest.fixture
def in_memory(scratch, monkeypatch):
    """An empty working directory on tmpfs, where large trees are quick to make."""
    path = tempfile.mkdtemp(dir="/dev/shm")
    monkeypatch.chdir(path)
    yield
    remove(path)


@pytest.fixture(scope="session")
def like_gnu(gnu_du):
    """Asserts that anycall-du does what GNU du does, and returns its last run."""

    def check(*argv, threads=(1, 4), fds=None, **arguments):
        expected = run(gnu_du, *argv, **arguments)
        for count in threads:
            done = run("anycall-du", f"-j{count}", *argv, fds=fds, **arguments)
            assert done.stdout.split(b"\n") == expected.stdout.split(b"\n"), (count, argv)
            assert done.returncode == expected.returncode, (count, argv, done.stderr)
            assert bool(done.stderr) == bool(expected.stderr), (count, argv, done.stderr)
        return done

    return check


class Faults:
    """The environment that makes faults.c act, and what it has done."""

    def __init__(self, library, log):
        self.library = library
        self.log = log

    def __call__(self, **settings):
        return {f"FAULT_{name.upper()}": value for name, value in settings.items()} | {
            "FAULT_LOG": str(self.log),
            "LD_PRELOAD": str(self.library),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def happened(self):
        return set(self.log.read_text().splitlines())


@pytest.fixture
def faults(obj, tmp_path):
    return Faults(obj / "tests/tools/faults.so", tmp_path / "faults.log")
