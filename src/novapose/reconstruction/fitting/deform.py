"""Bending a mesh onto the depth and the silhouette of one view.

A point p of the mesh's unit frame goes to `basis(p) @ weights`. The basis is p itself and 1, which give any
stretch, and Gaussian radial basis functions (bumps), which give a smooth warp. The weights are found by non-rigid
ICP: robust, regularised least squares.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import CROP
from novapose.core.images import gradients
from novapose.core.mesh import Mesh
from novapose.core.points import evenly
from novapose.core.render import Rendering, render
from novapose.core.transforms import nearest_rotation, unit
from novapose.model.keyframes import DEPTH_TRUST, FRONT, POSSIBLE, SILHOUETTE, Keyframe
from novapose.model.prepared import PreparedModel
from novapose.model.surfels import NORMAL, build_grid
from novapose.model.templates import DecimatedMesh
from novapose.model.thresholds import PREPARATION
from novapose.reconstruction.fitting.thresholds import DEFORMATION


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
        free = maps[pixels[:, 1], pixels[:, 0], POSSIBLE] > -DEFORMATION.free_edge
        return (pixels[free], outward[free]) if free.any() else (pixels, outward)


def _border(mask: Array) -> tuple[Array, Array]:
    image = mask.view(np.uint8)
    rows, columns = np.nonzero(image > cv2.erode(image, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))))
    slopes = [slope[rows, columns] for slope in gradients(image, 5)]
    return np.column_stack([columns, rows]), -unit(np.column_stack(slopes))


@dataclass(frozen=True, eq=False)
class Warp:
    """From a model's unit frame to a keyframe's camera, in metres."""

    weights: Array  # (4 + bumps)×3
    bumps: Array  # their centres

    @classmethod
    def of(cls, pose: Array, diameter: float) -> "Warp":
        """From a 3×4 pose in diameters."""
        return cls(pose.T * diameter, np.zeros((0, 3)))

    def with_bumps(self, model: PreparedModel) -> "Warp":
        """Bumps spread over the surface, by farthest-point sampling."""
        points = model.coarse.surfels[:, :3].astype(float)
        chosen = []
        gaps = np.full(len(points), np.inf)
        for _ in range(DEFORMATION.bumps):
            chosen.append(points[np.argmax(gaps)])
            gaps = np.minimum(gaps, ((points - chosen[-1]) ** 2).sum(axis=1))
        return Warp(np.vstack([self.weights[:4], np.zeros((DEFORMATION.bumps, 3))]), np.array(chosen))

    def basis(self, points: Array) -> Array:
        squares = (points**2).sum(axis=1)[:, None] + (self.bumps**2).sum(axis=1) - 2 * points @ self.bumps.T
        return np.column_stack([points, np.ones(len(points)), np.exp(-squares / (2 * DEFORMATION.bump_width**2))])

    def __call__(self, points: Array) -> Array:
        return self.basis(points) @ self.weights

    def jacobian(self, points: Array, directions: Array) -> Array:
        """Of how far each warped point lies along its direction, by the flattened weights."""
        return (self.basis(points)[:, :, None] * directions[:, None]).reshape(len(points), -1)

    @cached_property
    def rotation(self) -> Array:
        return nearest_rotation(self.weights[:3].T)

    @cached_property
    def size(self) -> float:
        return float(np.abs(np.linalg.det(self.weights[:3])) ** (1 / 3))

    def strain(self, width: float) -> float:
        """How unlikely the deformation is, in squared standard deviations."""
        stretches = np.log(np.maximum(np.linalg.svd(self.weights[:3], compute_uv=False), 1e-12) / max(self.size, 1e-12))
        return float(
            (stretches**2).sum() / DEFORMATION.stretch**2
            + (self.weights[4:] ** 2).sum() / (DEFORMATION.bend * width) ** 2
        )


def _drawn(model: PreparedModel, warp: Warp, target: Target) -> Rendering:
    return render(
        Mesh(warp(model.decimated.vertices), model.decimated.faces), np.eye(4), target.keyframe.K, (CROP, CROP)
    )


def _at(model: PreparedModel, drawn: Rendering, pixels: Array) -> tuple[Array, Array, Array]:
    """At N×2 drawn pixels: the point of the unit frame, the point in the camera, and its normal."""
    face, weights, points = drawn.at(pixels)
    rest = np.einsum("nk,nkj->nj", weights, model.decimated.vertices[model.decimated.faces[face]])
    return rest, points, drawn.mesh.face_normals[face]


def _depth_rows(model: PreparedModel, drawn: Rendering, target: Target) -> Iterator[Rows]:
    keyframe = target.keyframe
    both = np.argwhere(drawn.mask & keyframe.mask & (keyframe.maps[..., DEPTH_TRUST] > DEFORMATION.least_trust))[
        :, ::-1
    ]
    if len(both):
        pixels = evenly(both, DEFORMATION.points)
        rest, points, normals = _at(model, drawn, pixels)
        offsets = points * (target.front[pixels[:, 1], pixels[:, 0]] / points[:, 2] - 1)[:, None]
        directions = unit(normals * np.sign(normals[:, 2:]) + [0, 0, DEFORMATION.along_sight])
        yield Rows(rest, directions, np.einsum("ij,ij->i", offsets, directions), DEFORMATION.depth_measurements)


def _outline_rows(model: PreparedModel, drawn: Rendering, target: Target) -> Iterator[Rows]:
    """Points of the two outlines are matched both ways, by place and normal."""
    from scipy.spatial.distance import cdist

    own, own_outward = (part[:: 1 + len(part) // DEFORMATION.outline_points] for part in _border(drawn.mask))
    edge, outward = (part[:: 1 + len(part) // DEFORMATION.outline_points] for part in target.edge)
    costs = cdist(own, edge) + DEFORMATION.normal_cost * (1 - own_outward @ outward.T)
    maps = target.keyframe.maps[own[:, 1], own[:, 0]]
    unhidden = np.flatnonzero((maps[:, SILHOUETTE] < 0) | (maps[:, POSSIBLE] > -1))
    i = np.concatenate([unhidden, costs.argmin(axis=0)])
    j = np.concatenate([costs.argmin(axis=1)[unhidden], np.arange(len(edge))])
    rest, points, _ = _at(model, drawn, own[i])
    across = unit(own_outward[i] + outward[j])
    wanted = np.einsum("ij,ij->i", edge[j] - own[i], across) * points[:, 2] / target.keyframe.focal
    yield Rows(rest, np.column_stack([across, np.zeros(len(i))]), wanted, DEFORMATION.outline_measurements)


def _floor_rows(model: PreparedModel, drawn: Rendering, target: Target) -> Iterator[Rows]:
    if target.floor is not None:
        heights = drawn.mesh.vertices @ target.floor[:3] + target.floor[3]
        low = np.flatnonzero(heights <= max(heights.min(), 0))
        up = np.tile(target.floor[:3], (len(low), 1))
        yield Rows(model.decimated.vertices[low], up, -heights[low], DEFORMATION.floor_measurements)


def _prior(warp: Warp, width: float) -> Array:
    """The information matrix that keeps the linear part near a similarity, and the bumps low."""
    units = np.eye(9).reshape(9, 3, 3) @ warp.rotation
    stretch = (units + units.transpose(0, 2, 1)) / 2 - units.trace(0, 1, 2)[:, None, None] * np.eye(3) / 3
    prior = np.eye(warp.weights.size) / (DEFORMATION.bend * width) ** 2
    prior[:12, :12] = 0
    prior[:9, :9] = np.einsum("aij,bij->ab", stretch, stretch) / (DEFORMATION.stretch * warp.size) ** 2
    return prior


def bend(model: PreparedModel, warp: Warp, target: Target, errors: tuple[float, ...]) -> Warp:
    """One Gauss-Newton step for each of the errors, which say in widths how far off the surface may still be."""
    for error in errors:
        drawn = _drawn(model, warp, target)
        if np.count_nonzero(drawn.mask) < DEFORMATION.least_pixels or drawn.mask.all():
            break
        sigma = error * target.width
        normal = np.eye(warp.weights.size) * (DEFORMATION.step * target.width) ** -2
        gradient = np.zeros(warp.weights.size)
        for cue in (_depth_rows, _outline_rows, _floor_rows):
            for rows in cue(model, drawn, target):
                J = warp.jacobian(rows.rest, rows.directions)
                variances = sigma**2 + (rows.wanted / DEFORMATION.inlier_sigmas) ** 2
                weighted = J.T * (rows.weight / len(J) / variances)
                normal += weighted @ J
                gradient += weighted @ rows.wanted
        prior = _prior(warp, target.width)
        step = np.linalg.solve(normal + prior, gradient - prior @ warp.weights.ravel())
        warp = replace(warp, weights=warp.weights + step.reshape(-1, 3))
    return warp


def warped_model(model: PreparedModel, warp: Warp) -> tuple[PreparedModel, Array]:
    """A rough model of the warped mesh, and its pose, so that registration can score it. The warp is no mirror."""
    centre, size = warp.weights[3], warp.size

    def moved(points: Array) -> Array:
        return (warp(points) - centre) / size

    surfels = model.coarse.surfels.copy()
    surfels[:, :3] = moved(surfels[:, :3])
    surfels[:, NORMAL : NORMAL + 3] = unit(surfels[:, NORMAL : NORMAL + 3] @ np.linalg.inv(warp.weights[:3]).T)
    grid = build_grid(surfels, PREPARATION.coarse_cells, PREPARATION.fine_margin)
    shape = Mesh(moved(model.decimated.vertices), model.decimated.faces)
    decimated = DecimatedMesh(shape.vertices, shape.faces, shape.face_normals.astype(F))
    warped = replace(model, diameter=size, decimated=decimated, fine=grid, coarse=grid, memo={})
    return warped, np.column_stack([np.eye(3), centre / size])
