"""A mask from a click or a box."""

import math
from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.depth import depth_around
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.segmentation.on_plane import pick_on_plane
from novapose.segmentation.piles import out_of_pile
from novapose.segmentation.regions import closed, eroded, part_at, without_holes
from novapose.segmentation.thresholds import GRAB_CUT, MASK_MEASURES, PICKING
from novapose.segmentation.window import Window, unlike_background


class NothingPicked(InputError):
    """No single object stands out at a valid click or box."""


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
        from novapose.segmentation.sam import sam_mask

        mask = sam_mask(frame.rgb, click, None if corners is None else corners.tolist())
    else:
        mask = _pick_natively(frame, point, corners)
    if np.count_nonzero(mask) < MASK_MEASURES.least_pixels:
        raise NothingPicked("no object stands out there; click on its middle, draw a box around it, or give a mask")
    return mask


def _pick_natively(frame: Frame, click: Array, box: Array | None) -> Array:
    scale = min(PICKING.work_side / max(frame.shape), 1.0)
    rgb = cv2.resize(frame.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    depth = cv2.resize(frame.known_depth(), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    K = frame.K * [[scale], [scale], [1]]
    window, region = _window(rgb, depth, K, click * scale, None if box is None else box * scale)
    mask = pick_on_plane(window)
    if mask is None or not mask.any():
        mask = _enclosed_surface(window)
    if mask is None:
        mask = _grab_cut(window, boxed=box is not None)
    if box is None and _is_support(mask):
        raise NothingPicked(
            "the click takes the table or the whole bin, and not one object; draw a box around the object, "
            "or give its mesh or a mask"
        )
    found = np.zeros(depth.shape, np.uint8)
    found[region] = 255 * (mask & window.allowed)
    return cv2.resize(found, frame.shape[::-1]) > 127


def _window(rgb: Array, depth: Array, K: Array, click: Array, box: Array | None) -> tuple[Window, tuple[slice, slice]]:
    """The window that holds the object, and where it lies in these images."""
    size = np.array(depth.shape[::-1])
    middle = np.minimum(click, size - 1).astype(int)
    allowed = np.full(depth.shape, box is None)
    if box is None:
        distance = depth_around(depth, middle, PICKING.depth_reach)
        reach = size.max() if distance is None else PICKING.reach * K[0, 0] / distance
    else:
        reach = np.ptp(box.reshape(2, 2), axis=0).max()
        x0, y0, x1, y1 = np.maximum(box, 0).round().astype(int)
        allowed[y0 : y1 + 1, x0 : x1 + 1] = True
    half_side = math.ceil(reach + PICKING.margin)
    left, top = np.maximum(middle - half_side, 0)
    right, bottom = np.minimum(middle + half_side, size)
    region = np.s_[top:bottom, left:right]
    seed = (middle[1] - top, middle[0] - left)
    return Window(rgb[region], depth[region], K - np.outer([left, top, 0], [0, 0, 1]), seed, allowed[region]), region


def _enclosed_surface(window: Window) -> Array | None:
    """The surface at the click, if steps in depth set it apart from the rest of the window."""
    surface = part_at((window.depth > 0) & ~window.behind_steps() & window.allowed, window.seed, PICKING.near)
    if not 0 < surface.sum() < GRAB_CUT.most_surface * window.allowed.sum():
        return None
    return out_of_pile(window, without_holes(closed(surface, 2)))


def _grab_cut(window: Window, *, boxed: bool) -> Array:
    """GrabCut (Rother et al. 2004), from the box or from the colour at the click."""
    scale = min(GRAB_CUT.work_side / max(window.depth.shape), 1.0)
    rgb = cv2.resize(window.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    seed = tuple(min(int(at * scale), side - 1) for at, side in zip(window.seed, rgb.shape, strict=False))
    inside = cv2.resize(window.allowed.view(np.uint8), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0
    inside[[0, -1]] = inside[:, [0, -1]] = False
    likely = inside
    if not boxed:
        likely = part_at(unlike_background(rgb, ~eroded(inside, GRAB_CUT.border)) > GRAB_CUT.likely, seed, PICKING.near)
    labels = np.where(inside, np.where(likely, cv2.GC_PR_FGD, cv2.GC_PR_BGD), cv2.GC_BGD).astype(np.uint8)
    cv2.circle(labels, seed[::-1], 2, cv2.GC_FGD, -1)
    cv2.setRNGSeed(0)
    cv2.grabCut(rgb, labels, None, None, None, GRAB_CUT.rounds, cv2.GC_INIT_WITH_MASK)
    mask = part_at(np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)), seed, PICKING.near)
    mask = without_holes(mask, GRAB_CUT.largest_hole * labels.size)
    mask &= mask.sum() > GRAB_CUT.least_pixels
    return cv2.resize(mask * np.uint8(255), window.depth.shape[::-1]) > 127


def _is_support(mask: Array) -> bool:
    """Whether a mask fills much of its window and runs out of it, as a table or a bin does and an object does not."""
    edge = PICKING.edge
    top, bottom, left, right = (part.any() for part in (mask[:edge], mask[-edge:], mask[:, :edge], mask[:, -edge:]))
    runs_across = (top and bottom) or (left and right)
    return bool(runs_across or ((top or bottom or left or right) and mask.mean() > PICKING.most_of_view))
