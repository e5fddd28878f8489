# SPDX-License-Identifier: MIT
"""The disk of a Debian 13 machine, made once on the host, where it takes a twentieth of the time.

It has what our packages depend on, and nothing of ours.
"""

import shutil
from pathlib import Path

from anycall_vm.debian import KEYRING, mirror
from anycall_vm.host import cached, call, digest, prune

PREPARE = Path(__file__).with_name("guest") / "prepare"
SYSTEM = "linux-image-amd64 initramfs-tools systemd-sysv udev sudo"
FIRMWARE = "ovmf shim-signed grub-efi-amd64-signed"
# What docs/install.md uses besides our packages.
MANUAL = "linux-headers-amd64 mokutil openssl docker.io docker-cli"
BOOT_FILES = {
    "code.fd": "usr/share/OVMF/OVMF_CODE_4M.secboot.fd",
    # Secure Boot is on, with the keys that a PC comes with.
    "variables.fd": "usr/share/OVMF/OVMF_VARS_4M.ms.fd",
    "esp/EFI/BOOT/BOOTX64.EFI": "usr/lib/shim/shimx64.efi.signed",
    "esp/EFI/BOOT/mmx64.efi": "usr/lib/shim/mmx64.efi.signed",
    "esp/EFI/BOOT/grubx64.efi": "usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed",
}
# The kernel's package would otherwise make an initramfs for every machine.
SMALL_INITRAMFS = """
mkdir -p "$1/etc/initramfs-tools/conf.d" && echo MODULES=list >"$1/etc/initramfs-tools/conf.d/guest"
"""


def get_image(dependencies):
    """Returns a directory with `disk` and the BOOT_FILES."""
    packages = sorted({*f"{SYSTEM} {FIRMWARE} {MANUAL}".split(), *dependencies})

    def fill(entry):
        prune(entry.parent)
        root = entry / "root"
        # mmdebstrap starts no service. The namespaces take its mounts and processes with them.
        call(
            [
                *["unshare", "--mount", "--pid", "--fork", "--mount-proc", "mmdebstrap"],
                *["--mode=root", "--variant=apt", f"--keyring={KEYRING}"],
                *["--dpkgopt=force-unsafe-io", '--aptopt=Acquire::Retries "3"'],
                f"--include={','.join(packages)}",
                f"--essential-hook={SMALL_INITRAMFS.strip()}",
                f'--customize-hook=chroot "$1" sh <"{PREPARE}"',
                *["trixie", root, f"deb {mirror('debian')} trixie main"],
            ]
        )
        for name, source in BOOT_FILES.items():
            (entry / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / source, entry / name)
        call(["mke2fs", "-q", "-t", "ext4", "-L", "root", "-d", root, entry / "disk", "4G"])
        shutil.rmtree(root)

    return cached(f"debian-13/{digest(PREPARE.read_bytes(), *packages)}", fill)
