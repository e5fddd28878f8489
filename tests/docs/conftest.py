# SPDX-License-Identifier: MIT
"""The reader's machine: a scratch copy of the checkout, which also holds files of their own."""

import os
import shutil
import signal
import subprocess
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

HERE = Path(__file__).parent
# The names under which the pages speak of the reader's program.
PROGRAMS = ("backup", "copy", "my-test", "prog")
# Too slow to run here, and tested elsewhere.
BENCHMARKS = ("scripts/bench", "bench/*/run")


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Has something for each search and each command of the pages to find."""
    path = tmp_path_factory.mktemp("reader") / "home"
    shutil.copytree(HERE / "reader", path)
    shutil.copy(path / "copy.c", path / "prog.c")
    subprocess.run(["cc", "-g", "-O2", "copy.c", "-o", "copy"], cwd=path, check=True)
    for name in set(PROGRAMS) - {"copy"}:
        shutil.copy(path / "copy", path / name)
    for name in "in", "typical-input":
        (path / name).write_bytes(bytes(100_000))
    (path / "script.py").write_text("import os\nfor _ in range(100):\n    os.getpid()\n")
    (path / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (path / "paper.pdf").write_bytes(b"%PDF-1.4\n")
    zipfile.ZipFile(path / "archive.zip", "w").close()
    subprocess.run("git init -q && git add .", shell=True, cwd=path, env=clean(), check=True)
    return path


def clean():
    """Neither the make that runs the tests nor a git hook may steer the samples' own."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "MAKE", "MFLAGS"))}


def stand_in(script, replacement):
    mode = script.stat().st_mode
    script.unlink()
    shutil.copy(HERE / "host" / replacement, script)
    script.chmod(mode)


@pytest.fixture
def scratch(root, stage, home, tmp_path):
    path = tmp_path / "anycall"
    shutil.copytree(root, path, symlinks=True, ignore=shutil.ignore_patterns("build", ".*"))
    shutil.copytree(home, path, dirs_exist_ok=True)
    (path / "build").mkdir()
    (path / "build/stage").symlink_to(stage)
    for name in "venv", "need-packages":
        stand_in(path / "scripts" / name, name)
    for pattern in BENCHMARKS:
        for script in path.glob(pattern):
            stand_in(script, "benchmark")
    return path


@pytest.fixture
def terminal(root, stage, home, scratch):
    """Runs a script there, and returns its output. Nothing that it starts outlives it."""
    env = clean() | {
        "CHECKOUT": str(root),
        "HOME": str(home),
        "LD_LIBRARY_PATH": f"{stage}/lib",
        "LIBRARY_PATH": f"{stage}/lib",
        "PATH": f"{HERE}/host/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{stage}/lib/pkgconfig",
        "REAL_HOME": str(Path.home()),
        "REAL_PATH": os.environ["PATH"],
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
    }

    def run(script, check=True):
        # As a function it stays out of the programs that build with make, such as anycall-vm.
        script = f'make() {{ "{HERE}/host/make" "$@"; }}\n{script}'
        with tempfile.TemporaryFile() as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            shell = subprocess.Popen(
                ["bash", "-ec" if check else "-c", script],
                cwd=scratch,
                env=env,
                start_new_session=True,
                **streams,
            )
            try:
                # The first use of a kernel builds it.
                shell.wait(timeout=3600)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGTERM)
            output.seek(0)
            text = output.read().decode(errors="replace")
        assert not (check and shell.returncode), text
        return text

    return run


@pytest.fixture
def administered(new_guest, stage, home):
    """Runs a script as a user with sudo, in a guest that has AnyCall in /usr/local."""
    guest = new_guest()
    guest.run([HERE / "guest/set-up", stage, home], check=True)
    user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", "env", "-i"]
    user += ["HOME=/tmp/home", "PATH=/run/stand-ins:/usr/local/bin:/usr/bin:/usr/sbin"]
    return lambda script: (
        guest.run([*user, "bash", "-c", script], cwd="/tmp/home", timeout=600).stdout
    )
