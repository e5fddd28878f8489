# SPDX-License-Identifier: MIT
"""The anycall-vm command."""

import argparse
import os
import select
import signal
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from . import fastcall, module, rootfs
from .guest import Guest
from .host import TOP, VmError, say
from .kernels import FLAVOURS, get_kernel
from .qemu import Options

# As timeout(1) and env(1) have them.
TIMED_OUT, FAILED = 124, 125


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(FAILED, f'anycall-vm: {message}: see "anycall-vm --help"\n')


def seconds(text: str) -> float:
    value = float(text)
    if not 0 <= value < 1e9:
        raise ValueError
    return value


def mebibytes(text: str) -> int:
    if int(text) < 256:
        raise argparse.ArgumentTypeError("a guest needs at least 256 MiB")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = Parser(
        prog="anycall-vm",
        usage="%(prog)s [OPTION...] -- COMMAND [ARGUMENT...]",
        description="Runs COMMAND as root in a throwaway guest that has the anycall module "
        "loaded and sees this machine's files, but cannot change them.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    switch = ("on", "off")
    add("--kernel", choices=FLAVOURS, default="lts", help="the guest's kernel (default: lts)")
    add("--pti", choices=switch, help="page table isolation (default: as --mitigations)")
    add("--mitigations", choices=switch, default="on", help="CPU mitigations (default: on)")
    add("--icount", action="store_true", help="one CPU, on which a nanosecond is an instruction")
    add("--timeout", type=seconds, default=0, metavar="SECONDS", help="kill COMMAND after this")
    add("--memory", type=mebibytes, default=Options.memory_mib, metavar="MIB", help="default: 2048")
    add("--no-module", action="store_true", help="load neither anycall nor fastcall providers")
    add("--paging", choices=("4", "5"), default="4", help="levels of page tables (default: 4)")
    add(
        "--disk",
        type=Path,
        metavar="FILE",
        help="the NVMe disk's image, which the guest can change",
    )
    add("--provider", type=Path, metavar="DIR", help="build and load a fastcall provider")
    add("--append", action="append", default=[], metavar="WORD", help="add a kernel parameter")
    add("--qemu", action="append", default=[], metavar="ARG", help="add an argument of QEMU")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.command[:1] == ["--"]:
        del arguments.command[0]
    if not arguments.command:
        parser.error("no command was given")
    if arguments.provider and arguments.kernel not in ("fastcall", "debug"):
        parser.error("--provider needs --kernel fastcall or --kernel debug")
    if arguments.disk and arguments.kernel in ("lts", "newest"):
        parser.error("--disk needs a kernel with an NVMe device, such as --kernel fastcall")
    if arguments.disk and not (arguments.disk.is_file() and arguments.disk.stat().st_size):
        parser.error(f"--disk needs a file that is not empty, and {str(arguments.disk)!r} is none")
    return arguments


def write_all(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            select.select([], [fd], [])


def readable_stdin() -> int | None:
    """Reading the terminal from the background would stop us, though COMMAND may never read."""
    if not sys.stdin:
        return None
    try:
        return 0 if not os.isatty(0) or os.tcgetpgrp(0) == os.getpgrp() else None
    except OSError:
        return 0


def run(arguments: argparse.Namespace) -> int:
    options = Options(
        pti=(arguments.pti or arguments.mitigations) == "on",
        mitigations=arguments.mitigations == "on",
        icount=arguments.icount,
        memory_mib=arguments.memory,
        five_level_paging=arguments.paging == "5",
        disk=arguments.disk,
        append=tuple(arguments.append),
        qemu=tuple(arguments.qemu),
    )
    kernel = get_kernel(arguments.kernel)
    if arguments.no_module:
        kernel = replace(kernel, providers=())
    if arguments.provider and kernel.source:
        # A copy of one of our providers takes its place.
        own = fastcall.build_providers(kernel.source, arguments.provider)
        by_name = {path.name: path for path in (*kernel.providers, *own)}
        kernel = replace(kernel, providers=tuple(by_name.values()))
    wanted = kernel.headers and not arguments.no_module
    built = module.build_module(kernel) if wanted else None
    cwd = os.getcwd()
    words = [*arguments.command, *os.environ.values(), str(TOP)]
    with Guest(kernel, options, built, rootfs.named_in_tmp(cwd, words)) as guest:
        outputs = partial(write_all, 1), partial(write_all, 2)
        limit = arguments.timeout or None
        code = guest.execute(arguments.command, {}, cwd, readable_stdin(), *outputs, limit)
    return code if code >= 0 else 128 - code


def main() -> int:
    arguments = parse_arguments()
    # Unwinding stops QEMU and removes half-made entries from the cache.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        return run(arguments)
    except TimeoutError:
        say(f"the command was killed after {arguments.timeout:g} s: raise --timeout")
        return TIMED_OUT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (VmError, OSError) as error:
        say(str(error))
        return FAILED
