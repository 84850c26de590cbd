"""Render and compare: how well a hypothesis's samples agree with the crop."""

import math

import numpy as np

from novapose._jit import helper
from novapose.geometry.arrays import Array
from novapose.pose.evidence import Pixels
from novapose.pose.field import TRUST
from novapose.pose.lighting import weighted_mean
from novapose.pose.patch import (
    EXPECTED,
    SEEN,
    WEIGHT,
    U,
    V,
    Z,
    bilinear,
    depth_gap,
    guess_error,
    is_hidden,
    nearest_pixel,
)
from novapose.pose.solver import F, closeness
from novapose.pose.terms import lowest_point, tilt
from novapose.pose.tuning import COLOUR_NOISE, OCCLUDER_GAP

# The measures of a hypothesis. All but HUE_SHIFT are shares or correlations, at most 1.
DEPTH_FIT = 0  # of the masked samples with depth, those within the noise of it
DEPTH_MISS = 1  # of the same, those far from it
UNCOVERED = 2  # of the mask, what the model does not cover
STRAY = 3  # of the samples, those outside the mask where the camera would have seen them
HIDDEN = 4  # of the samples, those outside the mask behind something or beyond the frame
OUTLINE_FIT = 5  # of the visible outline, what lies on the mask's edge
COLOUR_FIT = 6  # correlation of expected and seen colours
PRINT_FIT = 7  # the same for differences between neighbours, which shadows hardly change
HUE_SHIFT = 8  # between the mean colours, in log units
CONTRAST = 9  # of the expected colours against noise: the COLOUR_FIT that a perfect match would reach
GUESSED = 10  # of the masked samples, those on guessed surface
UPRIGHT = 11  # how nearly the model stands as it first stood
SUNK = 12  # how clearly it reaches under the supporting plane
SEEN_FIT = 13  # DEPTH_FIT on the surface that is not guessed
MEASURES = 14

_MISS = 0.05  # diameters
_STRONG_CONTRAST = 0.4  # in log intensity
_UNSURE = 0.5  # how much a stray sample counts where depth cannot tell if something hides it


@helper
def compare_surface(samples: Array, pixels: Pixels, pose: Array, area: float, slack: float, measures: Array) -> None:
    """Depth and silhouette. `slack` is the error, in diameters, that this stage of the search still allows."""
    count = samples.shape[1]
    pixels_per_length = pixels.focal / F(pose[2, 3])
    error, edge_error = F(1.5) * pixels.depth_error + slack, pixels.outline_error + slack * pixels_per_length
    covering = measured = fit = miss = stray = hidden = guessed = seen = seen_fit = F(0)
    for i in range(count):
        if samples[U, i] < 0:
            hidden += F(1)
            continue
        pixel = nearest_pixel(samples, i)
        distance, depth, guess = pixels.outside[pixel], pixels.depth[pixel], guess_error(samples, i, pixels)
        if distance < 0:
            covering, guessed = covering + F(1), guessed + (F(1) - samples[TRUST, i])
            if depth > 0:
                gap, along_sight = depth_gap(samples, i, pixels, pose), (depth - samples[Z, i]) * F(0.25)
                square = max(gap * gap, along_sight * along_sight)
                measured += F(1)
                # A guessed surface is forgiven more, and proves less.
                fit += closeness(square, error + F(0.5) * guess) * (F(0.7) + F(0.3) * samples[TRUST, i])
                miss += F(1) - closeness(square, F(_MISS) + error + guess)
                weight = samples[TRUST, i] * samples[TRUST, i]
                seen, seen_fit = seen + weight, seen_fit + weight * closeness(square, error)
        elif is_hidden(samples, i, pixels):
            hidden += F(1)
        else:
            clearly = F(1) - closeness(distance * distance, edge_error + guess * pixels_per_length)
            stray += clearly * (F(1) if depth > samples[Z, i] + F(OCCLUDER_GAP) else F(_UNSURE))
    measures[DEPTH_FIT], measures[DEPTH_MISS] = fit / max(measured, F(1)), miss / max(measured, F(1))
    measures[SEEN_FIT] = seen_fit / max(seen, F(1))
    measures[UNCOVERED] = max(1 - covering / count * area * pixels_per_length**2 / pixels.area, 0)
    measures[STRAY], measures[HIDDEN], measures[GUESSED] = stray / count, hidden / count, guessed / max(covering, F(1))


@helper
def compare_outline(samples: Array, pixels: Pixels, pose: Array, slack: float, measures: Array) -> None:
    pixels_per_length = pixels.focal / F(pose[2, 3])
    fit, visible = F(0), F(1)
    for i in range(samples.shape[1]):
        if samples[U, i] < 0:
            continue
        distance = bilinear(pixels.outside, samples[U, i], samples[V, i])[0]
        if not (distance > 0 and is_hidden(samples, i, pixels)):
            error = (
                F(1.5) * pixels.outline_error + (slack + F(0.5) * guess_error(samples, i, pixels)) * pixels_per_length
            )
            fit, visible = fit + closeness(distance * distance, error), visible + F(1)
    measures[OUTLINE_FIT] = fit / visible


@helper
def compare_plane(vertices: Array, pixels: Pixels, pose: Array, slack: float, measures: Array) -> None:
    if pixels.plane[3] != 0:
        height, error = lowest_point(vertices, pixels.plane, pose)[1], F(_MISS) + slack
        measures[SUNK] = F(1) - closeness(min(height, F(0)) ** 2, error)
        measures[UPRIGHT] = tilt(pixels, pose)[1] * closeness(height * height, F(2) * error)


@helper
def _tamed(difference: float) -> float:
    """Saturate large differences, so that a highlight or a finger cannot outvote the print."""
    return difference / math.sqrt(F(1) + difference * difference * F(_STRONG_CONTRAST**-2))


@helper
def _correlation(product: float, expected: float, seen: float, weight: float) -> tuple[float, float]:
    """A correlation, and how far the contrast stands above noise; both are near 0 where there is none."""
    floor = F(COLOUR_NOISE**2) * weight + F(1e-9)
    return product / math.sqrt((expected + floor) * (seen + floor)), expected / (expected + floor)


@helper
def compare_colours(samples: Array, measures: Array) -> None:
    """Correlate the colours that `predict_colours` left in the samples. Each channel has an equal vote."""
    weights = samples[WEIGHT]
    measures[COLOUR_FIT] = measures[PRINT_FIT] = measures[CONTRAST] = 0
    for channel in range(3):
        expected, seen = samples[EXPECTED + channel], samples[SEEN + channel]
        mean = weighted_mean(samples, np.int64(SEEN + channel))
        ab = aa = bb = total = F(0)
        for i in range(len(weights)):
            a, b, w = _tamed(expected[i] - mean), _tamed(seen[i] - mean), weights[i]
            ab, aa, bb, total = ab + w * a * b, aa + w * a * a, bb + w * b * b, total + w
        fit, contrast = _correlation(ab, aa, bb, total)
        ab = aa = bb = total = F(0)
        for i in range(len(weights) - 1):
            a, b = _tamed(expected[i + 1] - expected[i]), _tamed(seen[i + 1] - seen[i])
            w = weights[i] * weights[i + 1]
            ab, aa, bb, total = ab + w * a * b, aa + w * a * a, bb + w * b * b, total + w
        measures[COLOUR_FIT] += fit / 3
        measures[CONTRAST] += contrast / 3
        measures[PRINT_FIT] += _correlation(ab, aa, bb, total)[0] / 3
