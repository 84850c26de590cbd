"""Baking colours into a texture."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import intrinsics
from novapose.core.mesh import Mesh
from novapose.core.remesh import simplified
from novapose.core.render import render
from novapose.core.transforms import transform, unit
from novapose.model.keyframes import KeyframeSet
from novapose.reconstruction.paint import painted
from novapose.reconstruction.thresholds import FUSION

_FACES, _SIDE = 8000, 512


def baked(shape: Mesh, colours_at: Callable[[Array, Array], Array], faces: int = _FACES, side: int = _SIDE) -> Mesh:
    """The shape with about this many faces, unwrapped. `colours_at` gives RGB for points and their normals."""
    import xatlas
    from scipy.ndimage import distance_transform_edt

    shape = simplified(shape, faces)
    packing = xatlas.PackOptions()
    packing.padding = 2
    packing.resolution = side
    atlas = xatlas.Atlas()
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


def textured(mesh: Mesh, keyframes: KeyframeSet) -> Mesh:
    """A fused mesh with the colours of its views at their own resolution."""
    from scipy.spatial import KDTree

    cell = np.ptp(mesh.bounds, axis=0).max() / FUSION.cells
    result = baked(mesh, lambda points, normals: painted(points, normals, cell, keyframes)[0])
    if mesh.seen is None:
        return result
    return replace(result, seen=mesh.seen[KDTree(mesh.vertices).query(result.vertices)[1]])
