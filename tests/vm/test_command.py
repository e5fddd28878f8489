# SPDX-License-Identifier: MIT
"""The anycall-vm command, as installed."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def command(stage):
    """Without PTI, a guest starts from the snapshot that the shared one has."""
    return [stage / "bin/anycall-vm", "--pti", "off"]


def run(*arguments, **options):
    options.setdefault("input", "")
    return subprocess.run(arguments, capture_output=True, text=True, timeout=900, **options)


def test_works_from_a_prefix_in_tmp_without_a_terminal(stage):
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="a b,") as name:
        prefix = Path(name)
        for part in ("share/anycall", "include"):
            shutil.copytree(stage / part, prefix / part)
        (prefix / "bin").mkdir()
        shutil.copy(stage / "bin/anycall-vm", prefix / "bin")
        (prefix / "file").write_text("host\n")
        script = """test -c /dev/anycall || exit; cat - file; pwd; echo "$PATH"; echo $GREETING >&2
            echo guest >file; cat file; ls /tmp; exit 42"""
        done = run(
            *(prefix / "bin/anycall-vm", "--pti", "off", "--", "sh", "-c", script),
            input="input\n",
            cwd=prefix,
            env={**os.environ, "GREETING": "hello"},
            start_new_session=True,
        )
        assert done.returncode == 42, done.stderr
        lines = done.stdout.splitlines()
        # A pyenv shim, or the like, may add to PATH on the way to Python.
        assert lines.pop(3).endswith(os.environ["PATH"])
        assert lines[:4] == ["input", "host", name, "guest"]
        assert prefix.name in lines[4:]
        assert done.stderr.endswith("hello\n")
        assert (prefix / "file").read_text() == "host\n"


def test_death_by_signal_and_no_module(command):
    done = run(*command, "--no-module", "--", "sh", "-c", "test -e /dev/anycall || kill -TERM $$")
    assert done.returncode == 128 + signal.SIGTERM


def test_timeout(command):
    done = run(*command, "--no-module", "--timeout", "0.5", "--", "sleep", "1000")
    assert done.returncode == 124
    assert done.stderr.endswith("the command was killed after 0.5 s: raise --timeout\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_qemu_dies_with_the_command(command, number):
    arguments = [*command, "--no-module", "--", "sh", "-c", "echo; exec sleep 1000"]
    with subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        (qemu,) = children(process.pid)
        process.send_signal(number)
        assert select.select([qemu], [], [], 300)[0]
        os.close(qemu)


def children(pid):
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text(errors="replace"):
                yield os.pidfd_open(int(status.parent.name))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no command was given"),
        (["--kernel", "nonesuch", "--", "true"], "invalid choice: 'nonesuch'"),
        (["--timeout", "nan", "--", "true"], "invalid seconds value: 'nan'"),
        (["--memory", "1", "--", "true"], "at least 256 MiB"),
        (["--no-module", "--qemu=-nonesuch", "--", "true"], "-nonesuch: invalid option"),
    ],
)
def test_bad_usage(command, arguments, message):
    done = run(*command, *arguments)
    assert (done.returncode, done.stdout) == (125, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("switches", "pti", "others"),
    [
        ([], True, True),
        (["--mitigations", "off"], False, False),
        (["--mitigations", "off", "--pti", "on"], True, False),
    ],
)
def test_mitigations(stage, switches, pti, others):
    files = ["/proc/cpuinfo", "/sys/devices/system/cpu/vulnerabilities/spectre_v2"]
    done = run(stage / "bin/anycall-vm", *switches, "--", "cat", *files, check=True)
    assert ("pti" in done.stdout.split()) == pti
    assert done.stdout.splitlines()[-1].startswith("Mitigation" if others else "Vulnerable")
