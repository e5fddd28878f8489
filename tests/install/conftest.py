# SPDX-License-Identifier: MIT
import pytest
from install.manual import Manual
from install.support import run


@pytest.fixture(scope="session")
def packages(root):
    """The files that `make deb` builds, by package. It fails if lintian so much as warns."""
    run(Manual()["^make deb"], root)
    return {path.name.split("_")[0]: path for path in (root / "build/deb").glob("*.deb")}
