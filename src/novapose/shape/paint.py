"""The colours of a surface, and how well each point of it was seen, from keyframes."""

from collections.abc import Sequence

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.mesh import GREY, texels
from novapose.pose.solver import F
from novapose.pose.tuning import CROP
from novapose.shape.fuse import look_up
from novapose.shape.keyframe import FRONT, OWN, TRUST, Keyframe

_BLACK_LEVEL = 20.0
_LEAST_OVERLAP = 50  # points that two views must share for their exposure to be matched
_MOST_GAIN = 0.5  # in log intensity
_KEPT = 0.9  # how much of a later view's say a well seen point refuses
_GUESS_WEIGHT = 0.02  # of a guessed view's colours against a real one's
_NEIGHBOURS, _SOURCES = 12, 400  # an unseen point takes the mean colour of so many of so many seen ones


def _sample(keyframe: Keyframe, points: Array, normals: Array, tolerance: float) -> tuple[Array, Array, Array, Array]:
    """The points that a keyframe shows: their indices, their log colours, how squarely it sees them, and its trust."""
    pixels, depth, maps = look_up(keyframe, points)
    eye = keyframe.T_obj_key[:3, 3] - points.mean(axis=0)
    facing = normals @ (eye / np.linalg.norm(eye)).astype(F)
    gap = np.abs(maps[:, FRONT] - depth) * np.maximum(facing, 0.3)
    shown = np.flatnonzero((maps[:, OWN] < 0) & (facing > 0.1) & (gap < tolerance + 2 * keyframe.noise))
    # Colours at the silhouette are mixed with the background's.
    quality = facing[shown] * np.minimum(0.1 - maps[shown, OWN] / 2.5, 1)
    uv = (pixels[shown] + 0.5) / CROP * (1, -1) + (0, 1)
    return shown, np.log(texels(keyframe.rgb, uv) + F(_BLACK_LEVEL)), quality, maps[shown, TRUST]


def painted(
    points: Array, normals: Array, tolerance: float, real: Sequence[Keyframe], guessed: Sequence[Keyframe]
) -> tuple[Array, Array]:
    """uint8 colours and `seen` of N×3 points. Each view is brought to the exposure and tint of those before."""
    points, normals = points.astype(F), normals.astype(F)
    totals, weights, seen = np.zeros((len(points), 3), F), np.zeros(len(points), F), np.zeros(len(points), F)
    for group in [*([keyframe] for keyframe in real), guessed]:
        samples = [_sample(keyframe, points, normals, tolerance) for keyframe in group]
        if not samples:
            continue
        shown, colours, quality, trust = (np.concatenate(column) for column in zip(*samples, strict=True))
        shared = (weights[shown] > 0.02) & (quality > 0.4)
        if shared.sum() >= _LEAST_OVERLAP:
            before = totals[shown[shared]] / weights[shown[shared], None]
            colours += np.clip(np.median(before - colours[shared], axis=0), -_MOST_GAIN, _MOST_GAIN)
        weight = quality**3 * (trust * _GUESS_WEIGHT if group is guessed else 1) + 1e-9
        weight *= 1 - _KEPT * seen[shown]  # what was seen well keeps its print, and so its place
        totals += np.column_stack([np.bincount(shown, weight * channel, len(points)) for channel in colours.T])
        weights += np.bincount(shown, weight, len(points))
        np.maximum.at(seen, shown, (trust * np.minimum(quality * 3, 1)).astype(F))
    if not weights.any():
        return np.full((len(points), 3), GREY, np.uint8), seen
    colours, weak = totals / np.maximum(weights, 1e-12)[:, None], np.flatnonzero(weights < 1e-5)
    if 0 < len(weak) < len(points):
        colours[weak] = _spread(points, colours, np.flatnonzero(weights >= 1e-5), weak)
    return np.clip(np.exp(colours) - _BLACK_LEVEL, 0, 255).round().astype(np.uint8), seen


def _spread(points: Array, colours: Array, known: Array, wanted: Array) -> Array:
    from scipy.spatial import KDTree

    known = known[:: 1 + len(known) // _SOURCES]
    nearest = KDTree(points[known]).query(points[wanted], list(range(1, min(_NEIGHBOURS, len(known)) + 1)))[1]
    return (colours[known][nearest].mean(axis=1) + np.median(colours[known], axis=0)) / 2
