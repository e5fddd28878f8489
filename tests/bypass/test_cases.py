# SPDX-License-Identifier: MIT
"""Runs the C cases. Each checks its answers against raw calls, and that they were bypassed."""

import re
from pathlib import Path

import pytest
from service import CREDS, GROUP, PARENT, SELF, GuestService, Host, eventually, need_root

EXACT = SELF | PARENT | CREDS | GROUP
# What the macros in the C files expand to is known only to the program, and collection precedes
# fixtures. So each test runs all the cases that have one need.
NEEDS = ["any", "root", "service", "timed"]


@pytest.fixture(scope="module")
def cases(obj):
    return obj / "tests/bypass/cases"


@pytest.fixture(scope="module")
def run_cases(cases, stage):
    listed = [line.split() for line in Host.run([cases], check=True).stdout.splitlines()]
    assert {needs for _, needs in listed} == {*NEEDS, "special"}

    def run(machine, which, served, env, timeout=300):
        names = [name for name, needs in listed if which in (name, needs)]
        script = f"""
            for name in {" ".join(names)}; do
                LD_PRELOAD=$LIBRARY "$CASES" $name {served} && echo passed $name
            done"""
        library = stage / "lib/libanycall-bypass.so"
        env = {"ANYCALL_BYPASS": "all", "LIBRARY": library, "CASES": cases} | env
        done = machine.run(script, env=env, timeout=timeout)
        assert names and re.findall(r"passed (\w+)", done.stdout) == names, done.stderr

    return run


@pytest.fixture(scope="module")
def guest_service(guest):
    service = GuestService(guest, "bypass")
    yield service
    service.stop()


@pytest.mark.parametrize("needs", ["any", "root"])
def test_without_a_service(run_cases, needs):
    if needs == "root":
        need_root()
    run_cases(Host, needs, SELF, {})


@pytest.mark.parametrize("needs", NEEDS)
def test_on_the_host(run_cases, needs, host_service):
    offered = host_service.status().offered
    assert offered & SELF and offered & PARENT
    run_cases(Host, needs, offered, host_service.env)


@pytest.mark.parametrize("needs", NEEDS)
def test_in_the_guest(run_cases, needs, guest, guest_service):
    run_cases(guest, needs, EXACT, guest_service.ensure().env)


@pytest.mark.parametrize("name", ["service_dies_and_returns", "service_hangs"])
def test_losing_the_service_on_the_host(run_cases, name, host_service, public_path):
    env = {"ANYCALL_SOCKET": public_path / "socket"}
    run_cases(Host, name, host_service.status().offered, env)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["lts", "newest"])
def test_losing_the_service_in_a_guest(run_cases, kernel, new_guest):
    """With no socket named, both sides use the default one."""
    guest = new_guest(kernel)
    run_cases(guest, "service_dies_and_returns", EXACT, {"ANYCALL_SOCKET": ""})


@pytest.mark.slow
def test_a_service_in_a_pid_namespace(new_guest, cases, stage):
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    refused = new_guest("lts").run([*inside, "anycalld"], env={"ANYCALL_SOCKET": "/run/socket"})
    assert refused.returncode == 1 and "needs Linux 6.13" in refused.stderr
    preload = f"LD_PRELOAD={stage}/lib/libanycall-bypass.so"
    script = f"{preload} {cases} service_dies_and_returns {EXACT}; exit"
    env = {"ANYCALL_SOCKET": "/run/socket", "ANYCALL_BYPASS": "all"}
    new_guest("newest").run([*inside, "sh", "-c", script], env=env, check=True, timeout=300)


def test_bounded_calls_need_asking(run_cases, host_service):
    env = host_service.env | {"ANYCALL_BYPASS": "exact"}
    run_cases(Host, "bounded_calls_pass_through", host_service.status().offered, env)


def test_bounded_calls_can_be_forbidden(run_cases, new_service):
    service = new_service("--no-clocks")
    run_cases(Host, "bounded_calls_pass_through", service.status().offered, service.env)


def test_bounded_calls_need_a_service(run_cases):
    run_cases(Host, "bounded_calls_pass_through", SELF, {})


def test_the_library_can_be_turned_off(run_cases, host_service):
    run_cases(Host, "libc_fork", 0, host_service.env | {"ANYCALL_BYPASS": "none"})


def resident_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.parametrize("lives", [1500, pytest.param(50_000, marks=pytest.mark.slow)])
def test_pages_are_reclaimed(run_cases, lives, new_service):
    """Each life is a process and a thread. A page counts against the limit until it is freed."""
    service = new_service("--user-pages", "1000", env={"ASAN_OPTIONS": "quarantine_size_mb=0"})

    def churn(count):
        env = service.env | {"LIVES": count}
        run_cases(Host, "many_short_lives", service.status().offered, env, timeout=900)
        eventually(lambda: service.status().pages == 0)
        return resident_kib(service.process.pid)

    memory, files = churn(300), len(service.open_files())
    assert churn(lives) <= memory + 512
    eventually(lambda: len(service.open_files()) <= files)
