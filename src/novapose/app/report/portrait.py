"""Small shaded pictures of meshes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.camera import intrinsics
from novapose.core.mesh import Mesh, join
from novapose.core.render import render
from novapose.core.transforms import looking_along, transform, unit

GREEN, RED = (70, 190, 90), (230, 70, 60)
_SIGHTS = unit(np.array([[-0.3, 1, -0.45], [-1, -0.3, -0.45], [0.3, -1, -0.45], [0.5, 0.4, 0.8]]))
_DISTANCE = 4.0  # diagonals of the box


def tinted(mesh: Mesh, colours: ArrayLike) -> Mesh:
    """In one RGB colour, or in one for each vertex."""
    return Mesh(mesh.vertices, mesh.faces, np.broadcast_to(colours, mesh.vertices.shape).astype(np.uint8))


def shaded(mesh: Mesh, T_cam_obj: Array, K: Array, side: int) -> Array:
    """Lit from the camera, on white."""
    drawn = render(mesh, T_cam_obj, K, (side, side))
    image = drawn.rgb * (0.5 - 0.5 * drawn.normals[..., 2:])
    return np.where(drawn.mask[..., None], image, 255).astype(np.uint8)


def portrait(mesh: Mesh, side: int = 200, views: int = 4) -> Array:
    """One strip of views: three from above and around, and one from below."""
    middle = mesh.bounds.mean(axis=0)
    size = float(np.linalg.norm(np.ptp(mesh.bounds, axis=0)))
    K = intrinsics(1.05 * side * _DISTANCE, 1.05 * side * _DISTANCE, side / 2, side / 2)
    poses = [transform(R, (0, 0, _DISTANCE * size) - R @ middle) for R in looking_along(_SIGHTS[:views])]
    return np.hstack([shaded(mesh, T_cam_obj, K, side) for T_cam_obj in poses])


def together(truth: Mesh, other: Mesh, side: int = 200, views: int = 4) -> Array:
    """The truth in green and the other mesh in red, in one frame."""
    return portrait(join([tinted(truth, GREEN), tinted(other, RED)]), side, views)


def model_portrait(mesh: Mesh) -> Array:
    """Its colours and, if parts are guessed, a second strip that is green where it was seen and red where guessed."""
    strips: Sequence[Mesh] = [replace(mesh, seen=None)]
    if mesh.seen is not None:
        strips = [*strips, tinted(mesh, np.outer(mesh.seen, GREEN) + np.outer(1 - mesh.seen, RED))]
    return np.vstack([portrait(strip, 160) for strip in strips])
