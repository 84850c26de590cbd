"""The rigid solver alone, against NumPy and SciPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.transform import Rotation

from novapose.core.solver import accumulate, new_solver, put_row, robust_weight, solve, take_step
from novapose.core.transforms import apply, rotation, transform, unit
from tests.scenes import vectors


@numba.njit
def solved(solver, count, first, last):
    accumulate(solver.rows, count, solver.normal_equations)
    solve(solver.normal_equations, solver.factor, first, last)
    return solver.factor[:, 6]


@numba.njit
def step_towards(points, directions, wanted, weights, pose, solver):
    for i in range(len(points)):
        p, g = points[i], directions[i]
        put_row(solver.rows, i, (p[0], p[1], p[2]), (g[0], g[1], g[2]), wanted[i], weights[i])
    return take_step(solver, len(points), pose)


@numba.njit
def weight_of(square, width):
    return robust_weight(square, width)


def fitted(points, targets, directions, width=1e3, steps=30):
    """The pose that moves each point onto its target along its direction, which is in the camera's axes."""
    pose, solver = np.eye(4)[:3], new_solver(len(points))
    for _ in range(steps):
        wanted = np.einsum("ij,ij->i", targets - apply(pose, points), directions)
        weights = np.array([100 * weight_of(gap**2, width) for gap in wanted])
        moved = step_towards(points, directions @ pose[:, :3], wanted, weights, pose, solver)
    return pose, moved


@pytest.mark.parametrize("count", [3, 7, 200])
def test_a_step_is_the_damped_least_squares_solution(count):
    solver = new_solver(256)
    solver.rows[:] = np.random.default_rng(count).normal(size=solver.rows.shape)  # those past the count are stale
    J, wanted = solver.rows[:6, :count].T.astype(float), solver.rows[6, :count]
    expected = np.linalg.solve(J.T @ J + np.diag([2.0] * 3 + [0.5] * 3), J.T @ wanted)
    np.testing.assert_allclose(solved(solver, count, 2.0, 0.5), expected, atol=1e-4)


@given(vectors(0.8), vectors(1))
def test_it_reaches_the_closed_form_alignment_and_stays_rigid(turn, shift):
    rng = np.random.default_rng(0)
    points = rng.uniform(-0.5, 0.5, (20, 3))
    targets = apply(transform(rotation(turn), shift), points) + rng.normal(0, 0.02, points.shape)
    pose, last_step = fitted(np.repeat(points, 3, 0), np.repeat(targets, 3, 0), np.tile(np.eye(3), (20, 1)))
    R = Rotation.align_vectors(targets - targets.mean(0), points - points.mean(0))[0].as_matrix()
    np.testing.assert_allclose(pose, np.column_stack([R, targets.mean(0) - R @ points.mean(0)]), atol=1e-4)
    np.testing.assert_allclose(pose[:, :3].T @ pose[:, :3], np.eye(3), atol=1e-12)
    assert last_step < 1e-5


def test_what_the_data_leaves_free_stays_still():
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (30, 3)) * (1, 1, 0)
    pose, _ = fitted(points, points + np.array([0.3, -0.2, 0.1]), np.tile((0.0, 0, 1), (30, 1)))
    np.testing.assert_allclose(pose, transform(t=(0, 0, 0.1))[:3], atol=1e-5)


def test_robust_weights_set_outliers_aside():
    rng = np.random.default_rng(0)
    points, directions = rng.uniform(-0.5, 0.5, (90, 3)), unit(rng.normal(size=(90, 3)))
    truth = transform(rotation((0.03, -0.02, 0.04)), (0.02, 0.01, -0.03))
    targets = apply(truth, points)
    targets[::3] += 0.5 * directions[::3]
    errors = [np.abs(fitted(points, targets, directions, width)[0] - truth[:3]).max() for width in (0.05, 1e3)]
    assert errors[0] < 1e-3 and errors[1] > 0.02
