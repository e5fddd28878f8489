# SPDX-License-Identifier: MIT
"""The patched kernel and its providers, under each combination of PTI and paging depth."""

import json
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from anycall_vm import fastcall
from anycall_vm.fastcall import NVME
from anycall_vm.guest import Guest
from anycall_vm.kernels import get_kernel
from anycall_vm.qemu import Options

pytestmark = pytest.mark.slow
not_on_debug = pytest.mark.not_on_debug("it boots its own guest, and shows the detectors nothing")

BLOCK, BLOCKS = 512, 8192


def blocks(first_word, count):
    return b"".join(struct.pack("<Q", first_word + n) * (BLOCK // 8) for n in range(count))


def new_disk(directory):
    disk = directory / "disk, with a comma"
    disk.write_bytes(blocks(1, BLOCKS))
    return disk


@pytest.fixture(scope="module")
def kernel(request):
    stock = get_kernel("debug" if request.config.getoption("--kernel") == "debug" else "fastcall")
    probe = fastcall.build_providers(stock.source, Path(__file__).with_name("probe"))
    return replace(stock, providers=(*stock.providers, *probe))


def memory_mib(kernel):
    return 512 if kernel.debug else 256


@pytest.fixture(scope="module", params=["pti-4", "pti-5", "nopti-4", "nopti-5"])
def machine(request, kernel, tmp_path_factory):
    if kernel.debug and request.param != "pti-4":
        pytest.skip("the debug kernel takes a minute to boot, so it has one such machine")
    options = Options(
        pti=request.param.startswith("pti"),
        five_level_paging=request.param.endswith("5"),
        disk=new_disk(tmp_path_factory.mktemp("nvme")),
        memory_mib=memory_mib(kernel),
        # A page that is used after it was freed then holds nothing that works.
        append=("init_on_free=1",),
    )
    with Guest(kernel, options, None) as guest:
        yield guest


@pytest.fixture
def scenario(obj):
    def run(guest, *arguments):
        command = [obj / "tests/fastcall/scenarios", *arguments]
        return guest.run(command, check=True, timeout=600 if guest.kernel.debug else 120).stdout

    return run


def grant(guest, *lines):
    """Replaces the disk's grants, and opens them to all users."""
    revoke = f"for name in $(cut -d' ' -f1 {NVME}/grants); do echo $name >{NVME}/revoke; done"
    writes = [f"echo {line} >{NVME}/grant" for line in lines]
    guest.run(" && ".join([revoke, *writes, "chmod 666 /dev/fastcall/nvme-*"]), check=True)


def test_machine_is_as_asked(machine):
    flags = machine.run(["grep", "-m1", "^flags", "/proc/cpuinfo"], check=True).stdout.split()
    assert ("pti" in flags) == machine.options.pti
    assert ("la57" in flags) == machine.options.five_level_paging


@pytest.mark.parametrize(
    "name",
    """
    copies bad_indices full_table bad_requests fork_resets exec_resets nmis
    space_is_unreachable tracer_cannot_reach_space regions_keep_their_kind
    removal_races exit_races rewriting_races rewriting_in_mid_call
    seccomp_filter seccomp_strict seccomp_races seccomp_in_sibling
    syscall_tracing single_stepping trap_flag
    edu_policy edu_rate edu_removal
    """.split(),  # noqa: SIM905
)
def test_scenario(machine, scenario, name):
    scenario(machine, name)


def test_unloading_races_with_calls(machine, scenario):
    probe = machine.kernel.providers[-1]
    scenario(machine, "unload_races", f"/run/anycall-vm/host{probe}")


def test_no_kernel_value_is_left_in_a_register(machine, scenario):
    grant(machine, "a 0 8 ro")
    scenario(
        machine, "registers", "probe", "empty", "copy", "copy-nt", "template", "edu0", "nvme-a"
    )


def test_space_holds_nothing_of_the_kernel_or_of_another_process(machine, scenario):
    grant(machine, "a 0 8 ro")
    output = scenario(machine, "spaces", "probe", "copy", "template", "nvme-a")
    fresh, parent, forked, child = (
        [line.split() for line in part.splitlines()[1:]] for part in output.split("# ")[1:]
    )
    assert fresh == forked and len(fresh) == 1
    assert len(parent) == len(child) > 63
    for offset, _, rights, *addresses in fresh + parent + child:
        assert rights in ("r", "rw", "rx", "rwd")
        assert set(addresses) == ({"entry_fastcall_miss"} if offset == "0" else set())
    theirs = {frame for _, frame, *_ in child}
    shared = sorted(rights for _, frame, rights, *_ in parent if frame in theirs)
    # The page of doorbells, and the four functions' code.
    assert shared == ["rwd", "rx", "rx", "rx", "rx"]


@pytest.mark.not_on_debug("KASAN keeps a page and a half for the shadow of each new kernel stack")
def test_nothing_leaks(machine, scenario):
    grant(machine, "a 0 8 ro")
    scenario(machine, "nothing_leaks", "probe", "nvme-a")


def test_processes_change_only_their_own_blocks(machine, scenario):
    # Adjacent ranges that are not whole buffers long, one of them at the end of the disk.
    grants = [(1001, 1203, "rw"), (2204, 1, "rw"), (2205, 700, "ro"), (2905, 1100, "rw")]
    grants += [(2205, 700, "ro"), (BLOCKS - 515, 515, "rw")]
    grant(
        machine, *(f"g{n} {first} {count} {mode}" for n, (first, count, mode) in enumerate(grants))
    )
    expected = bytearray(blocks(1, BLOCKS))
    arguments = []
    for n, (first, count, mode) in enumerate(grants):
        mark = (n + 1) << 32
        arguments += [f"nvme-g{n}", first, mark]
        if mode == "rw":
            expected[first * BLOCK : (first + count) * BLOCK] = blocks(mark, count)
    scenario(machine, "nvme_together", *arguments)
    assert machine.options.disk.read_bytes() == expected


@pytest.mark.parametrize(
    ("file", "text", "restore"),
    [
        ("revoke", "a", "true"),
        ("driver/unbind", "0000:00:11.0", "true"),
        ("remove", "1", "echo 1 >/sys/bus/pci/rescan"),
    ],
    ids=["revoke", "unbind", "remove"],
)
def test_disk_is_taken_away_in_mid_read(machine, scenario, file, text, restore):
    grant(machine, "a 0 1000 ro")
    scenario(machine, "nvme_taken_away", "nvme-a", f"{NVME}/{file}", text)
    bind = (
        f"echo fastcall_nvme >{NVME}/driver_override; echo 0000:00:11.0 >/sys/bus/pci/drivers_probe"
    )
    machine.run(f"set -e; ! test -e /dev/fastcall/nvme-a; {restore}; {bind}", check=True)
    assert "refused" not in machine.log and "failed" not in machine.log


@pytest.fixture(scope="module")
def plain(kernel, tmp_path_factory):
    """For what depends on neither PTI nor paging. Its disk is slow, to keep reads in flight."""
    slow = ("-set", "drive.disk.throttling.iops-total=400")
    # An edu device can be reset only through a bridge of its own.
    edu = ("-device", "pci-bridge,id=bridge,chassis_nr=1", "-device", "edu,bus=bridge,addr=1")
    disk = new_disk(tmp_path_factory.mktemp("nvme"))
    options = Options(pti=False, disk=disk, memory_mib=memory_mib(kernel), qemu=slow + edu)
    with Guest(kernel, options, None) as guest:
        yield guest


def test_reset_withdraws_edu_until_it_is_bound_again(plain):
    device, driver = "0000:01:01.0", "/sys/bus/pci/drivers/fastcall_edu"
    count = "ls /dev/fastcall | grep -c edu"
    steps = [count, f"echo 1 >{driver}/{device}/reset", count]
    steps += [f"echo {device} >{driver}/unbind", f"echo {device} >{driver}/bind", count]
    assert plain.run(" && ".join(steps), check=True).stdout.split() == ["2", "1", "2"]


def test_no_dma_reaches_freed_pages(plain, scenario):
    grant(plain, "a 0 1000 ro")
    scenario(plain, "nvme_exit_in_flight", "nvme-a")


def test_queues_run_out_and_come_back(plain, scenario):
    grant(plain, "a 0 100 ro")
    scenario(plain, "nvme_queues_run_out", "nvme-a")


@pytest.mark.parametrize(
    ("name", "file", "message"),
    [
        ("nvme_controller_dies", "resource0", "stopping the device"),
        ("nvme_reset", "reset", "a reset ends all grants"),
    ],
    ids=["dead", "reset"],
)
def test_lost_controller_is_stopped_until_bound_again(plain, scenario, name, file, message):
    grant(plain, "a 0 100 ro")
    scenario(plain, name, "nvme-a", f"{NVME}/{file}")
    assert message in plain.log
    config = plain.run(["head", "-c6", f"{NVME}/config"], check=True, text=False).stdout
    bus_master = 4
    assert not config[4] & bus_master
    assert plain.run(f"echo b 0 8 ro >{NVME}/grant").returncode
    assert "unbind and bind it" in plain.log
    plain.run("rmmod fastcall_nvme && modprobe fastcall_nvme", check=True)
    grant(plain, "b 0 8 ro")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("b 0 8", "expected"),
        ("b 0 8 ro extra", "expected"),
        ("../b 0 8 ro", "a name has"),
        (f"{'b' * 33} 0 8 ro", "a name has"),
        ("b -1 8 ro", "decimal"),
        ("b 0 0 ro", "empty"),
        (f"b 1 {BLOCKS} ro", "past the end"),
        (f"b 8 {2**64 - 1} ro", "past the end"),
        ("b 0 8 write", "ro or rw"),
        ("a 8 8 ro", "already"),
    ],
)
def test_bad_grant_is_refused_with_its_cause(plain, line, cause):
    grant(plain, "a 0 8 rw")
    done = plain.run(f"echo {line} >{NVME}/grant || cat {NVME}/grants")
    assert done.stdout == "a 0 8 rw\n"
    assert cause in plain.log


def test_example_copies_a_grant(plain, stage):
    plain.run(f"printf ' logs  7 603 ro\\r\\n' >{NVME}/grant", check=True)
    done = plain.run([stage / "libexec/anycall-fastcall-cat", "nvme-logs"], check=True, text=False)
    assert done.stdout == blocks(8, 603)


def test_example_gives_up_on_a_dead_controller(plain, stage, obj):
    grant(plain, f"a 0 {BLOCKS} ro")
    # The grant is far larger than a pipe, so most of it is unread when the controller dies.
    disable = f"{obj}/tests/fastcall/scenarios nvme_disable {NVME}/resource0"
    # By then the example must wait for the pipe: see use_and_leave_idle() in nvme.c.
    reader = f"head -c1 >/dev/null; sleep 1; {disable}; cat >/dev/null"
    done = plain.run(f"{stage}/libexec/anycall-fastcall-cat nvme-a | {{ {reader}; }}")
    plain.run("rmmod fastcall_nvme && modprobe fastcall_nvme", check=True)
    assert "the disk has not answered" in done.stderr


def test_doctor_tries_a_fastcall(plain):
    report = plain.run(["anycall", "doctor"], check=True).stdout
    assert ["fastcalls", "work"] in map(str.split, report.splitlines())


@not_on_debug
def test_fastcalls_need_pti_by_default(kernel):
    default = replace(kernel, append=(), providers=())
    with Guest(default, Options(pti=False, memory_mib=256), None) as guest:
        report = guest.run(["anycall", "doctor"], check=True).stdout
        assert "not supported: fastcalls are disabled: page table isolation is off" in report
        assert "not supported" in guest.run(["modprobe", "fastcall_bench"]).stderr


@not_on_debug
def test_handlers_that_can_interrupt_a_fastcall_clear_cpu_buffers(kernel, scenario, tmp_path):
    """QEMU has no buffers to sample, so this reads the live code of a CPU that has MDS."""
    options = Options(memory_mib=256, qemu=("-cpu", "Nehalem,vendor=GenuineIntel"))
    verw = b"\x0f\x00\x2d"
    with Guest(kernel, options, None) as guest:
        for first, end in [
            ("paranoid_exit", "error_entry"),
            ("nmi_restore", "entry_SYSCALL32_ignore"),
        ]:
            found = guest.run(["grep", "-wE", f"{first}|{end}", "/proc/kallsyms"], check=True)
            start, stop = (int(line.split()[0], 16) for line in found.stdout.splitlines())
            code = tmp_path / first
            guest.start().command(
                "memsave", val=start - 2**64, size=stop - start, filename=str(code)
            )
            assert verw in code.read_bytes(), first
        scenario(guest, "nmis")
        scenario(guest, "trap_flag")


@not_on_debug
def test_own_provider_is_built_and_loaded(stage, tmp_path):
    own = tmp_path / "own"
    subprocess.run(
        ["cp", "-r", stage / "share/anycall/fastcall/providers/template", own], check=True
    )
    source = own / "provider.c"
    source.write_text(source.read_text().replace('"template"', '"own"'))
    command = ["anycall-vm", "--kernel", "fastcall", "--provider", own, "--"]
    script = "cat /sys/kernel/fastcall; ls /dev/fastcall/own"
    done = subprocess.run([*command, "sh", "-c", script], capture_output=True, text=True)
    assert done.stdout == "enabled\n/dev/fastcall/own\n", done.stderr

    function = own / "template.fn.c"
    text = function.read_text()
    function.write_text(text.replace("fastcall_index(account, TEMPLATE_ACCOUNTS)", "account"))
    done = subprocess.run([*command, "true"], capture_output=True, text=True)
    assert done.returncode == 125
    assert "template.fn.c:" in done.stderr and "fastcall_index()" in done.stderr


@not_on_debug
def test_instruction_counts(root, obj):
    output = subprocess.check_output([root / "bench/fastcall/run", obj.parent, "--goals"])
    empty, call, fork, read = ((row["value"], row["peer_value"]) for row in json.loads(output))
    assert 13 <= round(empty[0]) <= 20 and empty[1] >= 11 * empty[0]
    assert round(call[0] - call[1]) == 2
    assert fork[0] <= 1.01 * fork[1]
    assert 50 <= read[0] <= 150 and read[1] >= 20 * read[0]
