"""The user's mesh stands, and a refusal names the likeliest cause."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import novapose as nv
from novapose.core.transforms import scaling
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.evaluation.simulation.shapes import box, cylinder, patterned
from novapose.evaluation.simulation.spoil import occluded
from novapose.io.datasets.demo import frame_contents, instance_contents, scene_contents
from novapose.io.files import write_bytes
from novapose.io.formats.mesh_export import write_mesh
from tests.scenes import boxed, grown, rows_of, view


@pytest.fixture(scope="module")
def shelf(duck):
    """The toy among other things, whose edges show in depth and in colour."""
    others = [(patterned(box((0.08, 0.1, 0.14)), (50, 60, 190)), (-0.1, 0.2, 20))]
    others.append((patterned(cylinder(0.04, 0.15), (40, 150, 60)), (-0.08, -0.2)))
    placed = [(duck, standing(duck, 0, 0, 60)), *((mesh, standing(mesh, *at)) for mesh, at in others)]
    frame, masks, _ = on_table(placed, viewpoint(0, 30, 0.65, (0, 0, 0.04)))
    return frame, masks[0]


def unaligned(frame):
    warp = np.column_stack([0.75 * np.eye(2), 0.25 * frame.K[:2, 2] + (10, 0)])
    return replace(frame, depth=cv2.warpAffine(frame.depth, warp, frame.shape[::-1], flags=cv2.INTER_NEAREST))


def recorded(folder, frames, mask):
    files = [*scene_contents(frames[0].K, None), *instance_contents("0", mask, None)]
    for name, content in files + [file for n, frame in enumerate(frames) for file in frame_contents(str(n), frame)]:
        write_bytes(folder / name, content)
    return folder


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
    scene = recorded(tmp_path / "scene", [spoil(shelf[0])], shelf[1])
    assert cause in cli.refused("run", scene, "--out", tmp_path / "out")
    if "--depth-scale" in cause:
        cli("run", scene, "--out", tmp_path / "out", *cause.split())
        assert nv.Model.load(tmp_path / "out" / "model.glb").diameter == pytest.approx(0.17, abs=0.04)


def test_one_unaligned_frame_and_far_depth_in_metres_are_not_refused(cli, shelf, tmp_path):
    frame, mask = shelf
    cli("run", recorded(tmp_path / "lag", [unaligned(frame), frame, frame], mask), "--out", tmp_path / "out")
    scene = recorded(tmp_path / "far", [frame], mask)
    (scene / "depth" / "0.png").unlink()
    np.save(scene / "depth" / "0.npy", deeper(frame, 10).depth)
    cli("run", scene, "--out", tmp_path / "out")
    assert nv.Model.load(tmp_path / "out" / "model.glb").diameter == pytest.approx(1.7, abs=0.4)


@pytest.mark.parametrize("units", [(), ("--mesh-units", "m")])
def test_a_video_whose_only_mask_is_on_the_wrong_thing_is_refused(cli, duck, shelf, tmp_path, units):
    scene = recorded(tmp_path / "scene", [shelf[0]] * 3, np.roll(shelf[1], 140, axis=0))
    write_mesh(tmp_path / "duck.ply", duck)
    assert "check the mask" in cli.refused(
        "run", scene, "--mesh", tmp_path / "duck.ply", *units, "--out", tmp_path / "o"
    )


def test_a_rough_mesh_of_a_small_object_is_repaired(duck):
    small = duck.transformed(scaling(0.3))
    frame, masks, _ = on_table([(small, standing(small, 0, 0, 60))], viewpoint(0, 35, 0.4))
    model = nv.Model.from_mesh(duck.transformed(scaling((9.5, 6.5, 7.7))), frame=frame, mask=masks[0])
    assert model.source == "deformed" and model.diameter == pytest.approx(small.diameter, rel=0.1)


def test_a_mesh_that_does_not_fit_leaves_a_data_sets_other_objects(cli, bop, tmp_path):
    meshes = shutil.copytree(bop / "generated", tmp_path / "meshes")
    write_mesh(meshes / "obj_000002" / "mesh.glb", patterned(box((9, 0.3, 0.3)), (20, 200, 20)))
    cli("dataset", bop, "--models", meshes, "--reference", "reference", "--out", tmp_path / "results.csv")
    assert [row["obj_id"] for row in rows_of(tmp_path / "results.csv")] == ["1"] * 6 and "does not fit" in cli.err
