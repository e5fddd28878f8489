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
    """Describes each call of an allocator in the machine code, by its return address."""
    code = subprocess.check_output(["objdump", "--disassemble", "--reloc", module], text=True)
    sites = {}
    for line in code.splitlines():
        if found := re.match(r"Disassembly of section (.*):", line):
            section = found[1]
        elif found := re.match(r"[0-9a-f]+ <(.*)>:", line):
            function = found[1]
        elif found := re.match(r"\s+([0-9a-f]+): R_X86_64_PLT32\s+(\w+)", line):
            callee = found[2].removeprefix("__SCT__anycall_import_")
            if ALLOCATOR.fullmatch(callee) or callee in ALSO_ALLOCATE:
                sites[f"{section}+{int(found[1], 16) + 4:#x}"] = f"{function} calls {callee}"
    return sites


def test_each_call_of_an_allocator_fails(debug_guest, abuse):
    # Only a guest that has had no window yet is sure to allocate page tables for the next.
    debug_guest.finish()
    sites = allocation_sites(build_module(debug_guest.kernel))
    assert len(sites) >= 10
    env = {"ALLOCATION_SITES": " ".join(sites)}
    refused = abuse(debug_guest, "each_call_of_an_allocator_fails", env)
    assert [call for site, call in sites.items() if site not in refused] == []


def test_each_allocation_of_a_session_fails(debug_guest, abuse):
    assert len(abuse(debug_guest, "each_allocation_of_a_session_fails")) == 5


def test_each_allocation_of_a_fastcall_fails(debug_guest, abuse):
    abuse(debug_guest, "each_allocation_of_a_fastcall_fails")
    assert re.search(r"^ fastcall_space_add\+", debug_guest.log, re.M)


def test_tight_memory_cgroup(debug_guest, abuse):
    abuse(debug_guest, "tight_memory_cgroup")
    assert "Memory cgroup out of memory: Killed process" in debug_guest.log
