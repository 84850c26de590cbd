"""Guessing an object's hidden side from a symmetry that its visible side allows: a mirror, a box, or a revolution.

This is shape from symmetry (Thrun and Wegbreit 2005). A guess moves the seen points. It gains from those that land on
seen surface, and loses from those that land where the camera saw nothing. A hollow needs no guess of its own, since the
seen part of an inner wall moves with the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.coarse_to_fine import RandomSearch, Round, Scored, coarse_to_fine, flattened
from novapose.core.transforms import (
    invert,
    looking_along,
    rolls_about_z,
    rotation,
    scaling,
    sphere_directions,
    transform,
)
from novapose.model.keyframes import DEPTH_TRUST, FACING, Keyframe
from novapose.model.symmetry_search import slippage_axes
from novapose.reconstruction.free_space import support_and_conflict
from novapose.reconstruction.thresholds import REGULARITIES

_MIRROR = scaling((-1, 1, 1))[None]
_BOX = np.array([scaling((-1, 1, 1)), scaling((1, -1, 1)), scaling((-1, -1, 1))])
_REVOLUTION = transform(rolls_about_z(9)[1:])

# The grids that the searches start from.
_MIRROR_NORMALS, _MIRROR_YAWS = 150, 45
_BOX_NORMALS, _BOX_ROLLS = 200, 12
_OFFSETS = 21


class Regularity(NamedTuple):
    name: str
    transforms: Array  # N×4×4 in the object frame, without the identity
    support: float  # the share of the moved points that land on seen surface
    conflict: float  # the share that land in space that was seen to be empty
    T_box_obj: Array | None = None  # of a box: to the cube from -1 to 1


class _Search(NamedTuple):
    keyframe: Keyframe
    points: Array
    normals: Array
    width: float
    tolerance: float

    def measure(self, frames: Array, group: Array) -> Array:
        moves = frames[:, None] @ group @ invert(frames)[:, None]
        return support_and_conflict(self.keyframe, moves, self.points, self.normals, self.tolerance).mean(axis=1)

    def best(self, name: str, frames: Array, group: Array, *, tilting: bool) -> Regularity:
        """The frame, near one of these, in which the group's transforms fit best. Without `tilting`, z stays put."""

        def score(tried: Array) -> Array:
            return self.measure(tried, group) @ (1, -REGULARITIES.conflict_cost)

        def move(tried: Array, moves: Array) -> Array:
            return tried[:, None] @ transform(rotation(moves[:, :3]), moves[:, 3:] * self.width)

        angle, shift = REGULARITIES.first_rotation, REGULARITIES.first_shift
        spreads = (angle * tilting, angle * tilting, angle, shift, shift, 0)
        rounds = [
            Round(
                REGULARITIES.finalists,
                np.inf,
                RandomSearch(REGULARITIES.steps, REGULARITIES.tries, REGULARITIES.shrink, spreads),
            )
        ]
        best = coarse_to_fine(
            Scored(frames, score(frames)), rounds, lambda tried, stage: stage.refine(tried, move, score), flattened, 0.0
        )[-1].hypotheses[0]
        return Regularity(name, best @ group @ invert(best), *self.measure(best[None], group)[0])


def _shifted(rotations: Array, middle: Array, offsets: Array) -> Array:
    """Frames with each rotation, at each offset from `middle` along their own axes."""
    return (transform(rotations, middle)[:, None] @ transform(t=offsets)).reshape(-1, 4, 4)


def _facing_half_sphere(count: int) -> Array:
    """Rotations whose z axes are spread over the upper half of the sphere."""
    return looking_along(sphere_directions(2 * count)[:count]).transpose(0, 2, 1)


def _box_axes(search: _Search) -> Array:
    """The axes, as columns, that most normals point along: their Manhattan frame."""
    quarter_turn = rolls_about_z(_BOX_ROLLS, np.pi / 2)
    rotations = (_facing_half_sphere(_BOX_NORMALS)[:, None] @ quarter_turn).reshape(-1, 3, 3)
    R = rotations[np.argmax(((search.normals[::3].astype(F) @ rotations.astype(F)) ** 2).max(axis=2).sum(axis=1))]
    for _ in range(3):  # turn the axes onto the normals that are near them
        local = search.normals @ R
        U, _, Vt = np.linalg.svd(
            search.normals.T @ (np.sign(local) * (np.abs(local) > REGULARITIES.along_axis)) + 1e-3 * R
        )
        R = U @ Vt
    R = R[:, np.argsort(np.abs(R[2]))]
    R[:, 0] *= np.linalg.det(R)
    return R


def _box(search: _Search, R: Array, upright: bool) -> Regularity:
    """The box with these axes around the points. Its support is the share of them that lie on its faces."""
    local, facing = search.points @ R, search.normals @ R
    low, high = np.quantile(
        search.keyframe.points @ R, (REGULARITIES.box_outliers, 1 - REGULARITIES.box_outliers), axis=0
    )
    low[2] *= not upright
    high = np.maximum(high, low + search.tolerance)
    gaps = np.minimum(np.abs(local - low), np.abs(local - high))
    on_face = ((gaps < 2 * search.tolerance) & (np.abs(facing) > REGULARITIES.on_face)).any(axis=1)
    frame = transform(R, R @ (low + high) / 2)
    flips = frame @ _BOX @ invert(frame)
    conflicts = support_and_conflict(search.keyframe, flips, search.points, search.normals, search.tolerance)[:, 1]
    T_box_obj = scaling(2 / (high - low)) @ invert(frame)
    return Regularity(
        "box", flips[conflicts < REGULARITIES.most_flip_conflict], on_face.mean(), conflicts.mean(), T_box_obj
    )


def candidates(keyframe: Keyframe, width: float, upright: bool) -> list[Regularity]:
    """The best symmetry of each kind. With `upright`, the object stands on a plane whose normal is z."""
    search = _search_in(keyframe, width)
    middle = (search.points.min(axis=0) + search.points.max(axis=0)) / 2
    offsets = np.linspace(-REGULARITIES.reach, REGULARITIES.reach, _OFFSETS) * width
    along_x = np.outer(offsets, (1, 0, 0))
    across = (along_x[:, None] + np.outer(offsets, (0, 1, 0))).reshape(-1, 3)

    any_way = _facing_half_sphere(_MIRROR_NORMALS)[:, :, [2, 0, 1]]
    mirror = search.best("mirror", _shifted(any_way, middle, along_x[::2]), _MIRROR, tilting=True)
    axes, centre = slippage_axes(search.points / width, search.normals)
    near_axis = _shifted(looking_along(axes[:2]).transpose(0, 2, 1), centre * width, across[::7] / 3)
    revolution = search.best("revolution", near_axis, _REVOLUTION, tilting=True)
    box_axes = _box_axes(search)
    if not upright:
        return [mirror, revolution, _box(search, box_axes, upright)]

    yaws = rolls_about_z(_MIRROR_YAWS, np.pi)
    box_yaw = np.arctan2(box_axes[1, 0], box_axes[0, 0])
    return [
        mirror._replace(support=mirror.support - REGULARITIES.tilt_cost),
        revolution._replace(support=revolution.support - REGULARITIES.tilt_cost),
        search.best("mirror", _shifted(yaws, middle, along_x), _MIRROR, tilting=False),
        search.best("revolution", _shifted(yaws[:1], middle, across), _REVOLUTION, tilting=False),
        _box(search, np.eye(3), upright),
        _box(search, rotation((0, 0, box_yaw)), upright),
    ]


def _search_in(keyframe: Keyframe, width: float) -> _Search:
    """With points that are spread evenly over the measured surface. Pixels show a slanted surface sparsely."""
    trust, cosine = keyframe.maps[keyframe.mask][:, [DEPTH_TRUST, FACING]].T
    weights = trust**4 * (cosine > REGULARITIES.grazing)  # filled-in depth hardly counts
    areas = np.cumsum(weights / np.maximum(cosine, REGULARITIES.least_slant) + 1e-9)
    picked = np.searchsorted(areas, (np.arange(REGULARITIES.points) + 0.5) / REGULARITIES.points * areas[-1])
    tolerance = math.hypot(REGULARITIES.tolerance * width, keyframe.noise)
    return _Search(keyframe, keyframe.points[picked], keyframe.normals[picked], width, tolerance)


def regularity(keyframe: Keyframe, width: float, upright: bool) -> Regularity | None:
    """The strongest kind of symmetry that the view bears out."""
    found = candidates(keyframe, width, upright)
    for name, most, least in REGULARITIES.limits:
        fitting = [r for r in found if r.name == name and r.conflict <= most and r.support >= least]
        if fitting:
            return max(fitting, key=lambda r: r.support - REGULARITIES.conflict_cost * r.conflict)
    return None
