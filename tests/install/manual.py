# SPDX-License-Identifier: MIT
"""The commands of docs/install.md, so that the tests run what the page says."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Manual:
    def __init__(self):
        blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/install.md").read_text())
        lines = "".join(blocks).replace("\\\n", "").splitlines()
        self.commands = {re.sub(r" +# .*", "", line) for line in lines}
        self.unused = set(self.commands)

    def __getitem__(self, pattern):
        """The one command that `pattern` finds."""
        found = [command for command in self.commands if re.search(pattern, command)]
        assert len(found) == 1, f"docs/install.md has {found} for {pattern!r}"
        self.unused.discard(found[0])
        return found[0]


def readme_example():
    """The README's function, as a program that prints its result for the arguments."""
    source = re.search(r"(?ms)^```c\n(.*?)^```", (ROOT / "README.md").read_text())[1]
    main = 'int main(int argc, char **argv) { printf("%ld\\n", total_size(argv + 1, argc - 1)); }\n'
    return source if " main(" in source else f"#include <stdio.h>\n{source}{main}"
