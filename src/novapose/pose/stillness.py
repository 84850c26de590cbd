"""Telling that an object has not moved, from its pixels alone.

Edges in the colour image show a shift of a tenth of a pixel, which is far less than the noise of a pose.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.pose.crop import Crop
from novapose.pose.estimate import Estimate
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import Prepared
from novapose.pose.samples import CENTRE
from novapose.pose.solver import F
from novapose.pose.tuning import CROP

_MOST_FLOW = 0.002 * CROP  # pixels: the root mean square of the motion that is taken for none
_NOISE = 6.0  # of 255; a pixel that changes by more than this and its slope together shows something else
_LEAST_KEPT = 0.85  # the share of the pixels, and of their contrast, that must show the same as before
_MOST_CHANGE = 0.3  # of the mean square slope: how much those may differ
_MOST_DEPTH_CHANGE = 0.015  # diameters
_MOVED, _MOST_MOVED = 0.04, 0.01  # diameters of depth, and the share of the pixels that may change by so much
_RIM = 3  # pixels, in which depth flickers


@dataclass(frozen=True, eq=False)
class Rest:
    """An estimate, which stands for as long as its object looks the same."""

    model: Prepared
    evidence: Evidence
    estimate: Estimate

    @cached_property
    def _where(self) -> Array:
        return np.flatnonzero(self.evidence.outside < 0.5)[::2]

    def _picked(self, image: Array) -> Array:
        return image.reshape(-1, 3).take(self._where, axis=0)

    @cached_property
    def _before(self) -> tuple[Array, Array, Array]:
        """The colours, and their slopes along u and v."""
        image = _smooth(self.evidence.crop)
        du, dv = (self._picked(cv2.Sobel(image, -1, dx, 1 - dx, scale=1 / 8)) for dx in (1, 0))
        return self._picked(image), du, dv

    def holds_in(self, frame: Frame) -> bool:
        crop, (colours, du, dv) = self.evidence.crop, self._before
        if frame.shape != crop.frame.shape or not np.array_equal(frame.K, crop.frame.K):
            return False
        now = crop.of(frame)
        change = self._picked(_smooth(now)) - colours
        slopes, changes = (
            np.einsum("ij,ij->i", du, du) + np.einsum("ij,ij->i", dv, dv),
            np.einsum("ij,ij->i", change, change),
        )
        kept = (changes < slopes + 3 * _NOISE**2).astype(F)
        slope = float(kept @ slopes)
        if not (
            min(kept.mean(), slope / (slopes.sum() + 1e-9)) > _LEAST_KEPT and kept @ changes < _MOST_CHANGE * slope
        ):
            return False
        # Lucas and Kanade's affine flow, beside a change of exposure.
        y, x = ((index[:, None] - CENTRE).astype(F) for index in np.divmod(self._where, CROP))
        J = (np.stack([du, du * x, du * y, dv, dv * x, dv * y, colours]) * kept[:, None]).reshape(7, -1).astype(float)
        flow = np.linalg.solve(J @ J.T + 1e-6 * slope * np.eye(7), J @ change.ravel())[:6].reshape(2, 3)
        if ((flow @ np.hstack([np.ones_like(x), x, y]).T) ** 2).sum(axis=0).mean() > _MOST_FLOW**2:
            return False
        old, new = crop.depth.ravel()[self._where], now.depth.ravel()[self._where]
        inner = self.evidence.outside.ravel()[self._where] < -_RIM
        gaps = (new - old)[(old > 0) & (new > 0) & (inner | ~inner.any())] / self.model.diameter
        moved = np.abs(gaps) > _MOVED + 6 * self.evidence.noise / self.model.diameter  # as a plain handle does
        return len(gaps) == 0 or bool(abs(np.median(gaps)) < _MOST_DEPTH_CHANGE and moved.mean() < _MOST_MOVED)


def _smooth(crop: Crop) -> Array:
    return cv2.GaussianBlur(crop.rgb.astype(F), (3, 3), 0)
