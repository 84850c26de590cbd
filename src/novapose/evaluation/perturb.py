"""Seeded faults for a mesh: the thesis's four noises, and four that change its structure."""

from dataclasses import replace
from typing import Literal

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.mesh import Mesh
from novapose.core.remesh import with_at_least

Noise = Literal["gaussian", "normal", "speckle", "outlier", "stretch", "warp", "holes", "blur"]
IN_LENGTHS = ("gaussian", "normal", "outlier")  # the noises whose σ is a length; the others' is a share
OUTLIER_SHARE = 0.02
_WAVES, _HOLES = 6, 8
_HOLE_FACES = 3000  # a mesh with fewer is subdivided first
_BLUR_SAMPLES = 200_000


def perturbed(mesh: Mesh, noise: Noise, sigma: float, seed: int = 0, outlier_share: float = OUTLIER_SHARE) -> Mesh:
    """A σ that is a length is in the mesh's units. Vertices at one place move together, so seams stay closed."""
    if not 0 <= sigma < np.inf or not 0 <= outlier_share <= 1:
        raise InputError(
            f"σ must be 0 or more, and the share of outliers from 0 to 1; got {sigma:g} and {outlier_share:g}"
        )
    rng = np.random.default_rng(seed)
    if noise == "holes":
        return _with_holes(mesh, sigma, rng)
    points, group = np.unique(mesh.vertices, axis=0, return_inverse=True)
    group = group.ravel()
    jitter = rng.normal(size=points.shape) * sigma
    match noise:
        case "gaussian":
            moves = jitter
        case "normal":
            moves = jitter[:, :1] * Mesh(points, group[mesh.faces]).vertex_normals
        case "speckle":
            moves = jitter * points
        case "outlier":
            moves = jitter * (rng.permutation(len(points)) < np.ceil(outlier_share * len(points) - 1e-9))[:, None]
        case "stretch":
            moves = (points - mesh.bounds.mean(axis=0)) * np.expm1(jitter[0])
        case "warp":
            phases = points @ rng.normal(size=(3, _WAVES)) * (3 / mesh.diameter) + rng.uniform(0, 2 * np.pi, _WAVES)
            moves = np.sin(phases) @ rng.normal(size=(_WAVES, 3))
            moves *= sigma * mesh.diameter / np.sqrt((moves**2).sum(axis=1).mean())
        case "blur":
            moves = _blurring(mesh, points, sigma * mesh.diameter, rng) if sigma else 0 * points
        case _:
            raise InputError(f"unknown noise {noise!r}")
    return replace(mesh, vertices=mesh.vertices + moves[group])


def _with_holes(mesh: Mesh, share: float, rng: np.random.Generator) -> Mesh:
    """Without this share of its area, in a few round patches."""
    from scipy.spatial import KDTree

    if share >= 1:
        raise InputError(f"for holes σ is the share of the area to remove, below 1; got {share:g}")
    mesh = with_at_least(mesh, _HOLE_FACES)
    centres = mesh.interpolate(mesh.vertices, *mesh.sample(_HOLES, rng))
    order = np.argsort(KDTree(centres).query(mesh.vertices[mesh.faces].mean(axis=1))[0], kind="stable")
    return mesh.with_faces(np.sort(order[np.cumsum(mesh.face_areas[order]) >= share * mesh.face_areas.sum()]))


def _blurring(mesh: Mesh, points: Array, width: float, rng: np.random.Generator) -> Array:
    """Moves that take each point to the mean of the surface under a Gaussian of this width."""
    from scipy import ndimage

    cell = max(width / 3, mesh.diameter / 150)
    samples = mesh.interpolate(mesh.vertices, *mesh.sample(_BLUR_SAMPLES, rng))
    low = points.min(axis=0) - cell
    shape = tuple((np.ptp(points, axis=0) / cell).astype(int) + 4)
    index = np.ravel_multi_index(tuple(np.rint((samples - low) / cell).astype(int).T), shape)
    sums = []
    for values in (np.ones(len(samples)), *(samples - low).T):
        grid = ndimage.gaussian_filter(
            np.bincount(index, values, int(np.prod(shape))).reshape(shape), width / cell, mode="constant"
        )
        sums.append(ndimage.map_coordinates(grid, ((points - low) / cell).T, order=1))
    return np.where(
        sums[0][:, None] > 0, np.column_stack(sums[1:]) / np.maximum(sums[0], 1e-300)[:, None] + low - points, 0
    )
