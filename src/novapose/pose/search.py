"""Many-start robust ICP of points against a field."""

import math

import numpy as np

from novapose._jit import helper, kernel
from novapose._threads import share
from novapose.geometry.arrays import Array
from novapose.geometry.raster import Vector
from novapose.pose.field import NORMAL, ONE_SIDED, TRUST, Field, cell_of
from novapose.pose.solver import F, Solver, camera_position, closeness, dot, new_solver, put_row, take_step, unrotate
from novapose.pose.tuning import DEPTH_MEASUREMENTS

_LEAN = 0.02  # diameters; points look for their surfel this much nearer the camera, to find the near side of a wall
_BACK_FACING = -0.35  # the cosine at which a surfel that faces away stops counting


def fit_points(field: Field, points: Array, poses: Array, widths: Array, *, seen_from_origin: bool = True) -> Array:
    """Refine N×3×4 poses in place, so that the field's surface passes through the M×3 points.

    One step is taken for each kernel width. With `seen_from_origin`, points match only surface that faces a
    camera at the origin. Returns each pose's mean closeness, from 0 to 1, at the last width before the last step.
    """
    columns, fits = np.ascontiguousarray(points.T, F), np.empty(len(poses))
    widths = np.asarray(widths, F)

    def work(first: int, step: int) -> None:
        matches, cells = np.empty((10, len(points)), F), np.empty(len(points), np.uint32)
        scratch = matches, cells, new_solver(len(points))
        _fit_points(field, columns, poses, widths, F(seen_from_origin), fits, first, step, *scratch)

    share(work, len(poses), least=max(1, 30_000 // (len(points) * len(widths))))
    return fits


@helper
def _locate(field: Field, points: Array, pose: Array, lean: Vector, matches: Array, cells: Array) -> None:
    """Put the points, in the object frame, into rows 0–2 of `matches`, and find their cells."""
    eye = camera_position(pose)
    for i in range(len(cells)):
        x, y, z = unrotate(pose, points[0, i], points[1, i], points[2, i])
        matches[0, i], matches[1, i], matches[2, i] = x + eye[0], y + eye[1], z + eye[2]
    for i in range(len(cells)):
        cells[i] = cell_of(field, matches[0, i] + lean[0], matches[1, i] + lean[1], matches[2, i] + lean[2])


@helper
def _gather(field: Field, toward: Vector, sided: float, matches: Array, cells: Array) -> None:
    """Put each surfel's position, normal and weight into rows 3–9. The only loop here that cannot be vectorised."""
    surfels, nearest = field.surfels, field.cells.flat
    for i in range(len(cells)):
        s = nearest[cells[i]]
        normal = surfels[s, NORMAL], surfels[s, NORMAL + 1], surfels[s, NORMAL + 2]
        matches[3, i], matches[4, i], matches[5, i] = surfels[s, 0], surfels[s, 1], surfels[s, 2]
        matches[6, i], matches[7, i], matches[8, i] = normal
        away = min(max(dot(normal, toward) * F(1 / _BACK_FACING), F(0)), F(0.8)) * sided * surfels[s, ONE_SIDED]
        matches[9, i] = (F(1) - away) * (F(0.9) + F(0.1) * surfels[s, TRUST])


@helper
def _point_rows(matches: Array, width: float, root_weight: float, rows: Array) -> float:
    """Point-to-plane rows; returns the summed closeness. Distance along the surface counts a quarter."""
    total = F(0)
    for i in range(matches.shape[1]):
        point, normal = (matches[0, i], matches[1, i], matches[2, i]), (matches[6, i], matches[7, i], matches[8, i])
        offset = point[0] - matches[3, i], point[1] - matches[4, i], point[2] - matches[5, i]
        gap = dot(offset, normal)
        close = closeness(F(0.75) * gap * gap + F(0.25) * dot(offset, offset), width) * matches[9, i]
        put_row(rows, i, point, normal, gap, close * root_weight)
        total += close
    return total


@kernel
def _fit_points(
    field: Field,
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
    share_of_weight = F(math.sqrt(DEPTH_MEASUREMENTS / count))
    for index in range(first, len(poses), step):
        pose = poses[index]
        for width in widths:
            toward = unrotate(pose, F(0), F(0), F(-1))
            lean = F(_LEAN) * sided
            _locate(field, points, pose, (toward[0] * lean, toward[1] * lean, toward[2] * lean), matches, cells)
            _gather(field, toward, sided, matches, cells)
            fits[index] = _point_rows(matches, width, share_of_weight / width, solver.rows) / count
            take_step(solver, count, pose)


def evenly(points: Array, count: int) -> Array:
    """This many of the points, at equal steps through their order."""
    return points[((np.arange(count) + 0.5) * len(points) / count).astype(int)]
