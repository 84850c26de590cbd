"""A pose drawn on its image: the model's box, its axes and a label."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import project
from novapose.core.frame import Frame
from novapose.core.transforms import apply
from novapose.registration.estimate import Estimate, Status

_MOST_WIDTH = 1280  # pixels; larger frames are drawn smaller
_COLOURS = {Status.OK: (40, 230, 90), Status.AMBIGUOUS: (255, 190, 30)}
_NO_POSE = (255, 90, 80)
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGES = np.array([(a, b) for a in range(8) for b in range(a) if (a ^ b).bit_count() == 1])
_NEAR = 1e-3  # metres
_FRACTION = 4  # bits of OpenCV's fixed-point coordinates


class Drawn(NamedTuple):
    name: str
    bounds: Array  # 2×3, of the model
    estimate: Estimate


def label(image: Array, text: str, at: tuple[int, int], colour: tuple[int, int, int] = (255, 255, 255)) -> None:
    """Text on a dark strip, whose lower left corner is near `at`."""
    text = text.encode("ascii", "replace").decode()
    font = cv2.FONT_HERSHEY_SIMPLEX
    (width, height), below = cv2.getTextSize(text, font, 0.42, 1)
    x = max(min(at[0], image.shape[1] - width - 2), 2)
    y = min(max(at[1], height + 2), image.shape[0] - below)
    image[max(y - height - 2, 0) : y + below, x - 2 : x + width + 2] //= 4
    cv2.putText(image, text, (x, y), font, 0.42, colour, 1, cv2.LINE_AA)


def overlay(frame: Frame, objects: Iterable[Drawn], scale: float | None = None) -> Array:
    """An RGB picture. The axes x, y and z are red, green and blue, and start at the middle of the box."""
    scale = scale or min(_MOST_WIDTH / frame.shape[1], 1.0)
    image = cv2.resize(frame.rgb, None, fx=scale, fy=scale) if scale != 1 else frame.rgb.copy()
    missing = 0
    for name, bounds, estimate in objects:
        if estimate.T_cam_obj is None:
            missing += 1
            label(image, f"{name}: {estimate.status}", (4, 18 * missing), _NO_POSE)
            continue
        corners = bounds[_CORNERS, np.arange(3)]
        middle = bounds.mean(axis=0)
        tips = middle + np.eye(3) * 0.45 * np.ptp(bounds, axis=0).max()
        points = apply(estimate.T_cam_obj, np.vstack([corners, tips, middle]))
        ahead = points[:, 2] > _NEAR
        points[~ahead] = (0, 0, 1)
        pixels = np.clip((project(points, frame.K, frame.distortion) + 0.5) * scale - 0.5, -1e5, 1e5)
        fixed = np.rint(pixels * 2**_FRACTION).astype(np.int32)
        colour = _COLOURS[estimate.status]
        cv2.polylines(image, list(fixed[_EDGES[ahead[_EDGES].all(axis=1)]]), False, colour, 1, cv2.LINE_AA, _FRACTION)
        for axis, shade in enumerate([(255, 40, 40), (30, 200, 30), (50, 110, 255)]):
            if ahead[8 + axis] and ahead[11]:
                cv2.polylines(image, [fixed[[11, 8 + axis]]], False, shade, 2, cv2.LINE_AA, _FRACTION)
        left, top = pixels[:8].min(axis=0).astype(int)
        label(image, f"{name} {estimate.confidence:.2f}", (left, top - 5), colour)
    return image
