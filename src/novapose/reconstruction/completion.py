"""Shape completion: a closed solid from one view, with its hidden side guessed."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.images import filled, square
from novapose.core.mesh import Mesh
from novapose.core.points import outside_hull
from novapose.core.transforms import apply, invert, looking_along, transform, unit
from novapose.model.keyframes import BACK, FRONT, SILHOUETTE, Keyframe, KeyframeSet
from novapose.reconstruction.fuse import fused_mesh
from novapose.reconstruction.inflate import ball_heights
from novapose.reconstruction.observe import Observation
from novapose.reconstruction.regularity import Regularity, regularity
from novapose.reconstruction.thresholds import COMPLETION, OBSERVING


def _round_back(keyframe: Keyframe) -> Array:
    """Where a round object would end: between balls that fill it, and its front mirrored in its rim."""
    front = keyframe.maps[..., FRONT]
    outside = np.ascontiguousarray(keyframe.maps[..., SILHOUETTE])
    pixel = float(np.median(front[keyframe.mask])) / keyframe.focal
    balls = ball_heights(outside, front / pixel)[1] * pixel
    mirrored = 2 * filled(front, (outside < 0) & (outside > -COMPLETION.rim)) - front
    return (
        COMPLETION.ball_share * np.maximum(balls, front) + (1 - COMPLETION.ball_share) * np.maximum(mirrored, front)
    )[keyframe.mask]


def _standing_back(keyframe: Keyframe, width: float, lengths: Array, along: Array) -> tuple[Array, Array]:
    """Seen from above, an object shows the ground that it covers.

    `along` holds the points at these lengths behind each pixel. Returns how far they stay under the seen surface, and
    how far they stay near that ground.
    """
    points, padding = keyframe.points, COMPLETION.ground_cells
    cell = width / COMPLETION.ground_cells
    low = points[:, :2].min(axis=0) - 2 * cell
    cells = ((points[:, :2] - low) / cell).astype(int)
    tops = np.zeros(cells.max(axis=0) + 3, F)
    np.maximum.at(tops, tuple(cells.T), points[:, 2])
    tops = cv2.morphologyEx(tops, cv2.MORPH_CLOSE, square(1))
    padded_cells = np.moveaxis(np.indices([side + 2 * padding for side in tops.shape]), 0, -1)
    beyond = outside_hull(points[:, :2], (padded_cells + 0.5 - padding) * cell + low)

    index = np.moveaxis(np.floor((along[..., :2] - low) / cell).astype(int), -1, 0)
    under = tops.ravel()[np.ravel_multi_index(tuple(index), tops.shape, mode="clip")] > along[..., 2]
    eye = unit(keyframe.T_obj_key[:3, 3] - points.mean(axis=0))
    margin = width * COMPLETION.overhang * (1 - eye[2]) / max(eye[2], COMPLETION.lowest_view)
    near = beyond.ravel()[np.ravel_multi_index(tuple(index + padding), beyond.shape, mode="clip")] < margin
    return (under * (along[..., 2] > 0) * lengths).max(axis=1), (near * lengths).max(axis=1)


def _with_back(keyframe: Keyframe, observation: Observation, found: Regularity | None) -> Keyframe:
    """With a guess at where the object ends behind each pixel."""
    front, thin = (keyframe.maps[..., layer][keyframe.mask] for layer in (FRONT, BACK))
    lengths = np.linspace(0, COMPLETION.deepest, COMPLETION.depth_steps) * observation.width
    steps = (keyframe.points - keyframe.T_obj_key[:3, 3]) / front[:, None]
    along = keyframe.points[:, None] + lengths[:, None] * steps[:, None]
    back = _round_back(keyframe)
    if found is not None and found.T_box_obj is not None:
        back = front + ((np.abs(apply(found.T_box_obj, along)) <= 1).all(axis=2) * lengths).max(axis=1)
    elif observation.support is not None:
        least, most = _standing_back(keyframe, observation.width, lengths, along)
        back = np.maximum(np.minimum(back, front + most), front + least)
        thin = np.minimum(thin, front + np.maximum(most, OBSERVING.thinnest * observation.width))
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


class Solid(NamedTuple):
    keyframes: KeyframeSet
    mesh: Mesh  # centred on its box
    T_cam_obj: Array  # in the view that it was made from
    guess: str  # what the hidden side is taken to be like


def completed(observation: Observation) -> Solid:
    """The solid that one RGB-D view suggests."""
    T_cam_obj = _standing_frame(observation)
    keyframe = observation.keyframe.moved(invert(T_cam_obj))
    upright = observation.support is not None
    found = None if observation.flat else regularity(keyframe, observation.width, upright)
    whole = _with_back(keyframe, observation, found)
    symmetries = [np.eye(4), *([] if found is None else found.transforms)]
    guessed = tuple(whole.moved(S, COMPLETION.guess_trust) for S in symmetries)
    # The measured view claims only a shell, and the guess gives the rest.
    shell = keyframe.with_back(keyframe.maps[..., FRONT] + F(OBSERVING.thinnest * observation.width))
    floor = np.array([0.0, 0, 1, 0]) if upright else None
    guess = found.name if found else "flat" if observation.flat else "round"
    return _centred(KeyframeSet((shell,), guessed, floor), T_cam_obj, guess)


def inflated_solid(observation: Observation) -> Solid:
    """The same for an inflated photo, whose back is already guessed."""
    T_cam_obj = _standing_frame(observation)
    return _centred(KeyframeSet((observation.keyframe.moved(invert(T_cam_obj)),), ()), T_cam_obj, "round")


def _centred(keyframes: KeyframeSet, T_cam_obj: Array, guess: str) -> Solid:
    mesh = fused_mesh(keyframes)
    centre = mesh.bounds.mean(axis=0)
    return Solid(
        keyframes.moved(-centre), mesh.transformed(transform(t=-centre)), T_cam_obj @ transform(t=centre), guess
    )
