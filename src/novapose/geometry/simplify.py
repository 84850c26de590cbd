"""Fewer faces for the same shape."""

import numpy as np

from novapose.geometry.mesh import Mesh
from novapose.geometry.points import group_means

# Edge collapse is slow on more faces than this, so vertices are first merged on a coarse grid.
_MOST_FOR_COLLAPSE = 60_000
_MERGE_CELLS = (256, 128, 64, 32)  # along the box's diagonal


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
