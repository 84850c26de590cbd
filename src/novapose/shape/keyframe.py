"""One view of an object, cleaned and kept small, as evidence of its shape."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.camera import backproject, intrinsics
from novapose.geometry.mesh import Mesh
from novapose.geometry.render import render
from novapose.geometry.transforms import apply, looking_along, sphere_directions, transform, unit
from novapose.pose.evidence import edge_distance
from novapose.pose.samples import CENTRE
from novapose.pose.solver import F
from novapose.pose.tuning import CROP

# The layers of `Keyframe.maps`.
FRONT = 0  # depth of the object's surface in metres, carried on smoothly past its edge
BACK = 1  # depth at which the object is guessed to end
OWN = 2  # signed distance in pixels to the edge of its silhouette, negative within
HULL = 3  # the same for the silhouette together with whatever may hide more of the object
COSINE = 4  # between the surface's normal and the line of sight
TRUST = 5  # from 1 where depth was measured to 0 where nothing is known
LAYERS = 6

_DIRECTIONS = np.vstack([np.eye(3), -np.eye(3), sphere_directions(20)]).astype(F)
_MESH_VIEWS = 18
_MESH_DISTANCE = 5.0  # diameters


@dataclass(frozen=True, eq=False)
class Keyframe:
    """A crop's worth of evidence. It holds no reference to its frame, so that memory stays small.

    Attributes:
        T_key_obj: 4×4, from the object to the crop's camera. It may hold a mirror.
        maps: CROP×CROP×LAYERS float32.
        rgb: the crop's colours, in a square of any size.
        noise: of its depth, in metres.
    """

    T_key_obj: Array
    focal: float
    maps: Array
    rgb: Array
    noise: float = 0.0

    @property
    def K(self) -> Array:
        return intrinsics(self.focal, self.focal, CENTRE, CENTRE)

    @cached_property
    def T_obj_key(self) -> Array:
        return np.linalg.inv(self.T_key_obj)

    @property
    def mask(self) -> Array:
        return self.maps[..., OWN] < 0

    @cached_property
    def points(self) -> Array:
        """N×3: the surface at the pixels of `mask`, in the object frame."""
        return apply(self.T_obj_key, backproject(self.maps[..., FRONT], self.K, self.mask))

    @cached_property
    def normals(self) -> Array:
        return surface_normals(self.maps[..., FRONT], self.focal)[self.mask] @ self.T_obj_key[:3, :3].T

    @cached_property
    def extremes(self) -> Array:
        """The points of the seen surface and of the guessed back that reach farthest in each direction."""
        back = apply(self.T_obj_key, backproject(self.maps[..., BACK], self.K, self.mask))
        both = np.concatenate([self.points, back]).astype(F)
        return both[np.argmax(_DIRECTIONS @ both.T, axis=1)]

    def moved(self, T_new_old: Array, trust: float = 1.0) -> "Keyframe":
        """The same view of the object after the object is moved or mirrored, and trusted this much."""
        maps = self.maps if trust == 1 else self.maps * np.where(np.arange(LAYERS) == TRUST, F(trust), F(1))
        return replace(self, T_key_obj=self.T_key_obj @ np.linalg.inv(T_new_old), maps=maps)

    def with_back(self, back: Array) -> "Keyframe":
        maps = self.maps.copy()
        maps[..., BACK] = back
        return replace(self, maps=maps)


def filled(values: Array, known: Array) -> Array:
    """A float32 image, carried on smoothly from its known pixels to all others."""
    levels = [(np.where(known, values, 0).astype(F), known.astype(F))]
    while min(levels[-1][0].shape) > 1:
        levels.append((cv2.pyrDown(levels[-1][0]), cv2.pyrDown(levels[-1][1])))
    result = levels[-1][0] / np.maximum(levels[-1][1], F(1e-12))
    for sums, weights in levels[-2::-1]:
        share = np.minimum(weights * 8, 1)
        coarse = cv2.resize(result, sums.shape[::-1], interpolation=cv2.INTER_LINEAR)
        result = share * sums / np.maximum(weights, F(1e-12)) + (1 - share) * coarse
    return result


def surface_normals(depth: Array, focal: float) -> Array:
    """CROP×CROP×3 unit normals of a depth image, facing the camera."""
    along_u, along_v = (cv2.Sobel(np.ascontiguousarray(depth), -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    offsets = np.arange(CROP, dtype=F) - F(CENTRE)
    return unit(np.dstack([along_u * focal, along_v * focal, -depth - along_u * offsets - along_v * offsets[:, None]]))


def layered(front: Array, back: Array, own: Array, hull: Array, trust: Array, focal: float) -> Array:
    """`Keyframe.maps`, from images and boolean masks."""
    cosine = np.abs(surface_normals(front, focal)[..., 2])
    return np.dstack([front, back, edge_distance(own), edge_distance(hull), cosine, trust]).astype(F)


def views_of(mesh: Mesh, trust: float) -> list[Keyframe]:
    """A mesh, as keyframes from all around it. `trust` is for surface whose `seen` is not recorded."""
    centre, distance = mesh.bounds.mean(axis=0), _MESH_DISTANCE * mesh.diameter
    radius = np.linalg.norm(mesh.vertices[mesh.faces[:, 0]] - centre, axis=1).max()
    focal = 0.45 * CROP * distance / max(radius, mesh.diameter / 2)
    K, keyframes = intrinsics(focal, focal, CENTRE, CENTRE), []
    for R in looking_along(sphere_directions(_MESH_VIEWS)):
        T_key_obj = transform(R, (0, 0, distance) - R @ centre)
        drawn = render(mesh, T_key_obj, K, (CROP, CROP))
        if drawn.mask.any():
            front = filled(drawn.depth, drawn.mask)
            turned = transform(R * [[-1], [1], [-1]], (0, 0, distance) - R * [[-1], [1], [-1]] @ centre)
            behind = render(mesh, turned, K, (CROP, CROP)).depth[:, ::-1]
            back = np.maximum(2 * distance - filled(behind, behind > 0), front) + 0.02 * mesh.diameter
            seen = np.full((CROP, CROP), trust) if mesh.seen is None else filled(drawn.attribute(mesh.seen), drawn.mask)
            rgb = np.dstack([filled(channel, drawn.mask) for channel in drawn.rgb.transpose(2, 0, 1)]).astype(np.uint8)
            keyframes.append(Keyframe(T_key_obj, focal, layered(front, back, drawn.mask, drawn.mask, seen, focal), rgb))
    return keyframes
