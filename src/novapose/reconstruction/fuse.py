"""Keyframes to a closed surface, by TSDF fusion with space carving (Curless and Levoy 1996).

Distances are in cells, and negative inside.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import LAST_BILINEAR
from novapose.core.errors import InputError
from novapose.core.images import bilinear
from novapose.core.jit import helper, kernel
from novapose.core.mesh import Mesh
from novapose.core.transforms import transform
from novapose.model.keyframes import BACK, DEPTH_TRUST, FACING, FRONT, POSSIBLE, SILHOUETTE, Keyframe, KeyframeSet
from novapose.reconstruction.paint import painted
from novapose.reconstruction.thresholds import FUSION

# What is summed for each cell.
_TOTAL = 0  # the weighted sum of the measured distances
_WEIGHT = 1
_CARVED = 2  # the greatest distance into space that a view saw to be empty
_CARVED_TWICE = 3  # the second greatest
_CLAIMED = 4  # the least distance to what a view guesses to be solid


class Volume(NamedTuple):
    distances: Array  # X×Y×Z float32
    corner: Array  # the position of the first cell, metres
    cell: float  # metres

    @property
    def T_obj_grid(self) -> Array:
        return transform(np.eye(3) * self.cell, self.corner)


def empty_volume(keyframes: Sequence[Keyframe], floor: Array | None) -> Volume:
    """A grid that holds all that the keyframes claim above a plane."""
    points = np.concatenate([keyframe.extremes for keyframe in keyframes])
    if floor is not None:
        points = points - np.outer(np.minimum(points @ floor[:3] + floor[3], 0), floor[:3])
    low = points.min(axis=0)
    high = points.max(axis=0)
    longest = (high - low).max()
    cell = np.clip(
        np.cbrt(np.prod(high - low) / FUSION.slender_volume), longest / FUSION.most_cells, longest / FUSION.cells
    )
    shape = np.ceil((high - low) / cell).astype(int) + 2 * FUSION.margin + 1
    return Volume(np.full(shape, FUSION.truncation, F), low - FUSION.margin * cell, cell)


def fused(volume: Volume, keyframes: Sequence[Keyframe], slack: float) -> Volume:
    """The surface that the keyframes saw; elsewhere, what they or `volume` take as solid and none saw through.

    A view carves only what lies `slack` times its noise within empty space.
    """
    sums = np.zeros((5, *volume.distances.shape), F)
    sums[_CARVED] = sums[_CARVED_TWICE] = -FUSION.truncation
    sums[_CLAIMED] = volume.distances
    for keyframe in keyframes:
        projection = (keyframe.K @ (keyframe.T_key_obj @ volume.T_obj_grid)[:3]).astype(F)
        _integrate(projection, F(keyframe.focal), F(volume.cell), F(slack * keyframe.noise), keyframe.maps, sums)
    fallback = np.maximum(sums[_CARVED if len(keyframes) < FUSION.quorum else _CARVED_TWICE], sums[_CLAIMED])
    distances = (sums[_TOTAL] + F(FUSION.fallback_weight) * fallback) / (sums[_WEIGHT] + F(FUSION.fallback_weight))
    return volume._replace(distances=distances)


@helper
def _carve(sums: Array, i: int, j: int, k: int, free: float) -> None:
    """Keep the greatest and the second greatest distance into empty space."""
    sums[_CARVED_TWICE, i, j, k] = max(sums[_CARVED_TWICE, i, j, k], min(sums[_CARVED, i, j, k], free))
    sums[_CARVED, i, j, k] = max(sums[_CARVED, i, j, k], free)


@kernel
def _integrate(P: Array, focal: float, cell: float, slack: float, maps: Array, sums: Array) -> None:
    band = F(FUSION.truncation)
    per_cell = F(1) / cell
    for i in range(sums.shape[1]):
        for j in range(sums.shape[2]):
            x0, y0 = P[0, 0] * F(i) + P[0, 1] * F(j) + P[0, 3], P[1, 0] * F(i) + P[1, 1] * F(j) + P[1, 3]
            z0 = P[2, 0] * F(i) + P[2, 1] * F(j) + P[2, 3]
            for k in range(sums.shape[3]):
                z = max(z0 + P[2, 2] * F(k), F(1e-6))
                u = min(max((x0 + P[0, 2] * F(k)) / z, F(0)), F(LAST_BILINEAR))
                v = min(max((y0 + P[1, 2] * F(k)) / z, F(0)), F(LAST_BILINEAR))
                row, column = np.uint32(np.int32(v + F(0.5))), np.uint32(np.int32(u + F(0.5)))
                cells_per_pixel = z * per_cell / focal
                if maps[row, column, POSSIBLE] * cells_per_pixel > band + slack * per_cell:
                    weight = F(FUSION.free_weight) if sums[_CARVED, i, j, k] >= band else F(0)
                    sums[_TOTAL, i, j, k] += weight * band
                    sums[_WEIGHT, i, j, k] += weight
                    _carve(sums, i, j, k, band)
                    continue
                off_possible = bilinear(maps[:, :, POSSIBLE], u, v)[0] * cells_per_pixel
                off_silhouette = bilinear(maps[:, :, SILHOUETTE], u, v)[0] * cells_per_pixel
                cosine, trust = maps[row, column, FACING], maps[row, column, DEPTH_TRUST]
                ahead = (bilinear(maps[:, :, FRONT], u, v)[0] - z) * per_cell * max(cosine, F(FUSION.least_facing))
                beyond = (z - bilinear(maps[:, :, BACK], u, v)[0]) * per_cell
                sums[_CLAIMED, i, j, k] = max(
                    min(sums[_CLAIMED, i, j, k], max(off_silhouette, max(ahead, beyond))), -band
                )
                free = min(
                    (max(off_possible, ahead * trust) if off_silhouette < 0 else off_possible) - slack * per_cell, band
                )
                _carve(sums, i, j, k, free)
                if (off_silhouette < 0) & (ahead > -band) & (beyond < 0):
                    weight = trust * cosine * cosine * min(F(1), (band + ahead) * F(FUSION.fade))
                    sums[_TOTAL, i, j, k] += weight * min(ahead, band)
                    sums[_WEIGHT, i, j, k] += weight


def above(volume: Volume, floor: Array) -> Volume:
    """Without what is under a plane."""
    a, b, c, d = (floor @ volume.T_obj_grid / volume.cell).astype(F)
    i, j, k = (np.arange(side, dtype=F) for side in volume.distances.shape)
    heights = (a * i[:, None] + b * j + d)[..., None] + c * k
    return volume._replace(distances=np.maximum(volume.distances, np.minimum(-heights, F(FUSION.truncation))))


def surface(volume: Volume) -> Mesh:
    """The closed outer surface by marching cubes (Lewiner et al. 2003), without specks and without enclosed hollows."""
    from scipy import ndimage
    from skimage.measure import marching_cubes

    distances = np.pad(
        ndimage.gaussian_filter(volume.distances, FUSION.surface_blur, radius=1)[1:-1, 1:-1, 1:-1],
        1,
        constant_values=FUSION.truncation,
    )
    spaces = ndimage.label(distances >= 0)[0]
    parts, count = ndimage.label(spaces != spaces[0, 0, 0])
    if count == 0:
        raise InputError("the views leave nothing solid; check that the mask and the depth show the same object")
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    inside = (sizes >= FUSION.least_part * sizes.max())[parts]
    distances = np.where(inside == (distances < 0), distances, -distances)
    distances += np.where(inside, F(-1e-3), F(1e-3))  # a value of exactly 0 would give faces with no area
    vertices, faces, _, _ = marching_cubes(distances, 0.0, method="lewiner")
    return Mesh(vertices, faces).transformed(volume.T_obj_grid)


def fused_mesh(keyframes: KeyframeSet) -> Mesh:
    """The closed, coloured solid. Measured views overrule guessed ones."""
    volume = empty_volume([*keyframes.measured, *keyframes.guessed], keyframes.floor)
    volume = fused(volume, keyframes.guessed, FUSION.guess_slack)
    volume = fused(volume, keyframes.measured, FUSION.measured_slack)
    shape = surface(volume if keyframes.floor is None else above(volume, keyframes.floor))
    colours, seen = painted(shape.vertices, shape.vertex_normals, volume.cell, keyframes)
    return replace(shape, colours=colours, seen=seen)
