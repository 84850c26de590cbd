"""The plane that an object stands on."""

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.transforms import unit

_TRIALS = 96
_MOST_POINTS = 500
_LEAST_POINTS = 30
_LEAST_SHARE = 0.35  # of the surrounding points that must lie on the plane


def depth_tolerance(distance: float) -> float:
    """How far off a surface, in metres, a common depth camera puts its points at this distance."""
    return 0.001 + 0.004 * distance


def dominant_plane(points: Array, tolerance: float, least_share: float = _LEAST_SHARE) -> Array | None:
    """The plane (n, d) through most of N×3 camera-frame points, or None.

    n·x + d is the height above it, on the camera's side.
    """
    if len(points) < _LEAST_POINTS:
        return None
    points = points[:: -(-len(points) // _MOST_POINTS)]
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, _TRIALS))]
    normals = unit(np.cross(b - a, c - a))
    near = np.abs(normals @ points.T - np.einsum("ij,ij->i", normals, a)[:, None]) < tolerance
    inliers = near[np.argmax(near.sum(axis=1) * normals.any(axis=1))]
    for _ in range(2):
        if inliers.mean() < least_share:
            return None
        centre = points[inliers].mean(axis=0)
        normal = np.linalg.eigh(np.cov(points[inliers].T))[1][:, 0]
        inliers = np.abs((points - centre) @ normal) < tolerance
    return np.append(normal, -normal @ centre) * -np.sign(normal @ centre)
