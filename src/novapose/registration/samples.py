"""One hypothesis's samples, laid out for vector loops, and where they fall in the crop."""

import math
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F, Vector
from novapose.core.crop import CENTRE, CROP
from novapose.core.jit import helper
from novapose.core.solver import camera_position, dot, to_camera, unrotate
from novapose.model.surfels import NORMAL, TRUST, SurfelGrid
from novapose.model.templates import ViewTemplates
from novapose.registration.images import Images
from novapose.registration.thresholds import RESIDUALS

# Rows of `SampleBuffers.surface` and `SampleBuffers.outline` after a surfel's position, normal, colour and trust.
U, V, Z = 10, 11, 12  # where the sample falls in the crop, and its depth; U is -1 beyond the crop
COSINE = 13  # between the normal and the line of sight
SEEN = 14  # three rows: the observed colour
EXPECTED = 17  # three rows: the colour that the model predicts under the fitted light
WEIGHT = 20  # of the colour comparison
_ROWS = 21
_BAND = 1.3  # the nearest of N templates on their spiral is within so many times √N places of one at the same height


class SampleBuffers(NamedTuple):
    """Scratch space of one thread."""

    surface: Array
    outline: Array


def new_buffers(surface: int, outline: int) -> SampleBuffers:
    return SampleBuffers(np.zeros((_ROWS, surface), F), np.zeros((_ROWS, outline), F))


@helper
def triple(samples: Array, row: int, i: int) -> Vector:
    return samples[row, i], samples[row + 1, i], samples[row + 2, i]


@helper
def nearest_template(templates: ViewTemplates, pose: Array) -> int:
    """Templates lie on a spiral from pole to pole, so only a band of them is searched."""
    eye = camera_position(pose)
    count = templates.directions.shape[1]
    height = eye[2] / math.sqrt(dot(eye, eye))
    middle = int((1 - height) * count / 2) if abs(height) <= 1 else 0
    band = int(_BAND * math.sqrt(count))
    best = F(-np.inf)
    found = 0
    for view in range(max(middle - band, 0), min(middle + band, count)):
        cosine = dot(triple(templates.directions, 0, np.uint32(view)), eye)
        if cosine > best:
            best, found = cosine, view
    return found


@helper
def load_template(grid: SurfelGrid, templates: ViewTemplates, view: int, buffers: SampleBuffers) -> None:
    """Fill the buffers with as many of a template's samples as they hold, evenly picked."""
    surface, outline = buffers
    spacing = templates.surfels.shape[1] / surface.shape[1]
    trust = F(0)
    for i in range(surface.shape[1]):
        surfel = templates.surfels[view, np.uint32(i * spacing)]
        for row in range(TRUST + 1):
            surface[row, i] = grid.surfels[surfel, row]
        trust += surface[TRUST, i]
    spacing = templates.outlines.shape[1] / outline.shape[1]
    for i in range(outline.shape[1]):
        for row in range(6):
            outline[row, i] = templates.outlines[view, np.uint32(i * spacing), row]
        outline[TRUST, i] = trust / F(surface.shape[1])


@helper
def project_samples(samples: Array, pose: Array, focal: float) -> None:
    eye = camera_position(pose)
    scale = F(1) / math.sqrt(dot(eye, eye))
    for i in range(samples.shape[1]):
        x, y, z = to_camera(pose, samples[0, i], samples[1, i], samples[2, i])
        u, v = focal / z * x + F(CENTRE), focal / z * y + F(CENTRE)
        within = (u > F(0)) & (u < F(CROP - 1)) & (v > F(0)) & (v < F(CROP - 1)) & (z > F(0))
        samples[U, i] = u if within else F(-1)
        samples[V, i] = v
        samples[Z, i] = z
    for i in range(samples.shape[1]):
        sight = eye[0] - samples[0, i], eye[1] - samples[1, i], eye[2] - samples[2, i]
        samples[COSINE, i] = dot(triple(samples, NORMAL, i), sight) * scale


@helper
def nearest_pixel(samples: Array, i: int) -> tuple[np.uint32, np.uint32]:
    """Row and column."""
    return np.uint32(np.int32(samples[V, i] + F(0.5))), np.uint32(np.int32(samples[U, i] + F(0.5)))


@helper
def image_gradient(samples: Array, i: int, pose: Array, focal: float, along_u: float, along_v: float) -> Vector:
    """How an image with these slopes changes under a sample, as the sample moves in the object frame."""
    inverse = F(1) / samples[Z, i]
    inward = along_u * (F(CENTRE) - samples[U, i]) + along_v * (F(CENTRE) - samples[V, i])
    return unrotate(pose, along_u * focal * inverse, along_v * focal * inverse, inward * inverse)


@helper
def unseen_surface_sigma(samples: Array, i: int, images: Images) -> float:
    return (F(1) - samples[TRUST, i]) * images.guess_error


@helper
def depth_gap(samples: Array, i: int, images: Images, pose: Array) -> float:
    """How far the measured point at a sample's pixel lies off the sample's plane."""
    row, column = nearest_pixel(samples, i)
    depth = images.depth[row, column]
    across = depth / images.focal
    x, y = (F(column) - F(CENTRE)) * across - F(pose[0, 3]), (F(row) - F(CENTRE)) * across - F(pose[1, 3])
    point = unrotate(pose, x, y, depth - F(pose[2, 3]))
    return dot(
        (point[0] - samples[0, i], point[1] - samples[1, i], point[2] - samples[2, i]), triple(samples, NORMAL, i)
    )


@helper
def depth_gap_square(samples: Array, i: int, images: Images, gap: float) -> float:
    """The squared distance that robust weights take for a sample with this `depth_gap`."""
    along_sight = (images.depth[nearest_pixel(samples, i)] - samples[Z, i]) * F(RESIDUALS.along_sight)
    return max(gap * gap, along_sight * along_sight)


@helper
def is_hidden(samples: Array, i: int, images: Images) -> bool:
    """Whether the frame's edge, or something nearer, explains why a sample is not in the mask."""
    depth = images.depth[nearest_pixel(samples, i)]
    return (depth != 0) & (depth < samples[Z, i] - images.occluder_gap)
