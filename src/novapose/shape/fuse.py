"""Keyframes to a closed surface, through a grid of truncated signed distances (negative inside, in cells)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from novapose._jit import helper, kernel
from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.mesh import Mesh
from novapose.geometry.transforms import transform
from novapose.pose.patch import bilinear
from novapose.pose.samples import CENTRE
from novapose.pose.solver import F
from novapose.pose.tuning import CROP
from novapose.shape.keyframe import BACK, COSINE, FRONT, HULL, OWN, TRUST, Keyframe

CELLS = 72  # along the longest side of the object's box
_SMALL_VOLUME, _MOST_CELLS = 60_000, 140  # a slender box gets finer cells, up to so many in all and along it
_BAND = 2.5  # cells; distances are cut off here
_FALLBACK_WEIGHT = 0.04  # of what is only guessed, against about 1 for a view
_FREE_WEIGHT = 0.25  # of a view's vote that a cell outside its silhouette is empty
_LEAST_PART = 0.05  # of the largest part's volume
_QUORUM = 5  # from this many views on, it takes two to carve a cell, so that one wrong mask cannot
_TIDY_BLUR = 1.3  # cells
_TOTAL, _WEIGHT, _CARVED, _CARVED_TWICE, _CLAIMED = range(5)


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
    low, high = points.min(axis=0), points.max(axis=0)
    longest = (high - low).max()
    cell = np.clip(np.cbrt(np.prod(high - low) / _SMALL_VOLUME), longest / _MOST_CELLS, longest / CELLS)
    return Volume(np.full(np.ceil((high - low) / cell).astype(int) + 7, _BAND, F), low - 3 * cell, cell)


def fused(volume: Volume, keyframes: Sequence[Keyframe], slack: float, *, tidy: bool = False) -> Volume:
    """The surface that the keyframes saw; elsewhere, what they or `volume` take as solid and none saw through.

    A view carves only what lies `slack` times its noise within empty space, so that thin walls survive.
    With `tidy` and enough views, what hardly any of them measured is smoothed: their rims leave spikes there.
    """
    sums = np.zeros((5, *volume.distances.shape), F)
    sums[_CARVED], sums[_CARVED_TWICE], sums[_CLAIMED] = -_BAND, -_BAND, volume.distances
    for keyframe in keyframes:
        projection = (keyframe.K @ (keyframe.T_key_obj @ volume.T_obj_grid)[:3]).astype(F)
        _integrate(projection, F(keyframe.focal), F(volume.cell), F(slack * keyframe.noise), keyframe.maps, sums)
    fallback = np.maximum(sums[_CARVED if len(keyframes) < _QUORUM else _CARVED_TWICE], sums[_CLAIMED])
    distances = (sums[_TOTAL] + F(_FALLBACK_WEIGHT) * fallback) / (sums[_WEIGHT] + F(_FALLBACK_WEIGHT))
    if tidy and len(keyframes) >= _QUORUM:
        from scipy.ndimage import gaussian_filter

        doubt = np.clip(F(1.5) - sums[_WEIGHT], 0, 1)
        distances += doubt * (gaussian_filter(distances, _TIDY_BLUR, radius=3) - distances)
    return volume._replace(distances=distances)


@helper
def _carve(sums: Array, i: int, j: int, k: int, free: float) -> None:
    """Keep the greatest and the second greatest distance into empty space."""
    sums[_CARVED_TWICE, i, j, k] = max(sums[_CARVED_TWICE, i, j, k], min(sums[_CARVED, i, j, k], free))
    sums[_CARVED, i, j, k] = max(sums[_CARVED, i, j, k], free)


@kernel
def _integrate(P: Array, focal: float, cell: float, slack: float, maps: Array, sums: Array) -> None:
    band, per_cell = F(_BAND), F(1) / cell
    for i in range(sums.shape[1]):
        for j in range(sums.shape[2]):
            x0, y0 = P[0, 0] * F(i) + P[0, 1] * F(j) + P[0, 3], P[1, 0] * F(i) + P[1, 1] * F(j) + P[1, 3]
            z0 = P[2, 0] * F(i) + P[2, 1] * F(j) + P[2, 3]
            for k in range(sums.shape[3]):
                z = max(z0 + P[2, 2] * F(k), F(1e-6))
                u = min(max((x0 + P[0, 2] * F(k)) / z, F(0)), F(CROP - 1.01))
                v = min(max((y0 + P[1, 2] * F(k)) / z, F(0)), F(CROP - 1.01))
                row, column = np.uint32(np.int32(v + F(0.5))), np.uint32(np.int32(u + F(0.5)))
                cells_per_pixel = z * per_cell / focal
                if maps[row, column, HULL] * cells_per_pixel > band + slack * per_cell:
                    weight = F(_FREE_WEIGHT) if sums[_CARVED, i, j, k] >= band else F(0)
                    sums[_TOTAL, i, j, k] += weight * band
                    sums[_WEIGHT, i, j, k] += weight
                    _carve(sums, i, j, k, band)
                    continue
                hull = bilinear(maps[:, :, HULL], u, v)[0] * cells_per_pixel
                own = bilinear(maps[:, :, OWN], u, v)[0] * cells_per_pixel
                cosine, trust = maps[row, column, COSINE], maps[row, column, TRUST]
                ahead = (bilinear(maps[:, :, FRONT], u, v)[0] - z) * per_cell * max(cosine, F(0.4))
                beyond = (z - bilinear(maps[:, :, BACK], u, v)[0]) * per_cell
                sums[_CLAIMED, i, j, k] = max(min(sums[_CLAIMED, i, j, k], max(own, max(ahead, beyond))), -band)
                free = min((max(hull, ahead * trust) if own < 0 else hull) - slack * per_cell, band)
                _carve(sums, i, j, k, free)
                if (own < 0) & (ahead > -band) & (beyond < 0):
                    weight = trust * cosine * cosine * min(F(1), (band + ahead) * F(0.7))
                    sums[_TOTAL, i, j, k] += weight * min(ahead, band)
                    sums[_WEIGHT, i, j, k] += weight


def above(volume: Volume, floor: Array) -> Volume:
    """Without what is under a plane."""
    a, b, c, d = (floor @ volume.T_obj_grid / volume.cell).astype(F)
    i, j, k = (np.arange(side, dtype=F) for side in volume.distances.shape)
    heights = (a * i[:, None] + b * j + d)[..., None] + c * k
    return volume._replace(distances=np.maximum(volume.distances, np.minimum(-heights, F(_BAND))))


def surface(volume: Volume) -> Mesh:
    """The closed outer surface, without specks and without enclosed hollows."""
    from scipy import ndimage
    from skimage.measure import marching_cubes

    distances = np.pad(
        ndimage.gaussian_filter(volume.distances, 0.55, radius=1)[1:-1, 1:-1, 1:-1], 1, constant_values=_BAND
    )
    spaces = ndimage.label(distances >= 0)[0]
    parts, count = ndimage.label(spaces != spaces[0, 0, 0])
    if count == 0:
        raise InputError("the views leave nothing solid; check that the mask and the depth show the same object")
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    inside = (sizes >= _LEAST_PART * sizes.max())[parts]
    distances = np.where(inside == (distances < 0), distances, -distances)
    distances += np.where(inside, F(-1e-3), F(1e-3))  # a value of exactly 0 would give faces with no area
    vertices, faces, _, _ = marching_cubes(distances, 0.0, method="lewiner")
    return Mesh(vertices, faces).transformed(volume.T_obj_grid)


def look_up(keyframe: Keyframe, points: Array) -> tuple[Array, Array, Array]:
    """For N×3 points of the object frame: their place in the crop, their depth, and the N×LAYERS maps there."""
    seen = points @ keyframe.T_key_obj[:3, :3].T.astype(F) + keyframe.T_key_obj[:3, 3].astype(F)
    depth = np.maximum(seen[:, 2], F(1e-6))
    pixels = np.clip(seen[:, :2] * (F(keyframe.focal) / depth)[:, None] + F(CENTRE), 0, CROP - 1)
    nearest = (pixels + F(0.5)).astype(np.intp)
    return pixels, depth, keyframe.maps.reshape(CROP * CROP, -1).take(nearest[:, 1] * CROP + nearest[:, 0], axis=0)
