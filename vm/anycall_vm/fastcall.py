# SPDX-License-Identifier: MIT
"""What fastcalls add to a guest: the patches, the providers and two devices."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from .host import INCLUDE, INSTALLED, TOP, VmError, cached, call, digest, prune, say
from .source import SourceKernel

FASTCALL = TOP / ("fastcall" if INSTALLED else "kernel/fastcall")
PATCHES = FASTCALL / "patches"
COMPARE = PATCHES / "compare/0001-x86-Add-system-calls-to-compare-fastcalls-with.patch"
NVME = "/sys/bus/pci/devices/0000:00:11.0"
SOURCES = (".c", ".h", ".S", ".lds", ".mk", ".py")


def patched(fragments: Sequence[str] = ()) -> SourceKernel:
    series = [PATCHES / name for name in (PATCHES / "series").read_text().split()]
    return SourceKernel(["fastcall", *fragments], [COMPARE, *series])


def baseline() -> SourceKernel:
    return SourceKernel(["fastcall"], [COMPARE], unknown=["CONFIG_FASTCALL=y"])


def device_arguments(disk: Path | None) -> list[str]:
    if disk:
        drive = f"driver=raw,file.driver=file,file.filename={str(disk).replace(',', ',,')}"
    else:
        drive = "driver=null-co,size=64M,read-zeroes=on,snapshot=on"
    arguments = ["-device", "edu,addr=10.0", "-drive", f"if=none,id=disk,{drive}"]
    return [*arguments, "-device", "nvme,addr=11.0,drive=disk,serial=anycall"]


def source_files(directory: Path) -> dict[str, bytes]:
    """Leaves out what an earlier build in `directory` has made."""
    return {
        str(path.relative_to(directory)): path.read_bytes()
        for path in sorted(directory.rglob("*"))
        if path.name == "Kbuild" or path.suffix in SOURCES
        if not path.name.endswith((".mod.c", ".fn.h"))
    }


def build_providers(kernel: SourceKernel, directory: Path) -> list[Path]:
    """Returns the modules that the Kbuild file in `directory` describes. It is only read."""
    if not (directory / "Kbuild").is_file():
        raise VmError(f"{directory} has no Kbuild file: start from {FASTCALL}/providers/template")
    files = source_files(directory)
    rules = FASTCALL / "providers/fastcall.mk"

    def fill(entry: Path) -> None:
        prune(entry.parent)
        work = entry / "work"
        for name, content in files.items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_bytes(content)
        with kernel.built_tree():
            say(f"building {directory}")
            variables = [f"M={work}", f"FASTCALL_MK={rules}", f"ANYCALL_INCLUDE={INCLUDE}"]
            for report in kernel.make(*variables, "modules").splitlines():
                say(report.removeprefix(f"{work}/"))
        for module in work.rglob("*.ko"):
            module.rename(entry / module.name)
        shutil.rmtree(work)

    tools = [rules, *sorted(INCLUDE.glob("anycall/fastcall*.h"))]
    parts = [
        digest(*file) for file in (*files.items(), *source_files(FASTCALL / "checker").items())
    ]
    key = digest(kernel.key, *parts, *(path.read_bytes() for path in tools))
    return sorted(cached(f"providers/{key}", fill).glob("*.ko"))


def install(kernel: SourceKernel) -> tuple[Path, list[Path]]:
    """Returns the kernel's directory, in which modprobe finds our providers too, and those."""
    bare = kernel.install()
    providers = build_providers(kernel, FASTCALL / "providers")

    def fill(root: Path) -> None:
        shutil.copytree(bare, root, symlinks=True, dirs_exist_ok=True)
        (modules,) = (root / "lib/modules").iterdir()
        shutil.copytree(providers[0].parent, modules / "extra")
        call(["depmod", "--basedir", root, modules.name])

    return cached(f"built/fastcall-{providers[0].parent.name}", fill), providers
