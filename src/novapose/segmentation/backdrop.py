"""The mask of a single object on a plain background."""

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.segmentation.regions import main_parts, without_holes
from novapose.segmentation.thresholds import BACKDROP


def foreground(rgb: Array) -> Array:
    """Whatever differs from a quadratic background that is fitted to the image's border."""
    scale = min(BACKDROP.work_side / max(rgb.shape[:2]), 1.0)
    size = tuple(max(round(side * scale), 8) for side in rgb.shape[1::-1])
    lab = cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2LAB).astype(np.float32)
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in lab.shape[:2]), indexing="ij")
    terms = np.dstack([np.ones_like(x), x, y, x * y, x * x, y * y])
    plain = border = np.maximum(abs(x), abs(y)) > 1 - BACKDROP.border
    for _ in range(3):  # least trimmed squares
        gaps = np.linalg.norm(lab - terms @ np.linalg.lstsq(terms[plain], lab[plain], rcond=1e-3)[0], axis=2)
        plain = border & (gaps <= np.quantile(gaps[border], BACKDROP.plain_border))
    noise = float(np.quantile(gaps[border], BACKDROP.noise_quantile))
    differs = gaps > max(BACKDROP.contrast_per_noise * noise, BACKDROP.least_contrast)
    if noise > BACKDROP.most_noise or not cv2.erode(differs.view(np.uint8), np.ones((2, 2), np.uint8)).any():
        raise InputError(
            "no single object stands out from a plain background; give a mask, or a picture with transparency"
        )
    mask = main_parts(differs, BACKDROP.least_part, connectivity=8)
    mask = without_holes(mask, BACKDROP.least_hole * mask.sum())
    return cv2.resize(mask * np.uint8(255), rgb.shape[1::-1], interpolation=cv2.INTER_LINEAR) > 127
