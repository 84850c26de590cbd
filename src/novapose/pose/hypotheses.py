"""Starting poses: every viewpoint at every roll, moved to where the evidence is."""

from typing import NamedTuple

import numpy as np

from novapose._jit import kernel
from novapose.geometry.arrays import Array
from novapose.geometry.transforms import looking_along, rotation, rotation_angle, rotation_grid
from novapose.pose.prepared import Prepared

_PRUNING_MARGIN = np.radians(15)  # about half the step of the grid of rotations
SPREAD = 0.2  # diameters; how far a typical object's points lie from its centre along each axis
_YAWS = 36
_SIDES = 8  # directions in the image from which an occluder may come


class Starts(NamedTuple):
    """Rotations, with what the camera sees of the model under each."""

    rotations: Array  # N×3×3
    centroids: Array  # N×3: of the visible surface, from the model's centre, in camera axes
    halves: Array  # _SIDES×N×3: the same for the half on each side of the image
    areas: Array  # N: of the silhouette


def starts(model: Prepared, viewpoints: int, rolls: int) -> Starts:
    """The grid of rotations, less those that the model's symmetry repeats."""
    key = ("starts", viewpoints, rolls)
    if key not in model.memo:
        model.memo[key] = _starts(model, viewpoints, rolls)
    return model.memo[key]


def _starts(model: Prepared, viewpoints: int, rolls: int) -> Starts:
    grid = rotation_grid(viewpoints, rolls)
    views = np.repeat(np.argmin(grid[:, 0, 2] @ model.views.directions, axis=1), rolls)
    rotations = grid.reshape(-1, 3, 3)
    # Of rotations that look alike, keep the one nearest the identity, and a margin of others to cover the gaps.
    nearness = np.tensordot(rotations, model.symmetries[:, :3, :3], axes=([1, 2], [2, 1])).max(axis=1)
    least = np.arccos(np.clip((nearness - 1) / 2, -1, 1))
    kept = (rotation_angle(rotations, np.eye(3)) <= least + _PRUNING_MARGIN) & (model.views.areas[views] > 0)
    return _seen_under(model, rotations[kept], views[kept])


def _seen_under(model: Prepared, rotations: Array, views: Array) -> Starts:
    points = model.coarse.surfels[model.views.surfels[views, ::2], :3] @ rotations.transpose(0, 2, 1).astype(np.float32)
    centroids = points.mean(axis=1)
    angles = np.arange(_SIDES) * 2 * np.pi / _SIDES
    sides = (
        (points - centroids[:, None])[..., :2] @ np.array([np.cos(angles), np.sin(angles)], np.float32) >= 0
    ).astype(np.float32)
    halves = sides.transpose(0, 2, 1) @ points / np.maximum(sides.sum(axis=1), 1)[..., None]
    return Starts(rotations, centroids, halves.transpose(1, 0, 2), model.views.areas[views])


def _poses(rotations: Array, translations: Array) -> Array:
    return np.concatenate([rotations, translations[..., None]], axis=-1)


def on_points(grid: Starts, centroid: Array, side: float | None = None) -> Array:
    """Poses whose visible surface is centred on `centroid`; with `side`, the half of it at that angle in the image."""
    own = grid.centroids if side is None else grid.halves[round(side / (2 * np.pi) * _SIDES) % _SIDES]
    return _poses(grid.rotations, centroid - own)


def on_silhouette(grid: Starts, centroid: Array, area: float) -> Array:
    """Poses whose silhouette has this centroid and area on the plane at depth 1."""
    depth = np.sqrt(grid.areas / area)
    return _poses(grid.rotations, np.column_stack([np.outer(depth, centroid) - grid.centroids[:, :2], depth]))


def on_plane(model: Prepared, plane: Array, centroid: Array, point: Array | None, side: float | None) -> Array:
    """Poses that stand on a plane as the model first stood, at every yaw, behind a centroid at depth 1.

    With the centroid of the measured points, each yaw is also tried there; `side` is where something hides it.
    """
    assert model.floor is not None
    yaws = rotation(np.outer(np.arange(_YAWS) * 2 * np.pi / _YAWS, (0, 0, 1)))
    rotations = looking_along(plane[:3]).T @ yaws @ looking_along(model.floor[:3])
    views = np.argmin(rotations[:, 2] @ model.views.directions, axis=1)
    grid, sight = _seen_under(model, rotations, views), np.append(centroid, 1)
    reaches = (grid.centroids @ plane[:3] + model.floor[3] - plane[3]) / min(sight @ plane[:3], -0.05)
    poses = [on_points(grid, np.outer(reaches, sight))]
    if point is not None:
        poses += [on_points(grid, point, half) for half in ([None] if side is None else [None, side + np.pi])]
    placed = np.concatenate(poses)
    placed[:, :, 3] -= np.outer(placed[:, :, 3] @ plane[:3] + plane[3] - model.floor[3], plane[:3])
    return placed


def separations(model: Prepared, poses: Array, pose: Array) -> Array:
    """About how far, in diameters, the points of each of N×3×4 poses lie from those of one pose or its symmetries."""
    if len(model.symmetry.axes) > 1:
        return np.linalg.norm(poses[:, :, 3] - pose[:, 3], axis=1)
    differences = (poses[:, None] - pose @ model.symmetries) * (SPREAD, SPREAD, SPREAD, 1)
    return np.sqrt(np.einsum("nsij,nsij->ns", differences, differences).min(axis=1))


def distinct(poses: Array, scores: Array, most: int, gap: float) -> Array:
    """Indices of the best poses, best first, leaving out any whose points lie within `gap` of a better one's."""
    kept = np.empty(most, np.int64)
    return kept[: _distinct(poses, np.argsort(-scores, kind="stable"), gap, kept)]


@kernel
def _distinct(poses: Array, order: Array, gap: float, kept: Array) -> int:
    count = 0
    for index in order:
        repeated = False
        for other in kept[:count]:
            square = 0.0
            for i in range(3):
                square += (poses[index, i, 3] - poses[other, i, 3]) ** 2
                for j in range(3):
                    square += (SPREAD * (poses[index, i, j] - poses[other, i, j])) ** 2
            if square < gap * gap:
                repeated = True
                break
        if not repeated:
            kept[count] = index
            count += 1
            if count == len(kept):
                break
    return count
