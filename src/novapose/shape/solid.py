"""A closed, coloured solid from what cameras saw and what is guessed of the rest."""

from dataclasses import dataclass, replace

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.mesh import Mesh
from novapose.geometry.transforms import invert, transform, unit
from novapose.shape.fuse import above, empty_volume, fused, surface
from novapose.shape.keyframe import BACK, FRONT, OWN, Keyframe, filled
from novapose.shape.observe import Observation, ball_heights
from novapose.shape.paint import painted
from novapose.shape.regularity import regularity

GUESS_TRUST = 0.5  # of a surface that a symmetry or a generated mesh implies
_BALL_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Knowledge:
    """All that is known of a shape, in the object frame.

    Attributes:
        real: views from a camera, the one that fixes the object frame first.
        guessed: views that a symmetry or a generated mesh implies. Real ones overrule them.
        floor: the plane (n, d) that the object first stood on; n·x + d is the height above it.
    """

    real: tuple[Keyframe, ...]
    guessed: tuple[Keyframe, ...]
    floor: Array | None = None

    def moved(self, shift: Array) -> "Knowledge":
        real, guessed = (tuple(k.moved(transform(t=shift)) for k in group) for group in (self.real, self.guessed))
        return Knowledge(real, guessed, None if self.floor is None else self.floor @ transform(t=-shift))

    def mesh(self) -> Mesh:
        volume = empty_volume([*self.real, *self.guessed], self.floor)
        volume = fused(fused(volume, self.guessed), self.real)
        shape = surface(volume if self.floor is None else above(volume, self.floor))
        colours, seen = painted(shape.vertices, shape.vertex_normals, 2 * volume.cell, self.real, self.guessed)
        return replace(shape, colours=colours, seen=seen)


def _inflated(keyframe: Keyframe) -> Keyframe:
    """With the back that a round object would have: between balls that fill it, and its front turned about its rim."""
    front, outside = keyframe.maps[..., FRONT], np.ascontiguousarray(keyframe.maps[..., OWN])
    pixel = float(np.median(front[keyframe.mask])) / keyframe.focal
    balls = ball_heights(outside, front / pixel)[1] * pixel
    turned = 2 * filled(front, (outside < 0) & (outside > -2)) - front
    back = _BALL_SHARE * np.maximum(balls, front) + (1 - _BALL_SHARE) * np.maximum(turned, front)
    back = np.maximum(back, keyframe.maps[..., BACK])
    return keyframe.with_back(filled(back, keyframe.mask))


def _standing_frame(observation: Observation) -> Array:
    """`T_cam_obj` with z up from the supporting plane, or else up in the image, and y away from the camera."""
    middle = observation.keyframe.points.mean(axis=0)
    support = observation.support
    up = unit(np.array([0, -1, 0]) + middle * middle[1] / (middle @ middle)) if support is None else support[:3]
    right = np.cross(middle, up)
    right = unit(right if right @ right > 0.01 * middle @ middle else np.cross(up, np.cross([1, 0, 0], up)))
    origin = middle if support is None else middle - up * (up @ middle + support[3])
    return transform(np.column_stack([right, np.cross(up, right), up]), origin)


def from_one_view(observation: Observation) -> tuple[Knowledge, Mesh, Array, str]:
    """What one view tells, its solid, the pose of that solid in the view, and the name of the guess behind it."""
    T_cam_obj, upright = _standing_frame(observation), observation.support is not None
    keyframe = observation.keyframe.moved(invert(T_cam_obj))
    found, round_view = regularity(keyframe, observation.width, upright), _inflated(keyframe)
    guessed = [round_view.moved(np.eye(4), GUESS_TRUST)]
    if found is not None:
        guessed += [round_view.moved(S, GUESS_TRUST) for S in found.transforms]
    knowledge = Knowledge((keyframe,), tuple(guessed), np.array([0.0, 0, 1, 0]) if upright else None)
    mesh = knowledge.mesh()
    centre = mesh.bounds.mean(axis=0)
    mesh, T_cam_obj = mesh.transformed(transform(t=-centre)), T_cam_obj @ transform(t=centre)
    return knowledge.moved(-centre), mesh, T_cam_obj, "round" if found is None else found.name
