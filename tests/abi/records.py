# SPDX-License-Identifier: MIT
"""The records beside this file say what programs, scripts and stored files depend on.

Add a line to one when the ABI grows. To change or remove a line breaks something that exists.
"""

from pathlib import Path

HERE = Path(__file__).parent


def recorded(name):
    lines = (HERE / name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def assert_members(value, members):
    """`members` gives, for each type, the names that a JSON object must have of it."""
    types = {name: kind for kind, names in members.items() for name in names.split()}
    assert {name: type(value.get(name)) for name in types} == types
