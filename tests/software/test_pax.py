# SPDX-License-Identifier: MIT
"""A real program, unedited, from Debian's source package."""

import os
import subprocess

import pytest
from compiler.support import outcome

ROUND_TRIP = """
cd "$(mktemp -d)"
mkdir tree copy
seq 300000 >tree/numbers
ANYCALL_STATS=1 ANYCALL_ENGINE=kernel "$1" -w -x ustar -b 512 -f archive tree
ANYCALL_ENGINE=native "$1" -w -x ustar -b 512 tree | cmp - archive
tar -df archive
cd copy
ANYCALL_ENGINE=kernel "$1" -r -f ../archive
diff -r ../tree tree
"""


@pytest.mark.slow
def test_pax_archives_and_extracts_in_the_kernel(root, guest, tmp_path):
    software = root / "bench/software"
    source = subprocess.check_output([software / "fetch-source", "pax"], text=True).strip()
    env = {**os.environ, "SOURCE": source, "CC": "anycall-cc -fanycall-auto"}
    build = [software / "step", "pax", "build"]
    done = subprocess.run(build, cwd=tmp_path, env=env, capture_output=True, text=True)
    log = done.stdout + done.stderr
    assert done.returncode == 0 and "chose 'wr_rdfile'" in log and "stay native" not in log, log

    done = outcome(guest.run(["sh", "-ec", ROUND_TRIP, "sh", str(tmp_path / "pax")], timeout=900))
    assert done.calls > 7000 and done.entries < done.calls / 10
