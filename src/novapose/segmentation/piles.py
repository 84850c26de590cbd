"""Parting a clicked object from the things that it touches."""

import math

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.colour import log_colour
from novapose.core.images import filled, square
from novapose.core.masks import share_of
from novapose.segmentation.histograms import BIN_COUNT, coarse_bins, overlap
from novapose.segmentation.regions import closed, components, dilated, opened, part_at, without_holes
from novapose.segmentation.thresholds import PICKING, PILES
from novapose.segmentation.window import Window

_HUE_LEVELS = 16  # bins of each channel of log colour


def without_neighbours(window: Window, mask: Array) -> Array:
    """Without what hangs on the clicked part by a neck, and has other colours."""
    inward = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    around_click = tuple(slice(max(at - PILES.neck_reach, 0), at + PILES.neck_reach + 1) for at in window.seed)
    radius = PILES.neck * inward[around_click].max()
    core = part_at(inward > radius, window.seed, PICKING.near)
    if not core.any():
        return mask
    core = mask & (cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 3) <= PILES.core_growth * radius + 1)
    colours = coarse_bins(window.rgb)
    own = np.bincount(colours[core], minlength=BIN_COUNT)
    labels, areas = components(mask & ~core)
    for label in np.flatnonzero(areas > PILES.least_neighbour * core.sum()):
        if overlap(own, np.bincount(colours[labels == label], minlength=BIN_COUNT)) < PILES.other_colours:
            mask = mask & (labels != label)
    return mask


def out_of_pile(window: Window, mask: Array) -> Array:
    """If the mask is of a pile: the convex part at the click, with the parts of like colours that adjoin it.

    Parts are cut at concave creases, as in LCCP (Stein et al. 2014).
    """
    if share_of(window.depth > 0, mask) <= 0.5:
        return mask
    fill = mask.sum() / max(cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))), 1)
    if fill > PILES.piles[-1][1] or not (labels := _convex_parts(window, mask)).any():
        return mask
    count = labels.max() + 1
    places = np.argwhere(labels)
    cells = labels * _HUE_LEVELS**3 + _hue_bins(window.rgb)
    histograms = np.bincount(cells.ravel(), minlength=count * _HUE_LEVELS**3).reshape(count, -1)
    clicked = labels[tuple(places[np.linalg.norm(places - window.seed, axis=1).argmin()])]
    own = np.arange(count) == clicked
    while True:
        beside = np.setdiff1d(labels[dilated(own[labels], 2) & ~own[labels]], [0])
        alike = overlap(histograms[own].sum(axis=0), histograms[beside]) > PILES.same_colours
        if not alike.any():
            break
        own[beside[alike]] = True
    found = without_holes(closed(own[labels], 3)) & mask
    is_pile = any(found.sum() < most_share * mask.sum() and fill < most_fill for most_share, most_fill in PILES.piles)
    return found if is_pile else mask


def _creases(depth: Array, focal: float, distance: float) -> Array:
    """Where the surface folds away from the camera, or steps."""
    reach = max(round(PILES.crease_span * focal), 2)
    diagonal = int(reach / math.sqrt(2))
    depth = cv2.medianBlur(filled(depth, depth > 0), 5)
    smooth = cv2.GaussianBlur(depth, (0, 0), reach / 3)
    creased = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, square(1)) > PILES.depth_step * distance
    for offset in np.array([(0, reach), (reach, 0), (diagonal, diagonal), (diagonal, -diagonal)]):
        run = F(np.hypot(*offset) * distance / focal)
        rises = (smooth - np.roll(smooth, sign * offset, (0, 1)) for sign in (-1, 1))
        creased |= sum(np.arctan(rise / run) for rise in rises) > PILES.crease
    return creased


def _convex_parts(window: Window, mask: Array) -> Array:
    """Labels from 1 within the mask. A watershed makes them meet at the edges of the colour image."""
    known = mask & (window.depth > 0)
    focal = window.K[0, 0]
    creases = _creases(window.depth, focal, float(np.median(window.depth[known])))
    labels, areas = components(opened(known & ~creases, 1))
    labels[(areas < (PILES.least_part * focal) ** 2)[labels]] = 0
    background = len(areas)
    labels[~dilated(mask, 1)] = background
    labels = cv2.watershed(cv2.GaussianBlur(window.rgb, (3, 3), 0), labels)
    labels[labels == background] = 0
    return np.where(labels < 0, cv2.dilate(labels.astype(F), None), labels).clip(0).astype(int) * mask


def _hue_bins(rgb: Array) -> Array:
    """A bin for each pixel, which shading changes little."""
    levels = np.rint(log_colour(cv2.GaussianBlur(rgb, (3, 3), 0)) / PILES.colour_bins).astype(int)
    levels[..., 1:] += _HUE_LEVELS // 2
    return levels.clip(0, _HUE_LEVELS - 1) @ (1, _HUE_LEVELS, _HUE_LEVELS**2)
