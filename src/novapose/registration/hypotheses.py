"""Starting poses: every viewpoint at every roll, moved to where the evidence is."""

from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.coarse_to_fine import pose_coordinates
from novapose.core.transforms import looking_along, rolls_about_z, rotation_angle, rotation_grid
from novapose.model.prepared import PreparedModel
from novapose.registration.thresholds import SEARCH


class Starts(NamedTuple):
    """Rotations, with what the camera sees of the model under each."""

    rotations: Array  # N×3×3
    centroids: Array  # N×3: of the visible surface, from the model's centre, in camera axes
    halves: Array  # sides×N×3: the same for the half on each side of the image
    areas: Array  # N: of the silhouette


def starts(model: PreparedModel, viewpoints: int, rolls: int) -> Starts:
    """The grid of rotations, less those that the model's symmetry repeats."""
    key = ("starts", viewpoints, rolls)
    if key not in model.memo:
        model.memo[key] = _starts(model, viewpoints, rolls)
    return model.memo[key]


def _starts(model: PreparedModel, viewpoints: int, rolls: int) -> Starts:
    grid = rotation_grid(viewpoints, rolls)
    views = np.repeat(np.argmin(grid[:, 0, 2] @ model.templates.directions, axis=1), rolls)
    rotations = grid.reshape(-1, 3, 3)
    # Of rotations that look alike, keep the one nearest the identity, and a margin of others to cover the gaps.
    traces = np.tensordot(rotations, model.symmetries[:, :3, :3], axes=([1, 2], [2, 1])).max(axis=1)
    least = np.arccos(np.clip((traces - 1) / 2, -1, 1))
    kept = (rotation_angle(rotations, np.eye(3)) <= least + SEARCH.pruning_margin) & (model.templates.areas[views] > 0)
    return _seen_under(model, rotations[kept], views[kept])


def _seen_under(model: PreparedModel, rotations: Array, views: Array) -> Starts:
    points = model.coarse.surfels[model.templates.surfels[views, ::2], :3] @ rotations.transpose(0, 2, 1).astype(
        np.float32
    )
    centroids = points.mean(axis=1)
    angles = np.arange(SEARCH.occluder_sides) * 2 * np.pi / SEARCH.occluder_sides
    directions = np.array([np.cos(angles), np.sin(angles)], F)
    sides = ((points - centroids[:, None])[..., :2] @ directions >= 0).astype(F)
    halves = sides.transpose(0, 2, 1) @ points / np.maximum(sides.sum(axis=1), 1)[..., None]
    return Starts(rotations, centroids, halves.transpose(1, 0, 2), model.templates.areas[views])


def _poses(rotations: Array, translations: Array) -> Array:
    return np.concatenate([rotations, translations[..., None]], axis=-1)


def on_points(grid: Starts, centroid: Array, side: float | None = None) -> Array:
    """Poses whose visible surface is centred on `centroid`; with `side`, the half of it at that angle in the image."""
    own = (
        grid.centroids
        if side is None
        else grid.halves[round(side / (2 * np.pi) * SEARCH.occluder_sides) % SEARCH.occluder_sides]
    )
    return _poses(grid.rotations, centroid - own)


def on_silhouette(grid: Starts, centroid: Array, area: float) -> Array:
    """Poses whose silhouette has this centroid and area on the plane at depth 1."""
    depth = np.sqrt(grid.areas / area)
    return _poses(grid.rotations, np.column_stack([np.outer(depth, centroid) - grid.centroids[:, :2], depth]))


def on_plane(model: PreparedModel, plane: Array, centroid: Array, point: Array | None, side: float | None) -> Array:
    """Poses that stand on a plane as the model first stood, at every yaw, behind a centroid at depth 1.

    With the centroid of the measured points, each yaw is also tried there; `side` is where something hides it.
    """
    assert model.floor is not None
    yaws = rolls_about_z(SEARCH.yaws)
    rotations = looking_along(plane[:3]).T @ yaws @ looking_along(model.floor[:3])
    views = np.argmin(rotations[:, 2] @ model.templates.directions, axis=1)
    grid = _seen_under(model, rotations, views)
    sight = np.append(centroid, 1)
    reaches = (grid.centroids @ plane[:3] + model.floor[3] - plane[3]) / min(sight @ plane[:3], -SEARCH.grazing_sight)
    poses = [on_points(grid, np.outer(reaches, sight))]
    if point is not None:
        poses += [on_points(grid, point, half) for half in ([None] if side is None else [None, side + np.pi])]
    placed = np.concatenate(poses)
    placed[:, :, 3] -= np.outer(placed[:, :, 3] @ plane[:3] + plane[3] - model.floor[3], plane[:3])
    return placed


def separations(model: PreparedModel, poses: Array, pose: Array) -> Array:
    """About how far, in diameters, the points of each of N×3×4 poses lie from those of one pose or its symmetries."""
    if len(model.symmetry.axes) > 1:
        return np.linalg.norm(poses[:, :, 3] - pose[:, 3], axis=1)
    differences = pose_coordinates(poses[:, None] - pose @ model.symmetries)
    return np.sqrt(np.einsum("nsi,nsi->ns", differences, differences).min(axis=1))
