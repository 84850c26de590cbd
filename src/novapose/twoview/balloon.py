"""A photo as a rounded solid with descriptors on it. Lengths are in cells of the descriptors' grid."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.transforms import rotation, unit
from novapose.perceive.cutout import Cutout
from novapose.pose.evidence import edge_distance
from novapose.pose.search import evenly
from novapose.pose.solver import F
from novapose.pose.tuning import CROP
from novapose.shape.observe import ball_heights
from novapose.twoview.descriptors import GRID, SIDE, Described

FILL = 0.78  # of a cutout, by its object's box
POINTS = 220
TURNS = 12  # of the descriptors
_MIDDLE = (GRID - 1) / 2


@dataclass(frozen=True, eq=False)
class Balloon:
    rgba: Array
    beyond: Array  # SIDE×SIDE: where the photo ends

    @classmethod
    def of(cls, cutout: Cutout) -> "Balloon":
        return cls(
            cutout.rgba(SIDE), cutout.crop.resampled(np.ones(cutout.mask.shape, np.uint8), SIDE, cv2.INTER_NEAREST) == 0
        )

    @cached_property
    def mirrored(self) -> "Balloon":
        return Balloon(self.rgba[:, ::-1].copy(), self.beyond[:, ::-1].copy())

    @cached_property
    def described(self) -> Described:
        return Described.of(self.rgba)

    @cached_property
    def cells(self) -> Array:
        """N×2: (x, y) of the cells that touch the object."""
        alpha = cv2.resize(self.rgba[..., 3], (GRID, GRID), interpolation=cv2.INTER_AREA)
        return np.argwhere(alpha > min(40, alpha.max() - 1))[:, ::-1]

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
        heights = ball_heights(edge_distance(alpha > min(127, alpha.max() - 1)))[0] * (GRID / CROP)
        return cv2.GaussianBlur(cv2.resize(heights, (GRID, GRID), interpolation=cv2.INTER_AREA), (5, 5), 0)

    @cached_property
    def centre(self) -> Array:
        """Of the solid's volume."""
        return np.average(self.cells - _MIDDLE, 0, self._heights[self.cells[:, 1], self.cells[:, 0]] + 1)

    @property
    def thickness(self) -> float:
        """The mean of half of it."""
        return float(self._heights[self.cells[:, 1], self.cells[:, 0]].mean())

    @cached_property
    def outline(self) -> Array:
        return (
            cv2.convexHull(
                cv2.findNonZero((self.rgba[..., 3] > min(127, self.rgba[..., 3].max() - 1)).view(np.uint8))
            ).reshape(-1, 2)
            + 0.5
        ) * GRID / SIDE - GRID / 2

    @cached_property
    def points(self) -> Array:
        """POINTS×6: position from the middle of the grid, and normal."""
        x, y = evenly(self.cells, POINTS).T
        slopes = [cv2.Sobel(self._heights, -1, k, 1 - k, scale=1 / 8)[y, x] for k in (1, 0)]
        return np.column_stack(
            [x - _MIDDLE, y - _MIDDLE, -self._heights[y, x], unit(-np.column_stack([*slopes, np.ones(len(x))]))]
        ).astype(F)

    @cached_property
    def dense(self) -> Array:
        return self.described.at(self.cells)

    @cached_property
    def turned(self) -> Array:
        """TURNS×POINTS×D: its points' descriptors, as they are when the photo is turned."""
        turns = rotation(np.outer(np.arange(TURNS) * 2 * np.pi / TURNS, (0, 0, 1)))[:, :2, :2]
        return np.array([self.described.warped(turn).at(self.points[:, :2] @ turn.T + _MIDDLE) for turn in turns])
