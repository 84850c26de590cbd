"""The object within a loose mask or a box, told from what surrounds that mask by colour and depth."""

from dataclasses import replace

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.plane import depth_tolerance
from novapose.segmentation.edges import colour_edge, outline_of
from novapose.segmentation.evidence import Evidence
from novapose.segmentation.histograms import ColourHistograms, PixelSet, bins
from novapose.segmentation.regions import main_parts
from novapose.segmentation.thresholds import TIGHTENING


def tightened(evidence: Evidence, seed: Array | None = None) -> Evidence | None:
    """Naive Bayes on histograms of colour, depth and height, iterated as in GrabCut (Rother et al. 2004).

    None if nothing stands out. `seed` marks pixels of the crop that show the object. By default
    the middle of the mask is taken to.
    """
    crop, region = evidence.crop, evidence.mask
    around = (evidence.mask_sdf > TIGHTENING.ring[0]) & (evidence.mask_sdf < TIGHTENING.ring[1]) & (crop.sensed >= 0)
    own = evidence.mask_sdf <= TIGHTENING.core * evidence.mask_sdf.min() if seed is None else seed
    if not (around.any() and own.any()):
        return None
    colours = bins(crop.rgb)
    levels = _levels(evidence, own)
    for _ in range(TIGHTENING.rounds):
        odds = ColourHistograms.of(PixelSet(colours[own]), PixelSet(colours[around])).odds.take(colours)
        odds = odds.clip(-TIGHTENING.most_odds, TIGHTENING.most_odds)
        for level in levels:
            odds += _log_odds(level, own, around)
        likely = region & (cv2.blur(odds.clip(-TIGHTENING.most_pixel_odds, TIGHTENING.most_pixel_odds), (3, 3)) > 0)
        own = main_parts(cv2.medianBlur(likely.view(np.uint8), 3).view(bool), TIGHTENING.least_part, seed)
        if np.count_nonzero(own) < TIGHTENING.least_pixels:
            return None
    return replace(evidence, mask=own, resegmented=True)


def tightened_if_loose(evidence: Evidence) -> Evidence:
    """With no model to ask: the tightened mask, if its outline follows the image's edges much better."""
    tight = tightened(evidence)
    if tight is None or tight.area > TIGHTENING.loose_fill * evidence.area:
        return evidence
    given, found = (outline_of(evidence.crop, mask) for mask in (evidence.mask, tight.mask))
    if given is None or found is None:
        return evidence
    return (
        tight
        if colour_edge(evidence.crop, found) > TIGHTENING.sharper_edge * colour_edge(evidence.crop, given)
        else evidence
    )


def _levels(evidence: Evidence, own: Array) -> list[Array]:
    """Images of bins of depth, and of height above any plane. Bin 0 holds the pixels with no depth."""
    crop, depth = evidence.crop, evidence.crop.sensed
    known = depth > 0
    if not (known & own).any():
        return [known.astype(np.intp)]
    distance = float(np.median(depth[known & own]))
    width = np.sqrt(evidence.area) * distance / crop.focal
    levels = [
        ((depth - distance) / (TIGHTENING.depth_bin * width) + TIGHTENING.depth_bins / 2)
        .clip(1, TIGHTENING.depth_bins - 1)
        .astype(np.intp)
    ]
    if (plane := evidence.wide_plane) is not None:
        levels.append(
            1 + np.digitize((crop.sensed_cloud.heights(plane)) / depth_tolerance(distance), TIGHTENING.height_edges)
        )
    return [level * known for level in levels]


def _log_odds(level: Array, own: Array, around: Array) -> Array:
    inner, outer = (
        np.bincount(level[where], minlength=TIGHTENING.depth_bins) / where.sum() + TIGHTENING.rare
        for where in (own, around)
    )
    odds = np.log(inner / outer).clip(-TIGHTENING.most_odds, TIGHTENING.most_odds).astype(F)
    if inner[0] < TIGHTENING.least_holes:
        odds[0] = 0
    return odds.take(level)
