"""Shaping boolean masks."""

import cv2
import numpy as np

from novapose.geometry.arrays import Array

NEAR = 12  # pixels; a click this near an object means it


def morphed(mask: Array, operation: int, radius: int) -> Array:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return cv2.morphologyEx(mask.view(np.uint8), operation, disc) > 0


def part_at(mask: Array, seed: tuple[int, int], reach: float = NEAR) -> Array:
    """The connected part at a pixel, or the nearest one within reach."""
    rows, columns = np.nonzero(mask)
    gaps = np.hypot(rows - seed[0], columns - seed[1])
    if len(gaps) == 0 or gaps.min() > reach:
        return np.zeros_like(mask)
    labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]
    return labels == labels[rows[gaps.argmin()], columns[gaps.argmin()]]


def without_holes(mask: Array, most: float) -> Array:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        np.pad(~mask, 1, constant_values=True).view(np.uint8), connectivity=4
    )
    small = stats[:, cv2.CC_STAT_AREA] < most
    small[labels[0, 0]] = False
    return mask | small[labels[1:-1, 1:-1]]
