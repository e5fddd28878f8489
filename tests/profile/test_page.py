# SPDX-License-Identifier: MIT
"""The HTML report."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = """chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --window-size=1200,800"""

# Measures the graph, zooms, and leaves its findings in the title.
DRIVER = """<script>
const bar = (name) => [...flame.querySelectorAll("button")].find((b) => b.textContent == name);
const share = (name) => bar(name).getBoundingClientRect().width / flame.clientWidth;
const shares = () => [share("big_frame"), share("direct")];
const found = {whole: shares(), chosen: bar("direct").className};
found.stacked = bar("direct").getBoundingClientRect().top < bar("main").getBoundingClientRect().top;
bar("direct").click();
found.zoomed = shares();
bar("direct").dispatchEvent(new MouseEvent("mouseover", {bubbles: true}));
found.status = document.getElementById("status").textContent;
document.dispatchEvent(new KeyboardEvent("keydown", {key: "Escape"}));
found.reset = shares();
found.fetched = performance.getEntriesByType("resource").length;
found.row = document.querySelector("tbody b").textContent;
document.title = JSON.stringify(found);
</script>"""


def test_names_stay_text_in_every_report(profile, workload, tmp_path):
    program = tmp_path / os.fsdecode(b'<img src=x>"\x1b[2J\n\xff\xc3\xa9')
    shutil.copy(workload("direct", 0)[0], program)
    subprocess.run(["strip", program], check=True)
    result = profile([program, "direct", "5000"], "--html", cwd=tmp_path)
    page = (tmp_path / "anycall-profile.html").read_text()

    assert result["candidates"][0]["function"].startswith('<img src=x>"\x1b[2J\n\ufffdé+0x')
    shown = r'<img src=x>"\x1b[2J\x0a\xffé+0x'
    assert shown in result["table"] and "\x1b" not in result["table"]
    assert shown in html.unescape(page) and "<img" not in page
    assert not re.search(r"https?:|href=|url\(|<link|<script src", page)


@pytest.mark.slow
def test_the_flame_graph_in_a_browser(profile, workload, tmp_path):
    page = tmp_path / "page.html"
    profile(workload("ranked", 200_000), "--html", page)
    page.write_text(page.read_text() + DRIVER)
    command = [*CHROMIUM.split(), f"--user-data-dir={tmp_path}/browser"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    found = json.loads(html.unescape(re.search("<title>(.*)</title>", dom)[1]))

    assert found["whole"] == found["reset"] == pytest.approx([0.8, 0.2], abs=0.01)
    assert found["zoomed"] == pytest.approx([0, 1], abs=0.01)
    assert re.fullmatch(r"direct at .*workload.c:\d+: 50,000 calls, 20.0%", found["status"])
    assert (found["stacked"], found["fetched"]) == (True, 0)
    assert (found["chosen"], found["row"]) == ("recommended", "big_frame")
