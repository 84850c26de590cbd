"""Robust point-to-plane ICP (Chen and Medioni 1992) of points against a surfel grid, for many poses at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array, F, Vector
from novapose.core.coarse_to_fine import Round, Scored, coarse_to_fine, distinct, pose_coordinates
from novapose.core.jit import helper, kernel
from novapose.core.solver import Solver, camera_position, dot, new_solver, put_row, robust_weight, take_step, unrotate
from novapose.core.threads import share
from novapose.core.transforms import rotation_grid, transform
from novapose.model.surfels import NORMAL, ONE_SIDED, TRUST, SurfelGrid, cell_of
from novapose.model.thresholds import ICP


def icp(grid: SurfelGrid, points: Array, poses: Array, widths: ArrayLike, *, seen_from_origin: bool = True) -> Array:
    """Refine N×3×4 poses in place, so that the grid's surface passes through the M×3 points.

    One step is taken for each kernel width. With `seen_from_origin`, points match only surface that faces a
    camera at the origin. Returns each pose's mean robust weight, from 0 to 1, at the last width before the last step.
    """
    columns = np.ascontiguousarray(points.T, F)
    fits = np.empty(len(poses))
    steps = np.asarray(widths, F)

    def work(first: int, step: int) -> None:
        matches, cells = np.empty((10, len(points)), F), np.empty(len(points), np.uint32)
        scratch = matches, cells, new_solver(len(points))
        _icp(grid, columns, poses, steps, F(seen_from_origin), fits, first, step, *scratch)

    share(work, len(poses), least=max(1, ICP.work_per_thread // (len(points) * len(steps))))
    return fits


@helper
def _locate(grid: SurfelGrid, points: Array, pose: Array, lean: Vector, matches: Array, cells: Array) -> None:
    """Put the points, in the object frame, into rows 0–2 of `matches`, and find their cells."""
    eye = camera_position(pose)
    for i in range(len(cells)):
        x, y, z = unrotate(pose, points[0, i], points[1, i], points[2, i])
        matches[0, i], matches[1, i], matches[2, i] = x + eye[0], y + eye[1], z + eye[2]
    for i in range(len(cells)):
        cells[i] = cell_of(grid, matches[0, i] + lean[0], matches[1, i] + lean[1], matches[2, i] + lean[2])


@helper
def _gather(grid: SurfelGrid, toward: Vector, sided: float, matches: Array, cells: Array) -> None:
    """Put each surfel's position, normal and weight into rows 3–9. The only loop here that cannot be vectorised."""
    surfels, nearest = grid.surfels, grid.cells.flat
    for i in range(len(cells)):
        s = nearest[cells[i]]
        normal = surfels[s, NORMAL], surfels[s, NORMAL + 1], surfels[s, NORMAL + 2]
        matches[3, i], matches[4, i], matches[5, i] = surfels[s, 0], surfels[s, 1], surfels[s, 2]
        matches[6, i], matches[7, i], matches[8, i] = normal
        away = (
            min(max(dot(normal, toward) * F(1 / ICP.back_facing), F(0)), F(ICP.most_back_penalty))
            * sided
            * surfels[s, ONE_SIDED]
        )
        matches[9, i] = (F(1) - away) * (F(1 - ICP.guess_penalty) + F(ICP.guess_penalty) * surfels[s, TRUST])


@helper
def point_rows(matches: Array, width: float, sqrt_weight: float, rows: Array) -> float:
    """Point-to-plane rows; returns the sum of their robust weights."""
    total = F(0)
    for i in range(matches.shape[1]):
        point, normal = (matches[0, i], matches[1, i], matches[2, i]), (matches[6, i], matches[7, i], matches[8, i])
        offset = point[0] - matches[3, i], point[1] - matches[4, i], point[2] - matches[5, i]
        gap = dot(offset, normal)
        square = F(1 - ICP.tangential) * gap * gap + F(ICP.tangential) * dot(offset, offset)
        weight = robust_weight(square, width) * matches[9, i]
        put_row(rows, i, point, normal, gap, weight * sqrt_weight)
        total += weight
    return total


@kernel
def _icp(
    grid: SurfelGrid,
    points: Array,
    poses: Array,
    widths: Array,
    sided: float,
    fits: Array,
    first: int,
    step: int,
    matches: Array,
    cells: Array,
    solver: Solver,
) -> None:
    count = len(cells)
    share_of_weight = F(math.sqrt(ICP.measurements / count))
    for index in range(first, len(poses), step):
        pose = poses[index]
        for width in widths:
            toward = unrotate(pose, F(0), F(0), F(-1))
            lean = F(ICP.lean) * sided
            _locate(grid, points, pose, (toward[0] * lean, toward[1] * lean, toward[2] * lean), matches, cells)
            _gather(grid, toward, sided, matches, cells)
            fits[index] = point_rows(matches, width, share_of_weight / width, solver.rows) / count
            take_step(solver, count, pose)


class IcpStage(NamedTuple):
    """One round of `align_from_all_rotations`."""

    grid: SurfelGrid
    points: int  # how many of them are used
    widths: tuple[float, ...]  # of the robust kernel, one for each step


def align_from_all_rotations(
    points: Array, pivot: Array, first: IcpStage, rounds: Sequence[Round], least_fit: float
) -> Array:
    """Multi-start ICP: the distinct 4×4 poses of a grid's surface that fit N×3 points, best first.

    The points are in random order, and the starts rotate about `pivot`. Every start takes the `first` stage.
    A pose is kept if its fit is at least this share of the best.
    """

    def refine(poses: Array, stage: IcpStage) -> Scored:
        return Scored(poses, icp(stage.grid, points[: stage.points], poses, stage.widths, seen_from_origin=False))

    R = rotation_grid(ICP.viewpoints, ICP.rolls).reshape(-1, 3, 3)
    starts = refine(np.ascontiguousarray(transform(R, pivot - R @ pivot)[:, :3]), first)
    poses, fits = coarse_to_fine(starts, rounds, refine, pose_coordinates, ICP.same_pose)[-1]
    best = distinct(pose_coordinates(poses), fits, len(poses), ICP.same_pose)
    best = best[fits[best] > least_fit * fits[0]]
    return transform(poses[best, :, :3], poses[best, :, 3])
