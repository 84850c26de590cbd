"""Bringing a mesh to a standard place and size, and dropping what is not the object."""

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.mesh import Mesh
from novapose.core.thresholds import FLOATERS
from novapose.core.transforms import apply, rotation, scaling, transform

_SAMPLES_FOR_PARTS = 60_000  # enough to leave no cell of a large face empty
_SAMPLES_FOR_AXES = 20_000


def normalising(
    mesh: Mesh, *, centre: str = "mean", degrees: ArrayLike = (0, 0, 0), size: float | None = None
) -> Array:
    """The 4×4 matrix that centres a mesh, turns it about x, then y, then z, and scales its longest side to `size`.

    `centre` is `mean` for the mean of the vertices, `box` for the middle of the turned mesh's box, or `none`.
    """
    about_x, about_y, about_z = rotation(np.diag(np.radians(np.asarray(degrees, float))))
    T = transform(about_z @ about_y @ about_x)
    turned = mesh.transformed(T)
    middle = {"mean": turned.vertices.mean(axis=0), "box": turned.bounds.mean(axis=0), "none": np.zeros(3)}[centre]
    return scaling(1 if size is None else size / np.ptp(turned.bounds, axis=0).max()) @ transform(t=-middle) @ T


def _parts(mesh: Mesh) -> Array:
    """For each face, the number of its part. Faces are one part if they share a vertex or nearly touch."""
    from scipy import ndimage, sparse

    face, weights = mesh.sample(_SAMPLES_FOR_PARTS, np.random.default_rng(0))
    points = np.concatenate([mesh.vertices, mesh.interpolate(mesh.vertices, face, weights)])
    low, high = mesh.bounds
    cell = np.clip((points - low) / np.linalg.norm(high - low) * FLOATERS.cells, 0, FLOATERS.cells).astype(int)
    filled = np.zeros(cell.max(axis=0) + 1, bool)
    filled[tuple(cell.T)] = True
    blobs, count = ndimage.label(filled, np.ones((3, 3, 3)))
    corners = blobs[tuple(cell[: len(mesh.vertices)].T)][mesh.faces]
    spanning = corners[(corners != corners[:, :1]).any(axis=1)]
    links = np.ones(spanning.size), (np.repeat(spanning[:, 0], 3), spanning.ravel())
    return sparse.csgraph.connected_components(sparse.coo_array(links, (count + 1, count + 1)), False)[1][corners[:, 0]]


def without_floaters(mesh: Mesh) -> Mesh:
    """Without small parts that touch nothing, and without flat slabs of background behind or under the object."""
    part = _parts(mesh)
    areas = np.bincount(part, mesh.face_areas)
    kept = areas >= FLOATERS.least_area * areas.max()
    sides = np.array([_sides(mesh.with_faces(part == number)) for number in np.flatnonzero(kept)])
    flat = sides[:, 0] < FLOATERS.slab_thickness * sides[:, 1]
    if not flat.all():
        kept[np.flatnonzero(kept)[flat & (sides[:, 1] * FLOATERS.slab_overhang > sides[~flat, 1].max())]] = False
    return mesh if kept[part].all() else mesh.with_faces(kept[part])


def principal_axes(mesh: Mesh) -> tuple[Array, Array]:
    """The surface's centroid, and its axes as rows, from the least spread to the most."""
    points = mesh.interpolate(mesh.vertices, *mesh.sample(_SAMPLES_FOR_AXES, np.random.default_rng(0)))
    return points.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1].T


def _sides(mesh: Mesh) -> Array:
    return np.ptp(apply(transform(principal_axes(mesh)[1]), mesh.vertices), axis=0)
