"""From a masked frame to a keyframe: clean the mask and the depth, and find what the object stands on."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.plane import depth_tolerance
from novapose.geometry.transforms import transform
from novapose.pose.crop import Crop
from novapose.pose.evidence import Evidence, edge_distance
from novapose.pose.samples import CENTRE
from novapose.pose.solver import F
from novapose.pose.tuning import CROP
from novapose.shape.keyframe import Keyframe, filled, layered

# Lengths are in widths of the mask, unless they say otherwise.
_SURROUNDINGS = 2.0  # how many times wider than the crop the plane is looked for
_JUMP = 0.15  # a pixel at the mask's edge this far behind its neighbours shows the background
_BESIDE = 0.1  # something else no farther than this behind the object may hide a part of it
_DEEPEST = 1.5  # no part of the object is this far from its median depth
_RESTING = 0.2  # an object whose lowest seen point is this near the plane stands on it
_LEAST_HEIGHT = 0.035  # above the plane, of something too thin to show in depth
_LEAST_DEPTH = 0.08  # the share of the mask that must have depth, for depth to be used
_FILLED_TRUST = 0.3  # of depth that was filled in
_THIN = 0.2  # how far behind a seen surface the object is taken to be solid for sure


class Observation(NamedTuple):
    """A view whose object frame is still the camera's."""

    keyframe: Keyframe
    support: Array | None  # the plane (n, d) that the object stands on; n·x + d is the height
    width: float  # metres across the mask
    hidden: bool  # whether something, or the frame's edge, cuts the mask off


def _surrounding_plane(evidence: Evidence) -> Array | None:
    """In the crop's frame."""
    crop = evidence.crop
    wide = Crop(crop.frame, crop.R_crop_cam, crop.focal / _SURROUNDINGS)
    shrink = np.array([[1, 0, 0], [0, 1, 0]]) / _SURROUNDINGS + [0, 0, CENTRE * (1 - 1 / _SURROUNDINGS)]
    near = cv2.warpAffine((evidence.outside < 4).view(np.uint8), shrink, (CROP, CROP))
    plane = wide.plane(near == 0)
    return evidence.plane if plane is None else plane


def observe(evidence: Evidence) -> Observation:
    """Raises InputError if neither the object nor a plane under it has depth."""
    crop, mask = evidence.crop, evidence.mask
    depth, plane = crop.depth, _surrounding_plane(evidence)
    measured = mask & (depth > 0)
    floor = None  # the depth at which each pixel's ray meets the plane
    if plane is not None:
        floor = F(plane[3]) / np.maximum(-crop.slopes(plane), F(1e-3))
    if measured.sum() < _LEAST_DEPTH * mask.sum():
        if floor is None:
            raise InputError(
                "neither the object nor a surface under it has depth in this view; use another view or a mesh"
            )
        measured[:] = False
    distance = float(np.median(depth[measured] if measured.any() or floor is None else floor[mask]))
    rows, columns = np.nonzero(mask)
    width = 2 * cv2.minEnclosingCircle(np.column_stack([columns, rows]).astype(F))[1] * distance / crop.focal
    tolerance = depth_tolerance(distance)
    height = np.full((CROP, CROP), np.inf, F) if plane is None else crop.slopes(plane) * depth + F(plane[3])

    measured &= (np.abs(depth - distance) < _DEEPEST * width) & (height > -3 * tolerance)
    background = _background(evidence, measured, height, width, tolerance)
    if background.sum() < 0.5 * measured.sum():
        mask, measured = mask & ~background, measured & ~background
    resting = plane is not None and (not measured.any() or np.quantile(height[measured], 0.01) < _RESTING * width)
    if measured.any():
        front = filled(depth, measured)
        front = cv2.bilateralFilter(front, 7, max(4 * evidence.noise, 0.01 * width), max(1.0, crop.zoom))
    else:
        assert floor is not None
        front = floor - ball_heights(edge_distance(mask))[0] * F(distance / crop.focal)
    if resting and plane is not None and floor is not None:
        front = np.minimum(front, floor * F(1 - _LEAST_HEIGHT * width / plane[3]))
    front = filled(front, mask)

    hiding = (depth < 0) | ((depth > 0) & (depth < front + _BESIDE * width) & (height > tolerance))
    hiding = cv2.morphologyEx((hiding | mask).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
    trust = np.where(measured, 1, _FILLED_TRUST)
    trust = np.maximum(trust, cv2.blur(measured.astype(F), (5, 5)) * 2).clip(max=1)  # small holes are as good as seen
    thickness = np.minimum(_THIN * width, (2 - edge_distance(mask)) * F(distance / crop.focal))
    maps = layered(front, front + np.maximum(thickness, 0.04 * width), mask, mask | hiding, trust, crop.focal)
    rgb = crop.finer_rgb(int(np.clip(np.ceil(1 / crop.zoom), 1, 4)))
    keyframe = Keyframe(transform(crop.R_crop_cam), crop.focal, maps, rgb, evidence.noise)
    support = np.append(plane[:3] @ crop.R_crop_cam, plane[3]) if resting and plane is not None else None
    return Observation(keyframe, support, width, evidence.hidden_side(width) is not None)


def _background(evidence: Evidence, measured: Array, height: Array, width: float, tolerance: float) -> Array:
    """The pixels at a loose mask's edge that show what is behind the object, or the table beside it."""
    depth, reach = evidence.crop.depth, min(max(3.0, 2.5 * evidence.crop.zoom), 12)
    around = np.ones((2 * round(reach) + 3,) * 2, np.uint8)
    nearest = cv2.erode(np.where(measured, depth, F(np.inf)), around)
    highest = cv2.dilate(np.where(measured, height, F(0)), around)
    flat = (height < tolerance / 2) & (highest > max(4 * tolerance, 0.08 * width))
    return measured & (evidence.outside > -reach) & ((depth - nearest > _JUMP * width) | flat)


def ball_heights(outside: Array, front: Array | None = None) -> tuple[Array, Array]:
    """Fill a silhouette with the largest balls that fit in it, as a round object would fill it.

    Returns how far the balls reach from their middle plane, and from depth 0 when each touches `front` from behind.
    All lengths are in pixels.
    """
    ridge = (outside < 0) & (outside <= cv2.erode(outside, np.ones((3, 3), np.uint8)) + 0.75)
    rows, columns = (index[:: 1 + np.count_nonzero(ridge) // 200] for index in np.nonzero(ridge))
    radii, pixels = -outside[rows, columns], np.arange(CROP, dtype=F)
    heights, backs = np.zeros((CROP, CROP), F), np.zeros((CROP, CROP), F)
    for row, column, radius in zip(rows, columns, radii + 0.5, strict=True):
        window = tuple(slice(max(int(at - radius), 0), int(at + radius) + 2) for at in (row, column))
        square = radius**2 - (pixels[window[0], None] - row) ** 2 - (pixels[window[1]] - column) ** 2
        reach = np.sqrt(np.maximum(square, 0))
        np.maximum(heights[window], reach, out=heights[window], casting="unsafe")
        if front is not None:
            np.maximum(
                backs[window], (front[row, column] + radius + reach) * (square > 0), out=backs[window], casting="unsafe"
            )
    return heights, backs
