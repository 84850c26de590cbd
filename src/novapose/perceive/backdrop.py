"""The mask of a single object on a plain background."""

import cv2
import numpy as np

from novapose.errors import InputError
from novapose.geometry.arrays import Array

_WORK_SIDE = 512  # pixels
_MOST_NOISE, _LEAST_CONTRAST = 6.0, 10.0  # in Lab, of 255
_LEAST_PART = 0.05  # of the largest
_LEAST_HOLE = 0.002  # of the object; smaller holes are specks of the background's colour on it


def foreground(rgb: Array) -> Array:
    """Whatever differs from the smooth background that the image's border shows."""
    scale = min(_WORK_SIDE / max(rgb.shape[:2]), 1.0)
    size = tuple(max(round(side * scale), 8) for side in rgb.shape[1::-1])
    lab = cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2LAB).astype(np.float32)
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in lab.shape[:2]), indexing="ij")
    terms, border = np.dstack([np.ones_like(x), x, y, x * y, x * x, y * y]), np.maximum(abs(x), abs(y)) > 0.92
    plain = border
    for _ in range(3):  # the object may touch the border
        gaps = np.linalg.norm(lab - terms @ np.linalg.lstsq(terms[plain], lab[plain], rcond=1e-3)[0], axis=2)
        plain = border & (gaps <= np.quantile(gaps[border], 0.8))
    noise = float(np.quantile(gaps[border], 0.7))
    limit = max(3 * noise, _LEAST_CONTRAST)
    found = (
        cv2.morphologyEx((gaps > limit).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8), anchor=(0, 0)) > 0
    )
    if noise > _MOST_NOISE or not found.any():
        raise InputError(
            "no single object stands out from a plain background; give a mask, or a picture with transparency"
        )
    _, parts, stats, _ = cv2.connectedComponentsWithStats((gaps > limit).view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
    mask = (areas >= _LEAST_PART * areas.max())[parts]
    _, holes, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    mask |= (stats[:, cv2.CC_STAT_AREA] < _LEAST_HOLE * mask.sum())[holes]
    return cv2.resize(mask * np.uint8(255), rgb.shape[1::-1], interpolation=cv2.INTER_LINEAR) > 127
