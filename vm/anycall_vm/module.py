# SPDX-License-Identifier: MIT
"""Builds modules for a guest kernel."""

import os
import re
import shutil
from pathlib import Path

from .host import INCLUDE, INSTALLED, TOP, VmError, cached, call, digest, program, prune, say
from .kernels import Kernel

SOURCE = TOP / ("module" if INSTALLED else "kernel/anycall")

ENTER_CHROOT = """
mount --rbind /dev "$1/dev" && mount --rbind /proc "$1/proc" && mount --bind "$2" "$1/build" &&
root=$1 chroot=$3 && shift 3 && exec env -i PATH=/usr/bin TMPDIR=/build "$chroot" "$root" "$@"
"""


def read_sources(source: Path) -> dict[str, bytes]:
    """The files that Kbuild may read: those below `source`, and the headers of ours they name."""
    files = {
        f"source/{path.relative_to(source)}": path.read_bytes()
        for path in source.rglob("*")
        if path.name in ("Kbuild", "Makefile")
        or (path.suffix in (".c", ".h", ".S", ".def", ".lds") and not path.match("*.mod.c"))
    }
    pending = list(files.values())
    while pending:
        for match in re.findall(rb'include [<"](anycall/[\w./-]+)', pending.pop()):
            header = INCLUDE / match.decode()
            if (name := f"include/{match.decode()}") not in files and header.exists():
                files[name] = header.read_bytes()
                pending.append(files[name])
    return files


def run_kbuild(kernel: Kernel, headers: Path, work: Path) -> None:
    def goal(work: Path) -> list[str]:
        return [f"M={work}/source", f"ANYCALL_INCLUDE={work}/include", "modules"]

    def make(headers: Path, work: Path) -> list[str | Path]:
        return ["make", "-s", f"-j{os.cpu_count()}", "-C", headers, *goal(work)]

    if kernel.source:
        with kernel.source.built_tree():
            kernel.source.make(*goal(work))
    elif kernel.chroot and kernel.root:
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        inside = make("/" / headers.relative_to(kernel.root), Path("/build"))
        script = ["sh", "-c", ENTER_CHROOT, "sh"]
        call([*unshare, *script, kernel.root, work, program("chroot"), *inside])
    else:
        program("pahole")
        call(make(headers, work))


def build_module(kernel: Kernel, source: Path = SOURCE, need_btf: bool = True) -> Path:
    """Returns the one module that the Kbuild file in `source` describes. `source` is only read."""
    headers = kernel.headers
    if not headers:
        raise VmError(f"modules cannot be built for the guest kernel {kernel.release}")
    files = read_sources(source)
    if not files.keys() & {"source/Kbuild", "source/Makefile"}:
        raise VmError(f"{source} is not the source of a module: it has no Kbuild file")

    def fill(entry: Path) -> None:
        say(f"building {source} for Linux {kernel.release}")
        prune(entry.parent)
        work = entry / "work"
        for name, content in files.items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_bytes(content)
        run_kbuild(kernel, headers, work)
        built = list(work.rglob("*.ko"))
        if len(built) != 1:
            raise VmError(f"{source} must build one module, but builds {len(built)}")
        # Without BTF the module would load, and every program that calls it would not.
        if need_btf and " .BTF " not in call(["readelf", "--sections", "--wide", built[0]]):
            raise VmError(f"{built[0].name} was built without BTF: {headers} needs a vmlinux")
        call(["objcopy", "--strip-debug", built[0], entry / built[0].name])
        shutil.rmtree(work)

    contents = [digest(name, content) for name, content in sorted(files.items())]
    # One tree serves every version of the patches, and a module's BTF fits only one of them.
    built_for = kernel.source.key if kernel.source else str(headers)
    key = digest(built_for, kernel.release, str(need_btf), *contents)
    return next(cached(f"modules/{key}", fill).glob("*.ko"))
