"""Measures of point sets."""

import numpy as np

from novapose.core.arrays import Array

_LEAF = 256  # points in a box whose pairs are simply all tried
_HULL_SIDES = 32
_HULL_SHARE = 0.998  # of the points that each side holds in, so that a stray one does not widen the hull


def diameter(points: Array) -> float:
    """The largest distance between two of N×3 points, by branch and bound over pairs of boxes."""
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    far = points[np.argmax(np.einsum("ij,ij->i", points, points))]
    best = float(np.linalg.norm(points - far, axis=1).max())
    # An end of a longer chord is at least this far from the centre.
    leaves = _split(points[np.linalg.norm(points, axis=1) >= (best - np.linalg.norm(far)) * (1 - 1e-9)])
    low, high = np.array([leaf.min(axis=0) for leaf in leaves]), np.array([leaf.max(axis=0) for leaf in leaves])
    radius = np.array([np.linalg.norm(leaf, axis=1).max() for leaf in leaves])
    for index, leaf in enumerate(leaves):
        reach = np.linalg.norm(np.maximum(high[index:] - low[index], high[index] - low[index:]), axis=1)
        # On a ball the boxes prune little, but the radii do, once a part in a million is forgiven.
        reach = np.minimum(reach, (radius[index:] + radius[index]) * (1 - 1e-6))
        for offset in np.flatnonzero(reach > best):
            other = leaves[index + offset]
            squares = (leaf**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * leaf @ other.T
            best = max(best, float(np.sqrt(max(squares.max(), 0))))
    return best


def _split(points: Array) -> list[Array]:
    if len(points) <= _LEAF:
        return [points]
    half = len(points) // 2
    order = np.argpartition(points[:, np.argmax(np.ptp(points, axis=0))], half)
    return _split(points[order[:half]]) + _split(points[order[half:]])


def group_means(group: Array, values: Array) -> Array:
    """The mean row of N×C `values` for each group number from 0 to the highest."""
    sums = np.column_stack([np.bincount(group, column) for column in values.T])
    return sums / np.maximum(np.bincount(group), 1)[:, None]


def outside_hull(points: Array, queries: Array) -> Array:
    """About how far each of …×2 queries lies outside the convex hull of N×2 points; negative within it."""
    angles = np.arange(_HULL_SIDES) * 2 * np.pi / _HULL_SIDES
    directions = np.array([np.cos(angles), np.sin(angles)], queries.dtype)
    return (queries @ directions - np.quantile(points @ directions, _HULL_SHARE, axis=0).astype(queries.dtype)).max(
        axis=-1
    )


def evenly(points: Array, count: int) -> Array:
    """This many of the points, at equal steps through their order."""
    return points[((np.arange(count) + 0.5) * len(points) / count).astype(int)]
