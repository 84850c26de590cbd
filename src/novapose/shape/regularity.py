"""Guessing an object's hidden side from a symmetry that its visible side allows: a mirror, a box, or a revolution.

A guess moves the seen points. It gains from those that land on seen surface, and loses from those that land
where the camera saw nothing. A hollow needs no guess of its own: the seen part of a cup's inside turns with the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from novapose._jit import kernel
from novapose._threads import share
from novapose.geometry.arrays import Array
from novapose.geometry.transforms import invert, looking_along, rotation, scaling, sphere_directions, transform
from novapose.pose.samples import CENTRE
from novapose.pose.self_similarity import spin_axes
from novapose.pose.solver import F, closeness, dot, to_camera
from novapose.pose.tuning import CROP
from novapose.shape.keyframe import COSINE, FRONT, HULL, OWN, TRUST, Keyframe

_POINTS = 300
_TOLERANCE = 0.02  # widths
_CONFLICT_COST = 4.0  # of a point in empty space, against 1 for one on the surface
_STEPS, _TRIES, _FINALISTS = 10, 40, 4  # of the random search that refines the best starts
_TILT_COST = 0.08  # of a symmetry that does not stand upright on the supporting plane
_TILTED_TURN_COST = 0.03  # in conflict: any smooth patch is nearly a part of some tilted solid of revolution
_MOST_FLIP_CONFLICT = 0.08  # of each of a box's symmetries

_MIRROR = scaling((-1, 1, 1))[None]
_BOX = np.array([scaling((-1, 1, 1)), scaling((1, -1, 1)), scaling((-1, -1, 1))])
_REVOLUTION = transform(rotation(np.outer(np.arange(1, 9) * 2 * np.pi / 9, (0, 0, 1))))


class Regularity(NamedTuple):
    name: str
    transforms: Array  # N×4×4 in the object frame, without the identity
    support: float  # the share of the moved points that land on seen surface
    conflict: float  # the share that land in space that was seen to be empty
    T_box_obj: Array | None = None  # of a box: to the cube from -1 to 1


def agreement(keyframe: Keyframe, transforms: Array, points: Array, normals: Array, tolerance: float) -> Array:
    """…×2: the support and the conflict of oriented points under each of …×4×4 transforms of the object frame."""
    poses = np.ascontiguousarray((keyframe.T_key_obj @ transforms).reshape(-1, 4, 4)[:, :3])
    oriented, result = np.hstack([points, normals]).astype(F), np.empty((len(poses), 2))
    arguments = keyframe.maps, F(keyframe.focal), poses, oriented, F(tolerance), result
    share(lambda first, step: _agreement(*arguments, first, step), len(poses), least=200)
    return result.reshape(*transforms.shape[:-2], 2)


@kernel
def _agreement(
    maps: Array, focal: float, poses: Array, points: Array, tolerance: float, result: Array, first: int, step: int
) -> None:
    for index in range(first, len(poses), step):
        pose, support, conflict = poses[index], F(0), F(0)
        for i in range(len(points)):
            x, y, z = to_camera(pose, points[i, 0], points[i, 1], points[i, 2])
            z = max(z, F(1e-6))
            column = np.int32(min(max(focal * x / z + F(CENTRE + 0.5), F(0)), F(CROP - 1)))
            row = np.int32(min(max(focal * y / z + F(CENTRE + 0.5), F(0)), F(CROP - 1)))
            at = maps[np.uint32(row), np.uint32(column)]
            ahead = (at[FRONT] - z) * max(at[COSINE], F(0.3)) if at[OWN] < 0 else F(-1e3)
            free = max(max(at[HULL] * z / focal, ahead * at[TRUST] * at[TRUST]), F(0))
            conflict += F(1) - closeness(free * free * free * free, F(2) * tolerance * tolerance)
            facing = -dot((points[i, 3], points[i, 4], points[i, 5]), (F(pose[2, 0]), F(pose[2, 1]), F(pose[2, 2])))
            support += closeness(ahead * ahead, tolerance) * min(max(facing * F(4), F(0)), F(1)) * at[TRUST]
        result[index, 0], result[index, 1] = support / len(points), conflict / len(points)


class _Search(NamedTuple):
    keyframe: Keyframe
    points: Array
    normals: Array
    width: float
    tolerance: float

    def measure(self, frames: Array, group: Array) -> Array:
        moves = frames[:, None] @ group @ invert(frames)[:, None]
        return agreement(self.keyframe, moves, self.points, self.normals, self.tolerance).mean(axis=1)

    def best(self, name: str, frames: Array, group: Array, *, tilting: bool) -> Regularity:
        """The frame, near one of these, in which the group's transforms fit best."""
        rng, merit = np.random.default_rng(0), np.array([1, -_CONFLICT_COST])
        frames = frames[np.argsort(-self.measure(frames, group) @ merit, kind="stable")[:_FINALISTS]]
        for step in range(_STEPS):
            nudges = rng.normal(size=(_TRIES, 6)) * 0.08 * 0.75**step * [tilting, tilting, 1, 0.4, 0.4, 0]
            nudges[0] = 0
            tries = frames[:, None] @ transform(rotation(nudges[:, :3]), nudges[:, 3:] * self.width)
            merits = (self.measure(tries.reshape(-1, 4, 4), group) @ merit).reshape(len(frames), _TRIES)
            frames = tries[np.arange(len(frames)), merits.argmax(axis=1)]
        frame = frames[merits.max(axis=1).argmax()]
        return Regularity(name, frame @ group @ invert(frame), *self.measure(frame[None], group)[0])


def _shifted(rotations: Array, middle: Array, offsets: Array) -> Array:
    """Frames with each rotation, at each offset from `middle` along their own axes."""
    return (transform(rotations, middle)[:, None] @ transform(t=offsets)).reshape(-1, 4, 4)


def _box_axes(search: _Search) -> Array:
    """The axes, as columns, that most normals point along."""
    rotations = looking_along(sphere_directions(400)[:200])[:, None].transpose(0, 1, 3, 2)
    rotations = (rotations @ rotation(np.outer(np.arange(12) * np.pi / 24, (0, 0, 1)))).reshape(-1, 3, 3)
    R = rotations[np.argmax(((search.normals[::3].astype(F) @ rotations.astype(F)) ** 2).max(axis=2).sum(axis=1))]
    for _ in range(3):  # turn the axes onto the normals that are near them
        local = search.normals @ R
        U, _, Vt = np.linalg.svd(search.normals.T @ (np.sign(local) * (np.abs(local) > 0.9)) + 1e-3 * R)
        R = U @ Vt
    R = R[:, np.argsort(np.abs(R[2]))]
    R[:, 0] *= np.linalg.det(R)
    return R


def _box(search: _Search, R: Array, upright: bool) -> Regularity:
    """The box with these axes around the points. Its support is the share of them that lie on its faces."""
    local, facing = search.points @ R, search.normals @ R
    low, high = np.quantile(search.keyframe.points @ R, (0.01, 0.99), axis=0)
    low[2] *= not upright
    high = np.maximum(high, low + search.tolerance)
    gaps = np.minimum(np.abs(local - low), np.abs(local - high))
    on_face = ((gaps < 2 * search.tolerance) & (np.abs(facing) > 0.75)).any(axis=1)
    frame = transform(R, R @ (low + high) / 2)
    flips = frame @ _BOX @ invert(frame)
    conflicts = agreement(search.keyframe, flips, search.points, search.normals, search.tolerance)[:, 1]
    T_box_obj = scaling(2 / (high - low)) @ invert(frame)
    return Regularity("box", flips[conflicts < _MOST_FLIP_CONFLICT], on_face.mean(), conflicts.mean(), T_box_obj)


def candidates(keyframe: Keyframe, width: float, upright: bool) -> list[Regularity]:
    """The best symmetry of each kind. With `upright`, the object stands on a plane whose normal is z."""
    maps = keyframe.maps[keyframe.mask]
    # Pixels show a slanted surface sparsely, so its points are taken more often.
    areas = np.cumsum(maps[:, TRUST] ** 4 * (maps[:, COSINE] > 0.25) / np.maximum(maps[:, COSINE], 0.4) + 1e-9)
    picked = np.searchsorted(areas, (np.arange(_POINTS) + 0.5) / _POINTS * areas[-1])
    tolerance = math.hypot(_TOLERANCE * width, keyframe.noise)
    search = _Search(keyframe, keyframe.points[picked], keyframe.normals[picked], width, tolerance)
    middle = (search.points.min(axis=0) + search.points.max(axis=0)) / 2
    steps = np.linspace(-0.3, 0.3, 21) * width
    along_x = np.outer(steps, (1, 0, 0))
    across = (along_x[:, None] + np.outer(steps, (0, 1, 0))).reshape(-1, 3)

    axes, centre = spin_axes(search.points / width, search.normals)
    any_way = looking_along(sphere_directions(300)[:150]).transpose(0, 2, 1)[:, :, [2, 0, 1]]
    near_axis = _shifted(looking_along(axes[:2]).transpose(0, 2, 1), centre * width, across[::7] / 3)
    found = [
        search.best("mirror", _shifted(any_way, middle, along_x[::2]), _MIRROR, tilting=True),
        search.best("revolution", near_axis, _REVOLUTION, tilting=True),
    ]
    if upright:
        found = [entry._replace(support=entry.support - _TILT_COST) for entry in found]
        found[1] = found[1]._replace(conflict=found[1].conflict + _TILTED_TURN_COST)
        yaws = rotation(np.outer(np.arange(45) * np.pi / 45, (0, 0, 1)))
        found.append(search.best("mirror", _shifted(yaws, middle, along_x), _MIRROR, tilting=False))
        found.append(search.best("revolution", _shifted(yaws[:1], middle, across), _REVOLUTION, tilting=False))
        R = _box_axes(search)
        yaw = np.arctan2(R[1, 0], R[0, 0])
        found += [_box(search, axes, upright) for axes in (np.eye(3), rotation((0, 0, yaw)))]
    else:
        found.append(_box(search, _box_axes(search), upright))
    return found


# The most conflict and the least support of each kind, the strongest first.
_LIMITS = {"revolution": (0.054, 0.15), "box": (0.08, 0.68), "mirror": (0.06, 0.15)}


def regularity(keyframe: Keyframe, width: float, upright: bool) -> Regularity | None:
    """The strongest kind of symmetry that the view bears out."""
    found = candidates(keyframe, width, upright)
    for name, (most, least) in _LIMITS.items():
        fitting = [r for r in found if r.name == name and r.conflict <= most and r.support >= least]
        if fitting:
            return max(fitting, key=lambda r: r.support - _CONFLICT_COST * r.conflict)
    return None
