"""The size of a mesh, from one view of the object."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.points import diameter
from novapose.geometry.units import METRES_PER_UNIT, nearest_unit
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import Prepared
from novapose.pose.score import plausibility
from novapose.pose.search import evenly
from novapose.pose.tournament import ROUNDS, Ranking, play, search
from novapose.shape.observe import Observation

# An object's diameter over the extent of what one view shows of it.
_SIZES = np.geomspace(0.88, 2.4, 12)
LEAST_DEPTH = 0.3  # of the mask; with less, depth shows neither the size of an object nor its shape
_POSSIBLE = (0.5, 5.0)
_STEPS = (0.04, 0.04, 0.02, 0.02, 0.01, 0.005, 0.0025)  # of the search that refines a scale, as shares of it
_NEAR_UNIT = 0.06  # a fit this near a unit may point to it,
_AS_GOOD = 0.25  # if that unit's score is within this of the best,
_CLEAR, _CLEAR_PLAIN = 0.5, 0.15  # and the mesh at that size is this likely to be the object, with colours or without
_CONTRADICTION = 1.5  # stated units are wrong if a size this many times off
_MUCH_BETTER = 0.5  # scores this much more


class Sized(NamedTuple):
    """A mesh at one scale, posed in the view."""

    scale: float  # metres per unit of the mesh
    ranking: Ranking
    chance: float

    @property
    def score(self) -> float:
        return float(self.ranking.scores[0])


def extent(observation: Observation) -> float:
    """The largest distance between two seen points, in metres."""
    return diameter(evenly(observation.keyframe.points, 1000))


def _sized(model: Prepared, evidence: Evidence, scale: float, ranking: Ranking) -> Sized:
    return Sized(scale, ranking, plausibility(model, evidence, ranking.measures[0]))


def at_scale(model: Prepared, evidence: Evidence, scale: float) -> Sized:
    return _sized(model, evidence, scale, search(model.scaled(scale), evidence)[-1])


def _refined(model: Prepared, evidence: Evidence, pose: Array, scale: float) -> Sized:
    scaled = model.scaled(scale)
    history = play(scaled, evidence.pixels(scaled), pose[None], np.zeros(1), ROUNDS[2:])
    return _sized(model, evidence, scale, history[-1])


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
    if evidence.depth_share < LEAST_DEPTH and observation.support is not None and evidence.wide_plane is not None:
        return _resting_scale(model, evidence, evidence.wide_plane, extent(observation))
    tried = sorted((at_scale(model, evidence, s) for s in trial_scales(model, observation)), key=lambda s: -s.score)
    refined = []
    for best in tried[:3]:
        for step in _STEPS:
            nearby = (_rescaled(model, evidence, best, best.scale * (1 + step) ** sign) for sign in (-1, 1))
            best = max(best, *nearby, key=lambda sized: sized.score)
        refined.append(best)
    return max(refined, key=lambda sized: sized.score)


def recognised_unit(model: Prepared, evidence: Evidence, best: Sized) -> tuple[str, Sized] | None:
    """The unit that a fitted scale clearly points to, with the mesh at exactly that scale."""
    name = nearest_unit(best.scale)
    if abs(np.log(METRES_PER_UNIT[name] / best.scale)) > _NEAR_UNIT:
        return None
    exact = _rescaled(model, evidence, best, METRES_PER_UNIT[name])
    clear = exact.chance >= (_CLEAR if model.coloured else _CLEAR_PLAIN)
    return (name, exact) if exact.score >= best.score - _AS_GOOD and clear else None


def check_units(model: Prepared, evidence: Evidence, observation: Observation, units: str) -> None:
    """Refuse units that the depth plainly contradicts. A view that is merely poor contradicts nothing."""
    stated = METRES_PER_UNIT[units]
    possible = _POSSIBLE[0] < model.diameter * stated / extent(observation) < _POSSIBLE[1]
    given = at_scale(model, evidence, stated) if possible else None
    if given is not None and given.chance >= 0.5:
        return
    best = best_scale(model, evidence, observation)
    factor = best.scale / stated
    if given is not None:
        clearly = best.chance >= 0.5 and best.score > given.score + _MUCH_BETTER
        if not clearly or 1 / _CONTRADICTION < factor < _CONTRADICTION:
            return
    elif observation.hidden and 1 / 8 < factor < 1:  # a glimpse of a large object
        return
    likely = nearest_unit(best.scale)
    if likely != units and abs(np.log(METRES_PER_UNIT[likely] / best.scale)) < 0.2:
        factor, mend = METRES_PER_UNIT[likely] / stated, f"its units are probably {likely}"
    else:
        mend = "leave the units out to have its scale fitted"
    wrong = f"{factor:.4g} times too small" if factor > 1 else f"{1 / factor:.4g} times too large"
    raise InputError(
        f"in {units} the mesh is {model.diameter * stated:.3g} m across, but the depth shows an object of about "
        f"{model.diameter * best.scale:.3g} m; the mesh is {wrong} (a factor of {factor:.4g}), so {mend}"
    )
