# SPDX-License-Identifier: MIT
"""A kernel that complains or dies, and a module that does not build."""

import signal

import pytest
from anycall_vm.guest import KernelComplaint
from anycall_vm.host import VmError

COMPLAINER = """
#include <linux/module.h>

static bool fatal;
module_param(fatal, bool, 0);

static int __init complain(void)
{
	BUG_ON(fatal);
	WARN(1, "as asked");
	return 0;
}
module_init(complain);
MODULE_DESCRIPTION("Complains");
MODULE_LICENSE("GPL");
"""


def write_module(directory, source):
    (directory / "Kbuild").write_text("obj-m := complainer.o\n")
    (directory / "complainer.c").write_text(source)
    return directory


def test_warning_and_oops_fail_the_command_and_renew_the_guest(new_guest, build_module, tmp_path):
    module = build_module(write_module(tmp_path, COMPLAINER))
    guest = new_guest(module=None)
    with pytest.raises(KernelComplaint, match="as asked"):
        guest.run(f">/tmp/old; /sbin/insmod {module}; true")
    assert guest.run(["ls", "/tmp"]).stdout == ""
    with pytest.raises(VmError, match="(?s)stopped unexpectedly.*kernel BUG"):
        guest.run(["/sbin/insmod", module, "fatal=1"])
    assert guest.run(["echo", "back"]).stdout == "back\n"


def test_a_crash_of_qemu_is_named(new_guest):
    guest = new_guest(module=None)
    guest.run(["true"])
    guest._machine.process.send_signal(signal.SIGABRT)
    with pytest.raises(VmError, match=f"because QEMU died of signal {signal.SIGABRT:d}"):
        guest.run(["sleep", "60"])
    assert guest.run(["echo", "back"]).stdout == "back\n"


def test_compiler_errors_are_shown(build_module, tmp_path):
    with pytest.raises(VmError, match="complainer.c:1:2: error: #error as asked"):
        build_module(write_module(tmp_path, "#error as asked\n"))


def test_directory_without_a_module(build_module, tmp_path):
    with pytest.raises(VmError, match="it has no Kbuild file"):
        build_module(tmp_path)


def test_log_that_overflows_fails_the_command(new_guest):
    """A warning could be among the lost lines."""
    guest = new_guest("lts", module=None)
    flood = 'line=$(printf %0900d 0); for i in $(seq 1200); do echo "<7>$line" >/dev/kmsg; done'
    with pytest.raises(KernelComplaint, match="part of the log was overwritten"):
        guest.run(flood)
