"""The part of a frame around a click or a box, and the cues that both ways of picking read in it."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.colour import log_colour
from novapose.core.images import filled
from novapose.core.plane import OrganisedCloud
from novapose.segmentation.regions import nearest_depth
from novapose.segmentation.thresholds import BACKGROUND, PICKING


class Window(NamedTuple):
    rgb: Array
    depth: Array  # 0 where it is missing
    K: Array
    seed: tuple[int, int]  # the row and the column of the click
    allowed: Array  # the pixels within the box; all of them if there is none

    @property
    def cloud(self) -> OrganisedCloud:
        return OrganisedCloud.of(self.depth, self.K)

    def behind_steps(self) -> Array:
        """The pixels just behind a step in depth."""
        known = self.depth > 0
        return known & (self.depth - nearest_depth(self.depth, known) > PICKING.depth_step * self.depth)


def smooth_background(image: Array, known: Array) -> Array:
    """One channel, from its known pixels, without fine detail."""
    size = tuple(max(side // BACKGROUND.cell, 1) for side in known.shape[::-1])
    total, weight = (
        cv2.blur(cv2.resize(part, size, interpolation=cv2.INTER_AREA), (5, 5))
        for part in (image * known, known.astype(F))
    )
    return cv2.resize(filled(total / np.maximum(weight, 1e-6), weight > BACKGROUND.least_known), known.shape[::-1])


def unlike_background(rgb: Array, background: Array) -> Array:
    """How unlike the pixels of `background` each pixel's colour is. Over 1 is another thing."""
    channels = cv2.split(log_colour(cv2.GaussianBlur(rgb, (3, 3), 0)))
    for _ in range(2):
        light, *hues = (channel - smooth_background(channel, background) for channel in channels)
        hue = np.hypot(*hues) / (BACKGROUND.hue + BACKGROUND.hue_per_shade * np.maximum(-light, 0))
        unlike = np.hypot(hue, np.maximum(light / BACKGROUND.brighter, -light / BACKGROUND.darker))
        background = background & (cv2.dilate((unlike > BACKGROUND.suspect).view(np.uint8), None) == 0)
    return unlike
