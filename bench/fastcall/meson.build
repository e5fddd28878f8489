# SPDX-License-Identifier: MIT
executable('nvme-read', 'nvme-read.c', dependencies: fastcall_dep)
