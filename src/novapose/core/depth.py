"""Depth images: telling surfaces from a renderer's far background, and resampling."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from novapose.core.arrays import Array

SATURATED = 65535  # the largest value of 16 bits, which sensors and renderers write for "too far"
_NEAREST_CLIP = 10.0  # metres; a nearer plateau may be a wall that faces the camera
_FARTHEST_SURFACE = 99.0  # metres; beyond any depth camera, and just short of the usual far clip of 100
_NO_SURFACE = 1e6  # too far in metres and in millimetres alike
_CLIP_SPREAD = 0.01  # of the far clip; a depth buffer is this coarse at its far end
_LEAST_CLIP_SHARE = 0.01  # of the pixels with depth; as many have exactly the largest value only if it is a clip
_SAMPLED_SIDE = 32  # pixels
_LEAST_SAMPLES = 16  # for a median to be relied on
_STEEPEST_SLOPE = 3.0  # depth per unit across the view, about 72°; a steeper step lies between two surfaces


def _measured(depth: Array) -> Array:
    return depth[np.isfinite(depth) & (depth > 0)]


def _sample(depth: Array) -> Array:
    """The measured values on a coarse grid, so that the cost does not grow with the image."""
    rows, columns = (max(1, side // _SAMPLED_SIDE) for side in depth.shape)
    return _measured(depth[::rows, ::columns])


def _plausible(values: Array) -> Array:
    return values[values < np.float32(_NO_SURFACE)]


def _before_clip(values: Array) -> Array:
    return values[values < (1 - _CLIP_SPREAD) * values.max(initial=0)]


def typical_depth(depth: Array) -> float | None:
    """The median of the surfaces, in the image's own units, whatever those are. None if it shows no surface."""
    near = _before_clip(_plausible(_sample(depth)))
    if len(near) >= _LEAST_SAMPLES:
        return float(np.median(near))
    values = _plausible(_measured(depth))
    near = _before_clip(values)
    if len(near):
        return float(np.median(near))
    # There is one distance. It is the background of an empty view if it is a usual far clip.
    level = float(values.max(initial=0))
    return None if level == 0 or level >= SATURATED or math.log10(level).is_integer() else level


def reaches_far(metres: Array) -> bool:
    """Whether the image may hold a far background. Only a coarse grid is looked at."""
    return bool(_sample(metres).max(initial=0) >= (1 - _CLIP_SPREAD) * _NEAREST_CLIP)


def without_far_background(metres: Array) -> Array:
    """With 0 in place of a far clip, and of all that is too far to be measured. The same array if there is neither."""
    sample = _sample(metres)
    near = sample[sample < _FARTHEST_SURFACE]
    top = near.max(initial=0)
    clipped = top >= (1 - _CLIP_SPREAD) * _NEAREST_CLIP and np.mean(near == top) >= _LEAST_CLIP_SHARE
    far = metres >= (top if clipped else _FARTHEST_SURFACE)
    return np.where(far, metres.dtype.type(0), metres) if far.any() else metres


def resampled_depth(depth: Array, shape: tuple[int, int], focal: float) -> Array:
    """Float32 depth of the same view at another resolution, for which `focal` is the focal length in pixels.

    It is bilinear within a surface. At a step or a hole it takes the nearest pixel, so that no point floats between.
    """
    depth = np.where(np.isfinite(depth) & (depth > 0), depth, 0).astype(np.float32)
    rows, columns = ((np.arange(new) + 0.5) * old / new - 0.5 for old, new in zip(depth.shape, shape, strict=True))
    padded = np.pad(depth, 1, mode="edge")
    corners = np.array([padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]])
    pixel_angle = shape[1] / depth.shape[1] / focal
    smooth = np.ptp(corners, axis=0) <= _STEEPEST_SLOPE * pixel_angle * corners.min(axis=0)
    nearest = depth[(rows + 0.5).astype(int)][:, (columns + 0.5).astype(int)]
    bilinear = cv2.resize(depth, shape[::-1], interpolation=cv2.INTER_LINEAR)
    return np.ascontiguousarray(
        np.where(smooth[(rows + 1).astype(int)][:, (columns + 1).astype(int)], bilinear, nearest)
    )


def depth_around(depth: Array, pixel: Sequence[float] | Array, reach: int) -> float | None:
    """The median of what is measured within so many pixels of (x, y), if anything is."""
    x, y = round(pixel[0]), round(pixel[1])
    values = _measured(depth[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach])
    return float(np.median(values)) if len(values) else None
