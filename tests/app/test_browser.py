"""Reports, opened offline in Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

PROBE = """<script>
addEventListener("load", async () => {
  const found = {}, button = [...document.querySelectorAll("button")].find(b => b.textContent == "Next");
  if (button) { button.click(); button.click(); found.caption = document.querySelector("output").textContent; }
  await new Promise(done => setTimeout(done, 1000));
  found.widths = [...document.images].map(image => image.naturalWidth);
  found.points = document.querySelector("polyline")?.points.length;
  found.markup = document.querySelectorAll("td b, td i, h2 b, figcaption i").length;
  document.title = "FOUND" + JSON.stringify(found);
});
</script>"""


def opened(report):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("Chromium is not installed")
    page = report.with_name("probe.html")
    page.write_text(report.read_text(encoding="utf-8").replace("</body>", PROBE + "</body>"), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={report.parent / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--virtual-time-budget=5000", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<title>FOUND(.*)</title>", dom)[1]))


def test_a_runs_report_steps_through_its_frames(cli, scene, tmp_path):
    for folder in ("rgb", "depth"):
        (scene / folder / "2.png").rename(scene / folder / "2 #<i>&.png")
    cli("run", scene, "--out", tmp_path / "out")
    found = opened(tmp_path / "out" / "report.html")
    assert found["caption"].startswith("2 #<i>&\nobject: ok") and found["widths"][0] == 320 and found["points"] == 12


def test_a_studys_report_stands_alone(cli, bop, tmp_path):
    (tmp_path / "study.toml").write_text('question = "rq3"\nobjects = [1]\ndata = "elsewhere"')
    cli("study", tmp_path / "study.toml", "--data", bop, "--out", tmp_path / "out")
    found = opened(shutil.move(tmp_path / "out" / "report.html", tmp_path / "alone.html"))
    assert len(found["widths"]) == 3 and min(found["widths"]) > 500 and found["markup"] == 0
