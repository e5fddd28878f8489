# SPDX-License-Identifier: MIT
"""Each file in ir/ goes through the pass of its name, and FileCheck reads the result."""

import subprocess

import pytest
from compiler.support import HERE, cc

pytestmark = pytest.mark.unsanitized

IR = HERE / "ir"
BPF = ["llvm-mc-19", "-triple=bpfel", "-mcpu=v4"]
SPECIAL = ("plugin", "merge")


@pytest.fixture
def opt(obj, stage):
    def opt(name, path):
        tool = obj / "tests/compiler/anycall-opt"
        return subprocess.check_output([tool, name, stage / "lib/anycall/libc.bc", path])

    return opt


def check(source, output):
    subprocess.run(["FileCheck-19", source], input=output, check=True)


def section(name, path):
    contents = path.with_suffix(".bin")
    subprocess.run(["llvm-objcopy-19", f"--dump-section={name}={contents}", path], check=True)
    return contents


@pytest.mark.parametrize("name", sorted(p.stem for p in IR.glob("*.ll") if p.stem not in SPECIAL))
def test_pass(opt, name):
    check(IR / f"{name}.ll", opt(name, IR / f"{name}.ll"))


def test_plugin():
    done = cc("-S", "-emit-llvm", "-Wno-override-module", IR / "plugin.ll", "-o", "-")
    check(IR / "plugin.ll", done.stdout.encode())


def test_merge(opt, tmp_path):
    cc("-c", "-Wno-override-module", IR / "merge.ll", "-o", tmp_path / "unit.o")
    check(IR / "merge.ll", opt("merge", section(".anycall.ir", tmp_path / "unit.o")))


def test_converge(opt, tmp_path):
    source, program = IR / "converge.s", tmp_path / "program.o"
    subprocess.run([*BPF, "-filetype=obj", source, "-o", program], check=True)
    result = " ".join(map(str, opt("converge", section(".text", program))))
    check(source, subprocess.check_output([*BPF, "--disassemble"], input=result.encode()))
