# SPDX-License-Identifier: MIT

subdir('bpf')
