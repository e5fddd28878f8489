# SPDX-License-Identifier: MIT
"""Throwaway QEMU guests that see the host's files and have the anycall module loaded.

cli        the anycall-vm command
guest      a running guest: set-up, commands, the kernel's log
qemu       the machine, and the snapshot that stands in for a boot
initramfs  packs init/, the only program of ours that runs inside
rootfs     the steps that build the guest's view of the host
kernels    the table of kernel flavours
debian     fetches Debian's kernels and toolchains without installing them
module     builds modules for a guest kernel
host       the cache, errors and host programs
"""
