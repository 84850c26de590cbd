"""Parting a clicked object from the things that it touches."""

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.perceive.blobs import morphed, part_at, without_holes
from novapose.pose.palette import bins
from novapose.pose.solver import F
from novapose.shape.keyframe import filled

_NECK, _ALIKE = 0.7, 0.45  # of the clicked part's width; and the overlap of two colour histograms
_SPAN, _CREASE = 0.008, 0.45  # radians: of the view, over which a crease is measured; and its least angle
_STEP = 0.015  # of the depth
_LEAST_PART = 0.01  # radians of the view across it
_SAME_COLOURS = 0.65  # the overlap of the histograms of two parts of one object
# A mask is a pile if the object is under the first share of it and it fills under the second share of its hull.
# A cup has unlike parts too, but a convex outline.
_PILES = ((0.75, 0.8), (0.45, 0.9))


def without_neighbours(rgb: Array, seed: tuple[int, int], mask: Array) -> Array:
    """Without what hangs on the clicked part by a neck, and has other colours."""
    inward = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    (row, column), colours = seed, bins(rgb & 0xE0)
    radius = _NECK * inward[max(row - 8, 0) : row + 9, max(column - 8, 0) : column + 9].max()
    core = part_at(inward > radius, seed)
    if not core.any():
        return mask
    core = mask & (cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 3) <= 1.2 * radius + 1)
    own = np.sqrt(np.bincount(colours[core], minlength=4096) / core.sum())
    _, labels, stats, _ = cv2.connectedComponentsWithStats((mask & ~core).view(np.uint8), connectivity=4)
    for label in 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > 0.15 * core.sum()):
        piece = labels == label
        if own @ np.sqrt(np.bincount(colours[piece], minlength=4096) / piece.sum()) < _ALIKE:
            mask = mask & ~piece
    return mask


def _creases(depth: Array, focal: float, pixel: float) -> Array:
    """Where the surface folds away from the camera, or steps. `pixel` is in metres."""
    reach = max(round(_SPAN * focal), 2)
    depth = cv2.medianBlur(filled(depth, depth > 0), 5)
    smooth, slant = cv2.GaussianBlur(depth, (0, 0), reach / 3), int(reach * 0.7)
    creased = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _STEP * pixel * focal
    for offset in np.array([(0, reach), (reach, 0), (slant, slant), (slant, -slant)]):
        sides = (smooth - np.roll(smooth, sign * offset, (0, 1)) for sign in (-1, 1))
        creased |= sum(np.arctan(side / F(np.hypot(*offset) * pixel)) for side in sides) > _CREASE
    return creased


def _convex_parts(rgb: Array, depth: Array, focal: float, mask: Array) -> Array:
    """Labels from 1 within the mask. They meet at the edges of the colour image."""
    known = mask & (depth > 0)
    cores = morphed(known & ~_creases(depth, focal, float(np.median(depth[known])) / focal), cv2.MORPH_OPEN, 1)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cores.view(np.uint8), connectivity=4)
    labels[(stats[:, cv2.CC_STAT_AREA] < (_LEAST_PART * focal) ** 2)[labels]] = 0
    labels[~morphed(mask, cv2.MORPH_DILATE, 1)] = count
    labels = cv2.watershed(cv2.GaussianBlur(rgb, (3, 3), 0), labels)
    labels[labels == count] = 0
    return np.where(labels < 0, cv2.dilate(labels.astype(F), None), labels).clip(0).astype(int) * mask


def _hues(rgb: Array) -> Array:
    """Bins under 4096, which shading changes little."""
    red, green, blue = cv2.split(np.log(cv2.GaussianBlur(rgb, (3, 3), 0).astype(F) + F(20)))
    first, second = (np.rint(hue).clip(-7, 7) + 8 for hue in ((red - green) / 0.25, ((red + green) / 2 - blue) / 0.3))
    return (first * 256 + second * 16 + np.rint((red + green + blue) / 1.8)).astype(int)


def out_of_pile(rgb: Array, depth: Array, K: Array, seed: tuple[int, int], mask: Array) -> Array:
    """If the mask is of a pile: the convex part at the seed, with the parts of like colours that adjoin it."""
    if np.count_nonzero(mask & (depth > 0)) <= np.count_nonzero(mask) / 2:
        return mask
    fill = mask.sum() / max(cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))), 1)
    if fill > _PILES[-1][1] or not (labels := _convex_parts(rgb, depth, K[0, 0], mask)).any():
        return mask
    count, places = labels.max() + 1, np.argwhere(labels)
    colours = np.bincount((labels * 4096 + _hues(rgb)).ravel(), minlength=count * 4096).reshape(count, -1)
    own = np.arange(count) == labels[tuple(places[np.linalg.norm(places - seed, axis=1).argmin()])]
    while True:
        beside = np.setdiff1d(labels[morphed(own[labels], cv2.MORPH_DILATE, 2) & ~own[labels]], [0])
        theirs, ours = colours[beside], colours[own].sum(axis=0)
        alike = np.sqrt(theirs / theirs.sum(axis=1, keepdims=True)) @ np.sqrt(ours / ours.sum()) > _SAME_COLOURS
        if not alike.any():
            break
        own[beside[alike]] = True
    found = without_holes(morphed(own[labels], cv2.MORPH_CLOSE, 3), np.inf) & mask
    return found if any(found.sum() < share * mask.sum() and fill < most for share, most in _PILES) else mask
