# SPDX-License-Identifier: MIT
"""Finds the samples: the fenced blocks of the pages, and the examples of the manuals."""

import ast
import re
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]
MANUALS = sorted(ROOT.glob("man/*/*"))
# Its commands change the machine, so tests/install runs them in a system of their own.
INSTALLATION = ROOT / "docs/install.md"

FENCE = re.compile(r"^( *)(```+|~~~+)(.*)\n((?s:.*?))^\1\2$", re.M)
DISPLAY = re.compile(r"^\.(EX|nf)\n((?s:.*?))^\.(?:EE|fi)$", re.M)
ESCAPES = {r"\-": "-", r"\(aq": "'", r"\(dq": '"', r"\(ti": "~", r"\e": "\\", r"\&": ""}


@dataclass(frozen=True)
class Sample:
    page: str
    line: int
    language: str
    text: str
    # What follows it, as far as the next sample or heading.
    prose: str = ""

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        """Code may name its file in its first line, as in /* hello.c */."""
        name = re.match(r"/\* (\w+\.[\w.]+) \*/\n", self.text)
        return name and name[1]


def from_roff(text):
    return re.sub("|".join(map(re.escape, ESCAPES)), lambda escape: ESCAPES[escape[0]], text)


def line_of(found):
    return found.string.count("\n", 0, found.start()) + 1


def fenced(page, source):
    for found in FENCE.finditer(source):
        prose = re.split(r"^(?:#| *```)", source[found.end() :], maxsplit=1, flags=re.M)[0]
        yield Sample(page, line_of(found), found[3].strip(), textwrap.dedent(found[4]), prose)


def displayed(page, source):
    for found in DISPLAY.finditer(source):
        section = re.findall(r"^\.SH (.*)", source[: found.start()], re.M)[-1]
        if section == "SYNOPSIS":
            continue
        text = from_roff(found[2])
        language = ""
        if section == "EXAMPLES" and page.endswith(("1", "8")):
            language = "console" if text.startswith("$ ") else "sh"
        yield Sample(page, line_of(found), language, text)


@cache
def all_samples():
    return [
        each
        for paths, find in ((PAGES, fenced), (MANUALS, displayed))
        for path in paths
        if path != INSTALLATION
        for each in find(str(path.relative_to(ROOT)), path.read_text())
    ]


def find(page, words):
    return [each for each in all_samples() if each.page == page and words in each.text]


def sample(page, words):
    """The text of the one sample with these words. A call with two literals claims it."""
    found = find(page, words)
    assert len(found) == 1, f"{page} has {len(found)} samples with the words {words!r}"
    return found[0].text


@cache
def claimed():
    """The samples that some test fetches with sample(), and so answers for."""
    sources = [path.read_text() for path in ROOT.glob("tests/**/test_*.py")]
    return {
        each
        for source in sources
        if "docs.samples" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "sample"
        if all(isinstance(argument, ast.Constant) for argument in node.args)
        for each in find(*(argument.value for argument in node.args))
    }


@cache
def runnable():
    shell = [each for each in all_samples() if each.language in ("sh", "console")]
    return [each for each in shell if each not in claimed()]
