"""The pinhole camera, in OpenCV's axes: x right, y down, z forward, pixel centres at whole numbers."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError
from novapose.geometry.arrays import Array

_NO_SKEW = 1e-3  # of the focal length; calibration often leaves this much


def intrinsics(fx: float, fy: float, cx: float, cy: float) -> Array:
    return np.array([[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]])


def checked_intrinsics(value: ArrayLike) -> Array:
    K = np.array(value, dtype=float)
    form = "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]] in pixels"
    if K.shape != (3, 3):
        raise InputError(f"the camera matrix must be 3×3, {form}; got shape {K.shape}")
    if abs(K[0, 1]) < _NO_SKEW * abs(K[0, 0]):
        K[0, 1] = 0
    if not np.abs(K - intrinsics(K[0, 0], K[1, 1], K[0, 2], K[1, 2])).max() < 1e-6:
        hint = "; it looks transposed" if K[2, 0] > 0 and K[0, 2] == 0 else ""
        raise InputError(f"the camera matrix must be {form}; got {K.tolist()}{hint}")
    if min(K[0, 0], K[1, 1]) < 5:
        raise InputError(f"the focal lengths must be positive and in pixels; got {K[0, 0]:g} and {K[1, 1]:g}")
    return K


def project(points_cam: Array, K: Array, distortion: Array | None = None) -> Array:
    """N×2 pixel positions of N×3 points."""
    if distortion is not None:
        return cv2.projectPoints(points_cam.astype(float), np.zeros(3), np.zeros(3), K, distortion)[0].reshape(-1, 2)
    return points_cam[..., :2] / points_cam[..., 2:] * K.diagonal()[:2] + K[:2, 2]


def rays(pixels: Array, K: Array, distortion: Array | None = None) -> Array:
    """The N×3 points at depth 1 that N×2 pixel positions show."""
    points = np.ones((len(pixels), 3))
    if distortion is None or len(pixels) == 0:
        points[:, :2] = (pixels - K[:2, 2]) / K.diagonal()[:2]
    else:
        points[:, :2] = cv2.undistortPoints(pixels.astype(float)[:, None], K, distortion).reshape(-1, 2)
    return points


def backproject(depth: Array, K: Array, where: Array) -> Array:
    """The N×3 points of a depth image at the pixels where `where` is true, in row order."""
    rows, columns = np.nonzero(where)
    return rays(np.column_stack([columns, rows]), K) * depth[rows, columns, None]
