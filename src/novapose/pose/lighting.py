"""The colours that a model should show, under a light that is fitted to each hypothesis."""

import math

import numpy as np

from novapose._jit import helper
from novapose.geometry.arrays import Array
from novapose.pose.evidence import Pixels
from novapose.pose.field import COLOUR, NORMAL, TRUST
from novapose.pose.patch import EXPECTED, SEEN, WEIGHT, U, V, bilinear, nearest_pixel, triple
from novapose.pose.solver import F, Solver, accumulate, dot, solve
from novapose.pose.tuning import COLOUR_NOISE, CROP, GUESS_COLOUR_WEIGHT

_SLIDE_STEPS, _SLIDE_REACH = 3, 4.0  # the second in pixels
_SHADING_DAMPING = 0.01  # per sample; keeps the light's direction sane where all normals are alike


@helper
def _read_colours(samples: Array, pixels: Pixels) -> None:
    for i in range(samples.shape[1]):
        samples[WEIGHT, i] = 0
        if samples[U, i] >= 0 and pixels.outside[nearest_pixel(samples, i)] < 0:
            samples[WEIGHT, i] = F(GUESS_COLOUR_WEIGHT) + F(1 - GUESS_COLOUR_WEIGHT) * samples[TRUST, i]
            for channel in range(3):
                samples[SEEN + channel, i] = bilinear(pixels.colour[:, :, channel], samples[U, i], samples[V, i])[0]


@helper
def weighted_mean(samples: Array, row: int) -> float:
    total = weight = F(1e-9)
    for i in range(samples.shape[1]):
        total += samples[row, i] * samples[WEIGHT, i]
        weight += samples[WEIGHT, i]
    return total / weight


@helper
def predict_colours(samples: Array, pixels: Pixels, solver: Solver) -> float:
    """Fill in SEEN, EXPECTED and WEIGHT for projected samples. Returns how far the mean hue is from the model's.

    Brightness is fitted as offset + light·normal + slope·(model's brightness). The slope only keeps print from
    being taken for shading: the prediction has the model's own contrast, and each channel's observed mean.
    """
    _read_colours(samples, pixels)
    count, rows = samples.shape[1], solver.rows
    model_mean, seen_mean = weighted_mean(samples, np.int64(COLOUR)), weighted_mean(samples, np.int64(SEEN))
    for i in range(count):
        root = math.sqrt(samples[WEIGHT, i])
        for k in range(3):
            rows[k, i] = samples[NORMAL + k, i] * root
        rows[3, i], rows[4, i], rows[5, i] = root, (samples[COLOUR, i] - model_mean) * root, 0
        rows[6, i] = (samples[SEEN, i] - seen_mean) * root
    accumulate(rows, count, solver.normal)
    solve(solver.normal, solver.factor, _SHADING_DAMPING * count, 1e-3)
    light = F(solver.factor[0, 6]), F(solver.factor[1, 6]), F(solver.factor[2, 6])
    hue_shift = F(0)
    for channel in range(3):
        shading = F(channel == 0)
        for i in range(count):
            samples[EXPECTED + channel, i] = samples[COLOUR + channel, i] + shading * dot(
                light, triple(samples, NORMAL, i)
            )
        offset = weighted_mean(samples, SEEN + channel) - weighted_mean(samples, EXPECTED + channel)
        for i in range(count):
            samples[EXPECTED + channel, i] += offset
        hue_shift += (F(1) - shading) * offset * offset
    return math.sqrt(hue_shift)


@helper
def slide_colours(samples: Array, pixels: Pixels) -> None:
    """Read SEEN again, a few pixels to the side if it matches EXPECTED better there.

    The colour image of a real camera is often that far off its depth image. The shift is Lucas and Kanade's.
    """
    shift_u = shift_v = F(0)
    for _ in range(_SLIDE_STEPS + 1):
        uu = vv = F(COLOUR_NOISE**2) * F(samples.shape[1]) * F(0.1)
        uv = ur = vr = F(0)
        for i in range(samples.shape[1]):
            if samples[WEIGHT, i] == 0:
                continue
            u = min(max(samples[U, i] + shift_u, F(0)), F(CROP - 1.01))
            v = min(max(samples[V, i] + shift_v, F(0)), F(CROP - 1.01))
            for channel in range(3):
                samples[SEEN + channel, i], du, dv = bilinear(pixels.colour[:, :, channel], u, v)
                wanted = samples[EXPECTED + channel, i] - samples[SEEN + channel, i]
                uu, uv, vv, ur, vr = uu + du * du, uv + du * dv, vv + dv * dv, ur + du * wanted, vr + dv * wanted
        gain = F(1.5) / (uu * vv - uv * uv)  # noise in the slopes makes a plain step fall short
        shift_u = min(max(shift_u + gain * (vv * ur - uv * vr), F(-_SLIDE_REACH)), F(_SLIDE_REACH))
        shift_v = min(max(shift_v + gain * (uu * vr - uv * ur), F(-_SLIDE_REACH)), F(_SLIDE_REACH))
