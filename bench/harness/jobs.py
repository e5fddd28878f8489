# SPDX-License-Identifier: MIT
"""Runs the parts. A job is "PART" or "PART/STEP", and its figures are the output of one command."""

import json
import os
import resource
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .machine import describe_host, has_fastcalls, has_module

BENCH = Path(__file__).resolve().parent.parent
GUESTS_AT_ONCE = 2

# Other work does not change these, as long as they run in guests. The longest come first.
COUNTED = (
    "tools/engines",
    "compiler/verifier",
    "fastcall",
    "core/paper",
    "core/entries",
    "uring",
    "compiler/speed",
    "core/newest",
    "compiler/memory",
)
# These have the machine to themselves.
TIMED = ("tools/host", "tools/scale", "compiler/call", "bypass", "profile", "vm")
JOBS = COUNTED + TIMED

Result = dict[str, Any]


def select(names: list[str]) -> list[str]:
    for name in names:
        if not any(name in (job, job.split("/")[0]) for job in JOBS):
            raise ValueError(f'no part is named "{name}": choose from {", ".join(sorted(JOBS))}')
    return [job for job in JOBS if not names or {job, job.split("/")[0]} & set(names)]


def others_cpu_seconds() -> float:
    """Grows with the work of all processes but our own finished children."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    ours = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - ours.ru_utime - ours.ru_stime


def revision() -> str:
    try:
        command = ["git", "log", "-1", "--format=%h"]
        return subprocess.check_output(command, cwd=BENCH, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def run_job(build: Path, job: str, alone: bool) -> Result:
    part, *steps = job.split("/")
    start, others = time.monotonic(), others_cpu_seconds()
    output = subprocess.check_output([BENCH / part / "run", build, *steps])
    result: Result = {"seconds": round(time.monotonic() - start, 1)}
    if alone:
        result["others_cpu_seconds"] = max(0, round(others_cpu_seconds() - others, 1))
        result["cpus"] = os.cpu_count()
    defaults = {"table": "main", "machine": describe_host()}
    return result | {"figures": [defaults | figure for figure in json.loads(output)]}


def run_jobs(build: Path, jobs: list[str], say: Callable[[str], None]) -> dict[str, Result]:
    """A job that fails has said why, and is left out of the results."""
    results: dict[str, Result] = {}
    stamp = {"date": time.strftime("%Y-%m-%d", time.gmtime()), "commit": revision()}
    shared = [] if has_module() or has_fastcalls() else [job for job in jobs if job in COUNTED]
    order = shared + [job for job in jobs if job not in shared]

    def run(job: str) -> None:
        title = f"[{order.index(job) + 1}/{len(order)}] {job}"
        say(f"{title} ...")
        try:
            results[job] = stamp | run_job(build, job, job not in shared)
            say(f"{title} took {results[job]['seconds']:.0f} s")
        except (subprocess.CalledProcessError, json.JSONDecodeError) as error:
            say(f"{title} failed: {error}")

    with ThreadPoolExecutor(GUESTS_AT_ONCE) as pool:
        list(pool.map(run, shared))
    for job in order[len(shared) :]:
        run(job)
    return results
