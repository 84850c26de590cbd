"""The residuals of refinement, one function for each cue.

Each appends weighted rows and returns the new count. `refine._refine` calls them all, and `most_rows` gives
them room. `width` is that of the robust kernel in this step, in diameters.
"""

import math

from novapose.core.arrays import Array, F, Vector
from novapose.core.images import bilinear
from novapose.core.jit import helper
from novapose.core.solver import dot, put_row, robust_weight, to_camera, unrotate
from novapose.model.surfels import NORMAL
from novapose.registration.images import Images
from novapose.registration.samples import (
    COSINE,
    EXPECTED,
    SEEN,
    WEIGHT,
    U,
    V,
    depth_gap,
    depth_gap_square,
    image_gradient,
    is_hidden,
    nearest_pixel,
    triple,
    unseen_surface_sigma,
)
from novapose.registration.thresholds import RESIDUALS


def most_rows(surface: int, outline: int) -> int:
    """Depth and three colours for each surface sample, one for each outline sample, the plane's, and upright's.

    Kernels do not check bounds, so this must count every row.
    """
    return (1 + 3) * surface + outline + 1 + 3


@helper
def depth_rows(samples: Array, images: Images, pose: Array, width: float, rows: Array, count: int) -> int:
    """Point-to-plane, with projective association: move each sample's plane onto the point measured at its pixel."""
    sqrt_cue_weight = F(math.sqrt(RESIDUALS.depth_measurements / samples.shape[1]))
    error = max(images.depth_error, width / F(RESIDUALS.inlier_sigmas))
    for i in range(samples.shape[1]):
        if samples[U, i] < 0:
            continue
        pixel = nearest_pixel(samples, i)
        if (images.mask_sdf[pixel] < 0) & (images.depth[pixel] > 0):
            gap = depth_gap(samples, i, images, pose)
            sigma = error + unseen_surface_sigma(samples, i, images)
            square = depth_gap_square(samples, i, images, gap)
            weight = robust_weight(square, F(RESIDUALS.inlier_sigmas) * sigma) * sqrt_cue_weight / sigma
            put_row(rows, count, triple(samples, 0, i), triple(samples, NORMAL, i), gap, weight)
            count += 1
    return count


@helper
def outline_rows(samples: Array, images: Images, pose: Array, width: float, rows: Array, count: int) -> int:
    """Chamfer matching: move the model's outline onto the mask's edge, except where something hides it."""
    sqrt_cue_weight = F(math.sqrt(RESIDUALS.outline_measurements / samples.shape[1]))
    pixels_per_length = images.focal / F(pose[2, 3])
    error = max(images.outline_error, width / F(RESIDUALS.inlier_sigmas) * pixels_per_length)
    for i in range(samples.shape[1]):
        if samples[U, i] < 0:
            continue
        distance, along_u, along_v = bilinear(images.mask_sdf, samples[U, i], samples[V, i])
        gradient = image_gradient(samples, i, pose, images.focal, along_u, along_v)
        # The nearest edge must face the way that the outline does, or it belongs to another part.
        if dot(gradient, triple(samples, NORMAL, i)) > 0 and not (distance > 0 and is_hidden(samples, i, images)):
            sigma = error + unseen_surface_sigma(samples, i, images) * pixels_per_length
            weight = robust_weight(distance * distance, F(RESIDUALS.inlier_sigmas) * sigma) * sqrt_cue_weight / sigma
            put_row(rows, count, triple(samples, 0, i), gradient, -distance, weight)
            count += 1
    return count


@helper
def colour_rows(samples: Array, images: Images, pose: Array, rows: Array, count: int) -> int:
    """Direct photometric alignment: move samples to where the image has their expected colour.

    Only the model's own contrast pulls. `predict_colours` must have run on the samples.
    """
    sqrt_cue_weight = F(math.sqrt(RESIDUALS.colour_measurements / samples.shape[1]))
    for channel in range(3):
        expected, seen = samples[EXPECTED + channel], samples[SEEN + channel]
        image = images.colour[:, :, channel]
        squares = weights = F(1e-9)
        for i in range(samples.shape[1]):
            squares += samples[WEIGHT, i] * (expected[i] - seen[i]) ** 2
            weights += samples[WEIGHT, i]
        sigma = math.sqrt(squares / weights + F(RESIDUALS.colour_noise**2))
        for i in range(1, samples.shape[1] - 1):
            contrast = abs(expected[i] - expected[i - 1]) + abs(expected[i] - expected[i + 1])
            if (contrast > F(2 * RESIDUALS.colour_noise)) & (samples[WEIGHT, i] > 0) & (samples[U, i] >= 0):
                value, along_u, along_v = bilinear(image, samples[U, i], samples[V, i])
                residual = expected[i] - value
                facing = min(abs(samples[COSINE, i]) * F(1 / RESIDUALS.full_facing), F(1))
                robust = robust_weight(residual * residual, F(RESIDUALS.colour_inlier_sigmas) * sigma)
                weight = robust * samples[WEIGHT, i] * facing * sqrt_cue_weight / sigma
                gradient = image_gradient(samples, i, pose, images.focal, along_u, along_v)
                put_row(rows, count, triple(samples, 0, i), gradient, residual, weight)
                count += 1
    return count


@helper
def lowest_point(vertices: Array, plane: Array, pose: Array) -> tuple[int, float]:
    """The vertex nearest the plane, or deepest below it, and its height."""
    up = unrotate(pose, plane[0], plane[1], plane[2])
    lowest = 0
    least = math.inf
    for i in range(len(vertices)):
        height = up[0] * vertices[i, 0] + up[1] * vertices[i, 1] + up[2] * vertices[i, 2]
        if height < least:
            lowest, least = i, height
    return lowest, F(least) + dot(to_camera(pose, F(0), F(0), F(0)), (plane[0], plane[1], plane[2])) + plane[3]


@helper
def tilt(images: Images, pose: Array) -> tuple[Vector, float]:
    """The rotation vector that would stand the model as it first stood, and from 0 to 1 how nearly it does so."""
    up = unrotate(pose, images.plane[0], images.plane[1], images.plane[2])
    own = images.floor[0], images.floor[1], images.floor[2]
    correction = own[1] * up[2] - own[2] * up[1], own[2] * up[0] - own[0] * up[2], own[0] * up[1] - own[1] * up[0]
    return correction, robust_weight(F(2) - F(2) * dot(own, up), F(RESIDUALS.upright_reach)) * dot(own, own)


@helper
def upright_rows(images: Images, pose: Array, rows: Array, count: int) -> int:
    """Stand the model as it first stood, if it nearly does."""
    correction, near = tilt(images, pose)
    if not near > F(RESIDUALS.least_upright):
        return count
    weight = near * near / F(RESIDUALS.upright_error)
    for axis in range(3):  # (I − n·nᵀ)·ω = correction, which leaves a rotation about the floor's normal free
        for k in range(3):
            rows[k, count + axis] = (F(k == axis) - images.floor[k] * images.floor[axis]) * weight
            rows[3 + k, count + axis] = 0
        rows[6, count + axis] = correction[axis] * weight
    return count + 3


@helper
def plane_row(vertices: Array, images: Images, pose: Array, width: float, rows: Array, count: int) -> int:
    """Rest the model on the supporting plane, if there is one and the model is near it or below it."""
    plane = images.plane
    if plane[3] == 0:
        return count
    lowest, height = lowest_point(vertices, plane, pose)
    point = F(vertices[lowest, 0]), F(vertices[lowest, 1]), F(vertices[lowest, 2])
    near = robust_weight(height * height, F(RESIDUALS.plane_reach)) ** 2 if height > 0 else F(1)
    weight = near * F(math.sqrt(RESIDUALS.plane_measurements)) / (F(RESIDUALS.plane_error) + width + abs(height))
    if images.floor[3] != 0:
        weight *= F(RESIDUALS.floor_gain)
    put_row(rows, count, point, unrotate(pose, plane[0], plane[1], plane[2]), -height, weight)
    return count + 1
