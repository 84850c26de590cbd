"""Camera files: depth scales, distortion and focal lengths."""

import json

import numpy as np
import pytest

from novapose import Frame, InputError
from novapose.core.camera import intrinsics
from novapose.io.datasets.pairs import read_views
from novapose.io.datasets.recording import read_recording
from novapose.io.formats.cameras import read_camera

PINHOLE = {"fx": 600, "fy": 600, "cx": 320, "cy": 240}
K = intrinsics(**PINHOLE)
LENS = [-0.3, 0.1, 0.001, 0.002, 0.05]


def camera(folder, entries):
    (folder / "camera.json").write_text(json.dumps(entries))
    return read_camera(folder / "camera.json")


@pytest.mark.parametrize("matrix", [PINHOLE, {"cam_K": K.ravel().tolist()}], ids=["fx", "cam_K"])
@pytest.mark.parametrize(
    ("scale", "steps"), [(1.0, 500), (0.1, 5000), (0.0010000000475, 500), (0.00025, 2000), (0.0001, 5000), (5000, 2500)]
)
def test_a_depth_scale_in_any_sense_gives_metres(tmp_path, matrix, scale, steps):
    read = camera(tmp_path, matrix | {"depth_scale": scale})
    for values in (np.full((4, 4), steps, np.uint16), np.full((4, 4), float(steps)), np.full((4, 4), 0.5)):
        np.testing.assert_allclose(read.depth_in_metres(values), 0.5, rtol=1e-6)


def test_an_ambiguous_depth_scale_needs_the_option(scene, video):
    (fx, _, cx), (_, fy, cy), _ = video[0][0].K
    camera(scene, {"fx": fx, "fy": fy, "ppx": cx, "ppy": cy, "depth_scale": 0.01})
    with pytest.raises(InputError, match="--depth-scale"):
        next(read_recording(scene, scene / "camera.json").frames())()
    frame = next(read_recording(scene, scene / "camera.json", 0.001).frames())()
    np.testing.assert_allclose(frame.depth, video[0][0].depth, atol=1e-3)
    np.testing.assert_allclose(frame.K, video[0][0].K)


@pytest.mark.parametrize(
    "entries",
    [
        *({name: LENS} for name in ("distortion", "dist", "dist_coeffs", "distCoeffs", "D", "cam_dist")),
        {"dist": [LENS], "model": "D435"},
        {"distortion_coefficients": {"rows": 1, "data": LENS}, "distortion_model": "plumb_bob"},
        {"coeffs": LENS, "model": "distortion.inverse_brown_conrady"},
        {"coeffs": LENS, "model": 4},
        {"distortion": {"model": "Brown Conrady", "coeffs": LENS}},
        {"distortion": dict(zip(("k1", "k2", "p1", "p2", "k3"), LENS, strict=True))},
        {"k3": 0.05, "k2": 0.1, "k1": -0.3, "p1": 0.001, "p2": 0.002},
        {"RadialDistortion": [-0.3, 0.1, 0.05], "TangentialDistortion": [0.001, 0.002]},
    ],
    ids=lambda entries: "-".join(entries),
)
def test_distortion_under_its_common_names(tmp_path, entries):
    assert camera(tmp_path, PINHOLE | entries).distortion.tolist() == LENS
    (tmp_path / "views.json").write_text(json.dumps({"views": [{"image": "a.png", "K": K.tolist()} | entries]}))
    assert read_views(tmp_path / "views.json")[0].camera.distortion.tolist() == LENS


@pytest.mark.parametrize(
    ("entries", "named"),
    [
        ({"coeffs": LENS, "model": "distortion.kannala_brandt4"}, "kannala_brandt4"),
        ({"coeffs": LENS, "model": 3}, "ftheta"),
        ({"D": LENS[:4], "distortion_model": "equidistant"}, "equidistant"),
        ({"k1": 0.1, "k2": 0.1, "k3": 0.1, "k4": 0.1}, "fisheye"),
        ({"ir_distortion": LENS}, "ir_distortion"),
        ({"distortion": {"alpha": 0.6}}, "alpha"),
        ({"dist": LENS, "k1": 0.2}, "different distortions"),
        ({"dist": LENS[:3]}, "4, 5, 8"),
    ],
    ids=range(8),
)
def test_distortion_that_cannot_be_used_is_refused_by_name(tmp_path, entries, named):
    with pytest.raises(InputError, match=named):
        camera(tmp_path, PINHOLE | entries)


def test_zeros_are_no_distortion_and_a_matrix_file_holds_none(tmp_path):
    assert (
        camera(tmp_path, PINHOLE | {"coeffs": [0] * 5, "k1": 0, "distance": 2, "undistorted": True}).distortion is None
    )
    (tmp_path / "K.txt").write_text("600 0 320\n0 600 240\n0 0 1\ndistortion: -0.3 0.1 0 0")
    with pytest.raises(InputError, match="cannot hold distortion"):
        read_camera(tmp_path / "K.txt")


@pytest.mark.parametrize("focal", [0.9, 3.6, 8, 50, 85])
def test_a_focal_length_that_is_not_in_pixels_is_refused(focal):
    with pytest.raises(InputError, match="in millimetres"):
        Frame(np.zeros((480, 640, 3), np.uint8), None, intrinsics(focal, focal, 320, 240))


@pytest.mark.parametrize(("side", "focal"), [(640, 150), (64, 35), (16, 600)])
def test_wide_lenses_and_small_crops_are_accepted(side, focal):
    frame = Frame(np.zeros((side, side, 3), np.uint8), None, intrinsics(focal, focal, side / 2, side / 2))
    assert frame.K[0, 0] == focal
