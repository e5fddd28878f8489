# SPDX-License-Identifier: MIT
"""The kernels that a guest can run."""

import platform
import shutil
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from . import debian, fastcall
from .host import VmError, cached, call, program, say
from .source import SourceKernel

# Most of depmod's time would go to these drivers.
NO_SUCH_HARDWARE = """
    drivers/comedi drivers/gpu drivers/iio drivers/infiniband drivers/media drivers/net/ethernet
    drivers/net/wireless drivers/staging sound
"""


@dataclass(frozen=True)
class Kernel:
    """A kernel in the cache. Its paths change whenever its contents do."""

    release: str
    # A bzImage or, to spare the guest from unpacking it, a vmlinux with CONFIG_PVH.
    image: Path
    # What `make -C` takes to build a module. None if the kernel cannot run ours.
    headers: Path | None = None
    # Holds lib/modules/RELEASE, after depmod. None if 9p over virtio is built in.
    root: Path | None = None
    # Whether modules must be built with `root` as the root directory.
    chroot: bool = False
    # Words that its command line needs.
    append: tuple[str, ...] = ()
    # Whether the machine has the edu and NVMe devices, and the fastcall providers to load.
    devices: bool = False
    providers: tuple[Path, ...] = ()
    # What it was built from, if it was built here.
    source: SourceKernel | None = None
    # Whether it has the detectors of configs/debug.config.
    debug: bool = False


def extract_vmlinux(bzimage: Path, vmlinux: Path) -> None:
    """See Documentation/arch/x86/boot.rst. The payload ends with its unpacked size."""
    image = bzimage.read_bytes()
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1F1] + 1) * 512 + offset
    payload = image[start : start + length - 4]
    unpacker = program("xz" if payload.startswith(b"\xfd7zXZ") else "zstd")
    with open(vmlinux, "wb") as output:
        if subprocess.run([unpacker, "-dc"], input=payload, stdout=output).returncode:
            raise VmError(f"cannot unpack {bzimage}: it is compressed with neither xz nor zstd")


def debian_kernel(name: str, suites: tuple[str, ...], flavour: str) -> Kernel:
    # Debian's headers come with programs that need their own release's libraries and GCC.
    chroot = platform.freedesktop_os_release().get("VERSION_CODENAME") != suites[0]

    def fill(root: Path) -> None:
        say(f"fetching linux-image-{flavour} from Debian {suites[-1]} (once)")
        debian.fetch_kernel(root, suites, flavour, toolchain=chroot)
        (modules,) = (root / "lib/modules").iterdir()
        say(f"preparing Linux {modules.name}")
        images = [*root.glob("boot/vmlinuz-*"), *modules.glob("vmlinuz*")]
        extract_vmlinux(images[0], root / "vmlinux")
        for directory in NO_SUCH_HARDWARE.split():
            shutil.rmtree(modules / "kernel" / directory, ignore_errors=True)
        call(["depmod", "--basedir", root, modules.name])

    root = cached(f"kernels/{name}{'-chroot' if chroot else ''}", fill)
    (modules,) = (root / "lib/modules").iterdir()
    headers = root / f"usr/src/linux-headers-{modules.name}"
    return Kernel(modules.name, root / "vmlinux", headers, root, chroot)


def source_kernel(source: SourceKernel, root: Path) -> Kernel:
    (modules,) = (root / "lib/modules").iterdir()
    return Kernel(modules.name, root / "bzImage", root=root, devices=True, source=source)


def baseline_kernel(source: SourceKernel) -> Kernel:
    return source_kernel(source, source.install())


def fastcall_kernel(source: SourceKernel) -> Kernel:
    root, providers = fastcall.install(source)
    # The kernel's default would disable fastcalls together with PTI.
    return replace(
        source_kernel(source, root), append=("fastcall=force",), providers=tuple(providers)
    )


def debug_kernel(source: SourceKernel) -> Kernel:
    kernel = fastcall_kernel(source)
    # Debian's kernels are preempted only where they offer to be, so this one covers the rest.
    append = (*kernel.append, "preempt=full")
    return replace(kernel, headers=source.tree, append=append, debug=True)


# Each function fetches or builds its kernel on first use.
FLAVOURS: dict[str, Callable[[], Kernel]] = {
    "lts": lambda: debian_kernel("lts", ("bookworm", "bookworm-security"), "6.12-amd64"),
    "newest": lambda: debian_kernel("newest", ("trixie", "trixie-backports"), "amd64"),
    "fastcall": lambda: fastcall_kernel(fastcall.patched()),
    "fastcall-baseline": lambda: baseline_kernel(fastcall.baseline()),
    "debug": lambda: debug_kernel(fastcall.patched(["debug"])),
}


def get_kernel(name: str) -> Kernel:
    if name not in FLAVOURS:
        raise VmError(f"there is no kernel {name!r}: choose from {', '.join(FLAVOURS)}")
    return FLAVOURS[name]()
