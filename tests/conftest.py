# SPDX-License-Identifier: MIT
"""Options and fixtures that every test shares."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent

pytest_plugins = ["guest", "service"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--build", default=str(ROOT / "build"), help="the build to test")
    parser.addoption("--kernel", default="lts", help="the kernel of the shared guests")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    build = Path(config.getoption("--build")).resolve()
    # A guest has its own /tmp, so files that it must see are kept elsewhere.
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/var/tmp")
    os.environ["PATH"] = f"{build}/stage/bin:{os.environ['PATH']}"
    os.environ["UBSAN_OPTIONS"] = "halt_on_error=1:print_stacktrace=1"
    for name in [name for name in os.environ if name.startswith("ANYCALL_")]:
        del os.environ[name]
    # Tests reach no service but one that they have started.
    os.environ["ANYCALL_SOCKET"] = "/dev/null/socket"


@pytest.fixture(scope="session")
def root():
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def obj(request):
    """Meson's build directory, which holds the tests' own programs."""
    return Path(request.config.getoption("--build")).resolve() / "obj"


@pytest.fixture(scope="session")
def stage(obj):
    """The installed product. Its bin directory is first in PATH."""
    return obj.parent / "stage"
