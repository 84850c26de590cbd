"""Whether a frame's depth is aligned to its colours, from where the edges of the two images lie."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.pose.appearance import appearance

_WORK_SIDE = 200  # pixels
_ZOOMS = 1.04 ** np.arange(-9, 14)  # a depth camera's field of view is often half as wide again
_REACH, _SLACK = 16, 2  # pixels of the small copy: the shifts that are tried, and those that count as none
_STEP = (0.01, 0.04)  # in log depth: from no edge to a clear one
_FAINT = 0.001  # the squared change of appearance that is noise
_CLEAR = 0.11  # the least correlation of edges that shows where they belong


class Alignment(NamedTuple):
    """Correlations between the edges of depth and those of colour."""

    as_given: float
    best: float  # once the depth image is enlarged and shifted
    zoom: float
    shift: float  # pixels

    def is_off(self, share: float) -> bool:
        """Whether the edges agree clearly in another place, and by less than this share of that where they are."""
        return self.best > _CLEAR and self.as_given < share * self.best


def alignment(frame: Frame) -> Alignment:
    assert frame.depth is not None
    scale = _WORK_SIDE / max(frame.shape)
    size = tuple(max(round(side * scale), 8) for side in frame.shape[::-1])
    colour = _colour_edges(cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA))
    depth = _depth_edges(np.nan_to_num(cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST_EXACT), posinf=0))
    padded = cv2.copyMakeBorder(colour, *[_REACH] * 4, cv2.BORDER_CONSTANT)

    def correlations(zoom: float) -> Array:
        zoomed = cv2.warpAffine(depth, np.column_stack([np.eye(2) * zoom, (1 - zoom) * frame.K[:2, 2] * scale]), size)
        return cv2.matchTemplate(padded, zoomed, cv2.TM_CCORR) / (
            np.linalg.norm(zoomed) * np.linalg.norm(colour) + 1e-9
        )

    tried = np.array([correlations(zoom) for zoom in _ZOOMS])
    index, *place = np.unravel_index(tried.argmax(), tried.shape)
    near = np.s_[_REACH - _SLACK : _REACH + _SLACK + 1]
    as_given = tried[np.abs(np.log(_ZOOMS)) < 0.05, near, near].max()
    return Alignment(
        float(as_given), float(tried.max()), float(_ZOOMS[index]), float(np.hypot(*np.subtract(place, _REACH)) / scale)
    )


def _slopes(image: Array) -> tuple[Array, Array]:
    return cv2.Sobel(image, -1, 1, 0, scale=0.25), cv2.Sobel(image, -1, 0, 1, scale=0.25)


def _colour_edges(rgb: Array) -> Array:
    """Gradients at twice their angle, so that an edge is the same from both sides, against the contrast around."""
    x, y = _slopes(appearance(rgb))
    energy = (x * x + y * y).sum(axis=2)
    doubled = np.dstack([(x * x - y * y).sum(axis=2), 2 * (x * y).sum(axis=2)])
    return doubled / (energy + cv2.blur(energy, (11, 11)) + np.float32(_FAINT))[..., None]


def _depth_edges(depth: Array) -> Array:
    """The same for steps in depth. A narrow hole is the shadow of a step, and belongs to its far side."""
    square = np.ones((5, 5), np.uint8)
    depth = np.where(depth > 0, depth, cv2.dilate(depth, square))
    x, y = _slopes(np.log(np.maximum(depth, np.float32(1e-3))))
    length = np.hypot(x, y)
    step = np.interp(length - cv2.morphologyEx(length, cv2.MORPH_OPEN, square), _STEP, (0, 1))
    weight = step * cv2.erode((depth > 0).view(np.uint8), None) / (length**2 + 1e-9)
    return (np.dstack([x * x - y * y, 2 * x * y]) * weight[..., None]).astype(np.float32)
