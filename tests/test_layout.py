"""What import-linter cannot check of the layout."""

import importlib
import re
import tomllib

import novapose as nv
from novapose.core.jit import LAYERS
from tests.scenes import ROOT

SOURCE = ROOT / "src" / "novapose"


def test_the_kernel_cache_knows_the_layers_that_are_enforced():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    assert contract["layers"] == list(reversed(LAYERS))


def test_public_names_live_outside_the_command():
    homes = {getattr(nv, name).__module__.split(".")[1] for name in nv.__all__}
    assert homes <= set(LAYERS) - {"app", "io"}


def test_every_threshold_is_read():
    texts = [path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py")]
    unread = []
    for path in SOURCE.rglob("thresholds.py"):
        module = importlib.import_module(".".join(path.relative_to(SOURCE.parent).with_suffix("").parts))
        for name, record in vars(module).items():
            if name.isupper():
                read = set(re.findall(r"\.(\w+)", "".join(text for text in texts if name in text)))
                unread += [f"{name}.{field}" for field in record._fields if field not in read]
    assert not unread
