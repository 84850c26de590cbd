"""Baking colours into a texture."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.camera import intrinsics
from novapose.geometry.mesh import Mesh
from novapose.geometry.remesh import simplified
from novapose.geometry.render import render
from novapose.geometry.transforms import transform, unit
from novapose.shape.fuse import CELLS
from novapose.shape.paint import painted
from novapose.shape.solid import Knowledge

_FACES, _SIDE = 8000, 512


def baked(shape: Mesh, colours_at: Callable[[Array, Array], Array], faces: int = _FACES, side: int = _SIDE) -> Mesh:
    """The shape with about this many faces, unwrapped. `colours_at` gives RGB for points and their normals."""
    import xatlas
    from scipy.ndimage import distance_transform_edt

    shape, atlas, packing = simplified(shape, faces), xatlas.Atlas(), xatlas.PackOptions()
    packing.padding, packing.resolution = 2, side
    atlas.add_mesh((shape.vertices / shape.diameter).astype(np.float32), shape.faces.astype(np.uint32))
    atlas.generate(pack_options=packing)
    source, corners, uv = atlas[0]
    flat = Mesh(np.column_stack([uv[:, 0], 1 - uv[:, 1], np.zeros(len(uv))]), corners)
    drawn = render(flat, transform(t=(0, 0, 1)), intrinsics(side, side, -0.5, -0.5), (side, side))
    points, normals = (drawn.attribute(values[source])[drawn.mask] for values in (shape.vertices, shape.vertex_normals))
    texture = np.zeros((side, side, 3), np.uint8)
    texture[drawn.mask] = colours_at(points, unit(normals))
    # Texels between the charts repeat the nearest drawn one, so that no seam shows.
    texture = texture[tuple(distance_transform_edt(~drawn.mask, return_distances=False, return_indices=True))]
    return Mesh(shape.vertices[source], corners, None, uv.astype(float), (texture,), np.zeros(len(corners), int))


def textured(mesh: Mesh, knowledge: Knowledge) -> Mesh:
    """A fused mesh with the colours of its views at their own resolution."""
    from scipy.spatial import KDTree

    tolerance = 2 * np.ptp(mesh.bounds, axis=0).max() / CELLS
    result = baked(
        mesh, lambda points, normals: painted(points, normals, tolerance, knowledge.real, knowledge.guessed)[0]
    )
    return (
        result
        if mesh.seen is None
        else replace(result, seen=mesh.seen[KDTree(mesh.vertices).query(result.vertices)[1]])
    )
