# SPDX-License-Identifier: MIT
"""docs/performance.md is what scripts/bench makes of the recorded run."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))
from bench.harness import figures, jobs, page  # noqa: E402

RECORD = ROOT / "docs/performance/run.json"
HEADINGS = ["Core", "io_uring", "Compiler", "Tools", "Bypass", "Fastcalls", "Profiler", "Guests"]


@pytest.fixture
def run():
    return json.loads(RECORD.read_text())


def bench(*arguments):
    return subprocess.run([ROOT / "scripts/bench", *arguments], capture_output=True, text=True)


def test_the_page_is_that_of_the_recorded_run(run):
    assert page.render(run) == (ROOT / "docs/performance.md").read_text(), "scripts/bench --render"


def test_every_figure_is_on_the_page_with_its_unit_machine_and_method(run):
    text = " ".join(page.render(run).split()).lower()
    shown = re.findall(r"^@(?:table|grid|caption) (\S+)", page.TEMPLATE.read_text(), re.MULTILINE)
    assert set(run["jobs"]) <= set(jobs.JOBS)
    for name, table in page.tables_of(run).items():
        assert name in shown
        for figure in table:
            for key in ("unit", "machine", "method"):
                assert figure[key] and figure[key].lower() in text, figure


def test_a_run_without_figures_keeps_the_headings_and_invents_nothing():
    text = page.render({"jobs": {}})
    assert re.findall(r"^## (.*)", text, re.MULTILINE) == HEADINGS
    assert page.ABSENT in text and "| Ours |" not in text and ".svg" not in text


@pytest.mark.parametrize(("value", "missed"), [(40, False), (40.1, True)])
def test_a_missed_goal_is_named_at_the_top_and_in_its_row(value, missed):
    figure = figures.Table("calls", "ns", "a PC", "timed").row("x", value, "y", 100, "at most 0.4×")
    text = page.render({"jobs": {"core/paper": {"date": "", "commit": "", "figures": [figure]}}})
    assert f"**{int(not missed)} of 1 goals are met.**" in text
    assert ("- [Core](#core). X: 40.1 ns against 100 for y." in text) == missed
    assert ("| 0.401 | **Missed:** at most 0.4× |" in text) == missed


@pytest.mark.parametrize(
    ("goal", "met", "missed"),
    [
        ("at most 1,000", 1000, 1001),
        ("under 1.5", 1.49, 1.5),
        ("at most 2.5×", 500, 501),
        ("under 1×", 199, 200),
        ("at most 1/40", 5, 5.1),
        ("at most 2 more", 202, 203),
        ("at least 150 fewer", 50, 51),
        ("at most 20 and at most 1/11", 18, 19),
        ("at most 15 and at most 1/11", 15, 16),
    ],
)
def test_goals(goal, met, missed):
    assert not figures.is_missed({"goal": goal, "value": met, "peer_value": 200})
    assert figures.is_missed({"goal": goal, "value": missed, "peer_value": 200})


def test_a_goal_that_cannot_be_tested_is_an_error():
    with pytest.raises(ValueError, match='"fast" is no goal'):
        figures.is_missed({"goal": "at most 1 and fast", "value": 2, "peer_value": 1})


@pytest.mark.parametrize(
    ("leads", "expected"),
    [([1, 2, 3], 10), ([-3, -1, 3], 25), ([-4, -3, -2], 80), ([-1, -2, -3], None)],
)
def test_break_even_points(leads, expected):
    crossing = runpy.run_path(str(ROOT / "bench/core/run"))["crossing"]
    assert crossing([10, 20, 40], leads) == expected


def test_bad_input_is_refused_before_anything_is_written(obj, tmp_path):
    assert 'no part is named "cor"' in bench(obj.parent, "cor", "--docs", tmp_path).stderr
    assert "holds no build" in bench(tmp_path, "--docs", tmp_path).stderr
    assert not list(tmp_path.iterdir())
    record = tmp_path / "performance/run.json"
    record.parent.mkdir()
    record.write_text("[")
    assert "is no record of a run" in bench(obj.parent, "core", "--docs", tmp_path).stderr
    assert record.read_text() == "["


@pytest.mark.slow
def test_one_part_replaces_only_its_figures_and_the_plots_repeat(run, obj, tmp_path):
    folder = tmp_path / "performance"
    folder.mkdir()
    shutil.copy(RECORD, folder)
    plots = []
    for arguments in ("--render", "compiler/call"):
        done = bench(obj.parent, arguments, "--docs", tmp_path)
        assert done.returncode == 0, done.stderr
        plots.append({path.name: path.read_bytes() for path in folder.glob("*.svg")})
    assert plots[0] == plots[1]
    assert plots[0].keys() == {path.name for path in RECORD.parent.glob("*.svg")} != set()
    for svg in plots[0].values():
        assert len(svg) < 100_000 and ElementTree.fromstring(svg).tag.endswith("svg")

    merged = json.loads((folder / "run.json").read_text())
    assert (tmp_path / "performance.md").read_text() == page.render(merged)
    assert merged["jobs"].pop("compiler/call") != run["jobs"].pop("compiler/call", None)
    assert merged == run
