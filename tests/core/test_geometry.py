import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from novapose import Frame, InputError, Symmetry
from novapose.core.camera import backproject, intrinsics, project, rays
from novapose.core.measures import centre_of_mass, enclosed_volume, hull_volume, is_closed
from novapose.core.mesh import Mesh
from novapose.core.plane import dominant_plane
from novapose.core.points import diameter
from novapose.core.remesh import simplified, subdivided
from novapose.core.render import render
from novapose.core.transforms import apply, invert, rotation, rotation_angle, rotation_grid, transform
from novapose.evaluation.simulation.shapes import ball, box
from tests.scenes import poses, vectors

K = intrinsics(200, 210, 63.5, 47.5)


@given(poses, poses, vectors(1))
def test_transforms_compose_and_invert(T_a_b, T_b_c, point):
    np.testing.assert_allclose(apply(T_a_b @ T_b_c, point), apply(T_a_b, apply(T_b_c, point)), atol=1e-12)
    np.testing.assert_allclose(invert(T_a_b) @ T_a_b, np.eye(4), atol=1e-12)


@given(vectors(3))
def test_rotation_agrees_with_scipy(vector):
    np.testing.assert_allclose(rotation(vector), Rotation.from_rotvec(vector).as_matrix(), atol=1e-12)


@given(poses)
def test_the_grid_comes_near_every_rotation(T):
    assert np.degrees(rotation_angle(rotation_grid(80, 12), T).min()) < 25


@given(vectors(0.3), st.sampled_from([None, np.array([0.1, -0.05, 0.001, 0.002, 0.0])]))
def test_rays_undo_projection(offset, distortion):
    point = np.array([[0, 0, 1.5]]) + offset
    np.testing.assert_allclose(rays(project(point, K, distortion), K, distortion) * point[0, 2], point, atol=1e-6)


@given(st.integers(0, 99), st.integers(2, 900))
def test_diameter_is_the_longest_chord(seed, count):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    assert diameter(points) == pytest.approx(pdist(points).max())


def test_a_rendered_ball_has_its_depth_area_and_normals():
    drawn = render(ball(0.1, 5), transform(t=(0, 0, 1)), K, (96, 128))
    points = backproject(drawn.depth, K, drawn.mask) - (0, 0, 1)
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 0.1, atol=1e-4)
    np.testing.assert_allclose(drawn.normals[drawn.mask], points / 0.1, atol=0.03)
    assert drawn.mask.sum() == pytest.approx(np.pi * 200 * 210 * 0.01 / 0.99, rel=0.01)


def test_textures_are_upright_and_follow_perspective():
    texture = np.zeros((64, 64, 3), np.uint8)
    texture[:32, :, 0], texture[:, :32, 1] = 255, 255  # red above, green to the left
    corners = np.array([[-0.2, 0.2, 0.8], [0.2, 0.2, 1.6], [0.2, -0.2, 1.6], [-0.2, -0.2, 0.8]])
    uv = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    drawn = render(
        Mesh(corners, [[0, 1, 2], [0, 2, 3]], None, uv, (texture,), np.zeros(2, int)), np.eye(4), K, (96, 128)
    )
    clear = (np.abs(drawn.points[:, :2]) > 0.005).all(axis=1)
    np.testing.assert_array_equal(drawn.rgb[drawn.mask][clear, :2] > 127, drawn.points[clear, 1::-1] < 0)


def test_a_camera_inside_a_box_sees_it_everywhere():
    assert render(box((1, 1, 4), 12), np.eye(4), K, (96, 128)).mask.all()


def test_measures_of_a_box():
    mesh = box((1, 2, 3), 12).transformed(transform(t=(5, 0, 0)))
    assert enclosed_volume(mesh) == pytest.approx(6) == hull_volume(mesh)
    np.testing.assert_allclose(centre_of_mass(mesh, solid=True), (5, 0, 0), atol=1e-12)
    assert is_closed(subdivided(mesh)) and enclosed_volume(mesh.with_faces(np.arange(11))) is None


def test_simplifying_keeps_the_shape():
    mesh = simplified(ball(1.0), 500)
    assert len(mesh.faces) <= 500 and np.abs(np.linalg.norm(mesh.vertices, axis=1) - 1).max() < 0.03


def test_a_plane_is_found_among_outliers():
    points = np.random.default_rng(0).uniform(-1, 1, (400, 3)) + np.array([0, 0, 3])
    points[::2, 2] = 2
    np.testing.assert_allclose(dominant_plane(points, 0.005), (0, 0, -1, 2), atol=1e-3)


@given(poses, st.floats(-3, 3))
def test_the_nearest_symmetric_pose_undoes_a_spin(T, angle):
    offset, R = np.array([0.1, 0, 0]), rotation((0, 0, angle))
    symmetry = Symmetry(axes=np.array([[0.0, 0, 1]]), offsets=offset[None])
    np.testing.assert_allclose(symmetry.nearest(T @ transform(R, offset - R @ offset), T), T, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rgb": np.zeros((96, 128, 3))}, "uint8"),
        ({"depth": np.ones((48, 48))}, "48×48"),
        ({"depth": np.ones((96, 128), np.uint16)}, "metres"),
        ({"depth": np.full((96, 128), 800.0)}, "millimetres"),
        ({"K": K.T}, "transposed"),
        ({"T_world_cam": 2 * np.eye(4)}, "rigid"),
    ],
)
def test_a_frame_names_what_is_wrong(change, cause):
    with pytest.raises(InputError, match=cause):
        Frame(**{"rgb": np.zeros((96, 128, 3), np.uint8), "depth": None, "K": K} | change)
