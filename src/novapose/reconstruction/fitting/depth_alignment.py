"""Whether a frame's depth is aligned to its colours, from where the edges of the two images lie."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.colour import log_colour
from novapose.core.frame import Frame
from novapose.core.images import gradients, square
from novapose.reconstruction.fitting.thresholds import DEPTH_ALIGNMENT

_ZOOMS = DEPTH_ALIGNMENT.zoom_step ** np.arange(-DEPTH_ALIGNMENT.zoom_steps[0], DEPTH_ALIGNMENT.zoom_steps[1] + 1)


class Alignment(NamedTuple):
    """Correlations between the edges of depth and those of colour."""

    as_given: float
    best: float  # once the depth image is enlarged and shifted
    zoom: float
    shift: float  # pixels

    def is_off(self, share: float) -> bool:
        """Whether the edges agree clearly in another place, and by less than this share of that where they are."""
        return self.best > DEPTH_ALIGNMENT.clear and self.as_given < share * self.best


def alignment(frame: Frame) -> Alignment:
    scale = DEPTH_ALIGNMENT.work_side / max(frame.shape)
    size = tuple(max(round(side * scale), 8) for side in frame.shape[::-1])
    colour = _colour_edges(cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA))
    depth = _depth_edges(cv2.resize(frame.known_depth(), size, interpolation=cv2.INTER_NEAREST_EXACT))
    padded = cv2.copyMakeBorder(colour, *[DEPTH_ALIGNMENT.reach] * 4, cv2.BORDER_CONSTANT)

    def correlations(zoom: float) -> Array:
        zoomed = cv2.warpAffine(depth, np.column_stack([np.eye(2) * zoom, (1 - zoom) * frame.K[:2, 2] * scale]), size)
        return cv2.matchTemplate(padded, zoomed, cv2.TM_CCORR) / (
            np.linalg.norm(zoomed) * np.linalg.norm(colour) + 1e-9
        )

    tried = np.array([correlations(zoom) for zoom in _ZOOMS])
    index, *place = np.unravel_index(tried.argmax(), tried.shape)
    near = np.s_[DEPTH_ALIGNMENT.reach - DEPTH_ALIGNMENT.slack : DEPTH_ALIGNMENT.reach + DEPTH_ALIGNMENT.slack + 1]
    as_given = tried[np.abs(np.log(_ZOOMS)) < DEPTH_ALIGNMENT.zoom_slack, near, near].max()
    return Alignment(
        float(as_given),
        float(tried.max()),
        float(_ZOOMS[index]),
        float(np.hypot(*np.subtract(place, DEPTH_ALIGNMENT.reach)) / scale),
    )


def _colour_edges(rgb: Array) -> Array:
    """Gradients at twice their angle, so that an edge is the same from both sides, against the contrast around."""
    x, y = gradients(log_colour(rgb), scale=1 / 4)
    energy = (x * x + y * y).sum(axis=2)
    doubled = np.dstack([(x * x - y * y).sum(axis=2), 2 * (x * y).sum(axis=2)])
    return (
        doubled
        / (energy + cv2.blur(energy, (DEPTH_ALIGNMENT.contrast_side,) * 2) + np.float32(DEPTH_ALIGNMENT.faint))[
            ..., None
        ]
    )


def _depth_edges(depth: Array) -> Array:
    """The same for steps in depth. A narrow hole is the shadow of a step, and belongs to its far side."""
    depth = np.where(depth > 0, depth, cv2.dilate(depth, square(2)))
    x, y = gradients(np.log(np.maximum(depth, F(1e-3))), scale=1 / 4)
    length = np.hypot(x, y)
    step = np.interp(length - cv2.morphologyEx(length, cv2.MORPH_OPEN, square(2)), DEPTH_ALIGNMENT.step, (0, 1))
    weight = step * cv2.erode((depth > 0).view(np.uint8), None) / (length**2 + 1e-9)
    return (np.dstack([x * x - y * y, 2 * x * y]) * weight[..., None]).astype(np.float32)
