"""Repairing a generated mesh with one view: the measured surface is the truth, and the mesh a guess at the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.mesh import Mesh
from novapose.geometry.remesh import with_at_least
from novapose.geometry.transforms import apply, invert, rotation_angle, transform
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import Prepared
from novapose.pose.tournament import ROUNDS, search
from novapose.shape.deform import Agreement, Target, Warp, agreement, bend
from novapose.shape.keyframe import views_of
from novapose.shape.observe import Observation
from novapose.shape.scale import Sized, trial_scales
from novapose.shape.solid import GUESS_TRUST, Knowledge

_PER_SCALE, _ENTRANTS, _FINALISTS = 12, 28, 5
_SAME_TURN = np.radians(25)
_STRETCHING, _BENDING = (0.08, 0.06, 0.045, 0.03, 0.025), (0.025, 0.02, 0.015, 0.012, 0.01, 0.01)
_SEARCH_TRUST = 0.5  # of the mesh, while its orientation is searched
_MERIT = np.array(Agreement(depth=1.0, overlap=1.5, colour=0.6, hue=-0.3, strain=-0.012))


class Repair(NamedTuple):
    warp: Warp
    agreement: Agreement

    @property
    def merit(self) -> float:
        return float(_MERIT @ self.agreement)


def target_of(observation: Observation) -> Target:
    keyframe, support = observation.keyframe, observation.support
    floor = None if support is None else np.append(keyframe.T_key_obj[:3, :3] @ support[:3], support[3])
    return Target(keyframe, floor, observation.width)


def _starts(model: Prepared, evidence: Evidence, observation: Observation, best: Sized) -> list[Warp]:
    """Poses of the undeformed mesh that differ in rotation, from a lenient search at many sizes."""
    lenient, found = (
        model.trusted(_SEARCH_TRUST),
        [(np.inf, Warp.of(best.ranking.poses[0], model.diameter * best.scale))],
    )
    for scale in trial_scales(model, observation)[:-1:2]:
        ranking = search(lenient.scaled(scale), evidence, ROUNDS[:2])[-1]
        pairs = zip(ranking.scores[:_PER_SCALE], ranking.poses, strict=False)
        found += [(score, Warp.of(pose, model.diameter * scale)) for score, pose in pairs]
    return _distinct([warp for _, warp in sorted(found, key=lambda entry: -entry[0])], _ENTRANTS)


def _distinct(warps: list[Warp], most: int) -> list[Warp]:
    kept: list[Warp] = []
    for warp in warps:
        if all(rotation_angle(warp.rotation, other.rotation) > _SAME_TURN for other in kept):
            kept.append(warp)
    return kept[:most]


def unbent(model: Prepared, observation: Observation, best: Sized) -> Repair:
    warp = Warp.of(best.ranking.poses[0], model.diameter * best.scale)
    return Repair(warp, agreement(model, warp, target_of(observation)))


def best_warp(model: Prepared, evidence: Evidence, observation: Observation, best: Sized) -> Repair:
    """Stretch the mesh from many orientations, bend the best few, and keep the one that agrees best."""
    target = target_of(observation)

    def ranked(warps: list[Warp]) -> list[Repair]:
        repairs = [Repair(warp, agreement(model, warp, target)) for warp in warps]
        return sorted(repairs, key=lambda repair: -repair.merit)

    stretched = ranked([bend(model, warp, target, _STRETCHING) for warp in _starts(model, evidence, observation, best)])
    finalists = _distinct([repair.warp for repair in stretched], _FINALISTS)
    return ranked([bend(model, warp.with_bumps(model), target, _BENDING) for warp in finalists])[0]


def repaired(mesh: Mesh, model: Prepared, observation: Observation, warp: Warp) -> tuple[Knowledge, Array, Array]:
    """What the bent mesh and the view tell together, `T_obj_source`, and the pose in the view.

    The object frame keeps the mesh's origin and axes.
    """
    T_key_source = transform(warp.weights[:3].T, warp.weights[3]) @ np.linalg.inv(model.T_obj_unit)
    T_key_obj = transform(warp.rotation, T_key_source[:3, 3])
    mesh = with_at_least(mesh, 2000)
    bent = apply(invert(T_key_obj), warp(apply(np.linalg.inv(model.T_obj_unit), mesh.vertices)))
    T_cam_obj = observation.keyframe.T_obj_key @ T_key_obj
    guessed = views_of(replace(mesh, vertices=bent, seen=None), GUESS_TRUST)
    floor = None if observation.support is None else observation.support @ T_cam_obj
    knowledge = Knowledge((observation.keyframe.moved(invert(T_cam_obj)),), tuple(guessed), floor)
    return knowledge, invert(T_key_obj) @ T_key_source, T_cam_obj
