"""The colours of a surface, and how well each point of it was seen, from keyframes."""

from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.colour import log_colour, rgb_of_log_colour
from novapose.core.crop import CENTRE, CROP
from novapose.core.mesh import GREY, texels
from novapose.core.transforms import unit
from novapose.model.keyframes import DEPTH_TRUST, FRONT, SILHOUETTE, Keyframe, KeyframeSet
from novapose.reconstruction.thresholds import PAINTING


class _Shown(NamedTuple):
    """The points that a keyframe shows."""

    indices: Array
    colours: Array  # in log colour
    quality: Array  # from 0 to 1: how squarely it sees them, and how far from its silhouette
    trust: Array


def painted(points: Array, normals: Array, cell: float, keyframes: KeyframeSet) -> tuple[Array, Array]:
    """uint8 colours and `seen` of N×3 points of a surface that was fused in cells of this size.

    Views are blended by their quality, each after it is brought to the exposure and tint of those before.
    """
    points, normals = points.astype(F), normals.astype(F)
    count = len(points)
    totals, weights, seen = np.zeros((count, 3), F), np.zeros(count, F), np.zeros(count, F)
    for group in [*([keyframe] for keyframe in keyframes.measured), keyframes.guessed]:
        samples = [_shown(keyframe, points, normals, PAINTING.visible * cell) for keyframe in group]
        if not samples:
            continue
        shown, colours, quality, trust = (np.concatenate(column) for column in zip(*samples, strict=True))
        shared = (weights[shown] > PAINTING.overlap_weight) & (quality > PAINTING.overlap_quality)
        if shared.sum() >= PAINTING.least_overlap:
            before = totals[shown[shared]] / weights[shown[shared], None]
            colours += np.clip(np.median(before - colours[shared], axis=0), -PAINTING.most_gain, PAINTING.most_gain)
        weight = (
            quality**PAINTING.sharpness * (trust * PAINTING.guess_weight if group is keyframes.guessed else 1) + 1e-9
        )
        weight *= 1 - PAINTING.kept * seen[shown]  # well-observed texture stays, so the object frame cannot drift
        totals += np.column_stack([np.bincount(shown, weight * channel, count) for channel in colours.T])
        weights += np.bincount(shown, weight, count)
        np.maximum.at(seen, shown, (trust * np.minimum(quality / PAINTING.full_quality, 1)).astype(F))
    if not weights.any():
        return np.full((count, 3), GREY, np.uint8), seen
    colours = totals / np.maximum(weights, 1e-12)[:, None]
    unseen = weights < PAINTING.least_weight
    if unseen.any() and not unseen.all():
        colours[unseen] = _nearby_colours(points[~unseen], colours[~unseen], points[unseen])
    return np.clip(rgb_of_log_colour(colours), 0, 255).round().astype(np.uint8), seen


def _shown(keyframe: Keyframe, points: Array, normals: Array, tolerance: float) -> _Shown:
    pixels, depth, maps = _look_up(keyframe, points)
    eye = keyframe.T_obj_key[:3, 3] - points.mean(axis=0)
    facing = normals @ unit(eye).astype(F)
    gap = np.abs(maps[:, FRONT] - depth) * np.maximum(facing, PAINTING.least_facing)
    on_surface = gap < tolerance + PAINTING.visible_noise * keyframe.noise
    shown = np.flatnonzero((maps[:, SILHOUETTE] < 0) & (facing > PAINTING.grazing) & on_surface)
    quality = facing[shown] * np.minimum(PAINTING.edge_quality - maps[shown, SILHOUETTE] / PAINTING.edge, 1)
    uv = (pixels[shown] + 0.5) / CROP * (1, -1) + (0, 1)
    colours = log_colour(texels(keyframe.rgb, uv)) if len(shown) else np.zeros((0, 3), F)
    return _Shown(shown, colours, quality, maps[shown, DEPTH_TRUST])


def _look_up(keyframe: Keyframe, points: Array) -> tuple[Array, Array, Array]:
    """For N×3 points of the object frame: their place in the crop, their depth, and a row of the maps there."""
    seen = points @ keyframe.T_key_obj[:3, :3].T.astype(F) + keyframe.T_key_obj[:3, 3].astype(F)
    depth = np.maximum(seen[:, 2], F(1e-6))
    pixels = np.clip(seen[:, :2] * (F(keyframe.focal) / depth)[:, None] + F(CENTRE), 0, CROP - 1)
    nearest = (pixels + F(0.5)).astype(np.intp)
    return pixels, depth, keyframe.maps.reshape(CROP * CROP, -1).take(nearest[:, 1] * CROP + nearest[:, 0], axis=0)


def _nearby_colours(points: Array, colours: Array, wanted: Array) -> Array:
    """Half way between the mean colour of the nearest points and the median of all."""
    from scipy.spatial import KDTree

    step = 1 + len(points) // PAINTING.neighbour_pool
    points, colours = points[::step], colours[::step]
    nearest = KDTree(points).query(wanted, list(range(1, min(PAINTING.neighbours, len(points)) + 1)))[1]
    return (colours[nearest].mean(axis=1) + np.median(colours, axis=0)) / 2
