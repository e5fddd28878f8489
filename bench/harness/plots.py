# SPDX-License-Identifier: MIT
"""Usage: python -m bench.harness.plots RUN_JSON. Draws the page's plots beside that file."""

import json
import sys
from pathlib import Path
from typing import Any

# Only the benchmarks' own environment has it.
from matplotlib import pyplot  # type: ignore[import-not-found, unused-ignore]

from .figures import Figure
from .page import PLOTS, number, tables_of

OURS, PEERS = "#0072b2", ("#d55e00", "#009e73", "#777777")
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "anycall",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def draw_curves(axes: Any, figure: Figure) -> None:
    curve = figure["curve"]
    for (name, values), colour in zip(curve["lines"].items(), (OURS, *PEERS), strict=False):
        # One value stands for a variant that does not depend on x.
        if len(values) == 1:
            axes.axhline(values[0], color=colour, label=name, linewidth=1)
        else:
            axes.plot(curve["x"], values, ".-", color=colour, label=name, linewidth=1)
    if curve["logarithmic"]:
        axes.set_xscale("log", base=2)
        axes.set_xticks([2**i for i in range(0, 10, 2)], [str(2**i) for i in range(0, 10, 2)])
    else:
        axes.set_ylim(bottom=0)
        axes.locator_params("x", nbins=5)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:,g}")
    if figure["value"] is not None and figure["value"] <= curve["x"][-1]:
        text = f"break-even: {number(figure['value'])}"
        axes.axvline(figure["value"], color="black", linestyle=":", linewidth=1, label=text)
    axes.set(title=curve["title"], xlabel=curve["x_label"], ylabel=curve["y_label"])
    axes.legend(fontsize=8, frameon=True, framealpha=1, edgecolor="white")


def anycall_paper(figures: list[Figure]) -> None:
    curves = [figure for figure in figures if "curve" in figure]
    _, panels = pyplot.subplots(1, len(curves), figsize=(9.6, 3))
    for axes, figure in zip(panels, curves, strict=True):
        draw_curves(axes, figure)


def fastcall_paper(figures: list[Figure]) -> None:
    costs: dict[str, dict[str, dict[str, float]]] = {}
    for figure in figures:
        bars = costs.setdefault(figure["workload"], {}).setdefault(figure["setting"], {})
        bars |= {"Fastcall": figure["value"], figure["peer"]: figure["peer_value"]}
    _, panels = pyplot.subplots(1, len(costs), figsize=(9.6, 2.8), sharey=True)
    for axes, (workload, settings) in zip(panels, costs.items(), strict=True):
        width = 0.9 / len(settings)
        for index, (setting, bars) in enumerate(settings.items()):
            places = [i + (index - (len(settings) - 1) / 2) * width for i in range(len(bars))]
            drawn = axes.bar(places, bars.values(), width, color=(OURS, *PEERS)[index])
            drawn.set_label(setting)
            axes.bar_label(drawn, fmt="%.0f", fontsize=6.5)
            axes.set_xticks(range(len(bars)), bars)
        axes.set_title(workload)
    panels[0].set_ylabel(f"{figures[0]['unit']} per call")
    panels[0].legend(fontsize=8, loc="upper left")


def main() -> None:
    record = Path(sys.argv[1])
    tables = tables_of(json.loads(record.read_text()))
    pyplot.switch_backend("svg")
    pyplot.rcParams.update(STYLE)
    for name, draw in {"anycall-paper": anycall_paper, "fastcall-paper": fastcall_paper}.items():
        path = record.with_name(f"{name}.svg")
        if PLOTS[name] in tables:
            draw(tables[PLOTS[name]])
            pyplot.savefig(path, metadata={"Date": None, "Creator": None})
        else:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
