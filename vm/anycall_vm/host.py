# SPDX-License-Identifier: MIT
"""The cache, errors and host programs."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

# The directory above vm/ is either a checkout or PREFIX/share/anycall.
TOP = Path(__file__).resolve().parents[2]
INSTALLED = not (TOP / "meson.build").exists()
INCLUDE = (TOP.parent.parent if INSTALLED else TOP) / "include"

UNUSED_SECONDS = 14 * 24 * 3600
PACKAGES = {
    "apt-cache": "apt",
    "apt-get": "apt",
    "depmod": "kmod",
    "dpkg-deb": "dpkg",
    "objcopy": "binutils",
    "qemu-system-x86_64": "qemu-system-x86",
    "readelf": "binutils",
    "setpriv": "util-linux",
    "unshare": "util-linux",
    "xz": "xz-utils",
}


class VmError(Exception):
    """A failure of the guest or of its preparation, as opposed to one of the command."""


def say(message: str) -> None:
    print(f"anycall-vm: {message}", file=sys.stderr, flush=True)


def program(name: str) -> str:
    path = shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    if not path:
        raise VmError(f"{name} is missing: install the package {PACKAGES.get(name, name)}")
    return path


def call(command: Sequence[str | Path], cwd: Path | None = None, show: bool = False) -> str:
    """Returns the command's output, or with `show` passes it to stderr as progress."""
    # A make above us must not hand its variables or its job server to Kbuild.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(
        [program(str(command[0])), *command[1:]],
        cwd=cwd,
        env=env | {"LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=2 if show else subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    if done.returncode:
        output = f"{done.stdout or ''}{done.stderr}".rstrip()
        raise VmError(f"{command[0]} failed with status {done.returncode}:\n{output}")
    return done.stdout or ""


def digest(*parts: bytes | str) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(hashlib.sha256(os.fsencode(part)).digest())
    return state.hexdigest()[:16]


def cache_directory() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).resolve() / "anycall/vm-1"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the cache's directory `name`, which `fill` makes once, however many ask.

    An entry appears by rename, so one that exists is complete. Only its time of last use changes.
    """
    entry = cache_directory() / name
    if entry.is_dir():
        with suppress(OSError):
            os.utime(entry)
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{entry}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.is_dir():
            work = Path(f"{entry}.partial")
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir()
            try:
                fill(work)
                work.rename(entry)
            finally:
                shutil.rmtree(work, ignore_errors=True)
    return entry


def prune(group: Path) -> None:
    """Removes the entries in `group` that have long been unused."""
    for entry in group.iterdir():
        with suppress(OSError):
            if entry.is_dir() and time.time() - entry.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(entry.rename(entry.with_suffix(".old")))
