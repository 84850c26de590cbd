"""A closed, coloured solid from what cameras saw and what is guessed of the rest."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.mesh import Mesh
from novapose.geometry.points import outside_hull
from novapose.geometry.transforms import apply, invert, looking_along, transform, unit
from novapose.pose.solver import F
from novapose.shape.fuse import above, empty_volume, fused, surface
from novapose.shape.keyframe import BACK, FRONT, OWN, Keyframe, filled
from novapose.shape.observe import THINNEST, Observation, ball_heights
from novapose.shape.paint import painted
from novapose.shape.regularity import Regularity, regularity

GUESS_TRUST = 0.5  # of a surface that a symmetry or a generated mesh implies
_GUESS_SLACK, _REAL_SLACK = 2.0, 0.5
_BALL_SHARE = 0.7
_GROUND_CELLS = 40  # across the mask
_OVERHANG = 0.2  # widths by which an object seen from 30° above may reach past the ground under its seen part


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
        volume = fused(fused(volume, self.guessed, _GUESS_SLACK), self.real, _REAL_SLACK, tidy=True)
        shape = surface(volume if self.floor is None else above(volume, self.floor))
        colours, seen = painted(shape.vertices, shape.vertex_normals, 2 * volume.cell, self.real, self.guessed)
        return replace(shape, colours=colours, seen=seen)


def _round_back(keyframe: Keyframe) -> Array:
    """Where a round object would end: between balls that fill it, and its front turned about its rim."""
    front, outside = keyframe.maps[..., FRONT], np.ascontiguousarray(keyframe.maps[..., OWN])
    pixel = float(np.median(front[keyframe.mask])) / keyframe.focal
    balls = ball_heights(outside, front / pixel)[1] * pixel
    turned = 2 * filled(front, (outside < 0) & (outside > -2)) - front
    return (_BALL_SHARE * np.maximum(balls, front) + (1 - _BALL_SHARE) * np.maximum(turned, front))[keyframe.mask]


def _standing_back(keyframe: Keyframe, width: float, lengths: Array, along: Array) -> tuple[Array, Array]:
    """Seen from above, an object shows the ground that it covers. For `along`, the points at these lengths behind
    each pixel: how far they stay under its seen surface, and how far they stay near that ground."""
    points, cell = keyframe.points, width / _GROUND_CELLS
    low = points[:, :2].min(axis=0) - 2 * cell
    cells = ((points[:, :2] - low) / cell).astype(int)
    tops = np.zeros(cells.max(axis=0) + 3, F)
    np.maximum.at(tops, tuple(cells.T), points[:, 2])
    tops = cv2.morphologyEx(tops, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    places = (
        np.moveaxis(np.indices([side + 2 * _GROUND_CELLS for side in tops.shape]), 0, -1) + 0.5 - _GROUND_CELLS
    ) * cell + low
    beyond = outside_hull(points[:, :2], places)
    index = np.moveaxis(np.floor((along[..., :2] - low) / cell).astype(int), -1, 0)
    under = tops.ravel()[np.ravel_multi_index(tuple(index), tops.shape, mode="clip")] > along[..., 2]
    eye = unit(keyframe.T_obj_key[:3, 3] - points.mean(axis=0))
    margin = width * _OVERHANG * (1 - eye[2]) / max(eye[2], 0.05)
    near = beyond.ravel()[np.ravel_multi_index(tuple(index + _GROUND_CELLS), beyond.shape, mode="clip")] < margin
    return (under * (along[..., 2] > 0) * lengths).max(axis=1), (near * lengths).max(axis=1)


def _with_back(keyframe: Keyframe, observation: Observation, found: Regularity | None) -> Keyframe:
    """With a guess at where the object ends behind each pixel."""
    front, thin = (keyframe.maps[..., layer][keyframe.mask] for layer in (FRONT, BACK))
    lengths = np.linspace(0, 1.2, 49) * observation.width
    steps = (keyframe.points - keyframe.T_obj_key[:3, 3]) / front[:, None]
    along = keyframe.points[:, None] + lengths[:, None] * steps[:, None]
    back = _round_back(keyframe)
    if found is not None and found.T_box_obj is not None:
        back = front + ((np.abs(apply(found.T_box_obj, along)) <= 1).all(axis=2) * lengths).max(axis=1)
    elif observation.support is not None:
        least, most = _standing_back(keyframe, observation.width, lengths, along)
        back = np.maximum(np.minimum(back, front + most), front + least)
        thin = np.minimum(thin, front + np.maximum(most, THINNEST * observation.width))
    image = np.zeros(keyframe.mask.shape, F)
    image[keyframe.mask] = np.maximum(back, thin)
    return keyframe.with_back(cv2.medianBlur(filled(image, keyframe.mask), 5))


def _standing_frame(observation: Observation) -> Array:
    """`T_cam_obj` with z up from the supporting plane, or else up in the image, and x along the object."""
    points, support = observation.keyframe.points, observation.support
    middle = points.mean(axis=0)
    up = unit(np.array([0, -1, 0]) + middle * middle[1] / (middle @ middle)) if support is None else support[:3]
    R = looking_along(up).T
    corners = cv2.boxPoints(cv2.minAreaRect(((points - middle) @ R[:, :2] / observation.width).astype(F)))
    length = R[:, :2] @ unit(max(np.diff(corners[:3], axis=0), key=np.linalg.norm) + np.array([1e-9, 0]))
    length *= np.copysign(1, length[0])
    origin = middle if support is None else middle - up * (up @ middle + support[3])
    return transform(np.column_stack([length, np.cross(up, length), up]), origin)


def from_one_view(observation: Observation) -> tuple[Knowledge, Mesh, Array, str]:
    """What one view tells, its solid, the pose of that solid in the view, and the name of the guess behind it."""
    T_cam_obj, upright = _standing_frame(observation), observation.support is not None
    keyframe = observation.keyframe.moved(invert(T_cam_obj))
    found = None if observation.flat else regularity(keyframe, observation.width, upright)
    whole = _with_back(keyframe, observation, found)
    guessed = [whole.moved(S, GUESS_TRUST) for S in [np.eye(4), *([] if found is None else found.transforms)]]
    shell = keyframe.with_back(keyframe.maps[..., FRONT] + F(THINNEST * observation.width))  # the guess gives the rest
    knowledge = Knowledge((shell,), tuple(guessed), np.array([0.0, 0, 1, 0]) if upright else None)
    return *_centred(knowledge, T_cam_obj), found.name if found else "flat" if observation.flat else "round"


def solid_of(observation: Observation) -> tuple[Knowledge, Mesh, Array]:
    """The same for a view whose back is already guessed."""
    T_cam_obj = _standing_frame(observation)
    return _centred(Knowledge((observation.keyframe.moved(invert(T_cam_obj)),), ()), T_cam_obj)


def _centred(knowledge: Knowledge, T_cam_obj: Array) -> tuple[Knowledge, Mesh, Array]:
    mesh = knowledge.mesh()
    centre = mesh.bounds.mean(axis=0)
    return knowledge.moved(-centre), mesh.transformed(transform(t=-centre)), T_cam_obj @ transform(t=centre)
