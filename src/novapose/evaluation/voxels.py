"""Which cells of a grid a mesh holds, whether it is closed or has holes.

A cell is inside where the winding number w is over a half. Across the surface w falls by 1, so ∇²w = −∇·(n dS),
which the Fourier transform solves. Over a hole w changes smoothly, and so closes it.
"""

import numpy as np
from scipy import fft

from novapose.core.arrays import Array, F
from novapose.core.measures import is_closed, surface_samples
from novapose.core.mesh import Mesh
from novapose.core.remesh import simplified
from novapose.core.transforms import scaling, transform
from novapose.model.normals import outward

CELLS = 64  # along the longest side of the box around both meshes
_MARGIN = 8  # cells
_SAMPLES = 150_000
_FEWEST_CELLS = 0.1  # of those that its surface touches; a mesh that holds fewer is a sheet


def _cells(mesh: Mesh, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """For a mesh in the grid's coordinates: the cells that it holds, and those that its surface touches."""
    points, normals = surface_samples(mesh, _SAMPLES, np.random.default_rng(0))
    if not is_closed(mesh):  # its faces may be wound either way
        middle = mesh.bounds.mean(axis=0)
        size = mesh.diameter
        hull = simplified(mesh.transformed(scaling(1 / size) @ transform(t=-middle)), 4000)
        normals = normals * outward(hull, np.hstack([(points - middle) / size, normals]).astype(F))[0][:, None]
    first = np.floor(points).astype(int)
    part = points % 1
    flux = np.zeros((3, int(np.prod(shape))))
    for corner in np.ndindex(2, 2, 2):
        cell = np.ravel_multi_index(tuple((first + corner).T), shape)
        weight = np.where(corner, part, 1 - part).prod(axis=1)
        flux += [np.bincount(cell, weight * along, flux.shape[1]) for along in normals.T]
    spectra = fft.rfftn(flux.reshape(3, *shape).astype(F) * F(mesh.face_areas.sum() / _SAMPLES), axes=(1, 2, 3))
    k = np.meshgrid(fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2]), indexing="ij", sparse=True)
    divergence = 1j * (k[0] * spectra[0] + k[1] * spectra[1] + k[2] * spectra[2])
    winding = fft.irfftn(divergence / (2 * np.pi * np.maximum(k[0] ** 2 + k[1] ** 2 + k[2] ** 2, 1e-12)), shape)
    winding -= np.median(np.concatenate([winding.take(0, axis).ravel() for axis in range(3)]))
    touched = np.zeros(shape, bool)
    touched[tuple(np.rint(points).astype(int).T)] = True
    return np.abs(winding) > 0.5, touched


def voxel_iou(mesh: Mesh, truth: Mesh) -> float:
    """A mesh that encloses nothing holds the cells that it touches."""
    low = np.minimum(mesh.bounds[0], truth.bounds[0])
    high = np.maximum(mesh.bounds[1], truth.bounds[1])
    cell = (high - low).max() / CELLS
    shape = tuple(fft.next_fast_len(int(side) + 2 * _MARGIN + 2) for side in np.ceil((high - low) / cell))
    # The box's faces fall between cells, so that no cell lies on a flat face.
    T_grid_obj = transform(t=[_MARGIN + 0.499] * 3) @ scaling(1 / cell) @ transform(t=-low)
    found = [_cells(part.transformed(T_grid_obj), shape) for part in (mesh, truth)]
    a, b = (inside if inside.sum() > _FEWEST_CELLS * touched.sum() else touched for inside, touched in found)
    return np.count_nonzero(a & b) / np.count_nonzero(a | b)
