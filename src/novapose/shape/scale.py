"""The size of a mesh, from one view of the object."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.points import diameter
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import Prepared
from novapose.pose.search import evenly
from novapose.pose.tournament import ROUNDS, Ranking, play, search
from novapose.pose.tuning import ENOUGH_DEPTH
from novapose.shape.observe import Observation

# An object's diameter over the extent of what one view shows of it.
_SIZES = np.geomspace(0.88, 2.4, 12)
_STEPS = (0.04, 0.04, 0.02, 0.02, 0.01, 0.005, 0.0025)  # of the search that refines a scale, as shares of it


class Sized(NamedTuple):
    """A mesh at one scale, posed in the view."""

    scale: float  # metres per unit of the mesh
    ranking: Ranking

    @property
    def score(self) -> float:
        return float(self.ranking.scores[0])


def extent(observation: Observation) -> float:
    """The largest distance between two seen points, in metres."""
    return diameter(evenly(observation.keyframe.points, 1000))


def at_scale(model: Prepared, evidence: Evidence, scale: float) -> Sized:
    return Sized(scale, search(model.scaled(scale), evidence)[-1])


def _refined(model: Prepared, evidence: Evidence, pose: Array, scale: float) -> Sized:
    scaled = model.scaled(scale)
    history = play(scaled, evidence.pixels(scaled), pose[None], np.zeros(1), ROUNDS[2:])
    return Sized(scale, history[-1])


def _rescaled(model: Prepared, evidence: Evidence, start: Sized, scale: float) -> Sized:
    return _refined(model, evidence, start.ranking.poses[0] * (1, 1, 1, start.scale / scale), scale)


def trial_scales(model: Prepared, observation: Observation) -> Array:
    return _SIZES * extent(observation) / model.diameter


def _resting_scale(model: Prepared, evidence: Evidence, plane: Array, size: float) -> Sized:
    """The silhouette fixes a pose but for its distance. The right one puts the lowest point on the plane."""
    bare = Evidence(replace(evidence.crop, frame=replace(evidence.crop.frame, depth=None)), evidence.mask)
    found = []
    for pose in at_scale(model, bare, size / model.diameter).ranking.poses:
        lowest = ((model.hull.vertices @ pose[:, :3].T + pose[:, 3]) @ plane[:3]).min()
        found.append(_refined(model, evidence, pose, plane[3] / max(-lowest, 1e-3) / model.diameter))
    return max(found, key=lambda sized: sized.score)


def best_scale(model: Prepared, evidence: Evidence, observation: Observation) -> Sized:
    """Register the mesh at many sizes, and refine the size of the best few."""
    if evidence.depth_share < ENOUGH_DEPTH and observation.support is not None and evidence.wide_plane is not None:
        return _resting_scale(model, evidence, evidence.wide_plane, extent(observation))
    tried = sorted((at_scale(model, evidence, s) for s in trial_scales(model, observation)), key=lambda s: -s.score)
    refined = []
    for best in tried[:3]:
        for step in _STEPS:
            nearby = (_rescaled(model, evidence, best, best.scale * (1 + step) ** sign) for sign in (-1, 1))
            best = max(best, *nearby, key=lambda sized: sized.score)
        refined.append(best)
    return max(refined, key=lambda sized: sized.score)
