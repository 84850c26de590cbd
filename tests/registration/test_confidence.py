"""`ok` means right: with masks, cues and sensors that lie, and with models of other things."""

import json
from dataclasses import replace

import numpy as np
import pytest

import novapose as nv
from novapose.core.mesh import Mesh, join
from novapose.core.transforms import invert, rotation, scaling, transform
from novapose.evaluation.pose_errors import rotation_error
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.evaluation.simulation.shapes import box, centred, patterned, plain
from novapose.io.datasets.layouts import read_dataset
from novapose.io.formats.meshes import read_mesh
from novapose.model.cues import Cue
from novapose.registration.confidence.coefficients import FILE
from novapose.registration.confidence.features import NAMES
from novapose.registration.register import register_with_result
from tests.scenes import SHAPE, add, boxed, grey, grown, view


def test_the_coefficients_were_fitted_to_these_features():
    assert tuple(json.loads(FILE.read_bytes())["features"]) == NAMES


@pytest.mark.parametrize("azimuth", [-60, 100])
@pytest.mark.parametrize("loosen", [lambda mask: grown(mask, 6), boxed], ids=["grown", "box"])
def test_a_loose_mask_gives_the_right_pose(duck, duck_model, loosen, azimuth):
    frame, mask, truth = view(duck, azimuth)
    estimate = nv.register(duck_model, frame, loosen(mask))
    assert estimate.status == "ok" and add(duck, estimate.T_cam_obj, truth) < 0.02


@pytest.mark.parametrize(
    "spoil", [grey, lambda frame: replace(frame, rgb=frame.rgb[..., ::-1].copy())], ids=["grey", "BGR"]
)
def test_a_camera_with_other_colours_gives_the_right_pose(duck, duck_model, spoil):
    frame, mask, truth = view(duck, 40)
    estimate = nv.register(duck_model, spoil(frame), mask)
    assert estimate.status == "ok" and add(duck, estimate.T_cam_obj, truth) < 0.02


def test_display_colours_are_set_aside(duck):
    colours = np.where(duck.vertices[:, :1] > 0, (30, 60, 210), (210, 30, 160)).astype(np.uint8)
    frame, mask, truth = view(duck, 40)
    estimate = nv.register(nv.Model.from_mesh(Mesh(duck.vertices, duck.faces, colours), units="m"), frame, mask)
    assert estimate.status == "ok" and add(duck, estimate.T_cam_obj, truth) < 0.02


def test_depth_that_lies_behind_a_clear_wall_is_set_aside(duck, duck_model):
    frame, mask, truth = view(duck, -60)
    rows, columns = np.indices(mask.shape)
    behind = 0.03 + 0.02 * np.sin(rows / 4) * np.cos(columns / 5)
    estimate = nv.register(duck_model, replace(frame, depth=(frame.depth + mask * behind).astype("f4")), mask)
    assert add(duck, estimate.T_cam_obj, truth) < 0.08


@pytest.mark.parametrize("azimuth", [-60, 40, 170])
@pytest.mark.parametrize(("focal", "depth"), [(1.2, 1), (0.8, 1), (1, 0.25), (1, 1.2), (1, 1.08), (1, 0.92)])
def test_a_size_that_contradicts_the_depth_is_never_ok(duck, duck_model, focal, depth, azimuth):
    frame, mask, truth = view(duck, azimuth)
    wrong = replace(frame, K=frame.K @ np.diag([focal, focal, 1]), depth=frame.depth * np.float32(depth))
    estimate = nv.register(duck_model, wrong, mask)
    assert estimate.status != "ok" or add(duck, estimate.T_cam_obj, truth) < 0.1


@pytest.mark.parametrize("yaw", [20, 110, 200, 290])
def test_the_mirror_image_of_a_part_is_not_ok(yaw):
    arms = [((0.11, 0.025, 0.025), (0, 0, 0)), ((0.025, 0.05, 0.025), (0.0425, 0.0375, 0))]
    arms.append(((0.025, 0.025, 0.045), (-0.0425, 0, 0.035)))
    part = plain(centred(join([box(sides).transformed(transform(t=at)) for sides, at in arms])), (170, 110, 60))
    frame, mask, _ = view(part, yaw)
    assert nv.register(nv.Model.from_mesh(part, units="m"), frame, mask).status == "ok"
    assert nv.register(nv.Model.from_mesh(part.transformed(scaling((1, -1, 1))), units="m"), frame, mask).status != "ok"


def test_with_no_depth_the_covariance_is_longest_along_the_line_of_sight(duck, duck_model):
    frame, mask, truth = view(duck, -60)
    covariance = nv.register(duck_model, replace(frame, depth=None), mask).covariance[:3, :3]
    variances, axes = np.linalg.eigh(covariance)
    assert abs(axes[:, -1] @ truth[:3, 3]) > 0.99 * np.linalg.norm(truth[:3, 3]) and variances[-1] > 9 * variances[0]


def test_standing_upright_does_not_outvote_a_measured_tilt():
    block = patterned(box((0.1, 0.06, 0.12)), (170, 60, 60), spots=25)
    frame, mask, first = view(block, 35)
    model = nv.Model.from_view(frame, mask)
    tilted = transform(rotation((np.radians(10), 0, 0)), (0, 0, 0.005)) @ standing(block)
    frame, masks, truths = on_table([(block, tilted)], viewpoint(35, 35, 0.5, (0, 0, 0.04)), SHAPE)
    found = nv.register(model, frame, masks[0]).T_cam_obj
    assert rotation_error(found, truths[0] @ invert(first) @ model.T_cam_obj) < 2.5


def test_display_colours_do_not_turn_a_real_bottle_upside_down(data):
    scan = read_mesh(data / "mustard0-mesh" / "textured.obj")
    red_end = scan.vertices[:, 2:] > np.quantile(scan.vertices[:, 2], 0.75)
    mesh = Mesh(scan.vertices, scan.faces, np.where(red_end, np.uint8([200, 30, 30]), np.uint8([40, 60, 200])))
    shot = read_dataset(data / "mustard0").shots[0]
    frame, instance = shot.frame(), shot.instances[0]
    found = register_with_result(nv.Model.from_mesh(mesh, units="m"), frame, instance.read_mask(frame))[1]
    assert Cue.COLOUR in found.model.set_aside and add(mesh, found.T_cam_obj, instance.truth()) < 0.1
