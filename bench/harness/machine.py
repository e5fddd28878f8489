# SPDX-License-Identifier: MIT
"""Where to measure kernel code. Nothing here loads a module into the running kernel."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .figures import INSTRUCTIONS, Table

SEPARATOR = "@@"


def has_module() -> bool:
    """Loading a program needs root."""
    return os.geteuid() == 0 and Path("/dev/anycall").exists()


def has_fastcalls() -> bool:
    devices = ("/dev/fastcall/empty", "/dev/fastcall-compare")
    return os.geteuid() == 0 and all(map(os.path.exists, devices))


def short_release(release: str) -> str:
    return re.split(r"[^\d.]", release)[0]


def describe_host() -> str:
    info = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", info, re.MULTILINE)
    flags = info.split()
    return (
        f"{len(os.sched_getaffinity(0))} {'virtual ' * ('hypervisor' in flags)}CPUs of "
        f"{model[1] if model else 'an unknown model'}, Linux {short_release(os.uname().release)}, "
        f"PTI {'on' if 'pti' in flags else 'off'}"
    )


def host_table(name: str, unit: str, method: str) -> Table:
    return Table(name, unit, describe_host(), method)


@dataclass
class Machine:
    """The running kernel, or with `options` for anycall-vm, a new guest for each run()."""

    build: Path
    options: str | None
    description: str = ""
    unit: str = INSTRUCTIONS

    def __post_init__(self) -> None:
        if self.options is None:
            self.description = describe_host()
            unit = json.loads(self.run("anycall bench fastcall -bjr1")[0])["unit"]
            self.unit = INSTRUCTIONS if unit == "instructions" else unit

    @property
    def rounds(self) -> int:
        """Only real time is worth many. Counts repeat, apart from a rare interrupt."""
        return 21 if self.unit == "ns" else 3

    def counted(self, goal: str | None) -> str | None:
        """Passes a goal that is a number of instructions only where the clock counts them."""
        return goal if self.unit == INSTRUCTIONS else None

    def run(self, *commands: str) -> list[str]:
        """Returns what each shell command printed."""
        programs = self.build / "stage/bin"
        script = f"\necho {SEPARATOR}\n".join(("uname -r", *commands))
        argv = ["sh", "-ec", script]
        if self.options is not None:
            argv = ["anycall-vm", "--timeout", "3600", *self.options.split(), "--", *argv]
        environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
        output = subprocess.check_output(argv, stdin=subprocess.DEVNULL, env=environment, text=True)
        release, *outputs = output.split(f"{SEPARATOR}\n")
        if self.options is not None:
            qemu = subprocess.check_output(["qemu-system-x86_64", "--version"], text=True)
            self.description = (
                f"Linux {short_release(release)} under QEMU {qemu.split()[3]}, "
                f"PTI {'off' if ' off' in self.options else 'on'}"
            )
        return outputs

    def table(self, name: str, method: str, unit: str | None = None) -> Table:
        """Call it after run(), which learns a guest's kernel."""
        return Table(name, unit or self.unit, self.description, method)


def with_module(build: Path, guest_options: str) -> Machine:
    return Machine(build, None if has_module() else guest_options)
