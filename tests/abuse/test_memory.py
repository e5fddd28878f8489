# SPDX-License-Identifier: MIT
"""Allocations that fail, by injection and under a tight memory cgroup."""

import re
import subprocess

import pytest
from anycall_vm.module import build_module

pytestmark = pytest.mark.slow

ALLOCATOR = re.compile(r"_*(kv?|v)?([cmz]|re)?(alloc|memdup|strdup|mem_cache_alloc).*")
ALSO_ALLOCATE = ("get_vm_area", "pin_user_pages_fast", "vm_area_map_pages", "vmap")


def allocation_sites(module):
    """Each call of an allocator in the machine code, by its return address as a trace gives it."""
    code = subprocess.check_output(["objdump", "--disassemble", "--reloc", module], text=True)
    sites = {}
    for line in code.splitlines():
        if found := re.match(r"([0-9a-f]+) <(.*)>:", line):
            start, function = int(found[1], 16), found[2]
        elif found := re.match(r"\s+([0-9a-f]+): R_X86_64_PLT32\s+(\w+)", line):
            callee = found[2].removeprefix("__SCT__anycall_import_")
            if ALLOCATOR.fullmatch(callee) or callee in ALSO_ALLOCATE:
                sites[f"{function}+{int(found[1], 16) + 4 - start:#x}"] = callee
    return sites


def injected_stacks(log):
    """The frames of each stack, innermost first. Those that are guesses start with a "?"."""
    reports = log.split("FAULT_INJECTION: forcing a failure")[1:]
    return [re.findall(r"^ ([\w.]+\+0x\w+)/0x\w+( \[anycall\])?", r, re.M) for r in reports]


def test_each_allocation_of_the_module_fails(debug_guest, abuse):
    abuse(debug_guest, "each_allocation_of_a_session_fails")
    hit = set()
    for stack in injected_stacks(debug_guest.log):
        hit.update([frame for frame, ours in stack if ours][:1])
    sites = allocation_sites(build_module(debug_guest.kernel))
    print(*(f"{site} calls {callee}" for site, callee in sites.items()), sep="\n")
    assert len(sites) >= 10
    assert {site: callee for site, callee in sites.items() if site not in hit} == {}


def test_each_allocation_of_a_fastcall_fails(debug_guest, abuse):
    abuse(debug_guest, "each_allocation_of_a_fastcall_fails")
    assert re.search(r"^ fastcall_space_add\+", debug_guest.log, re.M)


def test_tight_memory_cgroup(debug_guest, abuse):
    abuse(debug_guest, "tight_memory_cgroup")
    assert "Memory cgroup out of memory: Killed process" in debug_guest.log
