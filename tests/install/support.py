# SPDX-License-Identifier: MIT
"""Commands on the host, and what ANYCALL_STATS prints."""

import os
import re
import subprocess


def run(command, cwd=None, check=True, **env):
    """Runs a command as a user would, with nothing of a make that is running the tests."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        env=clean | {name: str(value) for name, value in env.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert not check or done.returncode == 0, done.stdout[-8000:] + done.stderr
    return done


def engine(done):
    """The engine that made a finished program's calls."""
    found = re.search(r"anycall: engine=(\w+) entries=(\d+) calls=(\d+)", done.stderr)
    assert found, done.stderr
    assert found[1] == "native" or 0 < int(found[2]) < int(found[3]), done.stderr
    return found[1]
