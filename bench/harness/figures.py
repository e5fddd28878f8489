# SPDX-License-Identifier: MIT
"""Figures and their goals.

A goal is written as the page shows it, so what a reader sees is what was tested. It is one or
more of these, joined by " and ":

    at most 20, under 20            the value itself
    at most 0.4×, at most 1/40      the value divided by the peer's
    at most 2 more                  the value less the peer's
    at least 150 fewer              the peer's less the value
"""

import json
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Figure = dict[str, Any]
Step = Callable[[Path], Iterable[Figure]]

INSTRUCTIONS = "guest instructions"
NUMBER = r"(\d[\d,]*(?:\.\d+)?)"


@dataclass(frozen=True)
class Table:
    """Makes figures that stand together on the page, under "@table PART/name"."""

    name: str
    unit: str
    machine: str
    method: str

    def row(
        self,
        name: str,
        value: float | None,
        peer: str | None = None,
        peer_value: float | None = None,
        goal: str | None = None,
        **more: object,
    ) -> Figure:
        """`more` may hold a `label` to show for the name, a `unit`, or a `method`."""
        numbers = {"value": value, "peer_value": peer_value}
        return {
            "table": self.name,
            "name": name,
            "unit": self.unit,
            "peer": peer,
            **{key: number and round(number, 3) for key, number in numbers.items()},
            "goal": goal,
            "machine": self.machine,
            "method": self.method,
            **more,
        }


def holds(clause: str, value: float, peer: float) -> bool:
    forms: dict[str, Callable[[float], bool]] = {
        "at most N": lambda n: value <= n,
        "under N": lambda n: value < n,
        "at most N×": lambda n: value <= n * peer,
        "under N×": lambda n: value < n * peer,
        "at most 1/N": lambda n: value * n <= peer,
        "at most N more": lambda n: value - peer <= n,
        "at least N fewer": lambda n: peer - value >= n,
    }
    for form, test in forms.items():
        if match := re.fullmatch(form.replace("N", NUMBER), clause):
            return test(float(match[1].replace(",", "")))
    raise ValueError(f'"{clause}" is no goal: see bench/harness/figures.py')


def is_missed(figure: Figure) -> bool:
    clauses = figure["goal"].split(" and ") if figure.get("goal") else []
    return not all([holds(clause, figure["value"], figure["peer_value"]) for clause in clauses])


def print_figures(steps: dict[str, Step]) -> None:
    """The command line of a bench/PART/run."""
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(steps):
        sys.exit(f"usage: {sys.argv[0]} BUILD_DIR [{'|'.join(steps)}]...")
    build = Path(sys.argv[1]).resolve()
    if not (build / "stage/bin/anycall").exists():
        sys.exit(f'{sys.argv[0]}: {build} holds no build: run "make", and name its "build"')
    figures = [figure for name in sys.argv[2:] or steps for figure in steps[name](build)]
    print(json.dumps(figures, indent=1))
