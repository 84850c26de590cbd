"""The pinhole camera, in OpenCV's axes: x right, y down, z forward, pixel centres at whole numbers."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.errors import InputError

DISTORTION_LENGTHS = (4, 5, 8, 12, 14)
_NO_SKEW = 1e-3  # of the focal length; calibration often leaves this much
_LEAST_FOCAL = 5.0  # pixels; less is no image of any size
_WIDEST_VIEW = 140.0  # degrees across an image; the widest lenses that a pinhole describes reach about 130
_IN_PIXELS = "give it in pixels: millimetres × the image's width / the sensor's width"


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
    if min(K[0, 0], K[1, 1]) <= 0:
        raise InputError(f"the focal lengths must be positive and in pixels; got {K[0, 0]:g} and {K[1, 1]:g}")
    if min(K[0, 0], K[1, 1]) < _LEAST_FOCAL:
        raise InputError(
            f"the focal length of {min(K[0, 0], K[1, 1]):g} looks normalised or in millimetres; {_IN_PIXELS}, "
            "or a normalised one × the image's width"
        )
    return K


def check_field_of_view(K: Array, shape: tuple[int, ...]) -> None:
    """Refuse a focal length that no lens has for an image of this height and width."""
    for focal, side in ((K[0, 0], shape[1]), (K[1, 1], shape[0])):
        degrees = math.degrees(2 * math.atan(side / 2 / focal))
        if degrees > _WIDEST_VIEW:
            raise InputError(
                f"a focal length of {focal:g} pixels makes the {shape[1]}×{shape[0]} image span {degrees:.0f}°, "
                f"so it is probably in millimetres; {_IN_PIXELS}"
            )


def checked_distortion(value: ArrayLike) -> Array | None:
    """None if all the coefficients are 0."""
    coefficients = np.array(value, dtype=float).ravel()
    if len(coefficients) not in (0, *DISTORTION_LENGTHS) or not np.isfinite(coefficients).all():
        raise InputError(f"distortion must be OpenCV's 4, 5, 8, 12 or 14 finite numbers, got {coefficients.tolist()}")
    return coefficients if coefficients.any() else None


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
