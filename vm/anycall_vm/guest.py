# SPDX-License-Identifier: MIT
"""A running guest: its set-up, its commands and its kernel's log. See init/init.h."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import rootfs
from .host import VmError
from .kernels import Kernel
from .qemu import BOOT_SECONDS, Machine, Options, start_machine

Word = str | os.PathLike[str]
Sink = Callable[[bytes], object]

INPUT_CHUNK = 32768
KILL_SECONDS = 20
# These name places and services of the host that the guest cannot write to or reach.
HOST_VARIABLES = ("TMPDIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK")
COMPLAINT = re.compile(
    r"^(-+\[ cut here \]|WARNING: |BUG: |UBSAN: |Oops|kernel BUG|watchdog: BUG"
    r"|(rcu: )?INFO: (task .* blocked|rcu\w+ .*detected.* stall)"
    # Lockdep's reports that start otherwise, and kmemleak's giving up.
    r"|\[ BUG: |INFO: trying to register non-static key|kmemleak: .* detector disabled)",
    re.MULTILINE,
)
# kmemleak reports an object that is five seconds old and has not changed between two scans. One
# whose pointer was on the move during a scan drops off the list at the next. A scan takes a lock
# for each pointer, so lockdep would be most of its time.
FINAL_CHECK = """
set -e
grep -q 'debug_locks: *1' /proc/lockdep_stats || echo 'lockdep has turned itself off'
echo 0 >/proc/sys/kernel/prove_locking
cd /sys/kernel/debug
echo scan >kmemleak; sleep 5; echo scan >kmemleak
if read -r line <kmemleak; then sleep 1; echo scan >kmemleak; cat kmemleak; fi
"""
FINAL_CHECK_SECONDS = 600


class KernelComplaint(VmError):
    """The guest's kernel logged a warning, an oops or a stall, or leaked memory."""


def pack(words: Iterable[Word]) -> bytes:
    encoded = [os.fsencode(word) for word in words]
    if any(b"\0" in word for word in encoded):
        raise ValueError("embedded null byte")
    return b"".join(word + b"\0" for word in encoded)


class Guest:
    """Starts at the first command, and again at the next one if it was stopped or died.

    `module` is the anycall module to load. `from_tmp` names entries of the host's /tmp that
    the guest's should start with. `log` holds the kernel's messages during the last command.
    """

    def __init__(
        self, kernel: Kernel, options: Options, module: Path | None, from_tmp: Sequence[str] = ()
    ) -> None:
        self.kernel = kernel
        self.options = options
        self.module = module
        self.log = ""
        self._from_tmp = list(from_tmp)
        self._machine: Machine | None = None

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.stop()
        else:
            self.finish()

    def start(self) -> Machine:
        if self._machine:
            return self._machine
        self._machine = machine = start_machine(self.kernel, self.options)
        errors = bytearray()
        try:
            steps = rootfs.setup_steps(self.kernel, self.module, self._from_tmp)
            machine.send("S", pack(word for step in steps for word in step))
            if self._converse(machine, None, errors.extend, errors.extend, BOOT_SECONDS):
                tail = "\n".join(self.log.splitlines()[-5:])
                raise VmError(f"cannot set up the guest: {errors.decode(errors='replace')}{tail}")
            self._rest(machine)
        except TimeoutError:
            console = machine.console()
            self.stop()
            raise VmError(f"the guest hung while it was set up:\n{console}") from None
        except BaseException:
            self.stop()
            raise
        return machine

    def stop(self) -> None:
        if self._machine:
            self._machine.close()
            self._machine = None

    def finish(self) -> None:
        """Stops the guest. A debug kernel is first searched for leaks."""
        try:
            if self._machine and self.kernel.debug:
                path = {"PATH": os.defpath}
                done = self.run(FINAL_CHECK, path, "/", timeout=FINAL_CHECK_SECONDS)
                if done.returncode:
                    raise VmError(f"cannot search the guest for leaks: {done.stderr.strip()}")
                if report := done.stdout[:16384].rstrip():
                    raise KernelComplaint(f"the guest's kernel complained:\n{report}")
        except subprocess.TimeoutExpired:
            raise VmError("the guest hung while it was searched for leaks") from None
        finally:
            self.stop()

    def _rest(self, machine: Machine) -> None:
        """An idle guest that counts instructions races from timer to timer on a whole core."""
        if self.options.icount:
            machine.command("stop")

    def _converse(
        self, machine: Machine, stdin: int | None, stdout: Sink, stderr: Sink, limit: float | None
    ) -> int:
        """Serves the guest until it reports a wait status."""
        deadline = None if limit is None else time.monotonic() + limit
        wants_input = False
        log = bytearray()
        while True:
            match machine.receive(deadline, stdin if wants_input else None):
                case None if stdin is not None:
                    wants_input = False
                    machine.send("I", os.read(stdin, INPUT_CHUNK))
                case ("W", _):
                    wants_input = True
                case ("1", data):
                    stdout(data)
                case ("2", data):
                    stderr(data)
                case ("L", data):
                    log += data
                case ("X", data):
                    self.log = log.decode(errors="replace").replace("\\x0a", "\n")
                    if found := COMPLAINT.search(self.log):
                        report = self.log[found.start() :][:16384].rstrip()
                        raise KernelComplaint(f"the guest's kernel complained:\n{report}")
                    return int.from_bytes(data, "little")

    def execute(
        self,
        argv: Sequence[Word],
        env: Mapping[str, Word],
        cwd: Word,
        stdin: int | None,
        stdout: Sink,
        stderr: Sink,
        timeout: float | None,
    ) -> int:
        """Returns the exit code, or minus the signal. Raises TimeoutError after killing it."""
        inherited = {k: v for k, v in os.environ.items() if k not in HOST_VARIABLES}
        variables = {**inherited, "MODPROBE_OPTIONS": rootfs.MODPROBE_OPTIONS, **env}
        settings = [f"{name}={value}" for name, value in variables.items()]
        request = pack([os.path.abspath(cwd), str(len(argv)), *argv, *settings])
        machine = self.start()
        usable = False
        try:
            if self.options.icount:
                machine.command("cont")
            machine.send("R", request)
            if stdin is None:
                machine.send("I")
            try:
                status = self._converse(machine, stdin, stdout, stderr, timeout)
                usable = True
            except TimeoutError:
                machine.send("K")
                with suppress(TimeoutError):
                    self._converse(machine, None, stdout, stderr, KILL_SECONDS)
                    usable = True
                raise
        finally:
            if usable:
                self._rest(machine)
            else:
                self.stop()
        return os.waitstatus_to_exitcode(status)

    def run(
        self,
        command: str | Sequence[Word],
        env: Mapping[str, Word] | None = None,
        cwd: Word | None = None,
        input: str | bytes | None = None,
        timeout: float | None = 120,
        check: bool = False,
        text: bool = True,
    ) -> "subprocess.CompletedProcess[Any]":
        """Like subprocess.run with captured output, but `env` adds to this process's own."""
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else list(map(str, command))
        out, err = bytearray(), bytearray()

        def captured() -> list[Any]:
            return [os.fsdecode(bytes(data)) if text else bytes(data) for data in (out, err)]

        with tempfile.TemporaryFile() as file:
            file.write(os.fsencode(input or b""))
            file.seek(0)
            file.flush()
            stdin = file.fileno() if input else None
            try:
                code = self.execute(
                    argv, env or {}, cwd or ".", stdin, out.extend, err.extend, timeout
                )
            except TimeoutError:
                raise subprocess.TimeoutExpired(argv, timeout or 0, *captured()) from None
        if check and code:
            error = subprocess.CalledProcessError(code, argv, *captured())
            error.add_note((out[-4096:] + err[-4096:]).decode(errors="replace"))
            raise error
        return subprocess.CompletedProcess(argv, code, *captured())
