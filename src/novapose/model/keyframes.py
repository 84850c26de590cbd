"""The views behind a model that was built from camera images. `reconstruction` makes them and fuses them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.camera import backproject, intrinsics
from novapose.core.crop import CENTRE, CROP
from novapose.core.images import edge_distance, gradients
from novapose.core.transforms import apply, sphere_directions, transform, unit

# The layers of `Keyframe.maps`.
FRONT = 0  # depth of the object's surface in metres, carried on smoothly past its edge
BACK = 1  # depth at which the object is guessed to end
SILHOUETTE = 2  # signed distance in pixels to the edge of its silhouette, negative within
POSSIBLE = 3  # the same for the silhouette together with whatever may hide more of the object
FACING = 4  # between the surface's normal and the line of sight
DEPTH_TRUST = 5  # from 1 where depth was measured to 0 where nothing is known
_LAYERS = 6

_DIRECTIONS = np.vstack([np.eye(3), -np.eye(3), sphere_directions(20)]).astype(F)


@dataclass(frozen=True, eq=False)
class Keyframe:
    """A crop's worth of evidence. It holds no reference to its frame, so that memory stays small.

    Attributes:
        T_key_obj: 4×4, from the object to the crop's camera. It may hold a mirror.
        maps: CROP×CROP float32 images, stacked in the order of the layers above.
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
        return self.maps[..., SILHOUETTE] < 0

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
        maps = self.maps if trust == 1 else self.maps * np.where(np.arange(_LAYERS) == DEPTH_TRUST, F(trust), F(1))
        return replace(self, T_key_obj=self.T_key_obj @ np.linalg.inv(T_new_old), maps=maps)

    def with_back(self, back: Array) -> "Keyframe":
        maps = self.maps.copy()
        maps[..., BACK] = back
        return replace(self, maps=maps)


@dataclass(frozen=True, eq=False)
class KeyframeSet:
    """All that is known of a shape, in the object frame.

    Attributes:
        measured: views from a camera, the one that fixes the object frame first.
        guessed: views that a symmetry or a generated mesh implies. Measured ones overrule them.
        floor: the plane (n, d) that the object first stood on; n·x + d is the height above it.
    """

    measured: tuple[Keyframe, ...]
    guessed: tuple[Keyframe, ...]
    floor: Array | None = None

    def moved(self, shift: Array) -> "KeyframeSet":
        measured = tuple(keyframe.moved(transform(t=shift)) for keyframe in self.measured)
        guessed = tuple(keyframe.moved(transform(t=shift)) for keyframe in self.guessed)
        return KeyframeSet(measured, guessed, None if self.floor is None else self.floor @ transform(t=-shift))


def surface_normals(depth: Array, focal: float) -> Array:
    """CROP×CROP×3 unit normals of a depth image, facing the camera."""
    along_u, along_v = gradients(depth, scale=1 / 8)
    offsets = np.arange(CROP, dtype=F) - F(CENTRE)
    return unit(np.dstack([along_u * focal, along_v * focal, -depth - along_u * offsets - along_v * offsets[:, None]]))


def layered(front: Array, back: Array, silhouette: Array, possible: Array, trust: Array, focal: float) -> Array:
    """`Keyframe.maps`, from images and boolean masks."""
    cosine = np.abs(surface_normals(front, focal)[..., 2])
    return np.dstack([front, back, edge_distance(silhouette), edge_distance(possible), cosine, trust]).astype(F)
