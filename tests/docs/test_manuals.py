# SPDX-License-Identifier: MIT
"""The manuals agree with the programs and the headers."""

import re
import subprocess

import pytest
from docs.samples import MANUALS, ROOT, from_roff

pytestmark = pytest.mark.unsanitized

COMMANDS = {
    "anycall.1": ["anycall", "anycall doctor", "anycall run", "anycall bench"],
    "anycall-bench-fastcall.1": ["anycall bench fastcall"],
    "anycall-bypass.1": ["anycall bypass"],
    "anycall-du.1": ["anycall-du"],
    "anycall-magic.1": ["anycall-magic"],
    "anycall-profile.1": ["anycall profile"],
    "anycall-vm.1": ["anycall-vm"],
    "anycalld.8": ["anycalld"],
    "fastcall-cc.1": ["fastcall-cc"],
}
OPTION = r"(?<![\w\"-])(--[a-z][a-z0-9-]+|-[A-Za-z0])\b"
USUAL = {"-h", "--help", "--version"}


def manual(name):
    return (ROOT / f"man/man{name[-1]}/{name}").read_text()


def help_of(command):
    return subprocess.check_output([*command.split(), "--help"], text=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_and_the_help_list_the_same_options(name):
    tags = from_roff("\n".join(re.findall(r"^\.TP\n(.*)", manual(name), re.M)))
    documented = set(re.findall(OPTION, tags.replace(r"\fP", " ")))
    text = "".join(map(help_of, COMMANDS[name]))
    columns = re.findall(r"^ {2,6}(-.*?)(?:  |$)", text, re.M)
    assert documented - USUAL == set(re.findall(OPTION, " ".join(columns))) - USUAL


def test_each_program_has_a_manual(stage):
    commands = re.findall(r"^  (\w+) ", help_of("anycall"), re.M)
    assert {f"anycall {name}" for name in commands} <= set(sum(COMMANDS.values(), []))
    assert {path.name for path in (stage / "bin").iterdir()} <= {path.stem for path in MANUALS}


def test_the_manual_describes_each_benchmark():
    names = set(help_of("anycall bench").split("Names:")[1].split()) - {"fastcall"}
    tags = from_roff(" ".join(re.findall(r"^\.TP\n(.*)", manual("anycall.1"), re.M)))
    assert names - set(tags.split()) == set()


def test_each_synopsis_declares_what_its_header_does(stage):
    """A prototype that differs from the header's is an error."""
    source = ""
    for path in MANUALS:
        if path.suffix == ".3" and path.name != "libanycall.3":
            synopsis = re.search(r"^\.nf\n(.*?)^\.fi", path.read_text(), re.M | re.S)[1]
            source += re.sub(r'^\.\w+|"', "", synopsis, flags=re.M)
    assert source.count(");") > 20
    command = ["cc", "-fsyntax-only", "-Werror", f"-I{stage}/include", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
