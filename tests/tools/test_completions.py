# SPDX-License-Identifier: MIT
"""The help text and the completions name the same options."""

import re

import pytest
from tools.harness import DU, MAGIC, output


def long_options(text):
    return set(re.findall(r"--[a-z][a-z0-9-]+", text))


@pytest.mark.parametrize("tool", [DU, MAGIC])
def test_every_option_is_everywhere(stage, tool):
    options = long_options(output(tool, "--help").decode())
    assert options == long_options((stage / f"share/zsh/site-functions/_{tool}").read_text())
    fish = (stage / f"share/fish/vendor_completions.d/{tool}.fish").read_text()
    assert options == {f"--{name}" for name in re.findall(r" -l (\S+)", fish)}
    assert options == {word.rstrip("=") for word in complete(stage, tool, "--")}


def complete(stage, tool, *words):
    script = f"""source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                 _{tool.replace("-", "_")} "$1"; printf '%s\\n' "${{COMPREPLY[@]}}" """
    source = stage / "share/bash-completion/completions" / tool
    return output("bash", "-c", script, source, tool, *words).decode().split()


def test_bash_completes_values(stage):
    assert complete(stage, MAGIC, "--type", "elf,z") == ["elf,zip", "elf,zstd"]
    assert complete(stage, MAGIC, "--type", "=", "pn") == ["png"]
    assert complete(stage, DU, "--time-style", "=", "l") == ["long-iso"]
