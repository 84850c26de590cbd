"""A surface as small oriented patches (surfels), with a voxel grid that gives the one nearest to any point."""

from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.colour import log_colour
from novapose.core.jit import helper
from novapose.core.mesh import Mesh
from novapose.core.points import group_means
from novapose.core.transforms import unit
from novapose.model.thresholds import PREPARATION

# The columns of a surfel.
POSITION, NORMAL, COLOUR = 0, 3, 6  # three each
TRUST = 9  # 1 for known surface, 0 for guessed
ONE_SIDED = 10  # 1 where the surface cannot be seen from behind
COLUMNS = 11


class SurfelGrid(NamedTuple):
    surfels: Array  # N×COLUMNS float32
    cells: Array  # X×Y×Z uint32: the surfel nearest to each cell
    corner: Array  # 3 float32: where the grid starts
    density: np.float32  # cells per unit of length


def sampled_surfels(mesh: Mesh, count: int, rng: np.random.Generator) -> Array:
    """count×COLUMNS, spread evenly by area."""
    face, weights = mesh.sample(count, rng)
    points = mesh.interpolate(mesh.vertices, face, weights)
    colours = log_colour(mesh.colours_at(face, weights))
    trust = np.ones(count) if mesh.seen is None else mesh.interpolate(mesh.seen, face, weights)
    return np.column_stack([points, mesh.face_normals[face], colours, trust, np.ones(count)]).astype(F)


def build_grid(samples: Array, density: int, margin: float) -> SurfelGrid:
    """Average dense samples, laid out as surfels, within each cell. The grid reaches `margin` past them.

    A cell that holds both sides of a thin wall keeps a surfel for each.
    """
    from scipy.ndimage import distance_transform_edt

    points, normals = samples[:, :3], samples[:, NORMAL : NORMAL + 3]
    corner = points.min(axis=0) - margin
    shape = tuple(((points.max(axis=0) + margin - corner) * density).astype(int) + 1)
    cell = np.ravel_multi_index(tuple(((points - corner) * density).astype(int).T), shape)
    example = np.full(np.prod(shape), -1)  # one sample of each cell, which names its front side
    example[cell] = np.arange(len(cell))
    slot = 2 * cell + (np.einsum("ij,ij->i", normals, normals[example[cell]]) < PREPARATION.opposite_normals)
    used = np.bincount(slot, minlength=2 * len(example)) > 0
    number = np.cumsum(used) - 1
    surfels = group_means(number[slot], samples).astype(F)
    surfels[:, NORMAL : NORMAL + 3] = unit(surfels[:, NORMAL : NORMAL + 3])

    nearest = distance_transform_edt(example.reshape(shape) < 0, return_distances=False, return_indices=True)
    source = np.ravel_multi_index(tuple(nearest), shape).ravel()
    cells = number[2 * source]
    walls = np.flatnonzero(used[2 * source + 1])
    front, back = surfels[cells[walls], :6], surfels[cells[walls] + 1, :6]
    offsets = (np.column_stack(np.unravel_index(walls, shape)) + 0.5) / density + corner - (front + back)[:, :3] / 2
    cells[walls] += np.einsum("ij,ij->i", offsets, (front - back)[:, 3:]) < 0
    return SurfelGrid(surfels, cells.reshape(shape).astype(np.uint32), corner.astype(F), F(density))


def nearest_surfels(grid: SurfelGrid, points: Array) -> Array:
    """The surfel nearest to each of N×3 points, for work outside kernels."""
    cell = ((points - grid.corner) * grid.density).astype(int)
    return grid.surfels[grid.cells.ravel()[np.ravel_multi_index(tuple(cell.T), grid.cells.shape, mode="clip")]]


@helper
def _along(grid: SurfelGrid, axis: int, value: float) -> np.int32:
    position = (value - grid.corner[axis]) * grid.density
    last = F(grid.cells.shape[axis] - 1)
    position = position if position > 0 else F(0)  # written so that NaN lands in the grid too
    return np.int32(position if position < last else last)


@helper
def cell_of(grid: SurfelGrid, x: float, y: float, z: float) -> np.uint32:
    """The flat index of the cell nearest to a point."""
    _, rows, columns = grid.cells.shape
    return np.uint32((_along(grid, 0, x) * rows + _along(grid, 1, y)) * columns + _along(grid, 2, z))
