"""Planes in depth images. A plane (n, d) gives the height n·x + d of a point, positive on the camera's side."""

from typing import Any, NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.camera import rays
from novapose.core.thresholds import PLANE_FIT, SENSOR
from novapose.core.transforms import unit


def depth_tolerance(distance: Any) -> Any:
    """How far off a surface, in metres, a common depth camera puts its points at these distances."""
    return SENSOR.error + SENSOR.error_per_metre * distance


def dominant_plane(points: Array, tolerance: float, least_share: float = PLANE_FIT.least_inliers) -> Array | None:
    """The plane through most of N×3 camera-frame points, or None. RANSAC, then least squares on its inliers."""
    if len(points) < PLANE_FIT.least_points:
        return None
    points = points[:: -(-len(points) // PLANE_FIT.most_points)]
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, PLANE_FIT.trials))]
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


class OrganisedCloud(NamedTuple):
    """A depth image with the ray (x, y, 1) of each pixel. `x` and `y` broadcast to the image's shape."""

    depth: Array  # metres; 0 or less where it is missing
    x: Array
    y: Array

    @classmethod
    def of(cls, depth: Array, K: Array, distortion: Array | None = None) -> "OrganisedCloud":
        if distortion is not None:
            pixels = np.indices(depth.shape)[::-1].reshape(2, -1).T
            x, y = rays(pixels, K, distortion).T[:2].astype(F).reshape(2, *depth.shape)
            return cls(depth, x, y)
        x = (np.arange(depth.shape[1], dtype=F) - F(K[0, 2])) / F(K[0, 0])
        y = (np.arange(depth.shape[0], dtype=F) - F(K[1, 2])) / F(K[1, 1])
        return cls(depth, x[None], y[:, None])

    def points(self, rows: Array, columns: Array) -> Array:
        """N×3, in the camera frame."""
        depth = self.depth[rows, columns]
        x = self.x[rows if len(self.x) > 1 else 0, columns]
        y = self.y[rows, columns if self.y.shape[1] > 1 else 0]
        return np.column_stack([x * depth, y * depth, depth])

    def plane(self, where: Array, step: int, least_share: float = PLANE_FIT.least_inliers) -> Array | None:
        """The plane that most of these pixels show, from one in `step` along each side."""
        rows, columns = np.nonzero(where[::step, ::step] & (self.depth[::step, ::step] > 0))
        if len(rows) == 0:
            return None
        points = self.points(step * rows, step * columns)
        return dominant_plane(points, depth_tolerance(float(np.median(points[:, 2]))), least_share)

    def slopes(self, normal: Array) -> Array:
        """How fast the height above a plane with this normal changes with depth, along each pixel's ray."""
        return F(normal[0]) * self.x + (F(normal[1]) * self.y + F(normal[2]))

    def heights(self, plane: Array) -> Array:
        """Of each pixel's point above a plane, in metres."""
        return self.slopes(plane) * self.depth + F(plane[3])
