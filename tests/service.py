# SPDX-License-Identifier: MIT
"""Private instances of anycalld, on the host and in the guest."""

import os
import re
import shlex
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from collections import namedtuple
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

SELF, PARENT, CREDS, GROUP, TIME = (1 << bit for bit in range(5))
STATUS, ENROL, ATTACH = 1, 2, 3
REQUEST = struct.Struct("<IIII32s")
REPLY = struct.Struct("<IiIII")
Reply = namedtuple("Reply", "version error offered loads_programs pages fds")


class Host:
    """Runs commands as a guest does."""

    @staticmethod
    def run(argv, env=None, timeout=120, **options):
        return subprocess.run(
            argv,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            shell=isinstance(argv, str),
            capture_output=True,
            text=True,
            timeout=timeout,
            **options,
        )


def request(op, wanted=0, digest=b"", version=1):
    return REQUEST.pack(version, op, wanted, 0, digest)


def receive(connection):
    data, fds, _, _ = socket.recv_fds(connection, REPLY.size, 1)
    return Reply(*REPLY.unpack(data), fds)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def bypassed(log):
    """The counts that BYSYSCALL_LOG printed, summed over processes."""
    counts = {}
    for name, count in re.findall(r"^(\w+): bypassed (\d+) times$", log, re.MULTILINE):
        counts[name] = counts.get(name, 0) + int(count)
    return counts


class HostService:
    def __init__(self, process, path):
        self.process = process
        self.socket = path
        self.env = {"ANYCALL_SOCKET": path}
        self.log = ""

    def wait_for_log(self, text):
        while line := self.process.stderr.readline():
            self.log += line
            if text in line:
                return
        pytest.fail(f"anycalld ended without saying {text!r}:\n{self.log}")

    def connect(self, uid=0):
        connection = socket.socket(socket.AF_UNIX)
        os.seteuid(uid)
        try:
            connection.connect(str(self.socket))
        finally:
            os.seteuid(0)
        connection.settimeout(60)
        return connection

    def ask(self, message, fds=(), uid=0):
        with self.connect(uid) as connection:
            # If it was refused unheard, the reply says why.
            with suppress(BrokenPipeError):
                socket.send_fds(connection, [message], fds)
            return receive(connection)

    def status(self, uid=0):
        return self.ask(request(STATUS), uid=uid)

    def open_files(self):
        """The text of each descriptor's fdinfo."""
        texts = []
        for path in Path(f"/proc/{self.process.pid}/fdinfo").iterdir():
            try:
                texts.append(path.read_text())
            except FileNotFoundError:
                continue
        return texts


@contextmanager
def public_directory():
    """Other users can reach it, and its name is short enough for a socket."""
    path = Path(tempfile.mkdtemp(prefix="anycall-", dir="/var/tmp"))
    path.chmod(0o755)
    try:
        yield path
    finally:
        shutil.rmtree(path)


def need_root():
    if os.geteuid():
        pytest.skip("a service on the host needs root; the guest runs one regardless")


@contextmanager
def run_on_host(*options, prefix=(), env=None):
    need_root()
    with public_directory() as directory:
        path = directory / "socket"
        argv = [*prefix, "anycalld", "--socket", path, *options]
        with subprocess.Popen(
            argv, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {})
        ) as process:
            service = HostService(process, path)
            try:
                service.wait_for_log("listening on")
                yield service
            finally:
                process.terminate()
                service.log += process.stderr.read()
        assert process.returncode == 0, service.log
        assert not path.exists()


class GuestService:
    """Started by the first command, and again if a failed test has cost us the guest."""

    def __init__(self, guest, name, *options):
        self.guest = guest
        self.directory = f"/run/{name}"
        self.env = {"ANYCALL_SOCKET": f"{self.directory}/socket"}
        self.command = shlex.join(["anycalld", *options])

    def ensure(self):
        script = f"""
            test -S "$ANYCALL_SOCKET" && exit
            mkdir -p {self.directory} && cd {self.directory} || exit
            setsid {self.command} >log 2>&1 &
            echo $! >pid
            until test -S "$ANYCALL_SOCKET"; do
                kill -0 $! || {{ cat log; exit 1; }}
                sleep 0.2
            done"""
        self.guest.run(script, env=self.env, check=True, timeout=300)
        return self

    def log(self):
        return self.guest.run(["cat", f"{self.directory}/log"], check=True).stdout

    def stop(self):
        """Other tests of the shared guest may count instructions, or remove the module."""
        script = f"""
            cd {self.directory} || exit 0
            pid=$(cat pid) && kill "$pid"
            while grep -qs '^State:.[^Z]' "/proc/$pid/status"; do sleep 0.1; done
            rm -r {self.directory}"""
        self.guest.run(script, check=True)


@pytest.fixture(scope="module")
def host_service():
    with run_on_host() as service:
        yield service


@pytest.fixture
def new_service():
    """Starts services for this test alone, from anycalld's options."""
    with ExitStack() as services:
        yield lambda *options, **how: services.enter_context(run_on_host(*options, **how))


@pytest.fixture
def public_path():
    with public_directory() as path:
        yield path
