"""Dense descriptors of a cutout: histograms of gradients and mean colours, around each point."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.pose.appearance import appearance
from novapose.pose.solver import F

SIDE = 144  # pixels of the cutout that is described
GRID = 48  # cells across it that have a descriptor
_BINS = 8
_RINGS = ((0, 1), (2, 8), (5, 8))  # radius in cells, and the number of samples
_BLURS = (0.7, 1.0, 1.8)  # in cells
_COLOUR_WEIGHTS = np.array([0.65, 1.3, 1.3], F)  # of brightness and the two hues, against 1 for gradients
_FAINT = 0.5  # of the usual contrast; a histogram fainter than this is not scaled up


@dataclass(frozen=True, eq=False)
class Described:
    """`layers` is SIDE×SIDE×4: three channels of appearance about their mean, and the mask."""

    layers: Array

    @classmethod
    def of(cls, rgba: Array) -> "Described":
        inside = cv2.erode(rgba[..., 3], None) > 250
        inside = inside if inside.any() else rgba[..., 3] >= rgba[..., 3].max()
        colours = appearance(rgba[..., :3])
        # Past the edge, the nearest colour within: the outline is no feature of the surface.
        nearest = cv2.distanceTransformWithLabels(
            (~inside).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )[1]
        colours = (colours[inside] - colours[inside].mean(axis=0))[nearest - 1]
        return cls(np.dstack([colours, rgba[..., 3] / F(255)]))

    def warped(self, linear: Array) -> "Described":
        """Under a 2×2 map about the middle."""
        middle = np.full(2, (SIDE - 1) / 2)
        return Described(cv2.warpAffine(self.layers, np.column_stack([linear, middle - linear @ middle]), (SIDE, SIDE)))

    @cached_property
    def _maps(self) -> list[Array]:
        """For each ring, GRID×GRID gradient histograms and colours."""
        mask = np.ascontiguousarray(self.layers[..., 3])
        tone = cv2.GaussianBlur(self.layers[..., 0] + self.layers[..., 1] * F(0.5), (3, 3), 0)
        dx, dy = (cv2.Sobel(tone, -1, k, 1 - k) * mask for k in (1, 0))
        angles = np.arange(_BINS) * 2 * np.pi / _BINS
        along = np.maximum(np.dstack([dx, dy]) @ np.array([np.cos(angles), np.sin(angles)], F), 0)
        along = cv2.merge(
            [cv2.resize(half, (GRID, GRID), interpolation=cv2.INTER_AREA) for half in np.dsplit(along * along, 2)]
        )
        small = cv2.resize(self.layers, (GRID, GRID), interpolation=cv2.INTER_AREA)
        usual = np.sqrt(along.sum(axis=2)[small[..., 3] > 0.5 * small[..., 3].max()].mean()) + F(1e-3)
        maps = []
        for blur in _BLURS:
            histograms = np.sqrt(cv2.GaussianBlur(along, (0, 0), blur))
            histograms /= np.sqrt(np.einsum("ijk,ijk->ij", histograms, histograms))[..., None] + F(_FAINT) * usual
            maps.append(np.dstack([histograms, cv2.GaussianBlur(small, (0, 0), blur)[..., :3] * _COLOUR_WEIGHTS]))
        return maps

    def at(self, cells: Array) -> Array:
        """A row for each of N×2 positions (x, y) in cells."""
        parts = []
        for image, (radius, count) in zip(self._maps, _RINGS, strict=True):
            angles = np.arange(count) * 2 * np.pi / count
            x, y = (
                np.rint(cells[:, k, None] + radius * along(angles)).clip(0, GRID - 1).astype(int)
                for k, along in enumerate((np.cos, np.sin))
            )
            parts.append(
                image.reshape(GRID * GRID, -1).take(y * GRID + x, axis=0).reshape(len(cells), -1)
                * F(np.sqrt(8 / count) ** 0.5)
            )
        return np.hstack(parts)
