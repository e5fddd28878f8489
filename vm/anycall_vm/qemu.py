# SPDX-License-Identifier: MIT
"""The machine, and the snapshot that stands in for a boot.

Under emulation a boot takes seconds, so each configuration boots once, up to the point where
init waits for the host. Its memory stays in a file, which later guests map privately. Nothing
of the host is mounted at that point, so a snapshot does not go stale.
"""

import json
import os
import re
import select
import shlex
import signal
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import fastcall
from .host import VmError, cached, digest, program, prune, say
from .initramfs import build_initramfs
from .kernels import Kernel

BOOT_SECONDS = 300
KVM_TRIAL_SECONDS = 5
HEADER = struct.Struct("<II")
# "mitigations=off" overrides "pti=on", so to keep PTI alone the others are named one by one.
OTHER_MITIGATIONS = """
    gather_data_sampling indirect_target_selection l1tf mds mmio_stale_data nospectre_v1
    reg_file_data_sampling retbleed spec_rstack_overflow spec_store_bypass_disable spectre_bhi
    spectre_v2 spectre_v2_user srbds tsa tsx_async_abort vmscape
"""


@dataclass(frozen=True)
class Options:
    pti: bool = True
    mitigations: bool = True
    icount: bool = False
    memory_mib: int = 2048
    five_level_paging: bool = False
    # The image behind the NVMe device, where there is one. By default it is a temporary one.
    disk: Path | None = None
    # Further words of the kernel's command line.
    append: tuple[str, ...] = ()
    # Further arguments of QEMU. Not every device can be saved, so these force a real boot.
    qemu: tuple[str, ...] = ()


def kernel_command_line(kernel: Kernel, options: Options) -> str:
    words = ["console=ttyS0", "loglevel=5", "panic=-1", "oops=panic", "hostname=anycall-vm"]
    # A busy host makes the guest's timers look broken.
    words += ["no_timer_check", "tsc=reliable", "cryptomgr.notests"]
    words += [f"pti={'on' if options.pti else 'off'}"]
    if not options.mitigations:
        names = OTHER_MITIGATIONS.split() if options.pti else ["mitigations"]
        words += [f"{name}=off" for name in names]
    # The kernel's deferred start-up work would otherwise be counted with the command.
    words += ["nowatchdog", "ANYCALL_SETTLE=10"] if options.icount else []
    # Lockdep reports only once, so what it says during the boot counts too.
    words += ["ANYCALL_BOOT_LOG=1", "log_buf_len=4M"] if kernel.debug else []
    return " ".join([*words, *kernel.append, *options.append])


def machine_arguments(kernel: Kernel, options: Options, kvm: bool) -> list[str]:
    arguments = ["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]
    arguments += ["-machine", "q35,memory-backend=ram,sata=off,smbus=off"]
    arguments += ["-m", str(options.memory_mib), "-smp", "1" if options.icount else "2"]
    # With ERMS, copies use `rep movsb`, which counts as one instruction for each byte.
    la57 = "on" if options.five_level_paging else "off"
    cpu = "host" if kvm else f"max,la57={la57},erms=off,fsrm=off"
    # With a thread for each CPU, one can keep running the breakpoint that the kernel plants
    # while it patches its own text on the other, and the guest panics.
    arguments += ["-accel", "kvm" if kvm else "tcg,thread=single", "-cpu", cpu]
    if options.icount:
        arguments += ["-icount", "shift=0,sleep=off"]
    elif kernel.debug and not kvm:
        # By the host's clock this kernel is so slow that it reports stalls.
        arguments += ["-icount", "shift=1"]
    arguments += ["-kernel", str(kernel.image), "-initrd", str(build_initramfs(kernel))]
    arguments += ["-append", kernel_command_line(kernel, options)]
    for tag in ("fresh", "cached"):
        export = "path=/,readonly=on,security_model=none,multidevs=remap"
        arguments += ["-fsdev", f"local,id={tag},{export}"]
        arguments += ["-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]
    arguments += ["-device", "virtio-serial-pci,max_ports=2"]
    arguments += ["-device", "virtserialport,chardev=port,nr=1"]
    arguments += fastcall.device_arguments(options.disk) if kernel.devices else []
    return [*arguments, *options.qemu]


class Machine:
    """A QEMU process, and the messages that init/port.c exchanges with it."""

    def __init__(self, arguments: list[str], options: Options, memory: str = "ram") -> None:
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._received = bytearray()
        self.port, their_port = socket.socketpair()
        monitor, their_monitor = socket.socketpair()
        with monitor, their_port, their_monitor:
            monitor.settimeout(BOOT_SECONDS)
            self._monitor = monitor.makefile("rw")
            command = [program("setpriv"), "--pdeathsig", "KILL", program("qemu-system-x86_64")]
            command += ["-object", f"memory-backend-{memory},id=ram,size={options.memory_mib}M"]
            command += ["-chardev", f"socket,id=port,fd={their_port.fileno()}"]
            command += ["-chardev", f"socket,id=monitor,fd={their_monitor.fileno()}"]
            command += ["-mon", "monitor,mode=control", "-serial", "stdio"]
            self.process = subprocess.Popen(
                command + arguments,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=(their_port.fileno(), their_monitor.fileno()),
                start_new_session=True,
            )
        self._greeted = False

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.port.close()
        self._monitor.buffer.close()
        self._output.close()

    def console(self) -> str:
        """The end of what the kernel and QEMU have printed."""
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - 16384))
        return self._output.read().decode(errors="replace").replace("\r", "").strip()

    def _died(self) -> VmError:
        self.process.kill()
        status = self.process.wait()
        crashed = status < 0 and status != -signal.SIGKILL
        cause = f", because QEMU died of signal {-status}" if crashed else ""
        return VmError(f"the guest stopped unexpectedly{cause}:\n{self.console()}")

    def command(self, name: str, **arguments: object) -> Any:
        """Runs a command of QEMU's machine protocol."""
        if not self._greeted:
            self._greeted = True
            self.command("qmp_capabilities")
        try:
            print(json.dumps({"execute": name, "arguments": arguments}), file=self._monitor)
            self._monitor.flush()
            for reply in map(json.loads, self._monitor):
                if "error" in reply:
                    raise VmError(f"QEMU refused {name}: {reply['error']['desc']}")
                if "return" in reply:
                    return reply["return"]
        except OSError:
            pass
        raise self._died()

    def migrate(self, command: str, shell: str) -> None:
        """Saves or loads everything but memory."""
        capability = {"capability": "x-ignore-shared", "state": True}
        self.command("migrate-set-capabilities", capabilities=[capability])
        self.command(command, uri=f"exec:{shell}")
        deadline = time.monotonic() + BOOT_SECONDS
        while (status := self.command("query-migrate").get("status")) != "completed":
            if status == "failed" or time.monotonic() > deadline:
                raise VmError(f"QEMU could not transfer the guest's state:\n{self.console()}")
            time.sleep(0.005)

    def send(self, kind: str, payload: bytes = b"") -> None:
        try:
            self.port.sendall(HEADER.pack(ord(kind), len(payload)) + payload)
        except OSError:
            raise self._died() from None

    def receive(self, deadline: float | None, also: int | None = None) -> tuple[str, bytes] | None:
        """The next message, or None once `also` is readable. Raises TimeoutError."""
        while True:
            if len(self._received) >= HEADER.size:
                kind, size = HEADER.unpack_from(self._received)
                if len(self._received) >= (end := HEADER.size + size):
                    payload = bytes(self._received[HEADER.size : end])
                    del self._received[:end]
                    return chr(kind), payload
            wait = None if deadline is None else deadline - time.monotonic()
            if wait is not None and wait <= 0:
                raise TimeoutError
            watched = [self.port.fileno(), *([] if also is None else [also])]
            ready = select.select(watched, [], [], wait)[0]
            if also in ready:
                return None
            if ready:
                try:
                    data = self.port.recv(1 << 18)
                except OSError:
                    data = b""
                if not data:
                    raise self._died()
                self._received += data

    def await_init(self, seconds: float = BOOT_SECONDS) -> None:
        try:
            self.receive(time.monotonic() + seconds)
        except TimeoutError:
            raise VmError(f"the guest did not boot in {seconds} s:\n{self.console()}") from None


def processor_virtualises(cpuinfo: str) -> bool:
    """Without VMX or SVM, a /dev/kvm is one that runs only guests made for it, such as PVM."""
    return re.search(r"^flags\b.*\b(vmx|svm)\b", cpuinfo, re.MULTILINE) is not None


def kvm_works(kernel: Kernel) -> bool:
    """/dev/kvm can exist and yet hang every guest, as it does under some hypervisors."""

    def trial(entry: Path) -> None:
        say("trying whether KVM works here (once)")
        try:
            with Machine(machine_arguments(kernel, Options(), kvm=True), Options()) as machine:
                machine.await_init(KVM_TRIAL_SECONDS * (4 if kernel.debug else 1))
            (entry / "works").touch()
        except VmError:
            say("it does not: guests will be emulated")

    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    if not processor_virtualises(Path("/proc/cpuinfo").read_text()):
        return False
    program("qemu-system-x86_64")
    build_initramfs(kernel)
    return (cached("kvm", trial) / "works").exists()


def memory_file(snapshot: Path, shared: bool) -> str:
    path = str(snapshot / "memory").replace(",", ",,")
    return f"file,mem-path={path},share={'on' if shared else 'off'}"


def take_snapshot(kernel: Kernel, options: Options, arguments: list[str]) -> Path:
    def fill(entry: Path) -> None:
        say(f"booting Linux {kernel.release} (once for these options)")
        prune(entry.parent)
        with Machine(arguments, options, memory_file(entry, shared=True)) as machine:
            machine.await_init()
            machine.command("stop")
            machine.migrate("migrate", f"cat >{shlex.quote(str(entry / 'devices'))}")

    qemu = os.stat(program("qemu-system-x86_64"))
    key = digest(f"{qemu.st_size} {qemu.st_mtime_ns}", *arguments)
    return cached(f"snapshots/{key}", fill)


def start_machine(kernel: Kernel, options: Options) -> Machine:
    """Returns a running machine whose init waits for its first message."""
    kvm = not options.icount and not options.five_level_paging and kvm_works(kernel)
    arguments = machine_arguments(kernel, options, kvm)
    with ExitStack() as on_failure:
        # QEMU cannot save an NVMe device.
        if kvm or options.qemu or kernel.devices:
            machine = on_failure.enter_context(Machine(arguments, options))
            machine.await_init()
        else:
            snapshot = take_snapshot(kernel, options, arguments)
            memory = memory_file(snapshot, shared=False)
            machine = Machine([*arguments, "-incoming", "defer"], options, memory)
            on_failure.enter_context(machine)
            machine.migrate("migrate-incoming", f"cat {shlex.quote(str(snapshot / 'devices'))}")
            machine.command("cont")
        on_failure.pop_all()
    return machine
