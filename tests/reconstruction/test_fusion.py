"""Fusion and painting alone, on views of an ellipsoid that are worked out by formula."""

import numpy as np
import pytest

from novapose.core.measures import enclosed_volume, is_closed
from novapose.core.transforms import sphere_directions, unit
from novapose.model.keyframes import FRONT, KeyframeSet
from novapose.reconstruction.fuse import fused_mesh
from novapose.reconstruction.paint import painted
from tests.analytic import ellipsoid_view

RADII = np.array([0.05, 0.04, 0.03])


@pytest.fixture(scope="module")
def views():
    return tuple(ellipsoid_view(RADII, direction) for direction in sphere_directions(14))


def errors(mesh):
    """Of each vertex, in metres along its line from the centre."""
    return np.linalg.norm(mesh.vertices, axis=1) * (1 - 1 / np.linalg.norm(mesh.vertices / RADII, axis=1))


def test_views_from_all_sides_give_the_closed_surface_in_its_colour(views):
    mesh = fused_mesh(KeyframeSet(views, ()))
    assert np.abs(errors(mesh)).max() < 0.001 and mesh.seen.min() > 0.9
    assert enclosed_volume(mesh) == pytest.approx(4 / 3 * np.pi * RADII.prod(), rel=0.02)
    np.testing.assert_allclose(mesh.colours, np.tile((200, 80, 60), (len(mesh.colours), 1)), atol=1)


def test_measured_surface_overrules_a_guess_which_stays_where_nothing_was_seen():
    guessed = tuple(
        ellipsoid_view(RADII * 0.85, direction).moved(np.eye(4), 0.5) for direction in sphere_directions(14)
    )
    guessed = tuple(view.with_back(view.maps[..., FRONT] + 0.03) for view in guessed)
    from_above = ellipsoid_view(RADII, (0, 0, -1))
    mesh = fused_mesh(KeyframeSet((from_above,), guessed))
    top, bottom = mesh.vertices[:, 2] > 0.026, mesh.vertices[:, 2] < -0.02
    assert np.abs(errors(mesh)[top]).max() < 0.001 and mesh.seen[top].min() > 0.9
    assert mesh.bounds[0, 2] == pytest.approx(-0.85 * RADII[2], abs=0.002) and mesh.seen[bottom].max() <= 0.5


def test_one_wrong_mask_among_many_views_carves_nothing(views):
    mesh = fused_mesh(KeyframeSet((*views, ellipsoid_view(RADII * (0.5, 1, 1), (0, 0, 1))), ()))
    assert np.ptp(mesh.bounds[:, 0]) == pytest.approx(2 * RADII[0], abs=0.002)


def test_the_floor_cuts_the_solid_and_leaves_it_closed(views):
    mesh = fused_mesh(KeyframeSet(views, (), np.array([0, 0, 1, 0.01])))
    assert mesh.bounds[0, 2] == pytest.approx(-0.01, abs=0.0005) and is_closed(mesh)


def test_a_darker_view_is_brought_to_the_first_ones_exposure():
    dim = (np.array([200, 80, 60]) + 20) * 0.7 - 20  # exposure is a factor above the black level
    views = ellipsoid_view(RADII, (1, 0, 0)), ellipsoid_view(RADII, (1, 1.5, 0), dim.round())
    points = sphere_directions(2000) * RADII
    colours, seen = painted(points, unit(points / RADII**2), 0.002, KeyframeSet(views, ()))
    only_second = (points[:, 0] > 0.005) & (seen > 0.5)
    assert only_second.sum() > 50 and np.abs(colours[only_second] - np.array([200, 80, 60])).max() <= 2
