# SPDX-License-Identifier: MIT
"""Turns a C function into an image that is safe to run at the system call entry.

toolchain  compiles the source, and wraps the checked body in its entry and exit code
decode     disassembles the body, admits only known instructions, and rules out loops and calls
values     what is known of a register: a range of numbers, or of offsets into some memory
machine    one instruction's effect on such knowledge, and the check of each memory access
verify     runs the machine over every path
layout     the facts that all of these share with the kernel
"""
