from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

import novapose as nv
from novapose.core.mesh import Mesh
from novapose.core.transforms import transform
from novapose.evaluation.pose_errors import rotation_error
from novapose.evaluation.simulation.shapes import ball, box, cylinder, patterned, plain
from novapose.evaluation.simulation.spoil import occluded, relit, without_depth_on
from tests.scenes import add, distorted, floating, view


@pytest.mark.parametrize("seed", range(6))
def test_any_orientation_is_found(duck, duck_model, seed):
    frame, mask, truth = floating(duck, seed)
    estimate = nv.register(duck_model, frame, mask)
    assert estimate.status == "ok" and estimate.confidence > 0.9 and add(duck, estimate.T_cam_obj, truth) < 0.01


@pytest.mark.parametrize("azimuth", [20, 140, 260])
@pytest.mark.parametrize("shape", [box((0.1, 0.05, 0.12)), cylinder(0.035, 0.11)], ids=["box", "can"])
def test_texture_decides_where_shape_repeats_under_other_light(shape, azimuth):
    mesh = patterned(shape, (170, 160, 60), spots=25)
    frame, mask, truth = view(mesh, azimuth)
    estimate = nv.register(nv.Model.from_mesh(mesh, units="m"), relit(frame, np.random.default_rng(azimuth)), mask)
    assert not estimate.symmetry and add(mesh, estimate.T_cam_obj, truth) < 0.03


def test_a_mesh_without_colours_works_on_shape_and_keeps_its_origin(duck):
    frame, mask, truth = view(duck, 70)
    bare = Mesh(duck.vertices + np.array([0.3, 0, -0.1]), duck.faces[:, ::-1])
    estimate = nv.register(nv.Model.from_mesh(bare, units="m"), frame, mask)
    assert add(duck, estimate.T_cam_obj @ transform(t=(0.3, 0, -0.1)), truth) < 0.02


def test_poor_depth(duck, duck_model):
    frame, mask, truth = view(duck, -60)
    assert add(duck, nv.register(duck_model, *occluded(frame, mask, np.random.default_rng(0))).T_cam_obj, truth) < 0.03
    assert add(duck, nv.register(duck_model, without_depth_on(frame, mask), mask).T_cam_obj, truth) < 0.08
    assert rotation_error(nv.register(duck_model, replace(frame, depth=None), mask).T_cam_obj, truth) < 5
    holes = np.where(np.random.default_rng(0).random(mask.shape) < 0.5, np.nan, frame.depth)
    assert add(duck, nv.register(duck_model, replace(frame, depth=holes), mask).T_cam_obj, truth) < 0.02


def test_distortion_is_allowed_for(duck, duck_model):
    frame, mask, truth = floating(duck, 3)
    bent, mask = distorted(frame, mask, np.array([-0.9, 0.2, 0.02, -0.02, 0]))
    right, wrong = (nv.register(duck_model, shown, mask) for shown in (bent, replace(bent, distortion=None)))
    assert add(duck, right.T_cam_obj, truth) < min(0.008, add(duck, wrong.T_cam_obj, truth))


@pytest.mark.parametrize(
    ("mesh", "found"),
    [
        (box((0.1, 0.05, 0.12)), "4 equal poses"),
        (cylinder(0.03, 0.1), "any turn about an axis, and a flip"),
        (ball(0.05), "any rotation"),
    ],
)
def test_symmetry_is_found_and_is_no_ambiguity(mesh, found):
    mesh = plain(mesh, (60, 120, 200))
    frame, mask, truth = view(mesh, 30)
    estimate = nv.register(nv.Model.from_mesh(mesh, units="m"), frame, mask)
    assert str(estimate.symmetry) == found and estimate.status == "ok"
    assert add(mesh, estimate.symmetry.nearest(estimate.T_cam_obj, truth), truth) < 0.02


def test_a_mark_that_is_out_of_sight_leaves_the_pose_ambiguous():
    mesh = plain(box((0.1, 0.05, 0.12)), (60, 120, 200))
    mesh.colours[np.linalg.norm(mesh.vertices - (0.025, 0, -0.06), axis=1) < 0.016] = (250, 30, 30)
    estimate = nv.register(nv.Model.from_mesh(mesh, units="m"), *view(mesh, 30)[:2])
    assert estimate.status == "ambiguous" and estimate.confidence < 0.5 and estimate.T_cam_obj is not None


def test_another_object_or_no_object_is_not_confident(duck_model):
    frame, mask, _ = view(patterned(box((0.1, 0.07, 0.1)), (235, 190, 40)), 30)
    assert nv.register(duck_model, frame, mask).confidence < 0.5
    assert nv.register(duck_model, frame, np.roll(mask, 100, axis=1)).confidence < 0.5
    empty = nv.register(duck_model, frame, 0 * mask)
    assert (empty.status, empty.T_cam_obj, empty.confidence) == ("invalid", None, 0) and "empty" in empty.reason
    with pytest.raises(nv.InputError, match="mask is 160×240"):
        nv.register(duck_model, frame, mask[:, ::2])


def test_the_covariance_holds_the_error_and_is_wide_about_a_free_axis(duck, duck_model):
    frame, mask, truth = view(duck, 100)
    estimate = nv.register(duck_model, frame, mask)
    turn = cv2.Rodrigues(estimate.T_cam_obj[:3, :3] @ truth[:3, :3].T)[0].ravel()
    error = np.concatenate([(estimate.T_cam_obj - truth)[:3, 3], turn])
    assert error @ np.linalg.solve(estimate.covariance, error) < 17 and estimate.covariance[2, 2] < 0.005**2
    can = plain(cylinder(0.03, 0.1), (60, 120, 200))
    frame, mask, truth = view(can)
    assert (
        truth[:3, 2] @ nv.register(nv.Model.from_mesh(can, units="m"), frame, mask).covariance[3:, 3:] @ truth[:3, 2]
        > 1
    )


def test_results_do_not_depend_on_threads(duck, duck_model):
    frame, mask, _ = view(duck, 200)
    try:
        nv.set_threads(1)
        alone = nv.register(duck_model, frame, mask).T_cam_obj
        nv.set_threads(3)
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(lambda _: nv.register(duck_model, frame, mask).T_cam_obj, range(8)))
    finally:
        nv.set_threads(None)
    assert all(np.array_equal(T, alone) for T in together)
