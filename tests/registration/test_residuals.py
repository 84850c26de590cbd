"""Each residual's Jacobian against central differences.

A row holds its derivatives and its residual, both times a weight that changes with the pose. Each scene is built so
that its residuals are 0, where that change drops out.
"""

from dataclasses import replace

import cv2
import numba
import numpy as np
import pytest

from novapose.core.arrays import F
from novapose.core.crop import CROP, Crop
from novapose.core.transforms import apply, rotation, transform, unit
from novapose.model.icp import point_rows
from novapose.registration.confidence.covariance import in_camera
from novapose.registration.residuals import colour_rows, depth_rows, most_rows, outline_rows, plane_row, upright_rows
from novapose.registration.samples import EXPECTED, SEEN, project_samples
from tests.analytic import COLUMNS, FOCAL, ROWS, images_with, samples_at

POSE = transform(rotation((0.4, -1.1, 0.7)), (0.05, -0.03, 5))[:3]
STEP, WIDTH, COUNT = 3e-4, F(0.05), 40


@numba.njit
def project(samples, pose):
    project_samples(samples, pose, F(FOCAL))


def rows_from(residual):
    """A residual as a function that Python can call, and that returns its rows."""
    compiled = numba.njit(lambda arguments, rows: residual(*arguments, rows, 0))

    def call(*arguments):
        rows = np.zeros((7, most_rows(COUNT, COUNT)), F)
        return rows[:, : compiled(arguments, rows)].astype(float)

    return call


def stepped(step):
    return np.ascontiguousarray(POSE @ transform(rotation(step[:3]), step[3:]))


def check_jacobian(rows_at, count):
    """A step lowers what each row still wants by its derivatives times that step."""
    rows = rows_at(stepped(np.zeros(6)))
    size = np.abs(rows[:6]).max()
    assert rows.shape == (7, count) and size > 0 and np.abs(rows[6]).max() < 1e-4 * size
    slopes = [(rows_at(stepped(-step))[6] - rows_at(stepped(step))[6]) / (2 * STEP) for step in STEP * np.eye(6)]
    np.testing.assert_allclose(slopes, rows[:6], atol=0.01 * size)


def check_sampled(residual, samples, images, count, *settings):
    rows = rows_from(residual)

    def rows_at(pose):
        project(samples, pose)
        return rows(samples, images, pose, *settings)

    check_jacobian(rows_at, count)


def saddle(u, v):
    """Bilinear interpolation of it is exact."""
    return 0.8 * (u - 50) + 0.5 * (v - 60) + 0.004 * (u - 50) * (v - 60)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_depth(rng):
    u, v = np.divmod(rng.choice(80 * 80, COUNT, replace=False), 80) + np.array([[15], [15]])
    depth = np.zeros((CROP, CROP))
    depth[v, u] = rng.uniform(4.6, 5.2, COUNT)
    samples = samples_at(POSE, u, v, depth[v, u], rng.normal((0, 0, -2), 1, (COUNT, 3)))
    check_sampled(depth_rows, samples, images_with(depth=depth), COUNT, WIDTH)


def test_outline(rng):
    v = rng.uniform(15, 95, COUNT)
    u = 50 - 0.5 * (v - 60) / (0.8 + 0.004 * (v - 60))  # where the saddle is 0
    samples = samples_at(POSE, u, v, rng.uniform(4.6, 5.2, COUNT), np.tile((0.8, 0.5, 0), (COUNT, 1)))
    check_sampled(outline_rows, samples, images_with(mask_sdf=saddle(COLUMNS, ROWS)), COUNT, WIDTH)


def test_colour(rng):
    u, v = rng.uniform(15, 95, (2, COUNT))

    def colours(u, v):
        return np.array([saddle(u, v), saddle(v, u), -saddle(u, v)]) / 4

    samples = samples_at(POSE, u, v, rng.uniform(4.6, 5.2, COUNT), rng.normal((0, 0, -2), 1, (COUNT, 3)))
    samples[EXPECTED : EXPECTED + 3] = samples[SEEN : SEEN + 3] = colours(u, v)
    images = images_with(colour=np.dstack([*colours(COLUMNS, ROWS), 0 * ROWS]))
    check_sampled(colour_rows, samples, images, 3 * (COUNT - 2))  # the first and the last have no two neighbours


def test_the_supporting_plane(rng):
    vertices, up = rng.uniform(-0.3, 0.3, (20, 3)), unit(np.array([0.1, -0.8, -0.6]))
    images = images_with(plane=np.append(up, -(apply(POSE, vertices) @ up).min()))
    rows = rows_from(plane_row)
    check_jacobian(lambda pose: rows(vertices, images, pose, WIDTH), 1)


def test_standing_upright():
    up = unit(np.array([0.1, -0.8, -0.6]))
    images = images_with(plane=np.append(up, 3), floor=np.append(up @ POSE[:, :3], 0.3))
    rows = rows_from(upright_rows)
    check_jacobian(lambda pose: rows(images, pose), 3)


def test_icp(rng):
    surfels, normals = rng.uniform(-0.4, 0.4, (COUNT, 3)), unit(rng.normal(size=(COUNT, 3)))
    points = apply(POSE, surfels)
    compiled = numba.njit(lambda matches, rows: point_rows(matches, WIDTH, F(1), rows))

    def rows_at(pose):
        matches = np.column_stack([(points - pose[:, 3]) @ pose[:, :3], surfels, normals, np.ones(COUNT)])
        rows = np.zeros((7, COUNT), F)
        compiled(F(matches.T), rows)
        return rows.astype(float)

    check_jacobian(rows_at, COUNT)


def test_a_covariance_is_carried_to_the_camera_by_the_jacobian_of_the_pose(duck_model, video, rng):
    model = replace(duck_model.prepared, centre=np.array([0.05, -0.02, 0.08]))
    crop = Crop.towards(video[0][0], np.array([0.2, -0.1, 1]), 0.2)
    T_cam_obj = model.T_cam_obj(crop, POSE)

    def error_after(step):
        """A step is a shift of the centre and a rotation vector, in the crop's axes."""
        T = model.T_cam_obj(crop, np.column_stack([rotation(step[3:]) @ POSE[:, :3], POSE[:, 3] + step[:3]]))
        return np.append(T[:3, 3] - T_cam_obj[:3, 3], cv2.Rodrigues(T[:3, :3] @ T_cam_obj[:3, :3].T)[0])

    J = np.column_stack([(error_after(step) - error_after(-step)) / (2 * STEP) for step in STEP * np.eye(6)])
    covariance = np.cov(rng.normal(size=(6, 12)))
    np.testing.assert_allclose(
        in_camera(model, covariance, POSE, crop.R_crop_cam, T_cam_obj), J @ covariance @ J.T, atol=1e-5
    )
