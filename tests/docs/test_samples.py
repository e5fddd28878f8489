# SPDX-License-Identifier: MIT
"""Runs each page's commands as they are written, in order, and lets no sample go untested.

host/ and guest/ hold stand-ins for the few commands that cannot run for real.
"""

import re

import pytest
from docs.samples import ROOT, Sample, all_samples, claimed, displayed, fenced, runnable
from service import need_root

from docs import shell

pytestmark = pytest.mark.unsanitized

ADVICE = """
No test covers the samples above. For each, do one of these:
- If it is commands, fence it as sh or console. It then runs, with no more to do.
- Start it with /* NAME.c */, and show the commands that build it.
- Make it an excerpt of a file in examples/, which other tests run.
- Write a test that fetches it with sample("PAGE", "words in it"), from docs.samples.
"""


def needs_guest(sample):
    return re.search(r"\bsudo (?!anycall profile )|\bsystemctl |\banycalld ", sample.text)


def is_slow(sample):
    return needs_guest(sample) or re.search(r"anycall-vm |make demo|pytest", sample.text)


def repeats_a_page(sample):
    """A manual's example need not start its guests a second time."""

    def lines(text):
        return {line.partition(" # ")[0].strip() for line in text.splitlines()}

    pages = [each for each in runnable() if each.page.endswith(".md")]
    return sample not in pages and any(lines(sample.text) <= lines(each.text) for each in pages)


def pages():
    wanted = [each for each in runnable() if not repeats_a_page(each)]
    for page in dict.fromkeys(each.page for each in wanted):
        samples = [each for each in wanted if each.page == page]
        marks = [pytest.mark.slow] if any(map(is_slow, samples)) else []
        yield pytest.param(samples, id=page, marks=marks)


@pytest.mark.parametrize("samples", list(pages()))
def test_commands(request, samples, scratch, terminal):
    for each in all_samples():
        if each.page == samples[0].page and each.file:
            (scratch / each.file).write_text(each.text)
    for each in samples:
        steps = shell.commands(each)
        if needs_guest(each):
            transcript = request.getfixturevalue("administered")(shell.script(steps))
        else:
            if "sudo " in each.text:
                need_root()
            transcript = terminal(shell.script(steps), check=False)
        shell.judge(each, steps, transcript)


def is_excerpt(sample):
    def words(text):
        return " ".join(re.sub(r"/\*.*?\*/", "", text, flags=re.S).split())

    sources = ROOT.glob("examples/**/*.c")
    return any(words(sample.text) in words(path.read_text()) for path in sources)


def is_used(sample):
    commands = [each.text for each in runnable() if each.page == sample.page]
    return sample.file and any(sample.file in text for text in commands)


def test_every_sample_has_a_test():
    untested = [
        f"{each}: {each.text.splitlines()[0]}"
        for each in all_samples()
        if not (each in runnable() or each in claimed() or is_used(each) or is_excerpt(each))
    ]
    assert not untested, "\n".join([*untested, ADVICE])


def test_every_form_of_sample_is_found():
    page = "# A\n```sh\na\n```\n- item\n  ```\n  b\n  ```\n~~~c\n```\n~~~\n"
    found = [(each.line, each.language, each.text) for each in fenced("a.md", page)]
    assert found == [(2, "sh", "a\n"), (6, "", "b\n"), (9, "c", "```\n")]
    manual = ".SH SYNOPSIS\n.nf\na\n.fi\n.SH JSON\n.EX\n{}\n.EE\n.SH EXAMPLES\n.nf\nb \\-c\n.fi\n"
    found = [(each.language, each.text) for each in displayed("a.1", manual)]
    assert found == [("", "{}\n"), ("sh", "b -c\n")]


WRONG = [
    ("sh", "false && true\ntrue\n", "", "ended with 1"),
    ("sh", "false | cat\n", "", "ended with 1"),
    ("sh", "exit\ntrue\n", "", "ended early"),
    ("sh", "echo 'open\n", "", "cannot parse"),
    ("sh", 'echo 1 time # prints "N times"\n', "", "comment promises"),
    ("sh", "echo calls=2\n", "This\nsays `calls=1`.", "no 'calls=1'"),
    ("console", "$ echo 5 ms; echo more\n7 ms\n", "", "shows otherwise"),
    ("sh", "make no-such-target\n", "", "No rule"),
    ("sh", "bench/no-such-part/run build\n", "", "ended with 127"),
    ("sh", "sudo true\n", "", "belongs in a guest"),
]


def test_programs_that_a_sample_starts_get_the_real_make(terminal):
    assert terminal("echo 'x:; @echo made' | env make -f -") == "made\n"


def test_a_wrong_sample_fails(terminal):
    for language, text, prose, fault in WRONG:
        wrong = Sample("page.md", 1, language, text, prose)
        with pytest.raises(AssertionError, match=fault):
            steps = shell.commands(wrong)
            shell.judge(wrong, steps, terminal(shell.script(steps), check=False))
