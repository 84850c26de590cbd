"""The colours that a model should show, under a light that is fitted to each hypothesis."""

import math

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import LAST_BILINEAR
from novapose.core.images import bilinear
from novapose.core.jit import helper
from novapose.core.solver import Solver, accumulate, dot, solve
from novapose.model.surfels import COLOUR, NORMAL, TRUST
from novapose.registration.images import Images
from novapose.registration.samples import EXPECTED, SEEN, WEIGHT, U, V, nearest_pixel, triple
from novapose.registration.thresholds import LIGHTING, RESIDUALS


@helper
def _read_colours(samples: Array, images: Images) -> None:
    for i in range(samples.shape[1]):
        samples[WEIGHT, i] = 0
        if samples[U, i] >= 0 and images.mask_sdf[nearest_pixel(samples, i)] < 0:
            samples[WEIGHT, i] = F(LIGHTING.guess_weight) + F(1 - LIGHTING.guess_weight) * samples[TRUST, i]
            for channel in range(3):
                samples[SEEN + channel, i] = bilinear(images.colour[:, :, channel], samples[U, i], samples[V, i])[0]


@helper
def weighted_mean(samples: Array, row: int) -> float:
    total = weight = F(1e-9)
    for i in range(samples.shape[1]):
        total += samples[row, i] * samples[WEIGHT, i]
        weight += samples[WEIGHT, i]
    return total / weight


@helper
def predict_colours(samples: Array, images: Images, solver: Solver) -> float:
    """Fill in SEEN, EXPECTED and WEIGHT for projected samples. Returns how far the mean hue is from the model's.

    Brightness is fitted as offset + light·normal + slope·(model's brightness): first-order spherical harmonics
    (Ramamoorthi and Hanrahan 2001), in log intensity. The slope only keeps texture from being taken for shading.
    The prediction has the model's own contrast, and each channel's observed mean.
    """
    _read_colours(samples, images)
    count, rows = samples.shape[1], solver.rows
    model_mean, seen_mean = weighted_mean(samples, np.int64(COLOUR)), weighted_mean(samples, np.int64(SEEN))
    for i in range(count):
        root = math.sqrt(samples[WEIGHT, i])
        for k in range(3):
            rows[k, i] = samples[NORMAL + k, i] * root
        rows[3, i] = root
        rows[4, i] = (samples[COLOUR, i] - model_mean) * root
        rows[5, i] = 0  # the solver has one unknown to spare
        rows[6, i] = (samples[SEEN, i] - seen_mean) * root
    accumulate(rows, count, solver.normal_equations)
    solve(solver.normal_equations, solver.factor, LIGHTING.direction_damping * count, LIGHTING.offset_damping)
    light = F(solver.factor[0, 6]), F(solver.factor[1, 6]), F(solver.factor[2, 6])
    hue_shift = F(0)
    for channel in range(3):
        shading = F(channel == 0)
        for i in range(count):
            shade = shading * dot(light, triple(samples, NORMAL, i))
            samples[EXPECTED + channel, i] = samples[COLOUR + channel, i] + shade
        offset = weighted_mean(samples, SEEN + channel) - weighted_mean(samples, EXPECTED + channel)
        for i in range(count):
            samples[EXPECTED + channel, i] += offset
        hue_shift += (F(1) - shading) * offset * offset
    return math.sqrt(hue_shift)


@helper
def slide_colours(samples: Array, images: Images) -> None:
    """Read SEEN again, a few pixels to the side if it matches EXPECTED better there.

    The colour image of a real camera is often that far off its depth image. The shift is found by
    Lucas and Kanade's method (1981).
    """
    shift_u = shift_v = F(0)
    for _ in range(LIGHTING.slide_steps + 1):
        uu = vv = F(RESIDUALS.colour_noise**2) * F(samples.shape[1]) * F(LIGHTING.slide_damping)
        uv = ur = vr = F(0)
        for i in range(samples.shape[1]):
            if samples[WEIGHT, i] == 0:
                continue
            u = min(max(samples[U, i] + shift_u, F(0)), F(LAST_BILINEAR))
            v = min(max(samples[V, i] + shift_v, F(0)), F(LAST_BILINEAR))
            for channel in range(3):
                samples[SEEN + channel, i], du, dv = bilinear(images.colour[:, :, channel], u, v)
                residual = samples[EXPECTED + channel, i] - samples[SEEN + channel, i]
                uu, uv, vv, ur, vr = uu + du * du, uv + du * dv, vv + dv * dv, ur + du * residual, vr + dv * residual
        gain = F(LIGHTING.slide_gain) / (uu * vv - uv * uv)
        shift_u = min(max(shift_u + gain * (vv * ur - uv * vr), F(-LIGHTING.slide_reach)), F(LIGHTING.slide_reach))
        shift_v = min(max(shift_v + gain * (uu * vr - uv * ur), F(-LIGHTING.slide_reach)), F(LIGHTING.slide_reach))
