"""The thresholds of relative pose from two photos. Cells are those of the descriptors' grid."""

import math
from typing import NamedTuple

from novapose.core.quantities import (
    Cells,
    Cosine,
    Count,
    Factor,
    Levels,
    LogOdds,
    LogRatio,
    PixelCount,
    Pixels,
    Probability,
    Radians,
    Share,
    Sigmas,
)


class Descriptors(NamedTuple):
    orientations: Count = 8
    rings: tuple[tuple[Cells, Count], ...] = ((0, 1), (2, 8), (5, 8))  # the radius and the samples of each
    blurs: tuple[Cells, ...] = (0.7, 1.0, 1.8)  # of each ring
    colour_weights: tuple[Factor, ...] = (0.65, 1.3, 1.3)  # of brightness and the two hues, against 1 for gradients
    hue_in_tone: Factor = 0.5  # of red − green, so that edges between equally bright colours have a gradient
    faint: Share = 0.5  # of the usual contrast; a fainter histogram is not scaled up
    opaque: Levels = 250.0  # pixels with less alpha are mixed with the background
    touched: Levels = 40.0  # the mean alpha from which a cell belongs to the object


class Likelihood(NamedTuple):
    sharpness: Factor = 0.15  # the squared distance between descriptors that makes a match e times less likely
    depth_error: Cells = 3.5  # the standard deviation of a point's depth about its solid
    repeatable: Probability = 0.6  # that a point in plain view looks the same in both photos
    coming_into_view: tuple[Cosine, Cosine] = (-0.2, 0.4)
    hidden: Factor = 1.2  # the odds of a hidden point, against 1 for an average match; offsets the pull of small turns
    forgiven: Factor = 0.6  # the power to which a stretch's share in the mask is divided out
    least_inside: Share = 0.02  # keeps that division finite
    outlier: Factor = 0.15  # the least odds of any point
    measurements: Factor = 25.0  # all the points count as so many independent ones


class Upright(NamedTuple):
    """The prior that most photos are taken upright, and from a little above."""

    elevations: tuple[Radians, Radians] = (math.radians(-50), math.radians(85))
    usual_elevation: Radians = 0.35
    elevation_spread: Radians = 0.55
    roll_spread: Radians = 0.15
    otherwise: Factor = 0.01  # the odds of any other rotation


class RotationSearch(NamedTuple):
    viewpoints: Count = 260  # over the whole sphere
    rolls: Count = 24
    widest: Radians = math.radians(123)  # views further apart share no surface; the mirrored guess covers those
    widest_if_near: Radians = math.radians(40)
    modes: Count = 8
    same_mode: Radians = math.radians(28)
    placing_error: tuple[float, ...] = (0.1, 3.0, 3.0)  # of the log scale, and of the shift in cells, by silhouettes
    mirror_cost: LogOdds = 6.0  # of a rotation that rests on a mirrored guess of the hidden side


class RelativeConfidence(NamedTuple):
    competitor: Radians = math.radians(35)  # a rotation this far off would be a wrong one
    odds_weight: Factor = 0.25  # of the best log odds, which with the margin over a competitor make the evidence
    even: LogOdds = 13.3  # the evidence at which the confidence is a half
    slope: Factor = 0.3
    most_if_mirrored: Probability = 0.45
    even_matches: Count = 100  # agreeing features, at which their confidence is a half


class Features(NamedTuple):
    side: PixelCount = 448  # of the cutouts that are matched
    most: Count = 1500
    least_contrast: Share = 0.01  # a quarter of SIFT's usual one, since many objects are plain
    ratio: Share = 0.8  # Lowe's test
    least_matches: Count = 6  # one more than the five-point method needs
    ransac_confidence: Probability = 0.999
    near: Radians = math.radians(45)  # views nearer than this may share features
    # Polishing a rotation: the standard deviations of its guess, and the robust widths in turn.
    rotation_error: Radians = 0.12
    distance_error: LogRatio = 0.1
    shift_error: Pixels = 30.0
    widths: tuple[Pixels, ...] = (30.0, 8.0, 2.0)
    evaluations: Count = 12  # at each width
    match_weight: Sigmas = 2.0  # the most that one match costs
    agreeing: Sigmas = 1.4  # a match that costs less lies within the last width
    least_agreeing: Count = 12
    least_agreeing_share: Share = 0.5


DESCRIPTORS = Descriptors()
LIKELIHOOD = Likelihood()
UPRIGHT_PRIOR = Upright()
ROTATION_SEARCH = RotationSearch()
RELATIVE_CONFIDENCE = RelativeConfidence()
FEATURES = Features()
