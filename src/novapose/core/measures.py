"""Volume, centre and surface samples of a mesh."""

from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array
from novapose.core.mesh import Mesh
from novapose.core.remesh import welded


class Samples(NamedTuple):
    points: Array
    normals: Array


def surface_samples(mesh: Mesh, count: int, rng: np.random.Generator) -> Samples:
    """Spread evenly by area, with the normals of their faces."""
    face, weights = mesh.sample(count, rng)
    return Samples(mesh.interpolate(mesh.vertices, face, weights), mesh.face_normals[face])


def is_closed(mesh: Mesh) -> bool:
    """Whether, with its seams joined, each edge is run through as often one way as the other."""
    faces = welded(mesh).faces.astype(np.int64)
    following = np.roll(faces, 1, axis=1)
    return bool(
        np.array_equal(np.sort(faces << 32 | following, axis=None), np.sort(following << 32 | faces, axis=None))
    )


def _cones(mesh: Mesh) -> tuple[Array, Array]:
    """The signed volume and the centroid of the tetrahedron from the box's middle to each face."""
    middle = mesh.bounds.mean(axis=0)
    centroids = mesh.vertices[mesh.faces].mean(axis=1) - middle
    return np.einsum("ij,ij->i", centroids, mesh.face_normals) * mesh.face_areas / 3, middle + 0.75 * centroids


def _solid(volume: float, mesh: Mesh) -> float | None:
    return volume if volume > 1e-9 * np.linalg.norm(np.ptp(mesh.bounds, axis=0)) ** 3 else None


def enclosed_volume(mesh: Mesh) -> float | None:
    """None unless the mesh is closed and holds something."""
    return _solid(abs(float(_cones(mesh)[0].sum())), mesh) if is_closed(mesh) else None


def hull_volume(mesh: Mesh) -> float | None:
    """None for a flat mesh."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        return _solid(ConvexHull(mesh.vertices[np.unique(mesh.faces)] - mesh.bounds.mean(axis=0)).volume, mesh)
    except QhullError:
        return None


def centre_of_mass(mesh: Mesh, *, solid: bool) -> Array:
    """Of the enclosed solid, or else of the surface."""
    weights, centroids = _cones(mesh) if solid else (mesh.face_areas, mesh.vertices[mesh.faces].mean(axis=1))
    return weights @ centroids / weights.sum()


def diagonal(mesh: Mesh) -> float:
    return float(np.linalg.norm(np.ptp(mesh.bounds, axis=0)))
