# SPDX-License-Identifier: MIT
"""Each patch compiles on top of those before it, with CONFIG_FASTCALL and without.

This sorts before test_kernel.py, whose last test moves the shared build tree to the baseline.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from anycall_vm import fastcall

pytestmark = pytest.mark.slow


def touched(patch):
    return re.findall(r"^\+\+\+ b/(\S+)", patch.read_text(), re.MULTILINE)


def compile_over(tree, overlay, name, extra):
    """Repeats Kbuild's command for a file, with the files of `overlay` hiding those of `tree`."""
    record = tree / name.with_name(f".{name.stem}.o.cmd")
    compiler, *words = shlex.split(re.search(r" := ([^;\n]*)", record.read_text())[1])
    flags = [word for word in words[: words.index("-o")] if not word.startswith("-Wp,-MMD")]
    first = [f"-I{overlay}/{path}" for path in ("arch/x86/include", "include")]
    output = ["-fsyntax-only"] if name.suffix == ".c" else ["-o", overlay / "out.o"]
    command = [compiler, *first, "-iquote", name.parent, *flags, *extra, "-Werror", *output]
    subprocess.run([*command, overlay / name], cwd=tree, check=True)


def test_each_patch_compiles(tmp_path):
    kernel = fastcall.patched()
    series = [patch for patch in kernel.patches if patch != fastcall.COMPARE]
    names = {name for patch in series for name in touched(patch)}
    absent = {name for name in names if not (kernel.source / name).exists()}
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if name in absent:
            (tmp_path / name).write_text("#error a later patch adds this file\n")
        else:
            shutil.copyfile(kernel.source / name, tmp_path / name)
    (tmp_path / "off.h").write_text("#undef CONFIG_FASTCALL\n")

    with kernel.built_tree():
        for patch in series:
            for name in absent.intersection(touched(patch)):
                (tmp_path / name).unlink()
                absent.remove(name)
            subprocess.run(["patch", "-sp1", "--fuzz=0", "-i", patch], cwd=tmp_path, check=True)
            for name in map(Path, touched(patch)):
                if name.suffix in (".c", ".S"):
                    compile_over(kernel.tree, tmp_path, name, [])
                    if (kernel.source / name).exists():
                        compile_over(kernel.tree, tmp_path, name, ["-include", tmp_path / "off.h"])
