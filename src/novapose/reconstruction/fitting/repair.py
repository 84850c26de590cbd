"""Repairing a generated mesh with one view: the measured surface is the truth, and the mesh a guess at the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import Round, Scored, coarse_to_fine, flattened, rotation_gap, rows_of
from novapose.core.mesh import Mesh
from novapose.core.remesh import with_at_least
from novapose.core.transforms import apply, invert, transform
from novapose.model.keyframes import KeyframeSet
from novapose.model.prepared import PreparedModel
from novapose.reconstruction.fitting.deform import Target, Warp, bend, warped_model
from novapose.reconstruction.fitting.scale import Sized, trial_scales
from novapose.reconstruction.fitting.thresholds import REPAIRING
from novapose.reconstruction.mesh_views import views_of
from novapose.reconstruction.observe import Observation
from novapose.reconstruction.thresholds import COMPLETION
from novapose.registration.images import images_of
from novapose.registration.refine import Stage, refine
from novapose.registration.search import search_coarsely
from novapose.segmentation.evidence import Evidence


class _Stage(NamedTuple):
    bumps: bool  # else the mesh is only stretched
    errors: tuple[float, ...]  # see `bend`


_ROUNDS = (
    Round(most=28, margin=np.inf, stage=_Stage(bumps=False, errors=(0.08, 0.06, 0.045, 0.03, 0.025))),
    Round(most=5, margin=np.inf, stage=_Stage(bumps=True, errors=(0.025, 0.02, 0.015, 0.012, 0.01, 0.01))),
)
_SCORING = Stage(surface=768, outline=160, widths=(), slack=0.006, rendered=True)


class Repair(NamedTuple):
    warp: Warp
    score: float


def target_of(observation: Observation) -> Target:
    keyframe, support = observation.keyframe, observation.support
    floor = None if support is None else np.append(keyframe.T_key_obj[:3, :3] @ support[:3], support[3])
    return Target(keyframe, floor, observation.width)


def _warp_score(model: PreparedModel, warp: Warp, evidence: Evidence, target: Target) -> float:
    """The score of registration, less a cost for the deformation."""
    inside_out = not np.linalg.det(warp.weights[:3]) > 0
    if inside_out or np.ptp(warp(model.decimated.vertices), axis=0).max() > REPAIRING.most_size * warp.size:
        return REPAIRING.collapsed
    warped, pose = warped_model(model, warp)
    soft = images_of(warped, evidence)[1]  # its surfels are the coarse ones
    fit = refine(warped, (soft, soft), pose[None], _SCORING).scores[0]
    return float(fit) - REPAIRING.strain_cost * warp.strain(target.width)


def unbent(model: PreparedModel, evidence: Evidence, observation: Observation, best: Sized) -> Repair:
    warp = Warp.of(best.ranking.poses[0], model.diameter * best.scale)
    return Repair(warp, _warp_score(model, warp, evidence, target_of(observation)))


def best_warp(model: PreparedModel, evidence: Evidence, observation: Observation, best: Sized) -> Repair:
    """Stretch the mesh from many rotations, bend the best few, and keep the one that fits best."""
    target = target_of(observation)

    def bend_all(starts: Array, stage: _Stage) -> Scored:
        warps = [bend(model, warp.with_bumps(model) if stage.bumps else warp, target, stage.errors) for warp in starts]
        return Scored(np.array(warps), np.array([_warp_score(model, warp, evidence, target) for warp in warps]))

    def rotations(warps: Array) -> Array:
        return flattened(np.array([warp.rotation for warp in warps]))

    starts = _starts(model, evidence, observation, best)
    warps, scores = coarse_to_fine(starts, _ROUNDS, bend_all, rotations, rotation_gap(REPAIRING.same_rotation))[-1]
    return Repair(warps[0], float(scores[0]))


def _starts(model: PreparedModel, evidence: Evidence, observation: Observation, best: Sized) -> Scored:
    """Poses of the undeformed mesh, from a lenient search at many sizes. That of the best size comes first."""
    lenient = model.trusted(REPAIRING.search_trust)
    warps, scores = [Warp.of(best.ranking.poses[0], model.diameter * best.scale)], []
    for scale in trial_scales(model, observation)[:-1:2]:
        ranking = rows_of(search_coarsely(lenient.scaled(scale), evidence)[-1], np.s_[: REPAIRING.per_scale])
        warps += [Warp.of(pose, model.diameter * scale) for pose in ranking.poses]
        scores += ranking.scores.tolist()
    return Scored(np.array(warps), np.array([max(scores) + 1, *scores]))


def repaired(
    mesh: Mesh, model: PreparedModel, observation: Observation, warp: Warp
) -> tuple[KeyframeSet, Array, Array]:
    """What the bent mesh and the view tell together, `T_obj_source`, and the pose in the view.

    The object frame keeps the mesh's origin and axes.
    """
    T_key_source = transform(warp.weights[:3].T, warp.weights[3]) @ np.linalg.inv(model.T_obj_unit)
    T_key_obj = transform(warp.rotation, T_key_source[:3, 3])
    mesh = with_at_least(mesh, REPAIRING.least_faces)
    bent = apply(invert(T_key_obj), warp(apply(np.linalg.inv(model.T_obj_unit), mesh.vertices)))
    T_cam_obj = observation.keyframe.T_obj_key @ T_key_obj
    guessed = views_of(replace(mesh, vertices=bent, seen=None), COMPLETION.guess_trust)
    floor = None if observation.support is None else observation.support @ T_cam_obj
    keyframes = KeyframeSet((observation.keyframe.moved(invert(T_cam_obj)),), tuple(guessed), floor)
    return keyframes, invert(T_key_obj) @ T_key_source, T_cam_obj
