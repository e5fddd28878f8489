# SPDX-License-Identifier: MIT
"""Fetches Debian's kernels and toolchains. Nothing is installed, and nothing needs root."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .host import VmError, call

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# What Kbuild runs besides the dependencies that the headers declare.
BUILD_TOOLS = ["bash", "binutils", "coreutils", "dash", "diffutils", "findutils", "gawk"]
BUILD_TOOLS += ["grep", "make", "pahole", "sed"]


def mirror(archive: str) -> str:
    """The address of `archive` ("debian" or "debian-security") in apt's own configuration."""
    targets = call(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
    for address in targets.split():
        if address.rstrip("/").endswith((f"/{archive}", f"/{archive}.list")):
            return address
    return f"http://deb.debian.org/{archive}"


class Archive:
    """Some suites of Debian, seen by an apt that keeps all its state in `state`."""

    def __init__(self, state: Path, suites: tuple[str, ...]) -> None:
        if not KEYRING.exists():
            raise VmError(f"{KEYRING} is missing: install the package debian-archive-keyring")
        self.downloads = state / "archives"
        for directory in ("lists/partial", "archives/partial", "empty"):
            (state / directory).mkdir(parents=True)
        (state / "status").touch()
        with open(state / "sources.list", "w") as sources:
            for suite in suites:
                address = mirror("debian-security" if suite.endswith("-security") else "debian")
                print(f"deb [arch=amd64 signed-by={KEYRING}] {address} {suite} main", file=sources)
        # Backports would otherwise lose to the release that they are newer than.
        (state / "preferences").write_text("Package: *\nPin: release o=*\nPin-Priority: 500\n")
        settings = {
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": state / "empty",
            "Dir::Etc::preferences": state / "preferences",
            "Dir::Etc::preferencesparts": state / "empty",
            "APT::Default-Release": "",
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::GzipIndexes": "false",
            "Acquire::Retries": 3,
        }
        # The host's proxies apply, but its hooks act on the host's own lists and archives.
        hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        lines = [f"#clear APT::Update::{hook};" for hook in hooks]
        lines += [f'{name} "{value}";' for name, value in settings.items()]
        (state / "apt.conf").write_text("\n".join(lines) + "\n")
        self.options: list[str | Path] = ["-c", state / "apt.conf"]
        self.get("update", "--error-on=any")

    def get(self, *arguments: str) -> None:
        quiet = [] if os.isatty(2) else ["-q"]
        call(["apt-get", *self.options, *quiet, *arguments], cwd=self.downloads, show=True)

    def dependencies(self, package: str) -> list[str]:
        """The first choice of each dependency."""
        record = call(["apt-cache", *self.options, "show", "--no-all-versions", package])
        field = re.search(r"^Depends: (.*)", record, re.MULTILINE)
        return [choice.split()[0] for choice in field[1].split(",")] if field else []

    def kernel_packages(self, meta: str) -> tuple[set[str], set[str]]:
        """The versioned packages that `meta` stands for today, and what else they need."""
        own: set[str] = set()
        others: set[str] = set()
        pending = self.dependencies(meta)
        while pending:
            package = pending.pop()
            if not re.match(r"linux-.*\d+\.\d+", package):
                others.add(package)
            elif package not in own:
                own.add(package)
                pending += self.dependencies(package)
        return own, others

    def unpack(self, root: Path) -> None:
        """Moves what was downloaded into `root`, which has a merged /usr."""
        archives = sorted(self.downloads.glob("*.deb"))
        trees = [archive.with_suffix(".tree") for archive in archives]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda a, t: call(["dpkg-deb", "-x", a, t]), archives, trees))
        for tree in trees:
            merge(tree, root)


def merge(source: Path, target: Path) -> None:
    for entry in source.iterdir():
        place = target / entry.name
        if place.is_dir() and entry.is_dir() and not entry.is_symlink():
            merge(entry, place)
        elif not os.path.lexists(place):
            entry.rename(place)


def fetch_kernel(root: Path, suites: tuple[str, ...], flavour: str, toolchain: bool) -> None:
    """Unpacks linux-image-`flavour` and its headers, and with `toolchain` their compiler."""
    archive = Archive(root / "apt", suites)
    image, _ = archive.kernel_packages(f"linux-image-{flavour}")
    headers, needs = archive.kernel_packages(f"linux-headers-{flavour}")
    archive.get("download", *sorted(image | headers))
    if toolchain:
        tools = [name for name in sorted(needs) if name.startswith(("gcc", "lib"))]
        flags = ["--yes", "--download-only", "--no-install-recommends"]
        archive.get("install", *flags, *tools, *BUILD_TOOLS)
    for name in ("bin", "lib", "lib64", "sbin"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    archive.unpack(root)
    shutil.rmtree(root / "apt")

    # No maintainer script has run, and the packages expect to be at the root.
    if toolchain:
        (root / "usr/bin/awk").symlink_to("gawk")
        for name in ("dev", "proc", "tmp", "build"):
            (root / name).mkdir(exist_ok=True)
    else:
        for makefile in root.glob("usr/src/linux-headers-*-amd64/Makefile"):
            here = "$(dir $(realpath $(lastword $(MAKEFILE_LIST))))"
            makefile.write_text(makefile.read_text().replace("/usr/src/", f"{here}../"))
