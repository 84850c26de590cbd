"""What a camera sees of a model, as a few points of its surface and of its outline."""

import math
from typing import NamedTuple

import numpy as np

from novapose._jit import helper, kernel
from novapose.geometry.arrays import Array
from novapose.geometry.raster import Vector, rasterise
from novapose.pose.field import Field, cell_of
from novapose.pose.solver import F, camera_position, dot, unrotate
from novapose.pose.tuning import CROP

CENTRE = (CROP - 1) / 2


def _hilbert_order(side: int) -> Array:
    """The (x, y) of a square's inner pixels along a Hilbert curve.

    Neighbours in this order are neighbours in the image, and every k-th pixel makes an even sample.
    """
    curve, size = np.zeros((1, 2), np.int64), 1
    while size < side:
        last = [2 * size - 1, size - 1] - curve[:, ::-1]
        curve = np.concatenate([curve[:, ::-1], np.add(curve, [0, size]), curve + size, last])
        size *= 2
    return curve[((curve > 0) & (curve < side - 1)).all(axis=1)].astype(np.uint8)


PIXEL_ORDER = _hilbert_order(CROP)


class Hull(NamedTuple):
    """The few triangles that stand in for the mesh in deciding what is visible."""

    vertices: Array
    faces: Array
    normals: Array  # of the faces, float32


class Views(NamedTuple):
    """Samples of several views of a model. Each view's samples are in PIXEL_ORDER."""

    directions: Array  # 3×V float32: from the object towards the camera
    surfels: Array  # V×N uint32: evenly spread over the visible surface, by area in the image
    outlines: Array  # V×M×6 float32: a point of the outline, and the direction out of it, in the object frame
    areas: Array  # V: of the silhouette, across the line of sight; 0 where nothing was drawn


class Canvas(NamedTuple):
    """Scratch space of one thread."""

    order: Array
    projection: Array
    corners: Array
    nearness: Array
    face_at: Array
    inside: Array
    border: Array


def new_views(count: int, surfels: int, outline: int) -> Views:
    arrays = np.zeros((count, surfels), np.uint32), np.zeros((count, outline, 6), F), np.zeros(count)
    return Views(np.zeros((3, count), F), *arrays)


def new_canvas(hull: Hull) -> Canvas:
    images = np.empty((CROP, CROP), F), np.zeros((CROP, CROP), np.int32)
    lists = np.empty(CROP * CROP + 1, np.uint16), np.empty(CROP * CROP + 1, np.uint16)
    return Canvas(PIXEL_ORDER, np.empty((3, 4)), np.empty((len(hull.vertices), 7)), *images, *lists)


@helper
def _surface_point(pose: Array, focal: float, u: float, v: float, depth: float) -> Vector:
    eye = camera_position(pose)
    x, y, z = unrotate(pose, (F(u) - F(CENTRE)) * depth / focal, (F(v) - F(CENTRE)) * depth / focal, depth)
    return x + eye[0], y + eye[1], z + eye[2]


@helper
def _list_pixels(canvas: Canvas) -> tuple[int, int]:
    """List the drawn pixels, and those of them at the silhouette's edge, as places in the pixel order."""
    drawn, inside, border = canvas.nearness, 0, 0
    for place in range(len(canvas.order)):
        canvas.inside[np.uint32(inside)] = place
        inside += drawn[canvas.order[place, 1], canvas.order[place, 0]] > 0
    for i in range(inside):
        place = canvas.inside[i]
        x, y = np.int64(canvas.order[place, 0]), np.int64(canvas.order[place, 1])
        canvas.border[np.uint32(border)] = place
        border += drawn[y, x - 1] * drawn[y, x + 1] * drawn[y - 1, x] * drawn[y + 1, x] == 0
    return inside, border


@helper
def _pick_surfels(hull: Hull, field: Field, pose: Array, focal: float, canvas: Canvas, inside: int, out: Array) -> None:
    toward, nearest = unrotate(pose, F(0), F(0), F(-1)), field.cells.flat
    spacing = inside / len(out)
    for i in range(len(out)):
        place = canvas.inside[np.uint32((i + 0.5) * spacing)]
        u, v = canvas.order[place, 0], canvas.order[place, 1]
        x, y, z = _surface_point(pose, focal, u, v, F(1) / canvas.nearness[v, u])
        face = np.uint32(canvas.face_at[v, u])
        normal = hull.normals[face, 0], hull.normals[face, 1], hull.normals[face, 2]
        lift = math.copysign(F(0.6) / field.density, dot(normal, toward))  # off the surface, to the visible side
        out[i] = nearest[cell_of(field, x + lift * normal[0], y + lift * normal[1], z + lift * normal[2])]


@helper
def _pick_outline(pose: Array, focal: float, canvas: Canvas, border: int, out: Array) -> None:
    spacing = border / len(out)
    for i in range(len(out)):
        place = canvas.border[np.uint32((i + 0.5) * spacing)]
        u, v = np.int64(canvas.order[place, 0]), np.int64(canvas.order[place, 1])
        dx = dy = F(0)
        for j in range(-1, 2):  # Sobel's gradient of the background
            for k in range(-1, 2):
                empty = F(canvas.nearness[v + j, u + k] == 0) * F(2 - abs(j * k))
                dx, dy = dx + empty * F(k), dy + empty * F(j)
        inverse = F(1) / math.sqrt(dx * dx + dy * dy + F(1e-6))
        dx, dy = dx * inverse, dy * inverse
        reach = F(0.5) * max(abs(dx), abs(dy))  # the mean distance from such a pixel's centre to the true edge
        point = _surface_point(pose, focal, F(u) + reach * dx, F(v) + reach * dy, F(1) / canvas.nearness[v, u])
        out[i, 0], out[i, 1], out[i, 2] = point
        out[i, 3], out[i, 4], out[i, 5] = unrotate(pose, dx, dy, F(0))


@kernel
def draw_views(
    hull: Hull, field: Field, poses: Array, focal: float, views: Views, first: int, step: int, canvas: Canvas
) -> None:
    """Render the model into the crop at each pose, and sample it into the view of the same number."""
    for index in range(first, len(poses), step):
        pose = poses[index]
        for k in range(4):
            canvas.projection[0, k] = focal * pose[0, k] + CENTRE * pose[2, k]
            canvas.projection[1, k] = focal * pose[1, k] + CENTRE * pose[2, k]
            canvas.projection[2, k] = pose[2, k]
        rasterise(hull.vertices, hull.faces, canvas.projection, canvas.corners, canvas.nearness, canvas.face_at)
        inside, border = _list_pixels(canvas)
        views.areas[index] = inside * (pose[2, 3] / focal) ** 2 if border and pose[2, 3] > 0 else 0.0
        if border:
            _pick_surfels(hull, field, pose, focal, canvas, inside, views.surfels[index])
            _pick_outline(pose, focal, canvas, border, views.outlines[index])
