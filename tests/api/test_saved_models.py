"""Saving and loading a model."""

import numpy as np
import pytest

import novapose as nv
from novapose.evaluation.simulation.shapes import turned
from novapose.io.formats.mesh_export import glb_bytes
from tests.scenes import STORED, view

CUP = turned([(0, 0), (0.035, 0), (0.042, 0.08), (0.038, 0.08), (0.032, 0.006), (0, 0.006)])


@pytest.mark.parametrize("exact", [True, False])
def test_a_saved_model_gives_the_same_poses(duck, duck_model, tmp_path, exact):
    model = duck_model if exact else nv.Model.from_view(*view(duck, -60)[:2])
    model.save(tmp_path / "duck.glb")
    loaded, (frame, mask, _) = nv.Model.load(tmp_path / "duck.glb"), view(duck, -20)
    assert (loaded.source, loaded.note) == (model.source, model.note) and np.array_equal(
        loaded.mesh.seen, model.mesh.seen
    )
    np.testing.assert_array_equal(*(nv.register(m, frame, mask).T_cam_obj for m in (model, loaded)))


def test_a_model_of_format_version_1_opens():
    model = nv.Model.load(STORED / "model-v1.glb")
    assert (model.source, model.note, model.seed, str(model.symmetry)) == ("learned", "A box.", 3, "2 equal poses")
    assert model.diameter == pytest.approx(0.13) and model.mesh.seen.tolist() == [0, 0.5, 1, 1] * 2
    assert (
        model.floor.tolist() == [0, 0, 1, 0.06] and model.T_cam_obj[2, 3] == 0.5 and model.T_obj_source[0, 0] == 0.001
    )


def test_other_files_are_not_taken_for_models(duck, tmp_path):
    for extras, cause in (
        ({"novapose": {"version": 99}}, "upgrade"),
        ({"novapose": {"version": 1}}, "damaged"),
        ({}, "plain mesh"),
    ):
        (tmp_path / "model.glb").write_bytes(glb_bytes(duck, extras))
        with pytest.raises(nv.InputError, match=cause):
            nv.Model.load(tmp_path / "model.glb")


def test_a_model_cannot_be_changed(duck_model):
    for name in ("mesh", "prepared"):
        with pytest.raises(AttributeError):
            setattr(duck_model, name, None)
