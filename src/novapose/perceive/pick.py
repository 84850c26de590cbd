"""A mask from a click or a box: what stands out there from the supporting plane, in depth or in colour."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.camera import backproject
from novapose.geometry.frame import Frame
from novapose.geometry.plane import depth_tolerance, dominant_plane
from novapose.geometry.transforms import looking_along
from novapose.perceive.blobs import NEAR, morphed, part_at, without_holes
from novapose.perceive.piles import out_of_pile, without_neighbours
from novapose.pose.palette import bins
from novapose.pose.solver import F
from novapose.shape.keyframe import filled

_WORK_SIDE = 640  # pixels; larger frames are picked in a smaller copy
_REACH = 0.4  # metres around a click in which its object lies
_STEP = 0.025  # of the depth; a larger step between neighbours divides two things
_LEAST_GROUND = 0.08  # of the window
_LEAST_CUT = 30  # pixels
_COMMON = 0.03  # of an object's pixels, for a colour to be its own
_RAISED = 1.6  # tolerances above the plane
_HUE, _DARK, _BRIGHT = 0.16, 0.45, 0.2  # differences of log colour from the plane's that are no shadow or sheen
_SHADE = 0.2  # by how much more a shadow's hue may differ, for each unit of its darkness
_TALL_SHARE = 0.08  # of its pixels that must stand clear of the plane, for depth to outline an object
_PINHOLE = 200  # pixels
_FOOT_CELL = 0.006  # metres
_EDGE = 3  # pixels from the window's edge that count as on it
_MOST_OF_VIEW = 0.4  # of the window


class NothingPicked(InputError):
    """No single object stands out at a valid click or box."""


class _Window(NamedTuple):
    rgb: Array
    depth: Array
    K: Array
    seed: tuple[int, int]  # row and column


def _heights(window: _Window, ground: Array) -> tuple[Array, Array] | None:
    """The plane that most of the `ground` pixels show, and heights above it in its tolerances; NaN without depth."""
    known = window.depth > 0
    points = backproject(window.depth[::4, ::4], window.K / [[4], [4], [1]], (known & ground)[::4, ::4])
    plane = (
        dominant_plane(points, tolerance := depth_tolerance(float(np.median(points[:, 2]))), 0.25)
        if len(points)
        else None
    )
    if plane is None:
        return None
    rows, columns = (np.arange(side, dtype=F) for side in known.shape)
    slopes = (columns - window.K[0, 2]) / window.K[0, 0] * plane[0] + (
        (rows - window.K[1, 2]) / window.K[1, 1] * plane[1] + plane[2]
    )[:, None]
    heights = ((slopes * window.depth + plane[3]) / tolerance).astype(F)
    if np.mean(known & (np.abs(heights) < 1)) < _LEAST_GROUND:  # a flat side of the object itself
        return None
    return plane, np.where(known, heights - _smooth(heights, known & (np.abs(heights) < 1.5), 8), np.nan)


def _smooth(image: Array, known: Array, step: int) -> Array:
    """One channel, from its known pixels, without detail finer than a few steps."""
    size = tuple(max(side // step, 1) for side in known.shape[::-1])
    total, weight = (
        cv2.blur(cv2.resize(part, size, interpolation=cv2.INTER_AREA), (5, 5))
        for part in (image * known, known.astype(F))
    )
    return cv2.resize(filled(total / np.maximum(weight, 1e-6), weight > 0.2), known.shape[::-1])


def _unlike(rgb: Array, ground: Array) -> Array:
    """How unlike the ground each pixel's colour is; over 1 is another thing."""
    logs = cv2.split(np.log(cv2.GaussianBlur(rgb, (3, 3), 0).astype(F) + F(20)))
    for _ in range(2):
        red, green, blue = (channel - _smooth(channel, ground, 8) for channel in logs)
        light = (red + green + blue) / 3
        hue = np.hypot(red - green, (red + green) / 2 - blue) / (_HUE + _SHADE * np.maximum(-light, 0))
        unlike = np.hypot(hue, np.maximum(light / _BRIGHT, -light / _DARK))
        ground = ground & (cv2.dilate((unlike > 0.6).view(np.uint8), None) == 0)
    return unlike


def _steps(depth: Array) -> Array:
    """The pixels just behind a step in depth."""
    return (depth > 0) & (depth - cv2.erode(np.where(depth > 0, depth, F(np.inf)), None) > _STEP * depth)


def _over_the_same_ground(window: _Window, plane: Array, raised: Array, part: Array) -> Array:
    """The raised pixels whose footprint on the plane touches a part's. A cup is one thing from above."""
    places = backproject(window.depth, window.K, raised) @ looking_along(plane[:3])[:2].T
    cells = np.clip((places - np.median(places[part[raised]], axis=0)) / _FOOT_CELL + 100, 0, 199).astype(int)
    covered = np.bincount(cells @ (200, 1), minlength=200 * 200).reshape(200, 200) >= 2
    labels = cv2.connectedComponents(cv2.dilate(covered.view(np.uint8), np.ones((2, 2), np.uint8)))[1][tuple(cells.T)]
    votes, found = np.bincount(labels[part[raised]]), np.zeros_like(raised)
    votes[0] = 0
    found[raised] = (labels == votes.argmax()) & (labels > 0)
    return found


def _on_plane(window: _Window, plane: Array, heights: Array, allowed: Array) -> Array:
    raised, missing = morphed(heights > _RAISED, cv2.MORPH_OPEN, 1) & ~np.isnan(heights), np.isnan(heights)
    ground = (np.abs(heights) < 1) & ~morphed(raised, cv2.MORPH_DILATE, 3)
    unlike = (_unlike(window.rgb, ground) > 1) & ~(heights < -3) & allowed
    holes = missing & without_holes(~missing, np.inf)  # as against what is out of the sensor's range
    tall = morphed(raised & (heights > 2 * _RAISED), cv2.MORPH_OPEN, 1)
    body = morphed(raised | morphed(holes, cv2.MORPH_OPEN, 2), cv2.MORPH_CLOSE, 3)
    body = part_at(without_holes(body & allowed, np.inf), window.seed, 1)
    if not (body & tall).any() and (rim := part_at(tall & allowed, window.seed, 5 * NEAR)).any():
        dish = (
            cv2.fillConvexPoly(np.zeros(rim.shape, np.uint8), cv2.convexHull(cv2.findNonZero(rim.view(np.uint8))), 1)
            > 0
        )
        if morphed(dish, cv2.MORPH_ERODE, 3)[window.seed]:  # a plate's middle is as low as the table
            return morphed(dish, cv2.MORPH_DILATE, 2)
    if (body & tall).sum() <= _TALL_SHARE * body.sum():
        # A thin object shows only in colour, and a glass only as a hole in depth.
        shown = unlike & ~morphed(tall, cv2.MORPH_DILATE, 4) & (holes | ~missing | missing[window.seed])
        thin = part_at(morphed(shown, cv2.MORPH_CLOSE, 2), window.seed)
        return without_holes(body if body.sum() > thin.sum() else thin, _PINHOLE)
    solid = part_at(raised & body & ~_steps(window.depth), window.seed, np.inf)
    solid |= _over_the_same_ground(window, plane, raised & body, solid) if solid.any() else False
    # Sensors wear an object's edge down and leave holes in it; its colours reach to its true outline.
    others = morphed(morphed(raised & ~solid, cv2.MORPH_OPEN, 2), cv2.MORPH_DILATE, 1) & ~solid
    colours = bins(window.rgb & 0xE0)
    own = np.bincount(colours[solid], minlength=4096) > _COMMON * solid.sum()
    near = (
        (own[colours] & morphed(solid, cv2.MORPH_DILATE, 8))
        | (holes & body)
        | (missing & morphed(solid, cv2.MORPH_DILATE, 6))
        | morphed(solid, cv2.MORPH_DILATE, 3)
    )
    mask = without_holes(
        morphed(
            (solid | (unlike & near) | (holes & body & morphed(solid, cv2.MORPH_CLOSE, 10))) & ~others,
            cv2.MORPH_CLOSE,
            3,
        ),
        np.inf,
    )
    return without_neighbours(window.rgb, window.seed, out_of_pile(*window, part_at(mask, window.seed, 5 * NEAR)))


def _by_colour(window: _Window, allowed: Array, boxed: bool) -> Array:
    """GrabCut, from the box, or from the surface or the colour at the click."""
    scale = min(140 / max(allowed.shape), 1.0)
    rgb = cv2.resize(window.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    seed = tuple(min(int(at * scale), side - 1) for at, side in zip(window.seed, rgb.shape, strict=False))
    inside = cv2.resize(allowed.view(np.uint8), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0
    inside[[0, -1]] = inside[:, [0, -1]] = False
    likely = inside if boxed else part_at(_unlike(rgb, ~morphed(inside, cv2.MORPH_ERODE, 5)) > 0.7, seed)  # type: ignore[arg-type]
    if window.depth.any():
        surface = part_at((window.depth > 0) & ~_steps(window.depth) & allowed, window.seed)
        if 0 < surface.sum() < 0.6 * allowed.sum():
            return out_of_pile(*window, without_holes(morphed(surface, cv2.MORPH_CLOSE, 2), np.inf))
    labels = np.where(inside, np.where(likely, cv2.GC_PR_FGD, cv2.GC_PR_BGD), cv2.GC_BGD).astype(np.uint8)
    cv2.circle(labels, seed[::-1], 2, cv2.GC_FGD, -1)
    cv2.setRNGSeed(0)
    cv2.grabCut(rgb, labels, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
    mask = without_holes(part_at(labels % 2 == 1, seed), 0.02 * labels.size)  # type: ignore[arg-type]
    mask &= mask.sum() > _LEAST_CUT  # no more than the click itself
    return cv2.resize(mask * np.uint8(255), allowed.shape[::-1]) > 127


def _is_support(mask: Array) -> bool:
    """Whether a mask fills much of its window and runs out of it, as a table or a bin does and an object does not."""
    sides = np.array([edge.any() for edge in (mask[:_EDGE], mask[-_EDGE:], mask[:, :_EDGE], mask[:, -_EDGE:])])
    return bool(sides.any() and mask.mean() > _MOST_OF_VIEW) or bool(sides.reshape(2, 2).all(axis=1).any())


def _native(frame: Frame, click: Array, box: Array | None) -> Array:
    scale = min(_WORK_SIDE / max(frame.shape), 1.0)
    rgb = cv2.resize(frame.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    size = np.array(rgb.shape[1::-1])
    depth = (
        np.zeros(rgb.shape[:2], F)
        if frame.depth is None
        else cv2.resize(frame.depth, tuple(size), interpolation=cv2.INTER_NEAREST)
    )
    depth, K, (x, y) = (
        np.nan_to_num(depth, posinf=0),
        frame.K * [[scale], [scale], [1]],
        np.minimum(click * scale, size - 1).astype(int),
    )
    around = depth[max(y - 20, 0) : y + 20, max(x - 20, 0) : x + 20]
    reach = _REACH * K[0, 0] / np.median(around[around > 0]) if (around > 0).any() else size.max()
    reach = reach if box is None else np.ptp(box.reshape(2, 2), axis=0).max() * scale
    (left, top), (right, bottom) = (
        np.maximum([x, y] - np.ceil(reach + 8), 0).astype(int),
        np.minimum(np.array([x, y]) + np.ceil(reach + 8), size).astype(int),
    )
    region, allowed = np.s_[top:bottom, left:right], np.full(rgb.shape[:2], box is None)
    if box is not None:
        x0, y0, x1, y1 = np.maximum(box * scale, 0).round().astype(int)
        allowed[y0 : y1 + 1, x0 : x1 + 1] = True
    window = _Window(rgb[region], depth[region], K - np.outer([left, top, 0], [0, 0, 1]), (y - top, x - left))
    heights, allowed = _heights(window, ~allowed[region] | (box is None)), allowed[region]
    found = np.zeros(rgb.shape[:2], np.uint8)
    mask = None if heights is None else _on_plane(window, *heights, allowed)
    if mask is None or not mask.any():
        mask = _by_colour(window, allowed, box is not None)
    if box is None and _is_support(mask):
        raise NothingPicked(
            "the click takes the table or the whole bin, and not one object; draw a box around the object, "
            "or give its mesh or a mask"
        )
    found[region] = 255 * (mask & allowed)
    return cv2.resize(found, frame.shape[::-1]) > 127


def pick(
    frame: Frame,
    *,
    click: Sequence[float] | None = None,
    box: Sequence[float] | None = None,
    segmenter: Literal["native", "sam"] = "native",
) -> Array:
    """The H×W boolean mask of the object at the pixel (x, y), or in the box (x0, y0, x1, y1), or both."""
    if click is None and box is None:
        raise InputError("give a click or a box")
    if segmenter not in ("native", "sam"):
        raise InputError(f"unknown segmenter {segmenter!r}; use native or sam")
    corners = None if box is None else np.sort(np.array(box, float).reshape(2, 2), axis=0).ravel()
    point = np.array(click, float) if click is not None or corners is None else (corners[:2] + corners[2:]) / 2
    if point.shape != (2,) or not ((point >= 0) & (point < frame.shape[::-1])).all():
        raise InputError(
            f"{point.tolist()} is not a pixel of the {frame.shape[1]}×{frame.shape[0]} image; give x, then y"
        )
    if segmenter == "sam":
        from novapose.perceive.sam import sam_mask

        mask = sam_mask(frame.rgb, click, None if corners is None else corners.tolist())
    else:
        mask = _native(frame, point, corners)
    if np.count_nonzero(mask) < 16:
        raise NothingPicked("no object stands out there; click on its middle, draw a box around it, or give a mask")
    return mask
