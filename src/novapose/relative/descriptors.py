"""Dense descriptors of a cutout: DAISY (Tola et al. 2010), with mean colours beside its gradients."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.colour import log_colour
from novapose.core.images import gradients
from novapose.relative.thresholds import DESCRIPTORS

SIDE = 144  # pixels of the cutout that is described
GRID = 48  # cells across it that have a descriptor


@dataclass(frozen=True, eq=False)
class Described:
    """`layers` is SIDE×SIDE×4: three channels of log colour about their mean, and the mask."""

    layers: Array

    @classmethod
    def of(cls, rgba: Array) -> "Described":
        inside = cv2.erode(rgba[..., 3], None) > DESCRIPTORS.opaque
        inside = inside if inside.any() else rgba[..., 3] >= rgba[..., 3].max()
        colours = log_colour(rgba[..., :3])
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
        tone = cv2.GaussianBlur(self.layers[..., 0] + self.layers[..., 1] * F(DESCRIPTORS.hue_in_tone), (3, 3), 0)
        dx, dy = (slope * mask for slope in gradients(tone))
        angles = np.arange(DESCRIPTORS.orientations) * 2 * np.pi / DESCRIPTORS.orientations
        along = np.maximum(np.dstack([dx, dy]) @ np.array([np.cos(angles), np.sin(angles)], F), 0)
        along = cv2.merge(
            [cv2.resize(half, (GRID, GRID), interpolation=cv2.INTER_AREA) for half in np.dsplit(along * along, 2)]
        )
        small = cv2.resize(self.layers, (GRID, GRID), interpolation=cv2.INTER_AREA)
        usual = np.sqrt(along.sum(axis=2)[small[..., 3] > 0.5 * small[..., 3].max()].mean()) + F(1e-3)
        maps = []
        for blur in DESCRIPTORS.blurs:
            histograms = np.sqrt(cv2.GaussianBlur(along, (0, 0), blur))
            histograms /= (
                np.sqrt(np.einsum("ijk,ijk->ij", histograms, histograms))[..., None] + F(DESCRIPTORS.faint) * usual
            )
            maps.append(
                np.dstack(
                    [
                        histograms,
                        cv2.GaussianBlur(small, (0, 0), blur)[..., :3] * np.array(DESCRIPTORS.colour_weights, F),
                    ]
                )
            )
        return maps

    def at(self, cells: Array) -> Array:
        """A row for each of N×2 positions (x, y) in cells."""
        parts = []
        for image, (radius, count) in zip(self._maps, DESCRIPTORS.rings, strict=True):
            angles = np.arange(count) * 2 * np.pi / count
            x, y = (
                np.rint(cells[:, k, None] + radius * along(angles)).clip(0, GRID - 1).astype(int)
                for k, along in enumerate((np.cos, np.sin))
            )
            samples = image.reshape(GRID * GRID, -1).take(y * GRID + x, axis=0)
            weight = np.sqrt(DESCRIPTORS.rings[-1][1] / count) ** 0.5  # so that the lone centre is not outvoted
            parts.append(samples.reshape(len(cells), -1) * F(weight))
        return np.hstack(parts)
