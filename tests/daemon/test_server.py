# SPDX-License-Identifier: MIT
"""The service's socket: its protocol, its limits, and clients that behave badly."""

import errno
import mmap
import os
import re
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from service import (
    ATTACH,
    ENROL,
    REQUEST,
    SELF,
    STATUS,
    TIME,
    Host,
    eventually,
    need_root,
    receive,
    request,
    run_on_host,
)

ALICE, BOB = 60001, 60002
CLOSERS = 64

# Enrols as the user in argv[2], hands the page to its standard input, and waits there.
ENROLLER = """
import os, socket, sys
os.setuid(int(sys.argv[2]))
service, parent = socket.socket(socket.AF_UNIX), socket.socket(fileno=0)
service.connect(sys.argv[1])
service.send(parent.recv(100))
reply, fds, _, _ = socket.recv_fds(service, 100, 1)
socket.send_fds(parent, [reply], fds)
parent.recv(1)
"""


@pytest.fixture
def enrol():
    """Enrols a new process. Returns the reply, and a function that ends the process."""
    with ExitStack() as stack:

        def start(service, uid, wanted=SELF):
            ours, theirs = socket.socketpair()
            argv = [sys.executable, "-SI", "-c", ENROLLER, service.socket, str(uid)]
            with theirs:
                process = stack.enter_context(subprocess.Popen(argv, stdin=theirs))
            stack.enter_context(ours).send(request(ENROL, wanted))
            return receive(ours), lambda: (ours.close(), process.wait())

        yield start


def map_id(fd):
    with open(f"/proc/self/fdinfo/{fd}") as info:
        return re.search(r"map_id:\s*(\d+)", info.read())[1]


def test_pages_are_private_and_read_only(host_service, enrol):
    first, end_first = enrol(host_service, ALICE)
    second, _ = enrol(host_service, BOB)
    with pytest.raises(PermissionError):
        mmap.mmap(first.fds[0], 4096)
    page = mmap.mmap(first.fds[0], 4096, prot=mmap.PROT_READ)
    with pytest.raises(OSError):
        mmap.mmap(first.fds[0], 8192, prot=mmap.PROT_READ)
    before = page[:]
    end_first()
    assert page[:] != before
    third, _ = enrol(host_service, BOB)
    assert len({map_id(reply.fds[0]) for reply in (first, second, third)}) == 3


def test_a_process_of_another_user_is_not_enrolled(host_service):
    """As if the client had called exec on a set-user-ID program since it connected."""
    with host_service.connect(ALICE) as connection:
        connection.send(request(ENROL, SELF))
        reply = receive(connection)
    assert (reply.error, reply.fds) == (-errno.ESRCH, [])


def test_a_kept_page_counts_against_its_user(new_service, enrol):
    service = new_service("--user-pages", "1")
    kept, end = enrol(service, ALICE)
    end()
    other, end = enrol(service, BOB)
    assert other.error == 0
    os.close(other.fds[0])
    end()
    eventually(lambda: service.status().pages == 1)
    assert enrol(service, ALICE)[0].error == -errno.EAGAIN
    os.close(kept.fds[0])
    eventually(lambda: service.status().pages == 0)
    assert enrol(service, ALICE)[0].error == 0


def hook_count(service):
    return sum("link_id" in text for text in service.open_files())


@pytest.mark.parametrize("wait", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_context_switches_are_hooked_only_on_demand(new_service, enrol, wait):
    service = new_service()
    default = hook_count(service)
    enrol(service, ALICE)
    assert hook_count(service) == default
    _, end = enrol(service, ALICE, SELF | TIME)
    assert hook_count(service) == default + 2
    if wait:
        end()
        eventually(lambda: hook_count(service) == default)


def test_stalled_clients_are_limited_and_dropped(new_service):
    service = new_service("--user-connections", "4")
    with ExitStack() as stack:
        stalled = [stack.enter_context(service.connect(ALICE)) for _ in range(200)]
        assert service.status(BOB).error == 0
        errors = [receive(connection).error for connection in stalled]
    assert set(errors[:4]) == {-errno.ETIMEDOUT}
    assert set(errors) == {-errno.ETIMEDOUT, -errno.EAGAIN}
    assert service.status(ALICE).error == 0


def test_many_users_cannot_use_up_the_descriptors(new_service):
    service = new_service(prefix=["prlimit", "--nofile=600"])
    with ExitStack() as stack:
        for uid in range(ALICE, ALICE + 700):
            stack.enter_context(service.connect(uid))
        assert service.status().error == 0
    assert len(service.open_files()) < 400


def test_a_flood_is_limited_per_user(new_service):
    service = new_service("--user-rate", "5")
    errors = [service.status(ALICE).error for _ in range(500)]
    assert errors[:5] == [0] * 5 and -errno.EAGAIN in errors
    assert service.status(BOB).error == 0
    eventually(lambda: service.status(ALICE).error == 0)


def is_closing(task):
    with suppress(OSError):
        return (task / "syscall").read_text().startswith(("3 ", "47 "))  # close, recvmsg


def lingering_socket(stack):
    """Its last close waits ten minutes for data that nobody will read."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    sender = socket.create_connection(listener.getsockname())
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    sender.setblocking(False)
    with suppress(BlockingIOError):
        while True:
            sender.send(bytes(1 << 20))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
    return sender


@contextmanager
def stopped(service):
    """What is sent and closed meanwhile is certain to have its last reference in the service."""
    service.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, service.process.pid, os.WSTOPPED)
        yield
    finally:
        service.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("op", [STATUS, ATTACH])
def test_a_descriptor_that_will_not_close_delays_nobody(new_service, public_path, op):
    service = new_service("--load-programs", "--store", public_path)
    with ExitStack() as stack:
        with stopped(service), service.connect(ALICE) as peer, lingering_socket(stack) as sent:
            socket.send_fds(peer, [request(op)], [sent.fileno()])
        for _ in range(10):
            assert service.status(BOB).error == 0
        # The wait is on a thread, where it would harm nobody even if it ignored signals.
        tasks = Path(f"/proc/{service.process.pid}/task")
        eventually(lambda: any(is_closing(task) for task in tasks.iterdir()))


def send_descriptor(connection, fd, flags=0):
    """Python's send_fds() ignores its flags."""
    connection.sendmsg(
        [b"?"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", fd))], flags
    )


def test_descriptors_wait_while_all_closers_are_blocked(new_service):
    """Each pipe's release stands for one that would block."""
    service = new_service()
    files = len(service.open_files())
    # How many connections carry it, the bytes before it, and its flags. 700 fill two bins.
    ways = [(700, 0, 0), (1, 70_000, 0), (1, 1, socket.MSG_OOB)]
    readers = []
    with ExitStack() as stack:
        # Only once, since a stop also ends the lingering.
        with stopped(service):
            for _ in range(CLOSERS):
                with service.connect(ALICE) as connection, lingering_socket(stack) as sent:
                    send_descriptor(connection, sent.fileno())
            for count, junk, flags in ways:
                reader, writer = os.pipe()
                readers.append(reader)
                for _ in range(count):
                    with service.connect(ALICE) as connection:
                        connection.setblocking(True)
                        connection.sendall(bytes(junk))
                        # A kernel may lack out-of-band data.
                        with suppress(OSError):
                            send_descriptor(connection, writer, flags)
                        if flags:
                            send_descriptor(connection, writer)
                os.close(writer)
        assert service.status(BOB).error == 0
        assert select.select(readers, [], [], 0)[0] == []
        assert len(service.open_files()) < files + CLOSERS + 10
    eventually(lambda: select.select(readers, [], [], 0)[0] == readers)
    for reader in readers:
        os.close(reader)
    eventually(lambda: len(service.open_files()) <= files)


def test_a_dropped_socket_that_lives_on_is_not_polled(new_service):
    service = new_service()
    with ExitStack() as stack:
        late = [stack.enter_context(service.connect(ALICE)) for _ in range(CLOSERS + 2)]
        assert service.status(BOB).error == 0
        with stopped(service):
            time.sleep(3)
            for connection in late:
                with lingering_socket(stack) as sent, suppress(BrokenPipeError):
                    send_descriptor(connection, sent.fileno())
        assert -errno.ETIMEDOUT in [receive(connection).error for connection in late]
        assert service.status(BOB).error == 0
        # The listener, the signals and the page pool.
        assert sum(text.count("tfd:") for text in service.open_files()) == 3


def expected_error(message, fds):
    if len(message) >= 4 and message[:4] != struct.pack("<I", 1):
        return -errno.EPROTO
    if len(message) != REQUEST.size:
        return -errno.EINVAL
    _, op, wanted, generation, digest = REQUEST.unpack(message)
    if op == STATUS and not (wanted or generation or any(digest) or fds):
        return 0
    if op == ENROL and wanted < 32 and not (any(digest) or fds):
        return -errno.ESRCH
    if op == ATTACH and fds and not (wanted or generation):
        return -errno.ENOENT if fds == 1 else -errno.EBADF
    return -errno.EINVAL


def mostly(usual, unusual):
    return st.one_of(st.just(usual), st.just(usual), unusual)


WORD = st.integers(0, 2**32 - 1)
NEAR_REQUESTS = st.builds(
    REQUEST.pack,
    mostly(1, WORD),
    st.integers(0, 4),
    mostly(0, st.integers(0, 64) | WORD),
    mostly(0, WORD),
    mostly(b"", st.binary(max_size=32)),
)
MESSAGES = st.one_of(
    NEAR_REQUESTS,
    st.builds(lambda message, size: (message * 3)[:size], NEAR_REQUESTS, st.integers(1, 100)),
    st.binary(min_size=1, max_size=5000),
)


def test_any_message_gets_the_right_answer(new_service, public_path):
    service = new_service("--load-programs", "--store", public_path)
    files = len(service.open_files())

    @settings(max_examples=400)
    @given(MESSAGES, st.sampled_from([0, 0, 1, 1, 2, 200]))
    def check(message, fds):
        with open(os.devnull) as file, service.connect(ALICE) as connection:
            socket.send_fds(connection, [message], [file.fileno()] * fds)
            assert receive(connection).error == expected_error(message, fds)

    check()
    eventually(lambda: len(service.open_files()) == files)


def test_clients_that_leave_or_send_out_of_band(host_service):
    for message in (b"", b"\1", request(STATUS)):
        with host_service.connect(ALICE) as connection:
            connection.send(message)
    with host_service.connect(ALICE) as connection:
        with suppress(OSError):
            connection.send(b"!", socket.MSG_OOB)
        assert receive(connection).error in (-errno.EINVAL, -errno.ETIMEDOUT)
    assert host_service.status(ALICE).error == 0


def test_a_second_service_leaves_the_first_alone(host_service):
    done = Host.run(["anycalld"], env=host_service.env)
    assert done.returncode == 1 and "already listens" in done.stderr
    assert host_service.status().error == 0


def test_a_file_in_the_way_is_kept(tmp_path):
    (tmp_path / "notes").write_text("precious")
    done = Host.run(["anycalld", "--socket", "notes"], cwd=tmp_path)
    assert done.returncode == 1 and "is not a socket" in done.stderr
    assert (tmp_path / "notes").read_text() == "precious"


def test_without_privilege_it_says_so(public_path):
    prefix = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    done = Host.run([*prefix, "anycalld", "--socket", public_path / "socket"])
    assert done.returncode == 1 and "run anycalld as root" in done.stderr


@pytest.mark.not_on_debug("that kernel has no lockdown")
def test_under_lockdown_it_says_so(new_guest):
    script = "echo confidentiality >/sys/kernel/security/lockdown && anycalld"
    done = new_guest(module=None).run(script, env={"ANYCALL_SOCKET": "/run/socket"})
    assert done.returncode == 1
    assert re.fullmatch(r"anycalld: .*lockdown=confidentiality forbids.*\n", done.stderr)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--user-rate", "0"], "--user-rate cannot be"),
        (["--user-pages", "-1"], "from 1 to 16384"),
        (["--user-connections", "1e3"], "whole number"),
        (["--socket"], "--socket needs a value"),
        (["--socket", "x" * 200], "1 to 107 bytes"),
        (["--store", "", "list"], "--store needs a path"),
        (["--frob\033[2J"], "--frob?[2J is not an option"),
        (["-xz"], "-x is not an option"),
        (["instal"], 'unknown command "instal"'),
        (["install"], "install needs a program"),
    ],
)
def test_mistakes_are_explained(argv, message):
    done = Host.run(["anycalld", *argv])
    assert done.returncode in (1, 2) and message in done.stderr


@pytest.fixture
def unit(stage):
    return stage / "lib/systemd/system/anycalld.service"


def unit_values(unit, key):
    return " ".join(re.findall(rf"^{key}=(.*)", unit.read_text(), re.MULTILINE)).split()


def test_the_unit_is_valid_and_hardened(unit, stage, tmp_path):
    copy = tmp_path / unit.name
    copy.write_text(unit.read_text().replace("ExecStart=", f"ExecStart={stage}/bin/"))
    verified = Host.run(["systemd-analyze", "verify", "--man=no", copy])
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr
    rated = Host.run(["systemd-analyze", "security", "--offline=yes", "--threshold=30", copy])
    assert rated.returncode == 0, rated.stdout


def expand(name):
    if not name.startswith("@"):
        return {name}
    listing = Host.run(["systemd-analyze", "syscall-filter", name], check=True).stdout
    members = re.findall(r"^    ([@\w-]+)$", listing, re.MULTILINE)
    return set().union(*map(expand, members))


@pytest.mark.unsanitized
def test_it_works_within_the_limits_of_the_unit(unit, public_path, enrol):
    need_root()
    allowed = set()
    for name in unit_values(unit, "SystemCallFilter"):
        allowed = allowed - expand(name[1:]) if name.startswith("~") else allowed | expand(name)
    kept = [f"+{name[4:].lower()}" for name in unit_values(unit, "CapabilityBoundingSet")]
    trace = public_path / "trace"
    prefix = ["setpriv", "--no-new-privs", f"--bounding-set=-all,{','.join(kept)}"]
    prefix += ["strace", "-DfqcUname", "-o", trace]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, open(os.devnull) as file:
        manager.bind(str(public_path / "notify"))
        env = {"NOTIFY_SOCKET": manager.getsockname()}
        with run_on_host("--load-programs", "--store", public_path, prefix=prefix, env=env) as it:
            assert manager.recv(100) == b"READY=1"
            assert enrol(it, ALICE, 31)[0].error == 0
            assert it.ask(request(ATTACH), [file.fileno()]).error == -errno.ENOENT
    used = set(re.findall(r"^\w+$", trace.read_text(), re.MULTILINE)) - {"syscall", "total"}
    assert "bpf" in used and used <= allowed
