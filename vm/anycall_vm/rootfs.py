# SPDX-License-Identifier: MIT
"""The steps, carried out by init/setup.c, that build the guest's view of the host."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from . import fastcall
from .kernels import Kernel

Step = tuple[str, ...]

MS_RDONLY, MS_REMOUNT, MS_BIND = 0x1, 0x20, 0x1000

STATE = "/run/anycall-vm"
HOST = f"{STATE}/host"
MODULE = f"{STATE}/anycall.ko"
MODPROBE_OPTIONS = f"-d {STATE}/kernel -C {STATE}/modprobe.conf"
NINE_P = "trans=virtio,version=9p2000.L,msize=512000,access=any"
# Programs start several times faster from a cached mount, but it misses the host's changes.
CACHED = ("usr", "etc")
PRIVATE = ("dev", "proc", "run", "sys", "tmp")
FILE_SYSTEMS = (
    ("devtmpfs", "/dev", ""),
    ("devpts", "/dev/pts", "gid=5,mode=620,ptmxmode=666"),
    ("tmpfs", "/dev/shm", "size=100%"),
    ("proc", "/proc", ""),
    ("sysfs", "/sys", ""),
    ("tmpfs", "/run", "mode=755"),
    ("tmpfs", "/tmp", "size=100%,nr_inodes=0"),
)
# A kernel may be configured without any of these.
OPTIONAL_FILE_SYSTEMS = (
    ("cgroup2", "/sys/fs/cgroup"),
    ("bpf", "/sys/fs/bpf"),
    ("tracefs", "/sys/kernel/tracing"),
    ("debugfs", "/sys/kernel/debug"),
    ("securityfs", "/sys/kernel/security"),
)


def mount(source: str, target: str, kind: str = "", flags: int = 0, data: str = "") -> Step:
    return ("mount", source, target, kind, str(flags), data)


def optional(step: Step) -> Step:
    return (f"-{step[0]}", *step[1:])


def host_entries() -> Iterator[Step]:
    """A root of our own spares every lookup of /usr, /lib or /tmp a question to the host."""
    for tag, cache, place in (("fresh", "readahead", HOST), ("cached", "loose", f"{STATE}/cached")):
        yield ("mkdir", f"/new{place}")
        yield mount(tag, f"/new{place}", "9p", MS_RDONLY, f"{NINE_P},cache={cache}")
    for entry in os.scandir("/"):
        target = f"/new/{entry.name}"
        if entry.name in PRIVATE:
            continue
        if entry.is_symlink():
            yield ("symlink", os.readlink(entry), target)
        else:
            yield ("mkdir", target) if entry.is_dir() else ("write", target, "")
            view = f"{STATE}/cached" if entry.name in CACHED else HOST
            yield optional(mount(f"/new{view}/{entry.name}", target, flags=MS_BIND))


def named_in_tmp(cwd: str, words: list[str]) -> list[str]:
    """The entries of the host's /tmp that a command with these words appears to use."""
    text = "\0".join([cwd, *words])
    prefix = "(?:/tmp/)?" if cwd == "/tmp" else "/tmp/"
    return [
        name
        for name in os.listdir("/tmp")
        if name in text and re.search(rf"(?<![\w.-]){prefix}{re.escape(name)}(?![\w.-])", text)
    ]


def tmp_entries(names: list[str]) -> Iterator[Step]:
    """Gives the guest's /tmp private, writable copies of these entries of the host's."""
    for index, name in enumerate(names):
        path = Path("/tmp", name)
        if path.is_symlink():
            yield ("symlink", os.readlink(path), str(path))
        elif path.is_file():
            yield optional(("copy", f"{HOST}{path}", str(path)))
        elif path.is_dir():
            # The link keeps the name, which may hold a comma, out of the mount options.
            lower, upper, work = (f"{STATE}/{part}{index}" for part in ("lower", "upper", "work"))
            yield ("symlink", f"{HOST}{path}", lower)
            yield from (("mkdir", directory) for directory in (upper, work, str(path)))
            layers = f"lowerdir={lower},upperdir={upper},workdir={work}"
            yield optional(mount("overlay", str(path), "overlay", 0, layers))
            yield ("chmod", str(path), str(path.stat().st_mode & 0o7777))


def modules(kernel: Kernel, module: Path | None) -> Iterator[Step]:
    if kernel.root:
        yield ("symlink", f"{HOST}{kernel.root}", f"{STATE}/kernel")
        rules = f"install anycall /sbin/insmod {MODULE}\nremove anycall /sbin/rmmod anycall\n"
        yield ("write", f"{STATE}/modprobe.conf", rules)
        script = f'#!/bin/sh\nexec /sbin/modprobe {MODPROBE_OPTIONS} "$@"\n'
        yield ("write", f"{STATE}/modprobe", script)
        yield ("chmod", f"{STATE}/modprobe", str(0o755))
        yield ("write", "/proc/sys/kernel/modprobe", f"{STATE}/modprobe")
    if kernel.providers and kernel.devices:
        yield ("write", f"{fastcall.NVME}/driver_override", "fastcall_nvme")
    yield from (("insmod", f"{HOST}{provider}") for provider in kernel.providers)
    if module:
        yield ("copy", f"{HOST}{module.resolve()}", MODULE)
        yield ("insmod", MODULE)


def setup_steps(kernel: Kernel, module: Path | None, from_tmp: list[str]) -> Iterator[Step]:
    # A guest that starts from a snapshot has the snapshot's clock and random numbers.
    yield ("clock", str(time.time_ns()))
    yield optional(("reseed", os.urandom(32).hex()))
    yield ("mkdir", "/new")
    yield mount("root", "/new", "tmpfs", 0, "mode=755")
    for kind, place, options in FILE_SYSTEMS:
        yield ("mkdir", f"/new{place}")
        yield mount(kind, f"/new{place}", kind, 0, options)
    yield ("mkdir", f"/new{STATE}")
    yield from host_entries()
    yield ("switch-root", "/new")
    yield mount("", "/", flags=MS_REMOUNT | MS_RDONLY)
    yield from (optional(mount(kind, place, kind)) for kind, place in OPTIONAL_FILE_SYSTEMS)
    yield ("symlink", "/proc/self/fd", "/dev/fd")
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        yield ("symlink", f"/proc/self/fd/{number}", f"/dev/{name}")
    yield optional(("link-up", "lo"))
    yield from tmp_entries(from_tmp)
    yield from modules(kernel, module)
