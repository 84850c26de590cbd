"""Which checkpoints resume."""

import json
from functools import cache

import msgspec
import numpy as np
import pytest
import safetensors.torch

import novapose as nv
from novapose.core.camera import intrinsics
from novapose.io.formats.checkpoint import CHECKPOINT, read_checkpoint
from novapose.io.outputs.folder import Outputs
from novapose.neural.distillation.recipe import recipes
from tests.exact_priors import exact_inputs
from tests.scenes import STORED

TINY = {"render_size": 8, "resolution": 16, "batch": 1}
# What the release, a0d27eb, wrote for `block()` with the prompt "a block", seed 0 and a grid of 16.
RELEASED = {
    "zero123": "1ad6fe6b1104a98766adc138ee8e623f3e2c63236c10f176261e124412e351bd",
    "stable-zero123": "74be05722daaabd38a4fb9e56fc0227b25b8c42bee8eae765719fd65706e8f78",
    "magic123": "eb7d5a326fc05e6451d9a02e11785562bcd535375b585209b926f775c08d993a",
    "dreamfusion-sd": "af51aa32e47cc1aef1ede8a59581be8f956281f65adc44851ff9c4f9c1d36f2f",
    "dreamfusion-if": "f85349016e24e22052d4194f5a38dfd851774aed53358980325fc4e7016a5cde",
}


def block(left=44, depth=False):
    mask = np.zeros((96, 128), bool)
    mask[30:70, left:84] = True
    rgb = np.where(mask[..., None], np.uint8([200, 60, 40]), np.uint8(255))
    return nv.Frame(rgb, np.where(mask, 0.5, 0.6) if depth else None, intrinsics(150, 150, 63.5, 47.5)), mask


@cache
def priors(method):
    return {name: value for name, value in exact_inputs(method)[1].items() if name.endswith("prior")}


def generated(folder, method="zero123", view=None, prompt="a block", **options):
    """The header of the checkpoint that it leaves."""
    nv.generate(method, *view or block(), prompt=prompt, work=folder, **priors(method), **TINY | options)
    return read_checkpoint(folder / CHECKPOINT)[2]


def store(folder, content):
    Outputs(folder, "generate", [CHECKPOINT]).write(CHECKPOINT, content)


@pytest.mark.parametrize("method", RELEASED)
def test_a_released_checkpoint_resumes_and_becomes_version_2(tmp_path, method):
    """If a change to a recipe or to the cutout fails this, version 1 needs a copy of the old one."""
    header = {"version": 1, "inputs": RELEASED[method], "grid": 16, "bound": 1.0, "steps": 7, "seconds": 1.5}
    tensors = safetensors.torch.load_file(STORED / "checkpoint-v1.safetensors")
    store(tmp_path, safetensors.torch.save(tensors, {"novapose": json.dumps(header)}))
    with pytest.raises(nv.InputError, match="another image"):
        generated(tmp_path, method, steps=7, seed=1)
    resumed = generated(tmp_path, method, steps=7)
    assert (resumed.version, resumed.steps, resumed.seconds) == (2, 7, 1.5)


def test_a_checkpoint_of_format_version_2_with_depth_resumes(tmp_path):
    store(tmp_path, (STORED / "checkpoint-v2.safetensors").read_bytes())
    resumed = generated(tmp_path, view=block(depth=True), steps=2)
    assert resumed.seconds == read_checkpoint(STORED / "checkpoint-v2.safetensors")[2].seconds  # no step was redone
    assert resumed.metres_per_unit == pytest.approx(0.1, rel=0.5)


def test_only_the_settings_that_made_a_field_tie_it_down(tmp_path, monkeypatch):
    generated(tmp_path, steps=1, grid=16)
    for change in ({"seed": 1}, {"view": block(50)}, {"elevation": 20}, {"grid": 24}, {"method": "stable-zero123"}):
        with pytest.raises(nv.InputError, match="another image"):
            generated(tmp_path, steps=2, **change)
    monkeypatch.setitem(recipes(), "zero123", msgspec.structs.replace(recipes()["zero123"], steps=700))
    resumed = generated(tmp_path, prompt="unread", text_model="unused", steps=2, threshold=4, batch=2)
    assert (resumed.steps, resumed.grid) == (2, 16)
