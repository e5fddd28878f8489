# SPDX-License-Identifier: MIT
"""Fills performance.md.in from a recorded run. These lines of it are replaced:

@summary            the run's date, and the goals that it missed
@table PART/NAME    one figure to a row
@grid PART/NAME A|B one name to a row, and a column for each peer; A and B head the first two
@caption PART/NAME  only the unit, machine and method
@plot NAME TEXT     NAME.svg, from plots.py
"""

import re
import textwrap
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from .figures import Figure, is_missed

TEMPLATE = Path(__file__).with_name("performance.md.in")
ABSENT = "*Not measured in this run.*"
# The table whose figures each plot draws.
PLOTS = {"anycall-paper": "core/paper", "fastcall-paper": "fastcall/calls"}

Run = dict[str, Any]


def tables_of(run: Run) -> dict[str, list[Figure]]:
    tables: dict[str, list[Figure]] = {}
    for job, result in run["jobs"].items():
        for figure in result["figures"]:
            tables.setdefault(f"{job.split('/')[0]}/{figure['table']}", []).append(figure)
    return tables


def number(value: float | None) -> str:
    if value is None:
        return "never"
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def amount(figure: Figure, key: str, with_unit: bool) -> str:
    if figure[key] is None or not with_unit:
        return number(figure[key])
    return number(figure[key]) + ("×" if figure["unit"] == "x" else f" {figure['unit']}")


def ratio(figure: Figure) -> str:
    if not figure["value"] or not figure.get("peer_value"):
        return ""
    quotient = figure["value"] / figure["peer_value"]
    if quotient < 0.12:
        return f"1/{number(1 / quotient)}"
    # A narrow result must not be rounded to look like its goal.
    bound = re.search(r"([\d.]+)×", figure.get("goal") or "")
    places = 3 if bound and abs(quotient - float(bound[1])) < 0.01 else 2
    return f"{quotient:.{places}f}"


def label(figure: Figure) -> str:
    text: str = figure.get("label") or figure["name"]
    return text[0].upper() + text[1:]


def distinct(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def wrap(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def markdown(header: list[str], rows: list[list[str]], numeric: Iterable[int]) -> str:
    """Leaves out the columns that are empty."""
    rule = ["--:" if i in numeric else "---" for i in range(len(header))]
    kept = [i for i in range(len(header)) if any(row[i] for row in rows)]
    return "\n".join(
        "| " + " | ".join(row[i].replace("|", r"\|") for i in kept) + " |"
        for row in (header, rule, *rows)
    )


def has_one_unit(figures: list[Figure]) -> bool:
    return len({figure["unit"] for figure in figures}) == 1


def caption(figures: list[Figure]) -> str:
    machines = "; ".join(distinct(figure["machine"] for figure in figures))
    methods = (text[0].upper() + text[1:] for text in distinct(f["method"] for f in figures))
    unit = f"Unit: {figures[0]['unit']}. " if has_one_unit(figures) else ""
    return wrap(f"{unit}Machine: {machines}. {'. '.join(methods)}.")


def table(figures: list[Figure]) -> str:
    units, rows = not has_one_unit(figures), []
    for name, group in groupby(figures, label):
        for index, figure in enumerate(group):
            goal = figure.get("goal") or ""
            rows.append(
                [
                    "" if index else name,
                    amount(figure, "value", units),
                    figure.get("peer") or "",
                    amount(figure, "peer_value", units) if figure.get("peer") else "",
                    ratio(figure),
                    f"**Missed:** {goal}" if is_missed(figure) else goal,
                ]
            )
    header = ["Figure", "Ours", "Peer", "Peer's", "Ratio", "Goal"]
    return f"{markdown(header, rows, (1, 3, 4))}\n\n{caption(figures)}"


def grid(figures: list[Figure], first: str, ours: str) -> str:
    units, rows = not has_one_unit(figures), []
    header = [first, ours, *distinct(figure["peer"] for figure in figures)]
    for name, group in groupby(figures, label):
        row = list(group)
        peers = (amount(figure, "peer_value", units) for figure in row)
        rows.append([name, amount(row[0], "value", units), *peers])
    return f"{markdown(header, rows, range(1, len(header)))}\n\n{caption(figures)}"


def misses(run: Run) -> list[str]:
    """One line of Markdown for each, in the page's order."""
    tables, lines, heading = tables_of(run), [], ""
    for line in TEMPLATE.read_text().splitlines():
        if line.startswith("## "):
            heading = line[3:]
        for figure in tables.get(line[7:], []) if line.startswith("@table ") else []:
            if is_missed(figure):
                result = amount(figure, "value", True)
                if figure.get("peer"):
                    result += f" against {number(figure['peer_value'])} for {figure['peer']}"
                where = f"[{heading}](#{heading.lower()})"
                lines.append(f"- {where}. {label(figure)}: {result}. Goal: {figure['goal']}.")
    return lines


def summary(run: Run) -> str:
    jobs = run["jobs"].values()
    stamps = distinct(f"{job['date']} at commit `{job['commit']}`" for job in jobs)
    sentences = [f"Measured on {' and '.join(stamps)}."] if stamps else []
    if timed := [job for job in jobs if "cpus" in job]:
        available = sum(job["cpus"] * job["seconds"] for job in timed) or 1
        share = sum(job["others_cpu_seconds"] for job in timed) / available
        sentences.append(f"While times were taken, other work used {share:.0%} of the CPUs.")
    goals = sum(bool(figure.get("goal")) for job in jobs for figure in job["figures"])
    missed = misses(run)
    sentences.append(f"**{goals - len(missed)} of {goals} goals are met.**")
    if not missed:
        return wrap(" ".join(sentences))
    return wrap(" ".join([*sentences, "These are missed:"])) + "\n\n" + "\n".join(missed)


def render(run: Run) -> str:
    tables = tables_of(run)

    def fill(line: str) -> str:
        if line == "@summary":
            return summary(run)
        if not line.startswith("@"):
            return line
        kind, name, *rest = line.split(maxsplit=2)
        figures = tables.get(PLOTS.get(name, name))
        if kind == "@plot":
            return f"![{rest[0]}](performance/{name}.svg)" if figures else ""
        if not figures:
            return ABSENT
        if kind == "@caption":
            return caption(figures)
        return grid(figures, *rest[0].split("|")) if kind == "@grid" else table(figures)

    return "".join(f"{fill(line)}\n" for line in TEMPLATE.read_text().splitlines())
