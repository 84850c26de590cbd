"""The residuals of refinement. Each function appends rows for the solver and returns the new count."""

import math

from novapose._jit import helper
from novapose.geometry.arrays import Array
from novapose.geometry.raster import Vector
from novapose.pose.evidence import Pixels
from novapose.pose.field import NORMAL
from novapose.pose.patch import (
    COSINE,
    EXPECTED,
    SEEN,
    WEIGHT,
    U,
    V,
    Z,
    bilinear,
    depth_gap,
    guess_error,
    image_gradient,
    is_hidden,
    nearest_pixel,
    triple,
)
from novapose.pose.solver import F, closeness, dot, put_row, to_camera, unrotate
from novapose.pose.tuning import (
    COLOUR_MEASUREMENTS,
    COLOUR_NOISE,
    DEPTH_MEASUREMENTS,
    MODEL_ERROR,
    OUTLINE_MEASUREMENTS,
    PLANE_MEASUREMENTS,
    PLANE_REACH,
    UPRIGHT_REACH,
)

_FLOOR_GAIN = 3.0
_TILT_ERROR = 0.01  # radians
_INLIER_SIGMAS = 3.0  # the robust kernel is never narrower than this many standard deviations


@helper
def depth_rows(samples: Array, pixels: Pixels, pose: Array, width: float, rows: Array, count: int) -> int:
    """Move each sample's plane onto the point measured at its pixel."""
    share = F(math.sqrt(DEPTH_MEASUREMENTS / samples.shape[1]))
    error = max(pixels.depth_error, width / F(_INLIER_SIGMAS))
    for i in range(samples.shape[1]):
        if samples[U, i] < 0:
            continue
        pixel = nearest_pixel(samples, i)
        if (pixels.outside[pixel] < 0) & (pixels.depth[pixel] > 0):
            gap, sigma = depth_gap(samples, i, pixels, pose), error + guess_error(samples, i, pixels)
            along_sight = (pixels.depth[pixel] - samples[Z, i]) * F(0.25)  # a grazing plane passes near far points too
            weight = closeness(max(gap * gap, along_sight * along_sight), F(_INLIER_SIGMAS) * sigma) * share / sigma
            put_row(rows, count, triple(samples, 0, i), triple(samples, NORMAL, i), gap, weight)
            count += 1
    return count


@helper
def outline_rows(samples: Array, pixels: Pixels, pose: Array, width: float, rows: Array, count: int) -> int:
    """Move the model's outline onto the mask's edge, except where something hides it."""
    share = F(math.sqrt(OUTLINE_MEASUREMENTS / samples.shape[1]))
    pixels_per_length = pixels.focal / F(pose[2, 3])
    error = max(pixels.outline_error, width / F(_INLIER_SIGMAS) * pixels_per_length)
    for i in range(samples.shape[1]):
        if samples[U, i] < 0:
            continue
        distance, along_u, along_v = bilinear(pixels.outside, samples[U, i], samples[V, i])
        gradient = image_gradient(samples, i, pose, pixels.focal, along_u, along_v)
        # The nearest edge must face the way that the outline does, or it belongs to another part.
        if dot(gradient, triple(samples, NORMAL, i)) > 0 and not (distance > 0 and is_hidden(samples, i, pixels)):
            sigma = error + guess_error(samples, i, pixels) * pixels_per_length
            weight = closeness(distance * distance, F(_INLIER_SIGMAS) * sigma) * share / sigma
            put_row(rows, count, triple(samples, 0, i), gradient, -distance, weight)
            count += 1
    return count


@helper
def colour_rows(samples: Array, pixels: Pixels, pose: Array, rows: Array, count: int) -> int:
    """Move samples to where the image has their expected colour. Only the model's own contrast pulls."""
    share = F(math.sqrt(COLOUR_MEASUREMENTS / samples.shape[1]))
    for channel in range(3):
        expected, seen, image = samples[EXPECTED + channel], samples[SEEN + channel], pixels.colour[:, :, channel]
        squares = weights = F(1e-9)
        for i in range(samples.shape[1]):
            squares += samples[WEIGHT, i] * (expected[i] - seen[i]) ** 2
            weights += samples[WEIGHT, i]
        sigma = math.sqrt(squares / weights + F(COLOUR_NOISE**2))
        for i in range(1, samples.shape[1] - 1):
            contrast = abs(expected[i] - expected[i - 1]) + abs(expected[i] - expected[i + 1])
            if (contrast > F(2 * COLOUR_NOISE)) & (samples[WEIGHT, i] > 0) & (samples[U, i] >= 0):
                value, along_u, along_v = bilinear(image, samples[U, i], samples[V, i])
                wanted = expected[i] - value
                facing = min(abs(samples[COSINE, i]) * F(2), F(1))
                weight = closeness(wanted * wanted, F(2) * sigma) * samples[WEIGHT, i] * facing * share / sigma
                gradient = image_gradient(samples, i, pose, pixels.focal, along_u, along_v)
                put_row(rows, count, triple(samples, 0, i), gradient, wanted, weight)
                count += 1
    return count


@helper
def lowest_point(vertices: Array, plane: Array, pose: Array) -> tuple[int, float]:
    """The vertex nearest the plane, or deepest below it, and its height."""
    up = unrotate(pose, plane[0], plane[1], plane[2])
    lowest, least = 0, math.inf
    for i in range(len(vertices)):
        height = up[0] * vertices[i, 0] + up[1] * vertices[i, 1] + up[2] * vertices[i, 2]
        if height < least:
            lowest, least = i, height
    return lowest, F(least) + dot(to_camera(pose, F(0), F(0), F(0)), (plane[0], plane[1], plane[2])) + plane[3]


@helper
def tilt(pixels: Pixels, pose: Array) -> tuple[Vector, float]:
    """The turn that would stand the model as it first stood, and how nearly it does so already, from 0 to 1."""
    up, own = (
        unrotate(pose, pixels.plane[0], pixels.plane[1], pixels.plane[2]),
        (pixels.floor[0], pixels.floor[1], pixels.floor[2]),
    )
    turn = own[1] * up[2] - own[2] * up[1], own[2] * up[0] - own[0] * up[2], own[0] * up[1] - own[1] * up[0]
    return turn, closeness(F(2) - F(2) * dot(own, up), F(UPRIGHT_REACH)) * dot(own, own)


@helper
def upright_rows(pixels: Pixels, pose: Array, rows: Array, count: int) -> int:
    turn, near = tilt(pixels, pose)
    if not near > F(0.1):
        return count
    weight = near * near / F(_TILT_ERROR)
    for axis in range(3):  # (I − n·nᵀ)·ω = turn, which leaves a turn about the floor's normal free
        for k in range(3):
            rows[k, count + axis] = (F(k == axis) - pixels.floor[k] * pixels.floor[axis]) * weight
            rows[3 + k, count + axis] = 0
        rows[6, count + axis] = turn[axis] * weight
    return count + 3


@helper
def plane_row(vertices: Array, pixels: Pixels, pose: Array, width: float, rows: Array, count: int) -> int:
    """Rest the model on the supporting plane, if there is one and the model is near it or below it."""
    plane = pixels.plane
    if plane[3] == 0:
        return count
    lowest, height = lowest_point(vertices, plane, pose)
    point = F(vertices[lowest, 0]), F(vertices[lowest, 1]), F(vertices[lowest, 2])
    near = closeness(height * height, F(PLANE_REACH)) ** 2 if height > 0 else F(1)
    weight = near * F(math.sqrt(PLANE_MEASUREMENTS)) / (F(4 * MODEL_ERROR) + width + abs(height))
    if pixels.floor[3] != 0:  # a model that was cut off at its floor meets the plane exactly
        weight *= F(_FLOOR_GAIN)
    put_row(rows, count, point, unrotate(pose, plane[0], plane[1], plane[2]), -height, weight)
    return count + 1
