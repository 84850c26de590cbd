"""Deformation alone: a ball is bent onto a view of an ellipsoid that is worked out by formula."""

from dataclasses import replace

import numpy as np
import pytest

from novapose.core.transforms import transform, unit
from novapose.evaluation.simulation.shapes import ball
from novapose.model.prepared import prepare
from novapose.reconstruction.fitting.deform import Target, Warp, bend
from tests.analytic import ellipsoid_view

START = transform(t=(0.03, -0.02, 5.6))[:3]  # a little off, in diameters of 0.09 m
ERRORS = (0.08, 0.05, 0.03, 0.02, 0.01, 0.01)


@pytest.fixture(scope="module")
def model():
    return prepare(ball(0.5, 3))


def target_of(radii, floor=None):
    return Target(ellipsoid_view(np.array(radii), (0, 0, 1)), floor, 2 * max(radii))


def test_the_jacobian_is_the_slope_of_the_warp(model):
    rng = np.random.default_rng(0)
    warp = Warp.of(START, 0.09).with_bumps(model)
    points, directions = rng.uniform(-0.5, 0.5, (10, 3)), unit(rng.normal(size=(10, 3)))
    steps = 1e-4 * np.eye(warp.weights.size).reshape(-1, *warp.weights.shape)
    moves = [
        replace(warp, weights=warp.weights + step)(points) - replace(warp, weights=warp.weights - step)(points)
        for step in steps
    ]
    np.testing.assert_allclose(
        np.einsum("kni,ni->nk", moves, directions) / 2e-4, warp.jacobian(points, directions), atol=1e-9
    )


@pytest.mark.parametrize("bumps", [False, True])
def test_a_stretch_is_recovered(model, bumps):
    radii, warp = (0.052, 0.038, 0.045), Warp.of(START, 0.09)
    warp = bend(model, warp.with_bumps(model) if bumps else warp, target_of(radii), ERRORS)
    points = warp(model.decimated.vertices) - (0, 0, 0.5)
    assert np.abs(np.linalg.norm(points[points[:, 2] < -0.005] / radii, axis=1) - 1).mean() < 0.015
    np.testing.assert_allclose(np.ptp(points[:, :2], axis=0) / 2, radii[:2], atol=0.0015)


def test_a_mesh_that_fits_is_left_alone(model):
    warp = bend(model, Warp.of(START, 0.09).with_bumps(model), target_of((0.045,) * 3), ERRORS)
    assert warp.strain(0.09) < 0.3 and warp.size == pytest.approx(0.09, rel=0.03)


def test_the_floor_stops_the_hidden_side(model):
    def back(floor):
        warp = bend(model, Warp.of(START, 0.09), target_of((0.045,) * 3, floor), ERRORS)
        return warp(model.decimated.vertices)[:, 2].max()

    assert back(None) == pytest.approx(0.545, abs=0.003) and back(np.array([0, 0, -1, 0.535])) < 0.541
