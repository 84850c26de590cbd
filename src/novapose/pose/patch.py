"""One hypothesis's samples, laid out for vector loops, and where they fall in the crop."""

import math
from typing import NamedTuple

import numpy as np

from novapose._jit import helper
from novapose.geometry.arrays import Array
from novapose.geometry.raster import Vector
from novapose.pose.evidence import Pixels
from novapose.pose.field import NORMAL, TRUST, Field
from novapose.pose.samples import CENTRE, Views
from novapose.pose.solver import F, camera_position, dot, to_camera, unrotate
from novapose.pose.tuning import CROP

# Rows of `Patch.surface` and `Patch.outline` after a surfel's position, normal, colour and trust.
U, V, Z = 10, 11, 12  # where the sample falls in the crop, and its depth; U is -1 beyond the crop
COSINE = 13  # between the normal and the line of sight
SEEN = 14  # three rows: the observed colour
EXPECTED = 17  # three rows: the colour that the model predicts under the fitted light
WEIGHT = 20  # of the colour comparison
_ROWS = 21


class Patch(NamedTuple):
    """Scratch space of one thread."""

    surface: Array
    outline: Array


def new_patch(surface: int, outline: int) -> Patch:
    return Patch(np.zeros((_ROWS, surface), F), np.zeros((_ROWS, outline), F))


@helper
def triple(samples: Array, row: int, i: int) -> Vector:
    return samples[row, i], samples[row + 1, i], samples[row + 2, i]


@helper
def nearest_view(views: Views, pose: Array) -> int:
    """Views lie on a spiral from pole to pole, so only a band of them can be nearest."""
    eye = camera_position(pose)
    count = views.directions.shape[1]
    height = eye[2] / math.sqrt(dot(eye, eye))
    middle = int((1 - height) * count / 2) if abs(height) <= 1 else 0
    band = int(1.3 * math.sqrt(count))
    best, found = F(-np.inf), 0
    for view in range(max(middle - band, 0), min(middle + band, count)):
        cosine = dot(triple(views.directions, 0, np.uint32(view)), eye)
        if cosine > best:
            best, found = cosine, view
    return found


@helper
def load_view(field: Field, views: Views, view: int, patch: Patch) -> None:
    """Fill the patch with as many of a view's samples as it holds, evenly picked."""
    surface, outline = patch
    spacing = views.surfels.shape[1] / surface.shape[1]
    trust = F(0)
    for i in range(surface.shape[1]):
        surfel = views.surfels[view, np.uint32(i * spacing)]
        for row in range(TRUST + 1):
            surface[row, i] = field.surfels[surfel, row]
        trust += surface[TRUST, i]
    spacing = views.outlines.shape[1] / outline.shape[1]
    for i in range(outline.shape[1]):
        for row in range(6):
            outline[row, i] = views.outlines[view, np.uint32(i * spacing), row]
        outline[TRUST, i] = trust / F(surface.shape[1])


@helper
def project(samples: Array, pose: Array, focal: float) -> None:
    eye = camera_position(pose)
    scale = F(1) / math.sqrt(dot(eye, eye))
    for i in range(samples.shape[1]):
        x, y, z = to_camera(pose, samples[0, i], samples[1, i], samples[2, i])
        u, v = focal / z * x + F(CENTRE), focal / z * y + F(CENTRE)
        within = (u > F(0)) & (u < F(CROP - 1)) & (v > F(0)) & (v < F(CROP - 1)) & (z > F(0))
        samples[U, i], samples[V, i], samples[Z, i] = u if within else F(-1), v, z
    for i in range(samples.shape[1]):
        sight = eye[0] - samples[0, i], eye[1] - samples[1, i], eye[2] - samples[2, i]
        samples[COSINE, i] = dot(triple(samples, NORMAL, i), sight) * scale


@helper
def nearest_pixel(samples: Array, i: int) -> tuple[np.uint32, np.uint32]:
    """Row and column."""
    return np.uint32(np.int32(samples[V, i] + F(0.5))), np.uint32(np.int32(samples[U, i] + F(0.5)))


@helper
def bilinear(image: Array, u: float, v: float) -> Vector:
    """The value at a position, and its slopes along u and v."""
    left, top = np.uint32(np.int32(u)), np.uint32(np.int32(v))
    right, bottom = np.uint32(left + 1), np.uint32(top + 1)
    du, dv = u - F(left), v - F(top)
    upper_slope, lower_slope = image[top, right] - image[top, left], image[bottom, right] - image[bottom, left]
    upper, lower = image[top, left] + du * upper_slope, image[bottom, left] + du * lower_slope
    return upper + dv * (lower - upper), upper_slope + dv * (lower_slope - upper_slope), lower - upper


@helper
def image_gradient(samples: Array, i: int, pose: Array, focal: float, along_u: float, along_v: float) -> Vector:
    """How an image with these slopes changes under a sample, as the sample moves in the object frame."""
    inverse = F(1) / samples[Z, i]
    inward = along_u * (F(CENTRE) - samples[U, i]) + along_v * (F(CENTRE) - samples[V, i])
    return unrotate(pose, along_u * focal * inverse, along_v * focal * inverse, inward * inverse)


@helper
def guess_error(samples: Array, i: int, pixels: Pixels) -> float:
    return (F(1) - samples[TRUST, i]) * pixels.guess_error


@helper
def depth_gap(samples: Array, i: int, pixels: Pixels, pose: Array) -> float:
    """How far the measured point at a sample's pixel lies off the sample's plane."""
    row, column = nearest_pixel(samples, i)
    depth = pixels.depth[row, column]
    across = depth / pixels.focal
    x, y = (F(column) - F(CENTRE)) * across - F(pose[0, 3]), (F(row) - F(CENTRE)) * across - F(pose[1, 3])
    point = unrotate(pose, x, y, depth - F(pose[2, 3]))
    return dot(
        (point[0] - samples[0, i], point[1] - samples[1, i], point[2] - samples[2, i]), triple(samples, NORMAL, i)
    )


@helper
def is_hidden(samples: Array, i: int, pixels: Pixels) -> bool:
    """Whether the frame's edge, or something nearer, explains why a sample is not in the mask."""
    depth = pixels.depth[nearest_pixel(samples, i)]
    return (depth != 0) & (depth < samples[Z, i] - pixels.occluder_gap)
