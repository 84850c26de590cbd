"""The size of a mesh, from one view of the object."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array
from novapose.core.points import diameter, evenly
from novapose.model.prepared import PreparedModel
from novapose.reconstruction.fitting.thresholds import SCALE_SEARCH
from novapose.reconstruction.observe import Observation
from novapose.registration.images import images_of
from novapose.registration.refine import Ranking
from novapose.registration.search import FINE_ROUNDS, refine_rounds, search_all, unscored
from novapose.segmentation.evidence import Evidence


class Sized(NamedTuple):
    """A mesh at one scale, posed in the view."""

    scale: float  # metres per unit of the mesh
    ranking: Ranking

    @property
    def score(self) -> float:
        return float(self.ranking.scores[0])


def extent(observation: Observation) -> float:
    """The largest distance between two seen points, in metres."""
    return diameter(evenly(observation.keyframe.points, SCALE_SEARCH.extent_points))


def at_scale(model: PreparedModel, evidence: Evidence, scale: float) -> Sized:
    return Sized(scale, search_all(model.scaled(scale), evidence)[-1])


def _refined(model: PreparedModel, evidence: Evidence, pose: Array, scale: float) -> Sized:
    scaled = model.scaled(scale)
    history = refine_rounds(scaled, images_of(scaled, evidence), unscored(pose[None]), FINE_ROUNDS)
    return Sized(scale, history[-1])


def _rescaled(model: PreparedModel, evidence: Evidence, start: Sized, scale: float) -> Sized:
    return _refined(model, evidence, start.ranking.poses[0] * (1, 1, 1, start.scale / scale), scale)


def trial_scales(model: PreparedModel, observation: Observation) -> Array:
    return np.geomspace(*SCALE_SEARCH.sizes, SCALE_SEARCH.trials) * extent(observation) / model.diameter


def _resting_scale(model: PreparedModel, evidence: Evidence, plane: Array, size: float) -> Sized:
    """The silhouette fixes a pose but for its distance. The right one puts the lowest point on the plane."""
    bare = Evidence(replace(evidence.crop, frame=replace(evidence.crop.frame, depth=None)), evidence.mask)
    found = []
    for pose in at_scale(model, bare, size / model.diameter).ranking.poses:
        lowest = ((model.decimated.vertices @ pose[:, :3].T + pose[:, 3]) @ plane[:3]).min()
        found.append(_refined(model, evidence, pose, plane[3] / max(-lowest, 1e-3) / model.diameter))
    return max(found, key=lambda sized: sized.score)


def best_scale(model: PreparedModel, evidence: Evidence, observation: Observation) -> Sized:
    """Register the mesh at many sizes, and refine the size of the best few."""
    if not evidence.has_depth and observation.support is not None and evidence.wide_plane is not None:
        return _resting_scale(model, evidence, evidence.wide_plane, extent(observation))
    tried = sorted((at_scale(model, evidence, s) for s in trial_scales(model, observation)), key=lambda s: -s.score)
    refined = []
    for best in tried[: SCALE_SEARCH.finalists]:
        for step in SCALE_SEARCH.steps:
            nearby = (_rescaled(model, evidence, best, best.scale * (1 + step) ** sign) for sign in (-1, 1))
            best = max(best, *nearby, key=lambda sized: sized.score)
        refined.append(best)
    return max(refined, key=lambda sized: sized.score)
