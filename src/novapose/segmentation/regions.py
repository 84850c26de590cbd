"""Regions of boolean masks: what every segmenter uses to clean them and to take them apart."""

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.images import square


def morphed(mask: Array, operation: int, radius: int) -> Array:
    """One of OpenCV's morphological operations, with a disc."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return cv2.morphologyEx(mask.view(np.uint8), operation, disc) > 0


def dilated(mask: Array, radius: int) -> Array:
    return morphed(mask, cv2.MORPH_DILATE, radius)


def eroded(mask: Array, radius: int) -> Array:
    return morphed(mask, cv2.MORPH_ERODE, radius)


def opened(mask: Array, radius: int) -> Array:
    return morphed(mask, cv2.MORPH_OPEN, radius)


def closed(mask: Array, radius: int) -> Array:
    return morphed(mask, cv2.MORPH_CLOSE, radius)


def components(mask: Array, connectivity: int = 4) -> tuple[Array, Array]:
    """The label of each pixel, and the area of each label. Label 0 is the background, with an area of 0."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    return labels, areas


def main_parts(mask: Array, least_share: float, seed: Array | None = None, connectivity: int = 4) -> Array:
    """The components with more than this share of the largest one's area, counted within `seed` if it is given."""
    labels, areas = components(mask, connectivity)
    if seed is not None:
        areas = np.bincount(labels[seed & mask], minlength=len(areas))
    return (areas > least_share * areas.max())[labels]


def part_at(mask: Array, seed: tuple[int, ...], reach: float) -> Array:
    """The component at a row and a column, or the nearest one within so many pixels."""
    rows, columns = np.nonzero(mask)
    gaps = np.hypot(rows - seed[0], columns - seed[1])
    if len(gaps) == 0 or gaps.min() > reach:
        return np.zeros_like(mask)
    labels = components(mask)[0]
    return labels == labels[rows[gaps.argmin()], columns[gaps.argmin()]]


def without_holes(mask: Array, most: float = np.inf) -> Array:
    """With the enclosed holes of under so many pixels filled."""
    labels, areas = components(np.pad(~mask, 1, constant_values=True))
    small = areas < most
    small[labels[0, 0]] = False
    return mask | small[labels[1:-1, 1:-1]]


def convex_hull(mask: Array) -> Array:
    """Of a mask that is not empty."""
    corners = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, 1).view(bool)


def nearest_depth(depth: Array, where: Array, radius: int = 1) -> Array:
    """Around each pixel, the least depth of those that `where` marks; infinite if there is none."""
    return cv2.erode(np.where(where, depth, F(np.inf)), square(radius))
