"""Caches that are damaged or cannot be written."""

import importlib.util
import sys

import numpy as np
import pytest

from novapose import Model
from novapose.core import jit
from novapose.evaluation.simulation.shapes import box


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Makes the same kernel anew, as each new process does."""
    monkeypatch.setenv("NOVAPOSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(jit, "source_stamp", lambda module: "stamp")
    (tmp_path / "sample.py").write_text("def triple(x):\n    return 3 * x\n")
    spec = importlib.util.spec_from_file_location("sample", tmp_path / "sample.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setitem(sys.modules, "sample", module)
    return lambda: jit.kernel(module.triple)


def emptied(data):
    return b""


def cut(data):
    return data[: len(data) // 2]


def zeroed(data):
    return data[:600] + bytes(400) + data[1000:]


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("damage", [emptied, cut, zeroed])
def test_a_damaged_kernel_costs_one_compilation(fresh_kernel, tmp_path, suffix, damage):
    fresh_kernel()(1)
    (path,) = tmp_path.rglob(f"*{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    second, third = fresh_kernel(), fresh_kernel()
    assert (second(2), third(3)) == (6, 9) and third.stats.cache_hits


def test_kernels_and_models_need_no_cache(fresh_kernel, tmp_path):
    (tmp_path / "cache").touch()
    assert fresh_kernel()(2) == 6 and not list(tmp_path.rglob("*.nbi"))
    assert len(Model.prepare_whole(box((0.1, 0.02, 0.01)), 0).symmetry.discrete) == 3


def test_a_damaged_model_is_prepared_again(tmp_path, monkeypatch):
    monkeypatch.setenv("NOVAPOSE_CACHE", str(tmp_path))
    mesh = box((0.1, 0.02, 0.01))
    surfels = Model.prepare_whole(mesh, 0).fine.surfels
    (path,) = tmp_path.rglob("*.npz")
    for damage in (emptied, cut, zeroed):
        path.write_bytes(damage(path.read_bytes()))
        np.testing.assert_array_equal(Model.prepare_whole(mesh, 0).fine.surfels, surfels)
