# SPDX-License-Identifier: MIT
"""What `make deb` puts in the packages."""

import pytest
from install.support import run

pytestmark = pytest.mark.slow

UNIT = "lib/systemd/system/anycalld.service"


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    """Has a directory for each package."""
    place = tmp_path_factory.mktemp("packages")
    for name, path in packages.items():
        run(["dpkg-deb", "--extract", path, place / name])
    return place


def names(directory, pattern):
    return {path.name.removesuffix(".gz") for path in directory.glob(pattern)}


def test_each_part_has_its_package(unpacked):
    parts = {
        "anycall-dkms": "usr/src/anycall-*/dkms.conf",
        "libanycall0": "usr/lib/libanycall.so.0",
        "libanycall-dev": "usr/lib/*/pkgconfig/libanycall.pc",
        "anycall-cc": "usr/bin/anycall-cc",
        "anycall-tools": "usr/bin/anycall-du",
        "anycalld": "usr/bin/anycalld",
    }
    assert names(unpacked, "*") == parts.keys()
    for package, pattern in parts.items():
        assert names(unpacked / package, pattern), package


def test_each_program_comes_with_its_manual(unpacked):
    programs = list(unpacked.glob("*/usr/bin/*"))
    assert len(programs) == 5
    for program in programs:
        assert names(program.parents[1], f"share/man/man[18]/{program.name}.?.gz"), program


def test_only_the_manuals_of_unpackaged_programs_are_left_out(unpacked, root):
    left_out = names(root, "man/*/*") - names(unpacked, "*/usr/share/man/*/*")
    assert left_out == {"anycall-vm.1", "fastcall-cc.1"}


@pytest.mark.parametrize(
    "staged, packaged",
    [
        ("bash-completion/completions", "bash-completion/completions"),
        ("fish/vendor_completions.d", "fish/vendor_completions.d"),
        ("zsh/site-functions", "zsh/vendor-completions"),
    ],
)
def test_completions_are_where_debians_shells_look(unpacked, stage, staged, packaged):
    wanted = names(stage, f"share/{staged}/*")
    assert wanted and names(unpacked, f"*/usr/share/{packaged}/*") == wanted


def test_the_udev_rule_comes_with_the_module(unpacked):
    (rules,) = unpacked.glob("anycall-dkms/**/udev/rules.d/*.rules")
    assert 'KERNEL=="anycall"' in rules.read_text()


def test_the_unit_is_hardened(unpacked):
    (unit,) = unpacked.glob(f"anycalld/**/{UNIT}")
    # The scale is of exposure, from 0 to 100. A unit with no restrictions has 96.
    run(["systemd-analyze", "security", "--offline=true", "--threshold=25", unit])


def test_the_licence_of_what_is_linked_in_is_given(packages, unpacked):
    field = run(["dpkg-deb", "--field", packages["anycall-tools"], "Built-Using"]).stdout
    assert field.startswith("capstone (= ")
    assert names(unpacked, "anycall-tools/usr/share/doc/*/copyright.capstone*")
