# SPDX-License-Identifier: MIT
"""A Debian 13 machine that boots as a PC does: Secure Boot, shim, GRUB, its own kernel, systemd."""

import os
import re
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest
from anycall_vm.guest import COMPLAINT
from anycall_vm.qemu import Machine, Options

PATIENCE = 1800
KERNEL_OPTIONS = [
    "root=LABEL=root rw fsck.mode=skip console=ttyS0 loglevel=5 panic=0",
    # Emulation is slow enough without these, and keeps its translations if addresses stay.
    "mitigations=off init_on_alloc=0 norandmaps cryptomgr.notests",
    # A busy host must not look like a broken guest.
    "no_timer_check tsc=reliable nowatchdog rcupdate.rcu_cpu_stall_suppress=1",
    "systemd.service_watchdogs=0 systemd.default_timeout_start_sec=1h",
    "systemd.default_device_timeout_sec=1h",
]
GRUB = f"""
search --label --set root root
linux /vmlinuz {" ".join(KERNEL_OPTIONS)}
initrd /initrd.img
boot
halt
"""


class Debian(Machine):
    """Its disk is a throwaway overlay of `image`. It sees `share`, read-only, as /mnt."""

    def __init__(self, image, share, work):
        shutil.copy(Path(__file__).with_name("guest") / "agent", share)
        esp = shutil.copytree(image / "esp", work / "esp")
        (esp / "EFI/debian").mkdir()
        (esp / "EFI/debian/grub.cfg").write_text(GRUB)
        options = Options()
        arguments = f"""
            -nodefaults -no-user-config -display none -accel tcg -cpu Nehalem
            -machine q35,smm=on,memory-backend=ram,sata=off,smbus=off -m {options.memory_mib}
            -global driver=cfi.pflash01,property=secure,value=on
            -device virtio-blk-pci,drive=esp,bootindex=0
            -device virtio-blk-pci,drive=disk,bootindex=1
            -device virtio-9p-pci,fsdev=share,mount_tag=share -device virtio-rng-pci
            -device virtio-serial-pci -device virtserialport,chardev=port,name=agent
        """.split()
        variables = shutil.copy(image / "variables.fd", work)
        for drive in (
            f"if=pflash,readonly=on,file={image}/code.fd",
            f"if=pflash,file={variables}",
            f"if=none,id=esp,readonly=on,file=fat:{esp}",
            f"if=none,id=disk,snapshot=on,file={image}/disk",
        ):
            arguments += ["-drive", f"format=raw,{drive}"]
        arguments += ["-fsdev", f"local,id=share,readonly=on,security_model=none,path={share}"]
        super().__init__(arguments, options)

    def await_boot(self):
        """The script that asked for a reboot may have had the time to report its end."""
        deadline = time.monotonic() + PATIENCE
        try:
            while self.receive(deadline)[0] != "H":
                pass
        except TimeoutError:
            pytest.fail(f"the machine did not boot:\n{self.console()}")

    def start(self, script, user="admin"):
        self.send("R", f"{user}\0{script}".encode())

    def run(self, script, user="admin", check=True):
        """Runs `script` with `bash -e` in the user's home. Only admin may use sudo."""
        began = time.monotonic()
        self.start(script, user)
        _, reply = self.receive(began + PATIENCE)
        status, size = struct.unpack_from("<II", reply)
        out, err = (part.decode(errors="replace") for part in (reply[8:][:size], reply[8:][size:]))
        code = os.waitstatus_to_exitcode(status)
        print(f"{user}$ {script}\n{out[-4000:]}{err}[{code}, {time.monotonic() - began:.1f} s]")
        assert not check or code == 0, f"{script}\n{out}{err}"
        return subprocess.CompletedProcess(script, code, out, err)

    def output(self, script, user="admin"):
        return self.run(script, user).stdout.strip()

    def refusal(self, script, user="admin"):
        """What a script that must fail says."""
        done = self.run(script, user, check=False)
        assert done.returncode, f"{script} succeeded"
        return done.stdout + done.stderr

    def check_kernel_log(self):
        log = self.output("sudo dmesg --notime")
        assert not COMPLAINT.search(log), log

    def answer(self, prompt, *keys):
        """Waits until the firmware has shown `prompt`, and presses the keys."""
        deadline = time.monotonic() + PATIENCE
        while not re.search(prompt, screen := self.console(), re.DOTALL):
            assert self.process.poll() is None and time.monotonic() < deadline, screen
            time.sleep(0.1)
        for key in keys:
            self.command("send-key", keys=[{"type": "qcode", "data": key}])

    def reboot_and_enrol(self, password):
        """Confirms in shim's key manager what `mokutil --import` asked for."""
        self.run("sudo mokutil --timeout -1")
        self.check_kernel_log()
        self.start("sudo systemctl reboot; sleep infinity")
        self.answer("Enroll key from disk", "down", "ret")
        self.answer("View key 1", "down", "down", "ret")
        self.answer(r"Enroll the key\(s\)\?.*Yes", "down", "ret")
        self.answer("Password:", *password, "ret")
        self.answer("Password:.*Reboot", "ret")
        self.await_boot()
