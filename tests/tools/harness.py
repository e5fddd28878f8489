# SPDX-License-Identifier: MIT
"""Runs the tools as an ordinary user would: without root's capabilities."""

import os
import pty
import subprocess
import tty

DU = "anycall-du"
MAGIC = "anycall-magic"
TIMEOUT = 120
DROP_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
SETTINGS = ("DU_BLOCK_SIZE", "BLOCK_SIZE", "BLOCKSIZE", "POSIXLY_CORRECT", "TIME_STYLE")


def command(argv, mounts=None, fds=None):
    """`mounts` is a shell command that prepares a private mount namespace."""
    prefix = ["unshare", "-rm", "sh", "-ec", f'{mounts}\nexec "$@"', "sh"] if mounts else []
    if mounts or os.geteuid() == 0:
        prefix += DROP_CAPABILITIES
    if fds:
        prefix += ["prlimit", f"--nofile={fds}"]
    return [*prefix, *argv]


def environment(extra=None):
    inherited = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    return inherited | {"LC_ALL": "C.UTF-8", "TERM": "xterm"} | (extra or {})


def run(*argv, mounts=None, fds=None, env=None, **arguments):
    if "input" not in arguments:
        arguments.setdefault("stdin", subprocess.DEVNULL)
    arguments.setdefault("stdout", subprocess.PIPE)
    arguments.setdefault("stderr", subprocess.PIPE)
    done = subprocess.run(
        command(argv, mounts, fds), env=environment(env), timeout=TIMEOUT, **arguments
    )
    assert b"Sanitizer" not in (done.stderr or b""), done.stderr.decode()
    assert b"runtime error" not in (done.stderr or b""), done.stderr.decode()
    return done


def output(*argv, **arguments):
    """Standard output of a run that must succeed without a word."""
    done = run(*argv, **arguments)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def on_terminal(*argv, streams=("stdout",), env=None):
    """What a terminal receives."""
    master, slave = pty.openpty()
    tty.setraw(slave)
    files = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    files |= dict.fromkeys(streams, slave)
    received = b""
    with subprocess.Popen(command(argv), env=environment(env), **files):
        os.close(slave)
        try:
            while data := os.read(master, 65536):
                received += data
        except OSError:  # the last writer has closed it
            pass
    os.close(master)
    return received
