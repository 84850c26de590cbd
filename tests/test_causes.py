"""The user's mesh stands, and a refusal names the likeliest cause."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import novapose as nv
from novapose.geometry.transforms import scaling
from novapose.io.demo import frame_contents, instance_contents, scene_contents
from novapose.io.files import write_bytes
from novapose.simulate.scene import on_table, standing, viewpoint
from novapose.simulate.shapes import box, cylinder, printed
from novapose.simulate.spoil import occluded
from tests.scenes import boxed, grown, view


@pytest.fixture(scope="module")
def shelf(duck):
    """The toy among other things, whose edges show in depth and in colour."""
    others = [(printed(box((0.08, 0.1, 0.14)), (50, 60, 190)), (-0.1, 0.2, 20))]
    others.append((printed(cylinder(0.04, 0.15), (40, 150, 60)), (-0.08, -0.2)))
    placed = [(duck, standing(duck, 0, 0, 60)), *((mesh, standing(mesh, *at)) for mesh, at in others)]
    frame, masks, _ = on_table(placed, viewpoint(0, 30, 0.65, (0, 0, 0.04)))
    return frame, masks[0]


def unaligned(frame):
    warp = np.column_stack([0.75 * np.eye(2), 0.25 * frame.K[:2, 2] + (10, 0)])
    return replace(frame, depth=cv2.warpAffine(frame.depth, warp, frame.shape[::-1], flags=cv2.INTER_NEAREST))


def deeper(frame, factor):
    return replace(frame, depth=frame.depth * np.float32(factor))


def cut_by_the_border(frame, mask):
    columns = np.s_[:, : int(np.median(np.nonzero(mask)[1])) + 5]
    return nv.Frame(frame.rgb[columns], frame.depth[columns], frame.K), mask[columns]


def with_outliers(frame, mask):
    far = np.random.default_rng(0).random(mask.shape) < 0.08
    return replace(frame, depth=np.where(far, np.float32(3), frame.depth)), mask


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame, mask: (frame, grown(mask, 7)),
        lambda frame, mask: (frame, boxed(mask)),
        lambda frame, mask: occluded(frame, mask, np.random.default_rng(1)),
        cut_by_the_border,
        with_outliers,
    ],
    ids=["loose", "box", "half hidden", "border", "outliers"],
)
def test_a_true_mesh_is_kept_exactly_in_a_poor_view(duck, spoil):
    frame, mask = spoil(*view(duck, -60)[:2])
    model = nv.Model.from_mesh(duck.transformed(scaling(1000)), frame=frame, mask=mask)
    assert model.source == "exact"
    np.testing.assert_allclose(model.mesh.vertices, duck.vertices, atol=1e-6)


def test_a_later_view_settles_units_that_the_first_leaves_open(duck):
    (frame, mask, _), later = view(duck, -60), view(duck, 40)[:2]
    rows, columns = np.indices(mask.shape)
    rubbish = replace(frame, depth=(frame.depth + mask * 0.04 * np.sin(rows / 2) * np.cos(columns / 3)).astype("f4"))
    part = mask & (rows > np.median(rows[mask]))
    model = nv.Model.from_mesh(duck.transformed(scaling(1000)), frame=rubbish, mask=part, more_views=[later])
    assert model.source == "exact" and model.diameter == pytest.approx(duck.diameter)


@pytest.mark.parametrize("units", [None, "mm"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frame: deeper(frame, 10), "--depth-scale 0.0001"),
        (lambda frame: deeper(frame, 8), "--depth-scale 0.000125"),
        (lambda frame: deeper(frame, 4), "--depth-scale 0.00025"),
        (lambda frame: replace(frame, K=frame.K @ np.diag([1.2, 1.2, 1])), "probably the focal length"),
        (lambda frame: deeper(replace(frame, depth=cv2.blur(frame.depth, (5, 5))), 1.2), "depth is biased"),
        (unaligned, "not aligned"),
    ],
    ids=["tenths", "eighths", "quarters", "focal length", "network", "unaligned"],
)
def test_a_fault_of_the_sensor_is_not_blamed_on_the_mesh(duck, shelf, spoil, cause, units):
    with pytest.raises(nv.InputError, match=cause):
        nv.Model.from_mesh(duck.transformed(scaling(1000)), units=units, frame=spoil(shelf[0]), mask=shelf[1])


def test_a_mask_on_the_wrong_thing_is_named(duck, shelf):
    with pytest.raises(nv.InputError, match=r"it does fit at pixel .* check the mask"):
        nv.Model.from_mesh(duck.transformed(scaling(1000)), frame=shelf[0], mask=np.roll(shelf[1], 140, axis=0))


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda frame: deeper(frame, 10), "--depth-scale 0.0001"), (unaligned, "not aligned")]
)
def test_with_no_mesh_the_sensor_is_still_checked(cli, shelf, tmp_path, spoil, cause):
    frame, scene = spoil(shelf[0]), tmp_path / "scene"
    files = [*scene_contents(frame.K, None), *frame_contents("0", frame), *instance_contents("0", shelf[1], None)]
    for name, content in files:
        write_bytes(scene / name, content)
    assert cause in cli.refused("run", scene, "--out", tmp_path / "out")
    if "--depth-scale" in cause:
        cli("run", scene, "--out", tmp_path / "out", *cause.split())
        assert nv.Model.load(tmp_path / "out" / "model.glb").diameter == pytest.approx(0.17, abs=0.04)
