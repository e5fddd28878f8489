# SPDX-License-Identifier: MIT
"""The HTTP server of examples/http."""

import re
import socket
import subprocess
import threading

import pytest
from compiler.support import cc, outcome

pytestmark = pytest.mark.unsanitized

GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
LAST = b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n"


@pytest.fixture(scope="module")
def server(root, tmp_path_factory):
    """The build is silent, so nothing in the loop leaves the kernel."""
    program = tmp_path_factory.mktemp("http") / "server"
    cc("-O2", "-Wall", "-Wextra", "-Rpass=anycall", root / "examples/http/server.c", "-o", program)
    return program


@pytest.fixture(scope="module")
def port(server):
    with subprocess.Popen([server, "0"], stdout=subprocess.PIPE, text=True) as process:
        yield int(re.fullmatch(r"http://127.0.0.1:(\d+)/\n", process.stdout.readline())[1])
        process.terminate()
        process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    "sent, statuses",
    [
        (b"GET / HTTP/1.0\r\n\r\n", [b"200"]),
        (GET * 50_000 + LAST, [b"200"] * 50_001),
        (GET + b"PUT / HTTP/1.1\r\n\r\n", [b"200", b"501"]),
        (b"GET /".ljust(8192, b"a"), [b"431"]),
    ],
    ids=["old", "pipelined", "method", "long"],
)
def test_answers_and_closes(port, sent, statuses):
    with socket.create_connection(("127.0.0.1", port), timeout=120) as client:
        sender = threading.Thread(target=client.sendall, args=[sent])
        sender.start()
        received = client.makefile("rb").read()
        sender.join()
    assert re.findall(rb"HTTP/1.1 (\d+)", received) == statuses
    assert received.count(b"\r\n\r\nHello, world!\n") == statuses.count(b"200")


@pytest.mark.slow
def test_serves_100_requests_for_each_entry(root, icount_guest, server):
    """This guest's clock counts instructions, so a busy host does not lower wrk's total."""
    command = [str(root / "bench/software/under-wrk"), str(server)]
    env = {"ANYCALL_ENGINE": "kernel", "ANYCALL_STATS": "1"}
    done = outcome(icount_guest.run(command, env=env, timeout=900))
    requests = int(re.search(r"(\d+) requests in", done.stdout)[1])
    assert "errors" not in done.stdout and "Non-2xx" not in done.stdout
    assert int(re.search(r"(\d+) replies", done.stdout)[1]) >= requests
    assert done.calls >= 2 * requests and requests >= 100 * done.entries > 0
