"""The mask of an object from its colours and from where it is expected, and the pixels that teach those colours."""

from dataclasses import replace

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import Crop
from novapose.core.plane import depth_tolerance
from novapose.model.cues import Cue
from novapose.model.prepared import PreparedModel
from novapose.segmentation.evidence import Evidence
from novapose.segmentation.histograms import ColourHistograms, PixelSet, bins
from novapose.segmentation.matting import matted
from novapose.segmentation.silhouette import Silhouette
from novapose.segmentation.thresholds import MASK_MEASURES, NEAR_POSE


def segment_near(
    model: PreparedModel, crop: Crop, expected: Silhouette, histograms: ColourHistograms, reach: float, taken: Array
) -> Evidence:
    """Mask the object within `reach` diameters of where it is expected, leaving out the pixels `taken`."""
    beside, at_depth = expected.within_reach(crop.depth, reach, model.diameter)
    if Cue.DEPTH in model.set_aside:
        occluders = (crop.depth > 0) & (crop.depth * expected.nearest_within(reach) < 1)
        crop = replace(crop, distrusted=beside & ~occluders)
        at_depth &= crop.depth > 0
    odds = histograms.odds.take(bins(crop.rgb))
    if histograms.depthless:
        odds += histograms.hole_odds(crop.sensed)
    odds += _depth_odds(model, crop, expected, at_depth, odds)
    odds[~(at_depth | (beside & (crop.depth == 0))) | taken] = -np.inf
    mask = cv2.blur(odds.clip(-NEAR_POSE.most_odds, NEAR_POSE.most_odds), (3, 3)) > 0
    evidence = Evidence(crop, mask, NEAR_POSE.outline_error, NEAR_POSE.occluder_gap, given=False)
    if evidence.has_depth:
        return evidence
    # Only the mask's size gives the distance, so its edge must be exact.
    return replace(evidence, mask=matted(crop, mask) & ~taken, spill=histograms.spill * expected.pixels_per_diameter)


def _depth_odds(model: PreparedModel, crop: Crop, expected: Silhouette, at_depth: Array, colour_odds: Array) -> Array:
    """The log odds that depth adds to each pixel. The table is looked for only where it has the object's colours."""
    odds = np.where(at_depth, F(NEAR_POSE.at_depth), F(NEAR_POSE.no_depth))
    confusing = at_depth & ~expected.mask & (colour_odds > -NEAR_POSE.at_depth)
    if np.count_nonzero(confusing) > NEAR_POSE.confusing * np.count_nonzero(expected.mask):
        plane = crop.plane(~expected.mask & (colour_odds < NEAR_POSE.not_object))
        if plane is not None:
            distance = crop.focal / expected.pixels_per_diameter * model.diameter
            odds[at_depth & (crop.cloud.heights(plane) < depth_tolerance(distance))] = NEAR_POSE.on_plane
    return odds


def trimmed(model: PreparedModel, evidence: Evidence, pose: Array, reach: float) -> Evidence:
    """Without the parts of the mask that lie more than `reach` diameters from the posed model, such as a hand."""
    depth = evidence.crop.depth
    beside, at_depth = Silhouette.of(model, evidence.crop, pose).within_reach(depth, reach, model.diameter)
    return replace(evidence, mask=evidence.mask & (at_depth | (beside & (depth == 0))))


def surroundings(crop: Crop, expected: Silhouette, margin: float) -> Array:
    """Colour bins of the pixels more than `margin` diameters from the silhouette."""
    return bins(crop.rgb[(expected.nearest_within(margin) == 0) & (crop.depth >= 0)])


def own_and_around(model: PreparedModel, evidence: Evidence, pose: Array) -> tuple[PixelSet, PixelSet]:
    """Pixels of the object and of its surroundings, once its pose is known. Its edge teaches neither."""
    crop = evidence.crop
    silhouette = Silhouette.of(model, crop, pose)
    own = silhouette.explained(crop.depth, model.diameter)
    window = silhouette.window(NEAR_POSE.mixed_edge)
    inner = cv2.erode(own.view(np.uint8), window).view(bool) & ((crop.depth > 0) | evidence.mask)
    if np.count_nonzero(inner) < NEAR_POSE.least_interior * np.count_nonzero(own):
        inner = own & evidence.mask
    around = (cv2.dilate(own.view(np.uint8), window) == 0) & (crop.depth >= 0)
    colours = bins(crop.rgb)
    return PixelSet.of(colours, crop.sensed, inner), PixelSet.of(colours, crop.sensed, around)


def histograms_of_mask(evidence: Evidence) -> ColourHistograms:
    """From the inner part of a mask, whose edge may be loose."""
    colours = bins(evidence.crop.rgb)
    depth = evidence.crop.sensed
    inner = evidence.mask_sdf < min(-1, np.median(evidence.mask_sdf[evidence.mask])) / 2
    around = (evidence.mask_sdf > MASK_MEASURES.margin) & (depth >= 0)
    return ColourHistograms.of(PixelSet.of(colours, depth, inner), PixelSet.of(colours, depth, around))
