# SPDX-License-Identifier: MIT
"""Splits a sample into commands, and judges what they did by what the page says."""

import re
import subprocess
from dataclasses import dataclass, field

END = "\x1e"
# A command that stops reading early, such as head, is no failure.
SUCCESS = ("0", "141")
FIGURE = r"0x[0-9a-f]+|\d+(?:[.,]\d+)*(?: ?(?:[nµm]?s|[KMG])\b)?"


@dataclass
class Command:
    text: str
    # The lines that the page shows as its output.
    shown: list[str] = field(default_factory=list)


def is_complete(text):
    parsed = subprocess.run(["bash", "-n"], input=text, text=True, capture_output=True)
    return not (text.endswith("\\\n") or parsed.returncode or parsed.stderr)


def commands(sample):
    found, text = [], ""
    for line in sample.text.splitlines(keepends=True):
        if sample.language == "console" and not text:
            if not line.startswith("$ "):
                assert found, f'{sample}: a console block starts with "$ "'
                found[-1].shown.append(line)
                continue
            line = line[2:]
        text += line
        if is_complete(text):
            if not re.fullmatch(r"\s*(#.*\n)?", text):
                found.append(Command(text))
            text = ""
    assert not text, f"{sample}: the shell cannot parse\n{text}"
    return found


def script(steps):
    """One shell runs them all, and prints each one's status after its output."""
    return "set -o pipefail; exec 2>&1\n" + "".join(
        f'{{ {step.text}}}; printf "{END}%d{END}" $?\n' for step in steps
    )


def shape(text):
    """Times, sizes, the bars that show them and a source's directory differ from run to run."""
    text = re.sub(r"\S*/(?=[\w.]+\.c:)", "", text)
    return " ".join(re.sub(r"\bN\b|█+|" + FIGURE, "N", text).split())


def shows(shown, output):
    """Three dots stand for any text."""
    expected = "".join(shape(line) + "\n" for line in shown if line.strip())
    pattern = ".*".join(map(re.escape, expected.split("...")))
    printed = "".join(shape(line) + "\n" for line in output.splitlines() if line.strip())
    return re.fullmatch(pattern, printed, re.S)


def says(phrase, output):
    """Its numbers must match, unless they are written as N."""
    return re.search(re.sub(r"\bN\b", r"\\d+", re.escape(phrase)), output)


def judge(sample, steps, transcript):
    *parts, rest = transcript.split(END)
    for step, output, status in zip(steps, parts[::2], parts[1::2], strict=False):
        story = f"{sample}: {step.text}ended with {status} after printing\n{output[-4000:]}"
        assert status in SUCCESS, story
        assert not step.shown or shows(step.shown, output), f"{story}\nbut the page shows otherwise"
        for comment in re.findall(r"\s# (.*)", step.text):
            for phrase in re.findall(r'"(.*?)"', comment):
                assert says(phrase, output), f"{story}\nbut its comment promises {phrase!r}"
    assert len(parts) == 2 * len(steps), f"{sample}: the shell ended early:\n{rest}"
    for phrase in re.findall(r"[Tt]his says `(.*?)`", " ".join(sample.prose.split())):
        assert says(phrase, transcript), f"{sample}: no {phrase!r} in\n{transcript[-4000:]}"
