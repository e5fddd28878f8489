# SPDX-License-Identifier: MIT
"""What tests may rely on in a shared guest."""

import random
import signal
import subprocess
import time

import pytest


def test_streams_are_separate_and_binary_clean(guest):
    data = random.Random(1).randbytes(300_000)
    done = guest.run("cat; printf 'e\\r\\n\\0' >&2; exit 7", input=data, text=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, data, b"e\r\n\0")


def test_unread_input_does_not_reach_the_next_command(guest):
    assert guest.run(["head", "-c1"], input="x" * 500_000).stdout == "x"
    assert guest.run(["cat"]).stdout == ""


def test_arguments_environment_and_directory(guest, tmp_path):
    words = ["", "a b", "$(x)'\"\n", "\udcff", "y" * 100_000]
    script = 'printf "%s|" "$@" "$V" "$PWD"'
    done = guest.run(["sh", "-c", script, "sh", *words], env={"V": "1=2"}, cwd=tmp_path)
    assert done.stdout.split("|") == [*words, "1=2", str(tmp_path), ""]


def test_failures_to_start_and_signals(guest):
    assert guest.run("kill -SEGV $$").returncode == -signal.SIGSEGV
    assert guest.run(["/etc/passwd"]).returncode == 126
    done = guest.run(["no-such-program"])
    assert done.returncode == 127
    assert "cannot run no-such-program: No such file" in done.stderr
    with pytest.raises(subprocess.CalledProcessError):
        guest.run(["false"], check=True)


def test_changes_on_the_host_are_seen(guest, tmp_path):
    file = tmp_path / "file"
    assert guest.run(["cat", file]).returncode == 1
    for content in ("one", "two", "longer"):
        file.write_text(content)
        assert guest.run(["cat", file]).stdout == content


def test_the_host_cannot_be_changed(guest, tmp_path):
    done = guest.run(
        f"mount -o remount,rw /run/anycall-vm/host; mount -o remount,rw /var; >{tmp_path}/f"
    )
    assert "Read-only file system" in done.stderr
    assert not list(tmp_path.iterdir())


def test_timeout_kills_the_command_and_keeps_the_guest(guest):
    guest.run(">/tmp/survivor", check=True)
    with pytest.raises(subprocess.TimeoutExpired):
        guest.run("sleep 1000 | cat", timeout=0.5)
    guest.run("rm /tmp/survivor", check=True)


def test_background_process_does_not_hold_the_command(guest):
    pid = guest.run("sleep 1000 & echo $!").stdout
    guest.run(f"kill {pid}", check=True)


def test_facilities(guest):
    script = """set -e
        for d in /tmp /run /dev/shm; do echo >$d/probe; rm $d/probe; done
        test -e /sys/fs/cgroup/cgroup.procs -a -e /sys/kernel/tracing/trace -a -e /dev/pts/ptmx
        unshare --user --map-root-user true
        modprobe dummy; modprobe -r dummy
        stat -fc %T /sys/fs/bpf; cat /sys/class/net/lo/flags; nproc; id -u; date +%s"""
    *facts, clock = guest.run(script, check=True).stdout.split()
    assert facts == ["bpf_fs", "0x9", "2", "0"]
    assert abs(int(clock) - time.time()) < 300


def test_icount_guest_counts_instructions(icount_guest):
    script = "nproc; cat /sys/devices/system/cpu/vulnerabilities/meltdown /proc/uptime; sleep 100"
    done = icount_guest.run(f"{script}; grep -o ' pti ' /proc/cpuinfo", timeout=90, check=True)
    assert done.stdout.startswith("1\n")
    assert float(done.stdout.splitlines()[2].split()[0]) > 10


def test_guests_from_one_snapshot_have_their_own_random_numbers(new_guest):
    command = ["cat", "/proc/sys/kernel/random/uuid"]
    first, second = (new_guest(module=None).run(command, check=True).stdout for _ in range(2))
    assert first != second
