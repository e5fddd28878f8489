# SPDX-License-Identifier: MIT
"""What the pages point to exists: links, anchors, paths, make's targets and other manuals."""

import re

import pytest
from docs.samples import FENCE, MANUALS, PAGES, ROOT, from_roff

pytestmark = pytest.mark.unsanitized

FOLDERS = "|".join(path.name for path in ROOT.iterdir() if path.is_dir() and path.name != "build")


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub names them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    names = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    return {f"{name}-{n}" if (n := names[:i].count(name)) else name for i, name in enumerate(names)}


def links(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def quoted(pattern):
    for page in PAGES:
        for span in re.findall(r"`([^`]+)`", prose(page)):
            if found := re.match(pattern, span):
                yield page.name, found[1]


def test_links_and_anchors_resolve():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_each_page():
    assert set(ROOT.glob("docs/*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_paths_exist(stage):
    """They are in the checkout or under the prefix. Capitals mark a placeholder."""
    paths = list(quoted(rf"((?:{FOLDERS})/[a-z0-9_./*-]*)(?:\s|$)"))
    assert len(paths) > 30
    assert [each for each in paths if not [*ROOT.glob(each[1]), *stage.glob(each[1])]] == []


def test_make_has_the_targets():
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    named = list(quoted(r"make ([a-z][\w-]*)"))
    assert named
    assert [each for each in named if each[1] not in targets] == []


def test_our_manuals_exist(stage):
    named = {
        (path.name, f"man{section}/{name}.{section}")
        for path in PAGES + MANUALS
        for name, section in re.findall(
            r"\b((?:lib)?(?:anycall|fastcall)[\w-]*) ?\((\d)\)", from_roff(path.read_text())
        )
    }
    assert named
    assert {each for each in named if not (stage / "share/man" / each[1]).exists()} == set()


def test_the_readme_counts_the_allowed_calls():
    table = (ROOT / "include/anycall/syscalls.def").read_text()
    count = len(re.findall(r"^ANYCALL_SYSCALL", table, re.M))
    assert f"| {count}, synchronous |" in (ROOT / "README.md").read_text()
