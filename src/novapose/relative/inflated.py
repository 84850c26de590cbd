"""A photo as an inflated silhouette with descriptors on it. Lengths are in cells of the descriptors' grid."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import CROP
from novapose.core.images import edge_distance, gradients
from novapose.core.points import evenly
from novapose.core.transforms import rolls_about_z, unit
from novapose.reconstruction.inflate import ball_heights
from novapose.relative.descriptors import GRID, SIDE, Described
from novapose.relative.thresholds import DESCRIPTORS
from novapose.segmentation.cutout import Cutout

FILL = 0.78  # of a cutout, by its object's box
POINTS = 220
ROLLS = 12  # in-plane rotations for which descriptors are kept
_MIDDLE = (GRID - 1) / 2


def _inside(alpha: Array, least: float = 127) -> Array:
    """Never empty, however thin the object is."""
    return alpha > min(least, alpha.max() - 1)


@dataclass(frozen=True, eq=False)
class InflatedPhoto:
    rgba: Array
    beyond: Array  # SIDE×SIDE: where the photo ends

    @classmethod
    def of(cls, cutout: Cutout) -> "InflatedPhoto":
        return cls(
            cutout.rgba(SIDE), cutout.crop.resampled(np.ones(cutout.mask.shape, np.uint8), SIDE, cv2.INTER_NEAREST) == 0
        )

    @cached_property
    def mirrored(self) -> "InflatedPhoto":
        return InflatedPhoto(self.rgba[:, ::-1].copy(), self.beyond[:, ::-1].copy())

    @cached_property
    def described(self) -> Described:
        return Described.of(self.rgba)

    @cached_property
    def cells(self) -> Array:
        """N×2: (x, y) of the cells that touch the object."""
        alpha = cv2.resize(self.rgba[..., 3], (GRID, GRID), interpolation=cv2.INTER_AREA)
        return np.argwhere(_inside(alpha, DESCRIPTORS.touched))[:, ::-1]

    @cached_property
    def index(self) -> Array:
        """GRID×GRID: each cell's place in `cells`; one past the end for empty space, and two where the photo ends."""
        beyond = cv2.resize(self.beyond.view(np.uint8), (GRID, GRID), interpolation=cv2.INTER_NEAREST_EXACT)
        index = len(self.cells) + beyond.astype(np.uint32)
        index[self.cells[:, 1], self.cells[:, 0]] = np.arange(len(self.cells))
        return index

    @cached_property
    def _heights(self) -> Array:
        alpha = cv2.resize(self.rgba[..., 3], (CROP, CROP), interpolation=cv2.INTER_AREA)
        heights = ball_heights(edge_distance(_inside(alpha)))[0] * (GRID / CROP)
        return cv2.GaussianBlur(cv2.resize(heights, (GRID, GRID), interpolation=cv2.INTER_AREA), (5, 5), 0)

    @cached_property
    def centre(self) -> Array:
        """Of the solid's volume."""
        return np.average(self.cells - _MIDDLE, 0, self._heights[self.cells[:, 1], self.cells[:, 0]] + 1)

    @cached_property
    def outline(self) -> Array:
        """The corners of its convex hull, from the middle of the grid."""
        corners = cv2.convexHull(cv2.findNonZero(_inside(self.rgba[..., 3]).view(np.uint8))).reshape(-1, 2)
        return (corners + 0.5) * GRID / SIDE - GRID / 2

    @cached_property
    def points(self) -> Array:
        """POINTS×6: position from the middle of the grid, and normal."""
        x, y = evenly(self.cells, POINTS).T
        slopes = [slope[y, x] for slope in gradients(self._heights, scale=1 / 8)]
        return np.column_stack(
            [x - _MIDDLE, y - _MIDDLE, -self._heights[y, x], unit(-np.column_stack([*slopes, np.ones(len(x))]))]
        ).astype(F)

    @cached_property
    def dense(self) -> Array:
        return self.described.at(self.cells)

    @cached_property
    def rolled_descriptors(self) -> Array:
        """ROLLS×POINTS×D: its points' descriptors, as they are when the photo is rotated in its plane."""
        rolls = rolls_about_z(ROLLS)[:, :2, :2]
        return np.array([self.described.warped(roll).at(self.points[:, :2] @ roll.T + _MIDDLE) for roll in rolls])
