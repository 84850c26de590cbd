"""Render and compare: how well a hypothesis's samples agree with the crop."""

import math

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.images import bilinear
from novapose.core.jit import helper
from novapose.core.solver import robust_weight
from novapose.model.surfels import TRUST
from novapose.registration.images import Images
from novapose.registration.lighting import weighted_mean
from novapose.registration.residuals import lowest_point, tilt
from novapose.registration.samples import (
    EXPECTED,
    SEEN,
    WEIGHT,
    U,
    V,
    Z,
    depth_gap,
    depth_gap_square,
    is_hidden,
    nearest_pixel,
    unseen_surface_sigma,
)
from novapose.registration.thresholds import COMPARISON, RESIDUALS
from novapose.segmentation.thresholds import MASK_MEASURES

# The measures of a hypothesis. All but HUE_SHIFT are shares or correlations, at most 1.
DEPTH_FIT = 0  # of the masked samples with depth, those within the noise of it
DEPTH_MISS = 1  # of the same, those far from it
UNCOVERED = 2  # of the mask, what the model does not cover
STRAY = 3  # of the samples, those outside the mask where the camera would have seen them
HIDDEN = 4  # of the samples, those outside the mask behind something or beyond the frame
OUTLINE_FIT = 5  # of the visible outline, what lies on the mask's edge
COLOUR_FIT = 6  # correlation of expected and seen colours
TEXTURE_FIT = 7  # the same for differences between neighbours, which shadows hardly change
HUE_SHIFT = 8  # between the mean colours, in log units
CONTRAST = 9  # of the expected colours against noise: the COLOUR_FIT that a perfect match would reach
GUESSED = 10  # of the masked samples, those on guessed surface
UPRIGHT = 11  # how nearly the model stands as it first stood
PENETRATION = 12  # from 0 to 1, how clearly it reaches under the supporting plane
KNOWN_SURFACE_FIT = 13  # DEPTH_FIT on the surface that is not guessed
MEASURES = 14


@helper
def compare_surface(samples: Array, images: Images, pose: Array, area: float, slack: float, measures: Array) -> None:
    """Depth and silhouette. `slack` is the error, in diameters, that this stage of the search still allows."""
    count = samples.shape[1]
    pixels_per_length = images.focal / F(pose[2, 3])
    error = F(COMPARISON.error_margin) * images.depth_error + slack
    edge_error = images.outline_error + slack * pixels_per_length
    covering = measured = fit = miss = stray = hidden = guessed = seen = known_surface_fit = F(0)
    for i in range(count):
        if samples[U, i] < 0:
            hidden += F(1)
            continue
        pixel = nearest_pixel(samples, i)
        distance, depth = images.mask_sdf[pixel], images.depth[pixel]
        trust = samples[TRUST, i]
        guess = unseen_surface_sigma(samples, i, images)
        if distance < 0:
            covering += F(1)
            guessed += F(1) - trust
            if depth > 0:
                square = depth_gap_square(samples, i, images, depth_gap(samples, i, images, pose))
                proof = F(COMPARISON.guess_proves) + F(1 - COMPARISON.guess_proves) * trust
                measured += F(1)
                fit += robust_weight(square, error + F(COMPARISON.guess_forgiven) * guess) * proof
                miss += F(1) - robust_weight(square, F(COMPARISON.miss) + error + guess)
                seen += trust * trust
                known_surface_fit += trust * trust * robust_weight(square, error)
        elif is_hidden(samples, i, images):
            hidden += F(1)
        else:
            clearly = F(1) - robust_weight(distance * distance, edge_error + guess * pixels_per_length)
            stray += clearly * (
                F(1) if depth > samples[Z, i] + F(MASK_MEASURES.occluder_gap) else F(COMPARISON.unknown_stray)
            )
    measures[DEPTH_FIT] = fit / max(measured, F(1))
    measures[DEPTH_MISS] = miss / max(measured, F(1))
    measures[KNOWN_SURFACE_FIT] = known_surface_fit / max(seen, F(1))
    measures[UNCOVERED] = max(1 - covering / count * area * pixels_per_length**2 / images.area, 0)
    measures[STRAY] = stray / count
    measures[HIDDEN] = hidden / count
    measures[GUESSED] = guessed / max(covering, F(1))


@helper
def compare_outline(samples: Array, images: Images, pose: Array, slack: float, measures: Array) -> None:
    pixels_per_length = images.focal / F(pose[2, 3])
    fit, visible = F(0), F(1)
    for i in range(samples.shape[1]):
        if samples[U, i] < 0:
            continue
        distance = bilinear(images.mask_sdf, samples[U, i], samples[V, i])[0]
        if not (distance > 0 and is_hidden(samples, i, images)):
            forgiven = slack + F(COMPARISON.guess_forgiven) * unseen_surface_sigma(samples, i, images)
            error = F(COMPARISON.error_margin) * images.outline_error + forgiven * pixels_per_length
            fit += robust_weight(distance * distance, error)
            visible += F(1)
    measures[OUTLINE_FIT] = fit / visible


@helper
def compare_plane(vertices: Array, images: Images, pose: Array, slack: float, measures: Array) -> None:
    if images.plane[3] != 0:
        height = lowest_point(vertices, images.plane, pose)[1]
        error = F(COMPARISON.miss) + slack
        measures[PENETRATION] = F(1) - robust_weight(min(height, F(0)) ** 2, error)
        measures[UPRIGHT] = tilt(images, pose)[1] * robust_weight(height * height, F(2) * error)


@helper
def _saturated(difference: float) -> float:
    """Saturate large differences, so that a highlight or a finger cannot outvote the texture."""
    return difference / math.sqrt(F(1) + difference * difference * F(COMPARISON.strong_contrast**-2))


@helper
def _correlation(product: float, expected: float, seen: float, weight: float) -> tuple[float, float]:
    """A correlation, and how far the contrast stands above noise; both are near 0 where there is none."""
    floor = F(RESIDUALS.colour_noise**2) * weight + F(1e-9)
    return product / math.sqrt((expected + floor) * (seen + floor)), expected / (expected + floor)


@helper
def compare_colours(samples: Array, measures: Array) -> None:
    """Normalised cross-correlation of the colours that `predict_colours` left. Each channel has an equal vote."""
    weights = samples[WEIGHT]
    measures[COLOUR_FIT] = measures[TEXTURE_FIT] = measures[CONTRAST] = 0
    for channel in range(3):
        expected, seen = samples[EXPECTED + channel], samples[SEEN + channel]
        mean = weighted_mean(samples, np.int64(SEEN + channel))
        ab = aa = bb = total = F(0)
        for i in range(len(weights)):
            a = _saturated(expected[i] - mean)
            b = _saturated(seen[i] - mean)
            w = weights[i]
            ab, aa, bb, total = ab + w * a * b, aa + w * a * a, bb + w * b * b, total + w
        fit, contrast = _correlation(ab, aa, bb, total)
        ab = aa = bb = total = F(0)
        for i in range(len(weights) - 1):
            a, b = _saturated(expected[i + 1] - expected[i]), _saturated(seen[i + 1] - seen[i])
            w = weights[i] * weights[i + 1]
            ab, aa, bb, total = ab + w * a * b, aa + w * a * a, bb + w * b * b, total + w
        measures[COLOUR_FIT] += fit / 3
        measures[CONTRAST] += contrast / 3
        measures[TEXTURE_FIT] += _correlation(ab, aa, bb, total)[0] / 3
