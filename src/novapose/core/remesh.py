"""Fewer or more faces for the same shape."""

import numpy as np

from novapose.core.mesh import Mesh
from novapose.core.points import group_means

# Edge collapse is slow on more faces than this, so vertices are first merged on a coarse grid.
_MOST_FOR_COLLAPSE = 60_000
_MERGE_CELLS = (256, 128, 64, 32)  # along the box's diagonal
_LEAST_FOR_COLOURS = 30_000  # faces


def welded(mesh: Mesh, cells: int = 1_000_000) -> Mesh:
    """The bare shape, with the vertices that share a cell of a grid merged. The default only closes seams."""
    low, high = mesh.bounds
    cell = np.clip((mesh.vertices - low) / np.linalg.norm(high - low) * cells + 0.5, 0, cells).astype(np.int64)
    group = np.unique(np.ravel_multi_index(tuple(cell.T), (cells + 1,) * 3), return_inverse=True)[1]
    faces = group[mesh.faces]
    proper = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    return Mesh(group_means(group, mesh.vertices), faces).with_faces(proper) if proper.any() else mesh


def simplified(mesh: Mesh, faces: int) -> Mesh:
    """The bare shape with about this many faces, by quadric edge collapse."""
    import fast_simplification

    for cells in _MERGE_CELLS:
        if len(mesh.faces) > _MOST_FOR_COLLAPSE:
            mesh = welded(mesh, cells)
    mesh = welded(mesh)
    if len(mesh.faces) <= faces:
        return mesh
    # The library's thresholds are absolute, and suit a size of about 1.
    size = np.linalg.norm(np.ptp(mesh.bounds, axis=0))
    vertices, kept = fast_simplification.simplify(mesh.vertices / size, mesh.faces, target_count=faces, agg=5)
    return Mesh(vertices * size, kept) if len(kept) else mesh


def subdivided(mesh: Mesh) -> Mesh:
    """The same surface, with each face split in four."""
    edges = np.sort(np.stack([mesh.faces, np.roll(mesh.faces, -1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    _, first, number = np.unique(
        edges @ np.array([len(mesh.vertices), 1], np.int64), return_index=True, return_inverse=True
    )
    a, b, c = mesh.faces.T
    ab, bc, ca = number.reshape(-1, 3).T + len(mesh.vertices)
    faces = np.stack([a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca], axis=1).reshape(-1, 3)
    vertices, colours, uv, seen = (
        None if values is None else np.concatenate([values, values[edges[first]].mean(axis=1).astype(values.dtype)])
        for values in (mesh.vertices, mesh.colours, mesh.uv, mesh.seen)
    )
    assert vertices is not None
    face_texture = None if mesh.face_texture is None else np.repeat(mesh.face_texture, 4)
    return Mesh(vertices, faces, colours, uv, mesh.textures, face_texture, seen)


def with_at_least(mesh: Mesh, faces: int) -> Mesh:
    while len(mesh.faces) < faces:
        mesh = subdivided(mesh)
    return mesh


def with_vertex_colours(mesh: Mesh) -> Mesh:
    """Textures as colours of the vertices, of which a coarse mesh gets more."""
    if not mesh.textures:
        return mesh
    mesh = with_at_least(mesh, _LEAST_FOR_COLOURS)
    corner = np.zeros(len(mesh.vertices), int)
    corner[mesh.faces.ravel()] = np.arange(mesh.faces.size)
    colours = mesh.colours_at(corner // 3, np.eye(3)[corner % 3])
    return Mesh(mesh.vertices, mesh.faces, colours.round().astype(np.uint8), seen=mesh.seen)
