# SPDX-License-Identifier: MIT
import os
import subprocess

import pytest

PREAMBLE = '#include <anycall/bpf.h>\nchar LICENSE[] SEC("license") = "GPL";\n'


@pytest.fixture(scope="session")
def pkg_config():
    def ask(prefix, *question):
        env = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        command = ["pkg-config", *question, "libanycall"]
        return subprocess.check_output(command, env=env, text=True).split()

    return ask


@pytest.fixture
def bpf(stage, tmp_path, pkg_config):
    """Compiles BPF as the manual says to, and returns the object's path."""

    def build(source, preamble=PREAMBLE, flags=()):
        path = tmp_path / "program.bpf.o"
        command = ["clang-19", *pkg_config(stage, "--variable=bpf_cflags"), *flags]
        command += ["-xc", "-c", "-", "-o", path]
        subprocess.run(command, input=preamble + source, text=True, check=True)
        return path

    return build


@pytest.fixture(scope="session")
def examples(stage):
    return stage / "lib/anycall/examples"


@pytest.fixture(scope="session")
def host():
    """Runs a command here, as guest.run() does in a guest."""

    def run(command, env=None, **options):
        env = {**os.environ, **(env or {})}
        return subprocess.run(
            command, capture_output=True, text=True, timeout=120, env=env, **options
        )

    return run


@pytest.fixture(scope="session")
def complaint():
    """The only line that a failed command printed."""

    def check(done):
        assert 0 < done.returncode < 128, done
        assert done.stdout == ""
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    return check
