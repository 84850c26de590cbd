"""From a masked frame to a keyframe: clean the mask and the depth, and find what the object stands on."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.plane import depth_tolerance
from novapose.geometry.points import outside_hull
from novapose.geometry.transforms import looking_along, transform
from novapose.pose.evidence import Evidence, edge_distance
from novapose.pose.solver import F
from novapose.pose.tuning import CROP
from novapose.shape.keyframe import Keyframe, filled, layered

# Lengths are in widths of the mask, unless they say otherwise.
_JUMP = 0.15  # a pixel at the mask's edge this far behind its neighbours shows the background
_STEEPEST = 2.0  # beyond what a surface of this slope explains
_BESIDE = 0.1  # something else no farther than this behind the object may hide a part of it
_DEEPEST = 1.5  # no part of the object is this far from its median depth
_RAISED = 0.25  # the share of its depth that must be clear of the plane, for it to show a shape
_LEAST_HEIGHT = 0.02  # above the plane, of something too thin to show in depth
_LEAST_DEPTH = 0.08  # the share of the mask that must have depth, for depth to be used
_FILLED_TRUST = 0.3  # of depth that was filled in
_FLAT_TRUST = 0.8  # of depth that the plane gives
_GAP = 15  # pixels
_RIM_SLOPE, _RIM_REACH = 1.0, 12.0  # the second in pixels
THINNEST, _THIN = 0.04, 0.12  # how far behind a seen surface the object is solid: for sure, and away from its edge


class Observation(NamedTuple):
    """A view whose object frame is still the camera's."""

    keyframe: Keyframe
    support: Array | None  # the plane (n, d) that the object stands on; n·x + d is the height
    width: float  # metres across the mask
    hidden: bool  # whether something, or the frame's edge, cuts the mask off
    flat: bool  # whether it hardly stands out from the plane in depth


def observe(evidence: Evidence) -> Observation:
    """Raises InputError if neither the object nor a plane under it has depth."""
    crop, mask = evidence.crop, evidence.mask
    depth, plane = crop.depth, evidence.wide_plane
    measured = mask & (depth > 0)
    # The depth at which each pixel's ray meets the plane.
    floor = None if plane is None else F(plane[3]) / np.maximum(-crop.slopes(plane), F(1e-3))
    if measured.sum() < _LEAST_DEPTH * mask.sum():
        if floor is None:
            raise InputError(
                "neither the object nor a surface under it has depth in this view; use another view or a mesh"
            )
        measured[:] = False
    distance = float(np.median(depth[measured] if measured.any() or floor is None else floor[mask]))
    rows, columns = np.nonzero(mask)
    pixel, tolerance = distance / crop.focal, depth_tolerance(distance)
    width = 2 * cv2.minEnclosingCircle(np.column_stack([columns, rows]).astype(F))[1] * pixel
    height = np.full((CROP, CROP), np.inf, F) if plane is None else crop.slopes(plane) * depth + F(plane[3])

    measured &= (np.abs(depth - distance) < _DEEPEST * width) & (height > -3 * tolerance)
    flat = np.count_nonzero(measured & (height > 2 * tolerance)) < _RAISED * np.count_nonzero(measured) + 1
    resting = plane is not None and (flat or evidence.rests(width))
    if flat and plane is not None and floor is not None:
        front, measured = floor - _lying(evidence, plane, height[measured], pixel), np.zeros_like(mask)
    else:
        behind = _behind(evidence, measured, height, width, tolerance)
        if behind.sum() < 0.6 * measured.sum():
            measured = measured & ~behind
            mask = mask & ~(behind & (evidence.outside > -max(crop.zoom, 1)))  # a mask is often a pixel too wide
        if not measured.any():
            raise InputError("the depth in the mask shows no single object; use another view or a mesh")
        front = cv2.bilateralFilter(
            _filled_depth(depth, measured), 7, max(4 * evidence.noise, 0.01 * width), max(1.0, crop.zoom)
        )
        front += _rim_drop(mask, measured) * F(pixel)
    if resting and plane is not None and floor is not None:
        front = np.minimum(front, floor * F(1 - _LEAST_HEIGHT * width / plane[3]))
    front = filled(front, mask)

    hiding = (depth < 0) | ((depth > 0) & (depth < front + _BESIDE * width) & (height > 2 * tolerance))
    hiding = cv2.morphologyEx((hiding & ~mask).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    if not evidence.given:
        hiding |= _gaps(mask, depth) & (depth < front + _BESIDE * width)
    hiding = cv2.morphologyEx(hiding | mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    trust = np.maximum(measured, cv2.blur(measured.astype(F), (5, 5)) * 2)  # small holes are as good as seen
    trust = np.clip(trust, _FLAT_TRUST if flat else _FILLED_TRUST, 1)
    thickness = np.minimum(_THIN * width, (2 - edge_distance(mask)) * F(pixel))
    maps = layered(front, front + np.maximum(thickness, THINNEST * width), mask, mask | hiding, trust, crop.focal)
    rgb = crop.finer_rgb(int(np.clip(np.ceil(1 / crop.zoom), 1, 4)))
    noise = float(np.hypot(evidence.noise, pixel * crop.zoom))
    keyframe = Keyframe(transform(crop.R_crop_cam), crop.focal, maps, rgb, noise)
    support = np.append(plane[:3] @ crop.R_crop_cam, plane[3]) if resting and plane is not None else None
    return Observation(keyframe, support, width, evidence.hidden_side(width) is not None, bool(flat))


def _gaps(mask: Array, depth: Array) -> Array:
    """Where a tracker's own mask may have missed the object: its narrow gaps, and bays with no depth.

    A black gripper has no depth; nor has an edge's shadow, but that is narrow.
    """
    own = mask.view(np.uint8)
    narrow = cv2.morphologyEx(own, cv2.MORPH_CLOSE, np.ones((_GAP, _GAP), np.uint8))
    bays = cv2.fillConvexPoly(np.zeros_like(own), cv2.convexHull(cv2.findNonZero(own)), 1)
    return narrow | (bays & cv2.morphologyEx((depth == 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)))


def _filled_depth(depth: Array, measured: Array) -> Array:
    """Past its far edge, a surface keeps the slope that it has on the whole."""
    rows, columns = np.nonzero(measured)
    down, across, _ = np.linalg.lstsq(
        np.column_stack([rows, columns, np.ones(len(rows))]), depth[measured], rcond=None
    )[0]
    ramp = (np.arange(CROP)[:, None] * down + np.arange(CROP) * across).astype(F)
    return np.maximum(filled(depth, measured), filled(depth - ramp, measured) + ramp)


def _rim_drop(mask: Array, measured: Array) -> Array:
    """Where depth is missing at the silhouette, the surface is taken to curve away. In pixels."""
    from_measured = cv2.distanceTransform((~measured).view(np.uint8), cv2.DIST_L2, 3)
    from_edge = np.maximum(-edge_distance(mask), 0)
    return np.minimum(from_measured, _RIM_REACH) * from_measured / (from_measured + from_edge + F(1e-3)) * F(_RIM_SLOPE)


def _lying(evidence: Evidence, plane: Array, heights: Array, pixel: float) -> Array:
    """How far before the plane an object lies that hardly shows in depth: a rod or a ball, flattened to the heights."""
    balls = ball_heights(evidence.outside)[0] * F(pixel)
    radii = cv2.GaussianBlur(cv2.dilate(balls, np.ones((7, 7), np.uint8)), (7, 7), 0)
    ahead = radii / F(max(-plane[2], 0.3)) + balls
    if len(heights) == 0:
        return ahead
    return ahead * F(np.clip(np.quantile(heights, 0.8) / (2 * radii[evidence.mask].mean()), 0.1, 1))


def _behind(evidence: Evidence, measured: Array, height: Array, width: float, tolerance: float) -> Array:
    """The masked pixels whose depth is that of the table, or of something farther away. Sensors wear edges down."""
    crop, plane, depth = evidence.crop, evidence.wide_plane, evidence.crop.depth
    reach = min(max(3.0, 3 * crop.zoom), 14)
    nearest = cv2.erode(np.where(measured, depth, F(np.inf)), np.ones((2 * round(reach) + 3,) * 2, np.uint8))
    behind = (
        measured
        & (evidence.outside > -reach)
        & (depth - nearest > _JUMP * width + _STEEPEST * reach * depth / crop.focal)
    )
    if plane is not None and (low := measured & (height < tolerance)).any():
        # The bottom of a bowl is as low as the table, but lies under the rest of it.
        across = looking_along(plane[:3])[:2].T
        raised, places = (
            crop.points(*np.nonzero(where)[::-1]) @ across for where in (measured & (height > 2 * tolerance), low)
        )
        behind[low] |= outside_hull(raised, places) > tolerance
    behind = cv2.dilate(behind.view(np.uint8), None) > 0  # their neighbours mix both depths
    return measured & behind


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
