"""View templates: what a camera sees of a model, as a few points of its surface and of its outline.

They are the sparse viewpoint model of Stoiber et al.'s ICG (2022), with surfels for the surface points.
"""

import math
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F, Vector
from novapose.core.crop import CENTRE, CROP, PIXEL_ORDER
from novapose.core.jit import helper, kernel
from novapose.core.raster import rasterise
from novapose.core.solver import camera_position, dot, unrotate
from novapose.core.threads import share
from novapose.core.transforms import looking_along, sphere_directions, transform
from novapose.model.surfels import SurfelGrid, cell_of
from novapose.model.thresholds import TEMPLATES


class DecimatedMesh(NamedTuple):
    """The few triangles that stand in for the mesh in deciding what is visible."""

    vertices: Array
    faces: Array
    normals: Array  # of the faces, float32


class ViewTemplates(NamedTuple):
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
    inverse_depth: Array
    face_at: Array
    inside: Array
    border: Array


def new_templates(count: int, surfels: int, outline: int) -> ViewTemplates:
    arrays = np.zeros((count, surfels), np.uint32), np.zeros((count, outline, 6), F), np.zeros(count)
    return ViewTemplates(np.zeros((3, count), F), *arrays)


def new_canvas(decimated: DecimatedMesh) -> Canvas:
    images = np.empty((CROP, CROP), F), np.zeros((CROP, CROP), np.int32)
    lists = np.empty(CROP * CROP + 1, np.uint16), np.empty(CROP * CROP + 1, np.uint16)
    return Canvas(PIXEL_ORDER, np.empty((3, 4)), np.empty((len(decimated.vertices), 7)), *images, *lists)


@helper
def _surface_point(pose: Array, focal: float, u: float, v: float, depth: float) -> Vector:
    eye = camera_position(pose)
    x, y, z = unrotate(pose, (F(u) - F(CENTRE)) * depth / focal, (F(v) - F(CENTRE)) * depth / focal, depth)
    return x + eye[0], y + eye[1], z + eye[2]


@helper
def _list_pixels(canvas: Canvas) -> tuple[int, int]:
    """List the drawn pixels, and those of them at the silhouette's edge, as places in the pixel order."""
    drawn = canvas.inverse_depth
    inside = 0
    border = 0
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
def _pick_surfels(
    decimated: DecimatedMesh, grid: SurfelGrid, pose: Array, focal: float, canvas: Canvas, inside: int, out: Array
) -> None:
    toward = unrotate(pose, F(0), F(0), F(-1))
    nearest = grid.cells.flat
    spacing = inside / len(out)
    for i in range(len(out)):
        place = canvas.inside[np.uint32((i + 0.5) * spacing)]
        u, v = canvas.order[place, 0], canvas.order[place, 1]
        x, y, z = _surface_point(pose, focal, u, v, F(1) / canvas.inverse_depth[v, u])
        face = np.uint32(canvas.face_at[v, u])
        normal = decimated.normals[face, 0], decimated.normals[face, 1], decimated.normals[face, 2]
        lift = math.copysign(F(TEMPLATES.surfel_lift) / grid.density, dot(normal, toward))
        out[i] = nearest[cell_of(grid, x + lift * normal[0], y + lift * normal[1], z + lift * normal[2])]


@helper
def _pick_outline(pose: Array, focal: float, canvas: Canvas, border: int, out: Array) -> None:
    spacing = border / len(out)
    for i in range(len(out)):
        place = canvas.border[np.uint32((i + 0.5) * spacing)]
        u, v = np.int64(canvas.order[place, 0]), np.int64(canvas.order[place, 1])
        dx = dy = F(0)
        for j in range(-1, 2):  # Sobel's gradient of the background
            for k in range(-1, 2):
                empty = F(canvas.inverse_depth[v + j, u + k] == 0) * F(2 - abs(j * k))
                dx, dy = dx + empty * F(k), dy + empty * F(j)
        inverse = F(1) / math.sqrt(dx * dx + dy * dy + F(1e-6))
        dx, dy = dx * inverse, dy * inverse
        reach = F(0.5) * max(abs(dx), abs(dy))  # the mean distance from such a pixel's centre to the true edge
        point = _surface_point(pose, focal, F(u) + reach * dx, F(v) + reach * dy, F(1) / canvas.inverse_depth[v, u])
        out[i, 0], out[i, 1], out[i, 2] = point
        out[i, 3], out[i, 4], out[i, 5] = unrotate(pose, dx, dy, F(0))


@kernel
def draw_templates(
    decimated: DecimatedMesh,
    grid: SurfelGrid,
    poses: Array,
    focal: float,
    templates: ViewTemplates,
    first: int,
    step: int,
    canvas: Canvas,
) -> None:
    """Render the model into the crop at each pose, and sample it into the template of the same number."""
    for index in range(first, len(poses), step):
        pose = poses[index]
        for k in range(4):
            canvas.projection[0, k] = focal * pose[0, k] + CENTRE * pose[2, k]
            canvas.projection[1, k] = focal * pose[1, k] + CENTRE * pose[2, k]
            canvas.projection[2, k] = pose[2, k]
        rasterise(
            decimated.vertices, decimated.faces, canvas.projection, canvas.corners, canvas.inverse_depth, canvas.face_at
        )
        inside, border = _list_pixels(canvas)
        templates.areas[index] = inside * (pose[2, 3] / focal) ** 2 if border and pose[2, 3] > 0 else 0.0
        if border:
            _pick_surfels(decimated, grid, pose, focal, canvas, inside, templates.surfels[index])
            _pick_outline(pose, focal, canvas, border, templates.outlines[index])


def templates_from_all_sides(decimated: DecimatedMesh, grid: SurfelGrid) -> ViewTemplates:
    directions = sphere_directions(TEMPLATES.views)
    poses = np.ascontiguousarray(transform(looking_along(-directions), (0, 0, TEMPLATES.distance))[:, :3])
    templates = new_templates(TEMPLATES.views, TEMPLATES.surface_samples, TEMPLATES.outline_samples)
    templates.directions[:] = directions.T
    focal = F(TEMPLATES.resolution * TEMPLATES.distance)

    def work(first: int, step: int) -> None:
        draw_templates(decimated, grid, poses, focal, templates, first, step, new_canvas(decimated))

    share(work, TEMPLATES.views)
    return templates
