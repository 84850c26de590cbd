"""The object within a loose mask or a box, told from what surrounds that mask by colour and depth."""

from dataclasses import replace

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.plane import depth_tolerance
from novapose.pose.edges import colour_edge, outline_of
from novapose.pose.evidence import Evidence
from novapose.pose.palette import Palette, Pixelset, bins
from novapose.pose.solver import F

_ROUNDS = 4
_RING = 10.0  # pixels outside the mask that show its surroundings
_LEVELS = 24  # bins of depth, and of height
_HEIGHT_EDGES = np.array([-3, -1, 0.5, 1, 1.5, 2, 3, 5, 8, 16])  # above the plane, in its tolerances
_DEPTH_BIN = 0.15  # widths of the mask
_RARE = 0.004  # a bin that holds less than this share on both sides says little
_MOST_ODDS = 3.0  # of one cue
_LEAST_PART = 0.25  # of the largest part, for another to be kept
_LEAST_PIXELS = 40
_LOOSE_SHARE, _SHARPER = 0.85, 1.6  # a mask is loose if its object fills less of it, and has so much clearer an edge


def tightened(evidence: Evidence, seed: Array | None = None) -> Evidence | None:
    """Naive Bayes on histograms of colour, depth and height, iterated as in GrabCut. None if nothing stands out.

    `seed` marks pixels of the crop that show the object. By default the middle of the mask is taken to.
    """
    crop, region = evidence.crop, evidence.mask
    around = (evidence.outside > 1) & (evidence.outside < _RING) & (crop.sensed >= 0)
    own = evidence.outside <= 0.4 * evidence.outside.min() if seed is None else seed
    if not (around.any() and own.any()):
        return None
    colours, levels = bins(crop.rgb), _levels(evidence, own)
    for _ in range(_ROUNDS):
        odds = (
            Palette.of(Pixelset(colours[own]), Pixelset(colours[around]))
            .odds.take(colours)
            .clip(-_MOST_ODDS, _MOST_ODDS)
        )
        for level in levels:
            odds += _log_odds(level, own, around)
        own = _main_parts(region & (cv2.blur(odds.clip(-2, 2), (3, 3)) > 0), seed)
        if np.count_nonzero(own) < _LEAST_PIXELS:
            return None
    return replace(evidence, mask=own, tightened=True)


def tightened_if_loose(evidence: Evidence) -> Evidence:
    """With no model to ask: the tightened mask, if its outline follows the image's edges much better."""
    tight = tightened(evidence)
    if tight is None or tight.area > _LOOSE_SHARE * evidence.area:
        return evidence
    given, found = (outline_of(evidence.crop, mask) for mask in (evidence.mask, tight.mask))
    if given is None or found is None:
        return evidence
    return tight if colour_edge(evidence.crop, found) > _SHARPER * colour_edge(evidence.crop, given) else evidence


def _levels(evidence: Evidence, own: Array) -> list[Array]:
    """Images of bins of depth, and of height above any plane. Bin 0 holds the pixels with no depth."""
    crop, depth = evidence.crop, evidence.crop.sensed
    known = depth > 0
    if not (known & own).any():
        return [known.astype(np.intp)]
    distance = float(np.median(depth[known & own]))
    width = np.sqrt(evidence.area) * distance / crop.focal
    levels = [((depth - distance) / (_DEPTH_BIN * width) + _LEVELS / 2).clip(1, _LEVELS - 1).astype(np.intp)]
    if (plane := evidence.wide_plane) is not None:
        levels.append(
            1 + np.digitize((crop.slopes(plane) * depth + plane[3]) / depth_tolerance(distance), _HEIGHT_EDGES)
        )
    return [level * known for level in levels]


def _log_odds(level: Array, own: Array, around: Array) -> Array:
    inner, outer = (np.bincount(level[where], minlength=_LEVELS) / where.sum() + _RARE for where in (own, around))
    odds = np.log(inner / outer).clip(-_MOST_ODDS, _MOST_ODDS).astype(F)
    if inner[0] < 0.5:  # holes gather along edges, on both sides of them
        odds[0] = 0
    return odds.take(level)


def _main_parts(mask: Array, seed: Array | None) -> Array:
    """The largest connected parts, or those that hold most of the seed."""
    count, labels = cv2.connectedComponents(cv2.medianBlur(mask.view(np.uint8), 3), connectivity=4)
    sizes = np.bincount(labels.ravel() if seed is None else labels[seed], minlength=count)
    sizes[0] = 0
    return (sizes > _LEAST_PART * sizes.max())[labels]
