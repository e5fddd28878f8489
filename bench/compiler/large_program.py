# SPDX-License-Identifier: MIT
"""Writes a seeded C program of any length, all of which one marked function reaches."""

import random

HEAD = """\
#include <anycall.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
struct item { struct item *next; unsigned weight; char name[20]; };
static unsigned long table[64];
"""

TAIL = """\
ANYCALL unsigned long start(struct item *items, unsigned long x)
{{
    return f0(items, x, 3);
}}
int main(int argc, char **argv)
{{
    struct item items[3] = {{ {{ items + 1, 5, "one" }}, {{ items + 2, 9, "two" }},
                             {{ 0, 2, "/" }} }};
    printf("%lx\\n", start(items, argc + !argv));
}}
"""

STATEMENTS = [
    """\
    for (struct item *p = items; p; p = p->next)
        if (p->weight > {small})
            x += p->weight * {large};
        else
            p->weight += x & 3;
""",
    """\
    switch ((x >> {small}) % 5) {{
    case 0: x ^= {large}; break;
    case 1: x += table[x % 64]; break;
    case 3: table[{small}] += x; break;
    default: x = x * 33 + {small};
    }}
""",
    """\
    for (int i = 0; i < 16; i++) {{
        text[i] = 'a' + (x >> i) % {small};
    }}
    text[x % 16] = 0;
    x += strlen(text) + (strcmp(text, items->name) < 0);
""",
    """\
    if (stat(items[x % 3].name, &st) == 0 && S_ISDIR(st.st_mode))
        x += {large};
    else if (x & {small})
        x -= getpid() > 0;
""",
    """\
    for (unsigned long i = 0; i < x % 4; i++)
        for (int j = depth; j < {small}; j++) {{
            if ((x ^ j) % 7 == 0)
                continue;
            x += table[(i + j) % 64] / (j + 1);
        }}
""",
    """\
    x = x > {large} ? x / {small} + {large} : x << 9;
    if (x % 3 == 1 || (x & 64 && depth > 1))
        items->weight = x % 17;
""",
]
SIGNATURE = "static unsigned long f{}(struct item *items, unsigned long x, int depth)"
LINES_PER_FUNCTION = 50


def function(index: int, count: int, generator: random.Random) -> str:
    text = SIGNATURE.format(index) + "\n{\n    struct stat st;\n    char text[16];\n"
    while text.count("\n") < LINES_PER_FUNCTION - 6:
        small, large = generator.randrange(2, 20), generator.randrange(1 << 30)
        text += generator.choice(STATEMENTS).format(small=small, large=large)
    for callee in (2 * index + 1, 2 * index + 2):
        if callee < count:
            text += f"    x ^= f{callee}(items, x + 1, (depth + 1) % 4);\n"
    return text + "    return x;\n}\n"


def large_program(lines: int) -> str:
    generator = random.Random(lines)
    count = -(-lines // LINES_PER_FUNCTION)
    declarations = "".join(SIGNATURE.format(index) + ";\n" for index in range(count))
    bodies = "".join(function(index, count, generator) for index in range(count))
    return HEAD + declarations + bodies + TAIL.format()
