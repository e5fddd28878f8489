# SPDX-License-Identifier: MIT
"""Packs the guest's init with the drivers that it needs to reach the host's files."""

import lzma
import stat
from pathlib import Path

from .host import cached, call, digest
from .kernels import Kernel

INIT = Path(__file__).resolve().parent / "init"
DRIVERS = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay")


def drivers(kernel: Kernel) -> list[Path]:
    """Those of DRIVERS that are modules, each after its dependencies."""
    if not kernel.root:
        return []
    directory = kernel.root / "lib/modules" / kernel.release
    order: list[str] = []
    for line in (directory / "modules.dep").read_text().splitlines():
        path, _, needs = line.partition(":")
        if Path(path).name.partition(".")[0] in DRIVERS:
            order += [*reversed(needs.split()), path]
    return [directory / path for path in dict.fromkeys(order)]


def cpio_member(name: str, mode: int, content: bytes = b"") -> bytes:
    """See Documentation/driver-api/early-userspace/buffer-format.rst."""
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))


def build_initramfs(kernel: Kernel) -> Path:
    def fill(entry: Path) -> None:
        flags = ["-static", "-s", "-O2", "-Wall", "-D_GNU_SOURCE"]
        call(["gcc", *flags, "-o", entry / "init", *sorted(INIT.glob("*.c"))])
        members = [cpio_member("init", stat.S_IFREG | 0o755, (entry / "init").read_bytes())]
        for index, path in enumerate(drivers(kernel)):
            content = path.read_bytes()
            content = lzma.decompress(content) if path.suffix == ".xz" else content
            members.append(cpio_member(f"{index}.ko", stat.S_IFREG | 0o644, content))
        (entry / "initramfs").write_bytes(b"".join([*members, cpio_member("TRAILER!!!", 0)]))

    sources = [path.read_bytes() for path in sorted(INIT.glob("*.[ch]"))]
    key = digest(str(kernel.image), kernel.release, *DRIVERS, *sources)
    return cached(f"initramfs/{key}", fill) / "initramfs"
