"""A mask for a tracked object, from its colours and from where it is expected."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.masks import share_of
from novapose.geometry.plane import depth_tolerance
from novapose.geometry.raster import rasterise
from novapose.pose.crop import Crop
from novapose.pose.cues import Cue
from novapose.pose.evidence import Evidence
from novapose.pose.matting import matted
from novapose.pose.palette import Palette, Pixelset, bins
from novapose.pose.prepared import Prepared
from novapose.pose.solver import F
from novapose.pose.tuning import CROP, ENOUGH_DEPTH

# Log odds that depth adds to those of colour.
_AT_DEPTH, _NO_DEPTH, _ON_PLANE = 0.7, -0.5, -1.5
_CONFUSING = 0.15  # the share of the surroundings with the object's colours from which the plane is worth finding
_ON_SURFACE = 0.06  # diameters; a point this near the model teaches the palette its colour
_OUTLINE_ERROR = 1.3  # pixels
_TOUCHING = -0.01  # diameters; a hand on the object hides it although it is hardly nearer


class Expected(NamedTuple):
    """Where a pose puts the object in a crop."""

    nearness: Array  # 1/depth in metres, 0 off the silhouette
    pixels_per_diameter: float


def expect(model: Prepared, crop: Crop, pose: Array) -> Expected:
    nearness, faces, hull = np.empty((CROP, CROP), F), np.empty((CROP, CROP), np.int32), model.hull
    rasterise(
        hull.vertices, hull.faces, crop.K @ pose * model.diameter, np.empty((len(hull.vertices), 7)), nearness, faces
    )
    return Expected(nearness, crop.focal / max(pose[2, 3], 0.1))


def _square(radius: float) -> Array:
    return np.ones((2 * min(max(round(radius), 1), CROP) + 1,) * 2, np.uint8)


def _within_reach(expected: Expected, depth: Array, reach: float, diameter: float) -> tuple[Array, Array]:
    """The pixels within `reach` diameters of the silhouette, and those that are also that near it in depth."""
    square = _square(reach * expected.pixels_per_diameter)
    nearest = cv2.dilate(expected.nearness, square)
    farthest = cv2.erode(np.where(expected.nearness > 0, expected.nearness, F(1e9)), square)
    slack = F(reach * diameter)
    return nearest > 0, ((depth + slack) * nearest > 1) & ((depth - slack) * farthest < 1) & (depth > 0)


def _before(expected: Expected, depth: Array, reach: float) -> Array:
    """The pixels that show something nearer than any part of the model within `reach` diameters."""
    return (depth > 0) & (depth * cv2.dilate(expected.nearness, _square(reach * expected.pixels_per_diameter)) < 1)


def segment(model: Prepared, crop: Crop, expected: Expected, palette: Palette, reach: float, taken: Array) -> Evidence:
    """Mask the object within `reach` diameters of where it is expected, leaving out the pixels `taken`."""
    beside, at_depth = _within_reach(expected, crop.depth, reach, model.diameter)
    if Cue.DEPTH in model.set_aside:
        crop = replace(crop, distrusted=beside & ~_before(expected, crop.depth, reach))
        at_depth &= crop.depth > 0
    depth = crop.depth
    odds = palette.odds.take(bins(crop.rgb))
    if palette.hollow:
        odds += palette.hole_odds(crop.sensed)
    prior = np.where(at_depth, F(_AT_DEPTH), F(_NO_DEPTH))
    around = at_depth & (expected.nearness == 0)
    if np.count_nonzero(around & (odds > -_AT_DEPTH)) > _CONFUSING * np.count_nonzero(expected.nearness):
        plane = crop.plane((expected.nearness == 0) & (odds < 1))
        if plane is not None:
            distance = crop.focal / expected.pixels_per_diameter * model.diameter
            prior[at_depth & (crop.slopes(plane) * depth + plane[3] < depth_tolerance(distance))] = _ON_PLANE
    possible = (at_depth | (beside & (depth == 0))) & ~taken
    odds = cv2.blur(np.where(possible, np.minimum(odds + prior, F(2)), F(-2)).clip(min=-2), (3, 3))
    evidence = Evidence(crop, odds > 0, _OUTLINE_ERROR, _TOUCHING, given=False)
    if share_of(depth > 0, evidence.mask) >= ENOUGH_DEPTH:
        return evidence
    # Only the mask's size gives the distance, so its edge must be exact.
    mask = matted(crop, evidence.mask) & ~taken
    return replace(evidence, mask=mask, spill=palette.spill * expected.pixels_per_diameter)


def explained(expected: Expected, depth: Array, diameter: float) -> Array:
    """The pixels that show the object at its expected place: in the silhouette, and not at another depth."""
    gap = np.abs(depth * expected.nearness - 1)
    return (expected.nearness > 0) & ((gap < F(_ON_SURFACE * diameter) * expected.nearness) | (depth == 0))


def trimmed(model: Prepared, evidence: Evidence, pose: Array, reach: float) -> Evidence:
    """Without the parts of the mask that lie more than `reach` diameters from the posed model, such as a hand."""
    depth = evidence.crop.depth
    beside, at_depth = _within_reach(expect(model, evidence.crop, pose), depth, reach, model.diameter)
    return replace(evidence, mask=evidence.mask & (at_depth | (beside & (depth == 0))))


def surroundings(crop: Crop, expected: Expected, margin: float) -> Array:
    """Colour bins of the pixels more than `margin` diameters from the silhouette."""
    near = cv2.dilate(expected.nearness, _square(margin * expected.pixels_per_diameter)) > 0
    return bins(crop.rgb[~near & (crop.depth >= 0)])


def own_and_around(evidence: Evidence, expected: Expected, diameter: float) -> tuple[Pixelset, Pixelset]:
    """Pixels of the object and of its surroundings, once its pose is known. Its edge teaches neither."""
    colours, depth = bins(evidence.crop.rgb), evidence.crop.depth
    own = explained(expected, depth, diameter).view(np.uint8)
    square = _square(0.02 * expected.pixels_per_diameter)
    inner = cv2.erode(own, square).view(bool) & ((depth > 0) | evidence.mask)
    if np.count_nonzero(inner) < 0.25 * np.count_nonzero(own):  # a thin object is all edge
        inner = own.view(bool) & evidence.mask
    around = (cv2.dilate(own, square) == 0) & (depth >= 0)
    return Pixelset.of(colours, evidence.crop.sensed, inner), Pixelset.of(colours, evidence.crop.sensed, around)


def first_palette(evidence: Evidence) -> Palette:
    colours, depth = bins(evidence.crop.rgb), evidence.crop.sensed
    inner = evidence.outside < min(-1, np.median(evidence.outside[evidence.mask])) / 2
    around = (evidence.outside > 2) & (depth >= 0)
    return Palette.of(Pixelset.of(colours, depth, inner), Pixelset.of(colours, depth, around))


def palette_of(model: Prepared, evidence: Evidence, pose: Array) -> Palette:
    """From the pixels that a pose explains."""
    return Palette.of(*own_and_around(evidence, expect(model, evidence.crop, pose), model.diameter))
