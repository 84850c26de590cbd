"""Bending a mesh onto the depth and the silhouette of one view.

A point p of the mesh's unit frame goes to `basis(p) @ weights`. The basis is p itself and 1, which give any
stretch, and Gaussian bumps, which give a smooth warp. The weights are found by robust, regularised least squares.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.mesh import Mesh
from novapose.geometry.render import Rendering, render
from novapose.geometry.transforms import nearest_rotation, unit
from novapose.pose.appearance import appearance
from novapose.pose.field import COLOUR, nearest_surfels
from novapose.pose.prepared import Prepared
from novapose.pose.search import evenly
from novapose.pose.tuning import CROP
from novapose.shape.keyframe import FRONT, HULL, OWN, TRUST, Keyframe

# Lengths are in widths of the mask.
_BUMPS, _BUMP_WIDTH = 24, 0.2  # the second in diameters
_STRETCH, _BEND = 0.16, 0.03  # standard deviations of what a generator gets wrong
_DEPTH_WEIGHT, _OUTLINE_WEIGHT, _FLOOR_WEIGHT = 40.0, 25.0, 3.0  # as so many independent measurements
_POINTS, _OUTLINE = 300, 100


class Rows(NamedTuple):
    """Requests that mesh points move by `wanted` along `directions`, in the keyframe's camera."""

    rest: Array  # N×3, in the unit frame
    directions: Array
    wanted: Array
    weight: float  # of all the rows together


@dataclass(frozen=True, eq=False)
class Target:
    """A view, in the frame of its keyframe's camera."""

    keyframe: Keyframe
    floor: Array | None
    width: float

    @cached_property
    def front(self) -> Array:
        return self.keyframe.maps[..., FRONT]

    @cached_property
    def edge(self) -> tuple[Array, Array]:
        """Pixels of the true outline, where nothing hides the object, and the directions out of it."""
        maps = self.keyframe.maps
        pixels, outward = _border(self.keyframe.mask)
        free = maps[pixels[:, 1], pixels[:, 0], HULL] > -2
        return (pixels[free], outward[free]) if free.any() else (pixels, outward)

    @cached_property
    def colours(self) -> Array:
        return appearance(cv2.resize(self.keyframe.rgb, (CROP, CROP), interpolation=cv2.INTER_AREA))


def _border(mask: Array) -> tuple[Array, Array]:
    image = mask.view(np.uint8)
    rows, columns = np.nonzero(image > cv2.erode(image, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))))
    slopes = [cv2.Sobel(image, cv2.CV_32F, dx, 1 - dx, ksize=5)[rows, columns] for dx in (1, 0)]
    return np.column_stack([columns, rows]), -unit(np.column_stack(slopes))


@dataclass(frozen=True, eq=False)
class Warp:
    """From a model's unit frame to a keyframe's camera, in metres."""

    weights: Array  # (4 + bumps)×3
    bumps: Array  # their centres

    @classmethod
    def of(cls, pose: Array, diameter: float) -> "Warp":
        """From one of the engine's poses."""
        return cls(pose.T * diameter, np.zeros((0, 3)))

    def with_bumps(self, model: Prepared) -> "Warp":
        """Bumps spread over the surface, each as far from the others as can be."""
        points = model.coarse.surfels[:, :3].astype(float)
        chosen, gaps = [], np.full(len(points), np.inf)
        for _ in range(_BUMPS):
            chosen.append(points[np.argmax(gaps)])
            gaps = np.minimum(gaps, ((points - chosen[-1]) ** 2).sum(axis=1))
        return Warp(np.vstack([self.weights[:4], np.zeros((_BUMPS, 3))]), np.array(chosen))

    def basis(self, points: Array) -> Array:
        squares = (points**2).sum(axis=1)[:, None] + (self.bumps**2).sum(axis=1) - 2 * points @ self.bumps.T
        return np.column_stack([points, np.ones(len(points)), np.exp(-squares / (2 * _BUMP_WIDTH**2))])

    def __call__(self, points: Array) -> Array:
        return self.basis(points) @ self.weights

    @cached_property
    def rotation(self) -> Array:
        return nearest_rotation(self.weights[:3].T)

    @cached_property
    def size(self) -> float:
        return float(np.abs(np.linalg.det(self.weights[:3])) ** (1 / 3))

    def strain(self, width: float) -> float:
        """How unlikely the deformation is, in squared standard deviations."""
        stretches = np.log(np.maximum(np.linalg.svd(self.weights[:3], compute_uv=False), 1e-12) / max(self.size, 1e-12))
        return float((stretches**2).sum() / _STRETCH**2 + (self.weights[4:] ** 2).sum() / (_BEND * width) ** 2)


def _drawn(model: Prepared, warp: Warp, target: Target) -> Rendering:
    return render(Mesh(warp(model.hull.vertices), model.hull.faces), np.eye(4), target.keyframe.K, (CROP, CROP))


def _at(model: Prepared, drawn: Rendering, pixels: Array) -> tuple[Array, Array, Array]:
    """At N×2 drawn pixels: the point of the unit frame, the point in the camera, and its normal."""
    face, weights, points = drawn.at(pixels)
    rest = np.einsum("nk,nkj->nj", weights, model.hull.vertices[model.hull.faces[face]])
    return rest, points, drawn.mesh.face_normals[face]


def _requests(model: Prepared, drawn: Rendering, target: Target) -> list[Rows]:
    from scipy.spatial.distance import cdist

    keyframe, requests = target.keyframe, []
    both = np.argwhere(drawn.mask & keyframe.mask & (keyframe.maps[..., TRUST] > 0.5))[:, ::-1]
    if len(both):
        pixels = evenly(both, _POINTS)
        rest, points, normals = _at(model, drawn, pixels)
        offsets = points * (target.front[pixels[:, 1], pixels[:, 0]] / points[:, 2] - 1)[:, None]
        # Mostly along the normal, but a grazing plane passes near far points too.
        directions = unit(normals * np.sign(normals[:, 2:]) + [0, 0, 0.3])
        requests.append(Rows(rest, directions, np.einsum("ij,ij->i", offsets, directions), _DEPTH_WEIGHT))

    (own, own_outward), (edge, outward) = _border(drawn.mask), target.edge
    step, own_step = 1 + len(edge) // _OUTLINE, 1 + len(own) // _OUTLINE
    own, own_outward, edge, outward = own[::own_step], own_outward[::own_step], edge[::step], outward[::step]
    costs = cdist(own, edge) + 12 * (1 - own_outward @ outward.T)
    maps = keyframe.maps[own[:, 1], own[:, 0]]
    shown = np.flatnonzero((maps[:, OWN] < 0) | (maps[:, HULL] > -1))
    i = np.concatenate([shown, costs.argmin(axis=0)])
    j = np.concatenate([costs.argmin(axis=1)[shown], np.arange(len(edge))])
    rest, points, _ = _at(model, drawn, own[i])
    across = unit(own_outward[i] + outward[j])
    wanted = np.einsum("ij,ij->i", edge[j] - own[i], across) * points[:, 2] / keyframe.focal
    requests.append(Rows(rest, np.column_stack([across, np.zeros(len(i))]), wanted, _OUTLINE_WEIGHT))

    if target.floor is not None:
        heights = drawn.mesh.vertices @ target.floor[:3] + target.floor[3]
        low = np.flatnonzero(heights <= max(heights.min(), 0))
        requests.append(
            Rows(model.hull.vertices[low], np.tile(target.floor[:3], (len(low), 1)), -heights[low], _FLOOR_WEIGHT)
        )
    return requests


def bend(model: Prepared, warp: Warp, target: Target, errors: tuple[float, ...]) -> Warp:
    """One step for each of the errors, which say how far off the surface may still be."""
    for error in errors:
        drawn = _drawn(model, warp, target)
        if np.count_nonzero(drawn.mask) < 8 or drawn.mask.all():
            break
        count, sigma = warp.weights.size, error * target.width
        normal, pull = np.eye(count) * (0.5 * target.width) ** -2, np.zeros(count)
        for rest, directions, wanted, weight in _requests(model, drawn, target):
            J = (warp.basis(rest)[:, :, None] * directions[:, None]).reshape(len(rest), -1)
            weighted = J.T * (weight / len(rest) / (sigma**2 + wanted**2 / 4))
            normal, pull = normal + weighted @ J, pull + weighted @ wanted
        # Priors: RᵀA is near a multiple of the identity, but for a turn; and the bumps are low.
        units = np.eye(9).reshape(9, 3, 3) @ warp.rotation
        stretch = (units + units.transpose(0, 2, 1)) / 2 - units.trace(0, 1, 2)[:, None, None] * np.eye(3) / 3
        prior = np.eye(count) / (_BEND * target.width) ** 2
        prior[:12, :12] = 0
        prior[:9, :9] = np.einsum("aij,bij->ab", stretch, stretch) / (_STRETCH * warp.size) ** 2
        step = np.linalg.solve(normal + prior, pull - prior @ warp.weights.ravel())
        warp = replace(warp, weights=warp.weights + step.reshape(-1, 3))
    return warp


class Agreement(NamedTuple):
    depth: float  # the share of the shared pixels that are near the measured depth
    overlap: float  # of the silhouettes, as intersection over union
    colour: float  # a correlation
    hue: float  # between the mean colours, in log units
    strain: float


def agreement(model: Prepared, warp: Warp, target: Target) -> Agreement:
    drawn, keyframe = _drawn(model, warp, target), target.keyframe
    both = np.argwhere(drawn.mask & keyframe.mask)[:, ::-1]
    if len(both) < 8 or np.linalg.det(warp.weights[:3]) <= 0:
        return Agreement(0, 0, 0, 0, 0)
    union = np.count_nonzero(keyframe.mask | (drawn.mask & (keyframe.maps[..., HULL] > 0)))
    pixels = evenly(both, 1000)
    rest, points, normals = _at(model, drawn, pixels)
    gaps = (target.front[pixels[:, 1], pixels[:, 0]] - points[:, 2]) * np.maximum(np.abs(normals[:, 2]), 0.3)
    depth = np.mean(1 / (1 + gaps**2 / ((0.012 * target.width) ** 2 + keyframe.noise**2)))
    colour = hue = 0.0
    if model.coloured:
        own, seen = (
            nearest_surfels(model.fine, rest)[:, COLOUR : COLOUR + 3],
            target.colours[pixels[:, 1], pixels[:, 0]],
        )
        hue = float(np.linalg.norm((own - seen).mean(axis=0)[1:]))
        light = np.column_stack([normals * np.sign(normals[:, 2:]), np.ones(len(rest))])
        own, seen = own - own.mean(axis=0), seen - seen.mean(axis=0)
        seen[:, 0] -= light @ np.linalg.lstsq(light, seen[:, 0] - own[:, 0], rcond=None)[0] / 2
        spread = np.sqrt(((own**2).mean(axis=0) + 0.05**2) * ((seen**2).mean(axis=0) + 0.05**2))
        colour = float(np.mean((own * seen).mean(axis=0) / spread))
    return Agreement(float(depth), len(both) / union, colour, hue, warp.strain(target.width))
