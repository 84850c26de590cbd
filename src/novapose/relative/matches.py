"""Feature matches between two images, and the poses that they give."""

from collections.abc import Callable

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.transforms import cross_matrix, rotation, transform, unit
from novapose.relative.thresholds import FEATURES

# From two square RGBA images to the N×2 places of their matches, in half widths from the middle.
Matcher = Callable[[Array, Array], tuple[Array, Array]]


def centred_places(pixels: Array, side: int) -> Array:
    return (np.reshape(pixels, (-1, 2)) + 0.5) * 2 / side - 1


def grey_of(rgba: Array) -> Array:
    return cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY)


def sift(a: Array, b: Array) -> tuple[Array, Array]:
    finder = cv2.SIFT.create(FEATURES.most, contrastThreshold=FEATURES.least_contrast)
    (own, first), (other, second) = (
        finder.detectAndCompute(grey_of(image), cv2.erode(image[..., 3], None) // 255) for image in (a, b)
    )
    pairs = cv2.BFMatcher().knnMatch(first, second, 2) if min(len(own), len(other)) > 1 else []
    good = [best for best, next_best in pairs if best.distance < FEATURES.ratio * next_best.distance]
    in_a, in_b = np.array([own[m.queryIdx].pt for m in good]), np.array([other[m.trainIdx].pt for m in good])
    return centred_places(in_a, len(a)), centred_places(in_b, len(b))


def epipolar_gaps(T_b_a: Array, a: Array, b: Array) -> Array:
    """Sampson's signed distance of N×2 matches at depth 1 from their epipolar lines."""
    E = cross_matrix(unit(T_b_a[:3, 3])) @ T_b_a[:3, :3]
    lines, others = a @ E[:, :2].T + E[:, 2], b @ E[:2] + E[2]
    return ((b * lines[:, :2]).sum(axis=1) + lines[:, 2]) / np.sqrt(
        (lines[:, :2] ** 2 + others[:, :2] ** 2).sum(axis=1) + 1e-18
    )


def essential_pose(a: Array, b: Array, tolerance: float) -> tuple[Array, int] | None:
    """`T_b_a` with a translation of length 1 from matches at depth 1, and how many of them agree with it.

    This is Nistér's five-point method (2004) in RANSAC.
    """
    if len(a) < FEATURES.least_matches:
        return None
    cv2.setRNGSeed(0)
    try:
        E, inliers = cv2.findEssentialMat(a, b, np.eye(3), cv2.RANSAC, FEATURES.ransac_confidence, tolerance)
    except cv2.error:  # matches that all end at one point
        return None
    if E is None:
        return None
    _, R, t, _ = cv2.recoverPose(E[:3], a, b, np.eye(3), mask=inliers.copy())
    return transform(R, t.ravel()), int(inliers.sum())


def polished(R: Array, distance: float, a: Array, b: Array, pixel: float) -> tuple[Array, float]:
    """A rotation and the second camera's distance, moved onto the matches. The object is at depth 1 for the first.

    Matches fix the axis of a rotation well and its angle poorly, so the guess stays as a prior.
    """
    from scipy.optimize import least_squares

    def moved(x: Array) -> tuple[Array, float]:
        return rotation(x[:3] * FEATURES.rotation_error) @ R, distance * float(np.exp(x[3] * FEATURES.distance_error))

    def residuals(x: Array, width: float) -> Array:
        """`x` is a rotation vector, a log distance and a shift of the image, each in its standard deviations."""
        R_b_a, away = moved(x)
        centre = np.append(x[4:] * FEATURES.shift_error * pixel, 1) * away
        gaps = epipolar_gaps(transform(R_b_a, centre - R_b_a[:, 2]), a, b) / pixel
        return np.concatenate([x, gaps / np.hypot(gaps, width) * FEATURES.match_weight])

    x = np.zeros(6)
    for width in FEATURES.widths:
        x = least_squares(residuals, x, args=(width,), max_nfev=FEATURES.evaluations).x
    agreeing = np.count_nonzero(np.abs(residuals(x, FEATURES.widths[-1])[len(x) :]) < FEATURES.agreeing)
    enough = agreeing >= max(FEATURES.least_agreeing, FEATURES.least_agreeing_share * len(a))
    return moved(x) if enough else (R, distance)
