# SPDX-License-Identifier: MIT
"""Builds kernels from Debian's Linux source.

A full build takes minutes, so each configuration has one build tree, which is kept and is moved
between sets of patches by rewriting only the files that differ. Kbuild then does just the work
that is left, after an interruption too. What a guest boots is copied out into the cache.
"""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .host import TOP, VmError, cache_directory, cached, call, digest, program, prune, say

CONFIGS = Path(__file__).resolve().parent / "configs"
STUBS = "kernel/sys_ni.c"
# Some 6.12 releases do not link with NET but without INET, for want of a function that only TCP
# calls. A weak stub is harmless in the others, and INET would add minutes to the build.
MISSING_STUB = b"cond_syscall(__reqsk_free);\n"


def contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


class SourceKernel:
    """`fragments` name files in configs/, and the `patches` are applied in order.

    `unknown` lists the options that only other patches would bring.
    """

    def __init__(
        self, fragments: Sequence[str], patches: Sequence[Path], unknown: Sequence[str] = ()
    ) -> None:
        self.source = Path(call([TOP / "scripts/linux-source"]).splitlines()[-1])
        self.patches = patches
        self.unknown = unknown
        texts = [(CONFIGS / f"{name}.config").read_text() for name in ("base", *fragments)]
        self.options = re.findall(r"^CONFIG_\w+=.*", "".join(texts), re.MULTILINE)
        self.btf = "CONFIG_DEBUG_INFO_BTF=y" in self.options
        configuration = digest((self.source / "Makefile").read_bytes(), *self.options)
        self.tree = cache_directory() / f"trees/{configuration}"
        self.key = digest(configuration, *(patch.read_bytes() for patch in patches))

    def make(self, *arguments: str | Path) -> str:
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        anonymous = ["KBUILD_BUILD_USER=anycall", "KBUILD_BUILD_HOST=anycall-vm"]
        # BTF needs only the types. Where each variable lives takes a fifth of the time to work out.
        flags = ["KCFLAGS=-fno-var-tracking"] if self.btf else []
        return call(["make", "-s", jobs, *anonymous, *flags, *arguments], cwd=self.tree)

    def _changed_files(self) -> dict[str, bytes]:
        text = "".join(patch.read_text() for patch in self.patches)
        names = {STUBS, *re.findall(r"^\+\+\+ b/(\S+)", text, re.MULTILINE)}
        with tempfile.TemporaryDirectory() as scratch:
            for name in names:
                if (self.source / name).exists():
                    Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self.source / name, Path(scratch, name))
            for patch in self.patches:
                call(["patch", "--batch", "--forward", "-p1", "-i", patch], cwd=Path(scratch))
            files = {name: Path(scratch, name).read_bytes() for name in names}
        return files | {STUBS: files[STUBS] + MISSING_STUB}

    def _replace(self, name: str, content: bytes | None) -> None:
        path = self.tree / name
        if content == contents(path):
            return
        # The file may be a hard link into the pristine source.
        path.unlink(missing_ok=True)
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def _apply_patches(self) -> None:
        files = self._changed_files()
        record = self.tree / ".anycall-changed"
        names = sorted({*files, *(contents(record) or b"").decode().split()})
        record.write_text("\n".join(names))
        for name in names:
            self._replace(name, files.get(name, contents(self.source / name)))

    def _configure(self) -> None:
        (self.tree / "anycall.config").write_text("\n".join(self.options) + "\n")
        self.make("KCONFIG_ALLCONFIG=anycall.config", "allnoconfig")
        # Kconfig drops what it cannot honour in silence.
        kept = (self.tree / ".config").read_text().splitlines()
        if lost := set(self.options) - {*kept, *self.unknown}:
            raise VmError(f"Kconfig dropped {', '.join(sorted(lost))}: add what they depend on")

    def _build(self) -> None:
        for tool in ("gcc", "bc", "bison", "flex", "patch", *(["pahole"] if self.btf else [])):
            program(tool)
        if not Path("/usr/include/libelf.h").exists():
            raise VmError("libelf.h is missing: install the package libelf-dev")
        if (self.tree / "vmlinux").exists():
            say("rebuilding what the patches change in Linux (about a minute)")
        else:
            minutes = 20 if self.btf else 10
            say(f"building Linux from source (once; about {minutes} minutes of CPU time)")
        if not self.tree.exists():
            partial = self.tree.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            call(["cp", "--archive", "--link", self.source, partial])
            partial.rename(self.tree)
        self._apply_patches()
        self._configure()
        self.make("bzImage", "modules")

    @contextmanager
    def built_tree(self) -> Iterator[None]:
        """Within this the tree is built with these patches, and nobody else uses it."""
        self.tree.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{self.tree}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            stamp = self.tree / ".anycall-built"
            if contents(stamp) != self.key.encode():
                stamp.unlink(missing_ok=True)
                self._build()
                stamp.write_text(self.key)
            yield

    def install(self) -> Path:
        """Returns a directory with bzImage and lib/modules/RELEASE."""

        def fill(root: Path) -> None:
            prune(root.parent)
            with self.built_tree():
                shutil.copyfile(self.tree / "arch/x86/boot/bzImage", root / "bzImage")
                depmod = f"DEPMOD={program('depmod')}"
                self.make(f"INSTALL_MOD_PATH={root}", depmod, "modules_install")

        return cached(f"built/{self.key}", fill)
