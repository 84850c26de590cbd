"""The README's examples, run as they stand, and the manual's links."""

import pkgutil
import re
import shlex

from novapose.core.jit import LAYERS
from tests.scenes import ROOT


def test_the_examples_run(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    printed = [cli(*shlex.split(line, comments=True)) for line in re.findall(r"^novapose (.*)", text, re.MULTILINE)]
    assert "over 48 of 48 frames" in printed[0] and len(printed) > 3
    assert cli.json("eval", "poses", "novapose-demo", "novapose-demo/scene", "--anchor")["add_m_mean"] < 0.003
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert capsys.readouterr().out.count("ok") == 9


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings], (
                    page,
                    anchor,
                )


def test_the_architecture_names_real_code():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = re.findall(rf"`((?:{'|'.join(LAYERS)})(?:\.\w+)+)`", text)
    assert len(names) > 30 and all(pkgutil.resolve_name(f"novapose.{name}") for name in names)
    for path in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / path).exists() or (ROOT / "src" / "novapose" / path).exists(), path
