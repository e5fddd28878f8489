# SPDX-License-Identifier: MIT
"""The profiler runs on this machine, on processes that the tests start."""

import json
import subprocess

import pytest


@pytest.fixture(scope="session")
def workload(obj):
    """The command line of one of workload.c's programs."""
    return lambda name, count, build="gcc": [
        str(obj / f"tests/profile/workload-{build}"),
        name,
        str(count),
    ]


@pytest.fixture(scope="session")
def run():
    def run_profiler(*arguments, under=(), **options):
        command = [*under, "anycall", "profile", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run_profiler


@pytest.fixture
def profile(run, tmp_path):
    """Returns a command's profile, with the terminal's report added as "table"."""

    def profile_command(command, *arguments, **options):
        done = run("-o", tmp_path / "profile.json", *arguments, "--", *command, **options)
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "profile.json").read_bytes()) | {"table": done.stderr}

    return profile_command
