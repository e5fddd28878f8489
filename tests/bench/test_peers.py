# SPDX-License-Identifier: MIT
"""The io_uring peers do the same job as we do, and the benchmarks work where the module is."""

import json
import subprocess

import pytest

# Every third file is a script. The others come close to being one.
FILES = r"""
cd "$(mktemp -d)"
for i in $(seq 100 120); do
    printf '#!/bin/sh\n' >$i-a; printf '#!/bin/s' >$i-b; printf '#!/bin/sx\n' >$i-c
done
: >empty
"""
SCRIPTS = [f"{i}-a" for i in range(100, 121)]


@pytest.mark.parametrize("variant", ["linked", "unlinked", "loop"])
def test_a_peer_finds_what_we_find(icount_guest, obj, stage, request, variant):
    # This guest has one CPU. With more, Linux 7.3 warns of a worker that the BPF loop has started.
    guest = icount_guest
    peer = f"{obj}/bench/uring/uring-peers search {variant}"
    if variant == "loop" and request.config.getoption("--kernel") != "newest":
        assert "has no BPF loop" in guest.run(f"{peer} </dev/null").stderr
        return
    # A file that cannot be opened must not be judged by what its slot held before.
    names = "ls | sed 's/.*-a$/&\\n&-missing/'"
    ours = guest.run(f"{FILES} {names} | {stage}/libexec/anycall-magic-search anycall")
    theirs = guest.run(f"{FILES} {names} | {peer}")
    assert sorted(theirs.stdout.split()) == ours.stdout.split() == SCRIPTS
    assert f"{len(SCRIPTS)} files could not be read" in theirs.stderr


@pytest.mark.slow
def test_we_take_fewer_instructions_than_io_uring(root, obj):
    rows = json.loads(subprocess.check_output([root / "bench/uring/run", obj.parent]))
    contests = [row for row in rows if row["goal"]]
    assert [row["peer"] for row in contests] == ["liburing batches", "BPF loop"] * 2
    for row in contests:
        assert row["value"] < row["peer_value"], row
        assert row["method"].endswith("started 0")


@pytest.mark.slow
def test_a_kernel_that_has_the_module_is_measured_itself(new_guest, root, obj):
    """No guest could start in this one, whose clock is neither real nor a count."""
    command = ["/usr/bin/python3", root / "bench/uring/run", obj.parent]
    rows = json.loads(new_guest(kernel="lts").run(command, check=True, timeout=600).stdout)
    assert [(row["unit"], row["peer"]) for row in rows] == [("emulated ns", "liburing batches")] * 2
    assert all(
        "Linux 6.12" in row["machine"] and "under QEMU" not in row["machine"] for row in rows
    )
