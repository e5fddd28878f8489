# SPDX-License-Identifier: MIT
"""Trees to walk, and the plain search that anycall-magic is compared with."""

import os
import stat
from pathlib import Path

NAMES = [b"a", b"b.o", b"c d", b"-e", b".f", b"g\n", b"\xff", "é".encode(), b"[*", b"x" * 200]
CONTENTS = [b"", b"a", b"ab", b"abab", b"ba" * 3, b"#!/bin/sh\n", b"\0ab", b"b" * 5000 + b"ab"]


def write(files):
    """Makes files from {path: contents}, with their directories."""
    for name, contents in files.items():
        path = Path(os.fsdecode(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)


def grow(top, random, size, locked=True):
    """Makes a random tree of every kind of entry, and returns the paths in it."""
    top = os.fsencode(top)
    os.mkdir(top)
    directories, files, paths = [top], [], [top]
    for number in range(size):
        # Favouring the latest directories gives depth as well as width.
        parent = random.choice(directories[-random.choice([1, 3, size]) :])
        path = parent + b"/" + random.choice(NAMES)
        if os.path.lexists(path):
            path += b"%d" % number
        kind = random.random()
        if kind < 0.25 and len(path) < 1000:
            os.mkdir(path)
            directories.append(path)
        elif kind < 0.35 and files:
            os.link(random.choice(files), path)
        elif kind < 0.40:
            target = random.choice([*paths[-30:], top, top + b"/missing", path])
            os.symlink(os.path.relpath(target, parent), path)
        elif kind < 0.42:
            os.mkfifo(path)
        else:
            with open(path, "wb") as file:
                file.write(random.choice(CONTENTS))
                if kind > 0.95:
                    file.truncate(random.randrange(1 << random.randrange(1, 34)))
            files.append(path)
        paths.append(path)
    for path in paths:
        # A late access time stays as it is under relatime, so both programs see the same.
        times = (4 * 10**18 + random.randrange(10**17), random.randrange(2 * 10**18))
        os.utime(path, ns=times, follow_symlinks=False)
    if locked:
        victims = random.sample(directories[1:] + files, min(3, len(files)))
        for path in sorted(victims, key=len, reverse=True):
            os.chmod(path, random.choice([0o000, 0o444, 0o111, 0o755]))
    return paths


def chain(top, depth):
    """Makes `depth` nested directories. Each has a file before and after it, in any order."""
    os.mkdir(top)
    fd = os.open(top, os.O_RDONLY)
    for level in range(depth):
        os.mknod("a", dir_fd=fd)
        os.mkdir("d", dir_fd=fd)
        os.mknod(f"z{level % 7}", dir_fd=fd)
        parent, fd = fd, os.open("d", os.O_RDONLY, dir_fd=fd)
        os.close(parent)
    leaf = os.open("leaf", os.O_WRONLY | os.O_CREAT, dir_fd=fd)
    os.write(leaf, b"bottom")
    os.close(leaf)
    os.close(fd)


def holds(path, patterns, offset):
    with open(path, "rb") as file:
        start = offset if offset >= 0 else file.seek(0, os.SEEK_END) + offset
        return start >= 0 and any(os.pread(file.fileno(), len(p), start) == p for p in patterns)


def regular_files(top):
    """In the order of a depth-first walk."""
    for entry in os.scandir(top):
        mode = entry.stat(follow_symlinks=False).st_mode
        if stat.S_ISDIR(mode):
            yield from regular_files(entry.path)
        elif stat.S_ISREG(mode):
            yield entry.path


def du_options(random):
    groups = [
        ["-a", "-a", "-a", "-s", "-d1", "-ad2", "--max-depth=0"],
        ["-b", "--apparent-size", "--inodes"],
        ["-h", "--si", "-k", "-m", "-B1", "-BkB", "--block-size=777"],
        ["-L", "-D", "-H", "-P"],
        ["--time", "--time=ctime", "--time=atime"],
        ["--time-style=full-iso", "--time-style=iso"],
        ["-t5K", "-t-8K", "--threshold=3"],
        ["--exclude=*.o", "--exclude=a", "--exclude=a/*", "--exclude=[cg]*", "--exclude=\\[\\*"],
        *([option] for option in ("-0", "-c", "-l", "-S", "-x")),
    ]
    options = [random.choice(group) for group in groups if random.random() < 0.35]
    # Counting every way through a web of links takes exponential time.
    return [option for option in options if option != "-l" or "-L" not in options]
