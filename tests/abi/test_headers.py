# SPDX-License-Identifier: MIT
"""What built programs depend on, against the records beside this file."""

import re
import subprocess

import pytest
from abi.records import recorded

# What ships is the ordinary build.
pytestmark = pytest.mark.unsanitized

# The service's client is linked into users' programs, so its protocol is public too.
PRELUDE = r"""
#include <stdio.h>
#include <anycall/abi.h>
#include <anycall/fastcall-edu.h>
#include <anycall/fastcall-nvme.h>
#include <anycall/fastcall.h>
#include <anycall/image.h>
#include <anycall/libanycall.h>
#include <anycall/object.h>
#include "bypass/page.h"
#include "kernel/fastcall/lib/uapi.h"
#include "lib/service.h"

static char pair[64];
#define FIELD(type, member) (sprintf(pair, "%zu %zu", offsetof(struct type, member), \
        sizeof(((struct type *)0)->member)), pair)
#define HAS_TYPE(name, type) __builtin_types_compatible_p(typeof(name), type)

static void text(const char *value) { puts(value); }
static void number(long long value) { printf(value > 0xffff ? "%#llx\n" : "%lld\n", value); }
#define SHOW(value) _Generic((value), char *: text, default: number)(value)
"""


def evaluate(expressions, root, directory):
    body = "".join(f"SHOW({expression});\n" for expression in expressions)
    program = directory / "values"
    command = ["cc", f"-I{root}", f"-I{root}/include", "-xc", "-", "-o", program]
    subprocess.run(command, input=f"{PRELUDE}int main(void) {{\n{body}}}", text=True, check=True)
    values = subprocess.check_output([program], text=True).splitlines()
    return dict(zip(expressions, values, strict=True))


def exported(library):
    table = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {name for _, kind, name in map(str.split, table.splitlines()) if kind != "A"}


def test_numbers_layouts_and_prototypes_are_as_recorded(root, tmp_path):
    values = dict(line.split(" = ") for line in recorded("values.txt"))
    assert evaluate(list(values), root, tmp_path) == values


def test_the_allowlist_only_grows(stage):
    text = (stage / "include/anycall/syscalls.def").read_text()
    calls = re.findall(r"^ANYCALL_SYSCALL\((\w+), \w+, (\d)", text, re.MULTILINE)
    assert set(recorded("allowlist.txt")) - {" ".join(call) for call in calls} == set()


@pytest.mark.parametrize("name", ["libanycall", "libanycall-fastcall", "libanycall-bypass"])
def test_libraries_keep_their_symbols_and_versions(stage, name):
    library, soname = stage / f"lib/{name}.so", f"{name}.so.0"
    assert f"[{soname}]" in subprocess.check_output(["readelf", "-d", library], text=True)
    old = {symbol for file, symbol in map(str.split, recorded("symbols.txt")) if file == soname}
    new = exported(library)
    assert old
    assert old - new == set()
    # A program that uses a new function must fail to start on an old library, not halfway.
    released = tuple(symbol[symbol.index("@@") :] for symbol in old if "@@" in symbol)
    assert {symbol for symbol in new - old if symbol.endswith(released)} == set()


def test_headers_keep_their_inline_functions_and_macros(stage):
    headers = {
        "anycall.h": "include/anycall.h",
        "bpf.h": "include/anycall/bpf.h",
        "fastcall.h": "include/anycall/fastcall.h",
        "fastcall_function.h": "share/anycall/fastcall/checker/include/fastcall_function.h",
    }
    for line in recorded("names.txt"):
        header, *names = line.split()
        text = (stage / headers[header]).read_text()
        defined = re.findall(r"^#define (\w+)|^\w[\w *]*?(\w+)\(", text, re.MULTILINE)
        assert set(names) - {macro or function for macro, function in defined} == set()


def test_installed_files_keep_their_places(stage):
    assert [path for path in recorded("files.txt") if not (stage / path).exists()] == []
