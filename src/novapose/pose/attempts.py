"""Fitting a model with every cue trusted, and again without each cue that disagrees with that fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from novapose.pose.compare import HUE_SHIFT
from novapose.pose.competitors import best_near, best_of_all
from novapose.pose.confidence import Sighting
from novapose.pose.cues import Cue, absent_from
from novapose.pose.evidence import Evidence
from novapose.pose.hypotheses import separations
from novapose.pose.prepared import Prepared
from novapose.pose.recolour import setting_aside
from novapose.pose.segment import expect, palette_of, segment
from novapose.pose.tighten import tightened
from novapose.pose.tournament import judge

Fit = Callable[[Prepared, Evidence], Sighting]

_SETTLED = 0.985  # a fit with this chance leaves no cue in doubt
# The signs that a cue may lie. They only save time: the confidence decides which attempt stands.
_UNCOVERED = 0.1  # of the mask
_UNDERSIZE = 0.01  # diameters
_HUE_SHIFT, _COLOUR_FIT = 0.2, 0.35  # in log units; and as a share of what the model's contrast allows
_DEPTH_MISS, _GAP_SPREAD = 0.15, 0.04  # of the samples; and in diameters
_DOUBT_PRIOR = 0.5  # the factor on the odds of an attempt, for each input that it distrusts
_BEFORE = 0.1  # diameters by which distrusted depth may lie before the model
_APART = 0.1  # diameters between two poses of which only one can be right
_REACH = 0.2  # diameters around a pose, in which its object is masked anew


def merit(found: Sighting) -> float:
    """The odds by which attempts are compared. The inputs as they were given have the benefit of the doubt."""
    odds, aside = found.probability / max(1 - found.probability, 1e-6), found.model.set_aside
    doubts = found.evidence.tightened + bool(aside & (Cue.COLOUR | Cue.CHANNEL_ORDER)) + (Cue.DEPTH in aside)
    if Cue.DEPTH in aside and found["gap"] < -_BEFORE:  # a sensor sees into a clear object, and never short of it
        return 0.0
    return odds * _DOUBT_PRIOR**doubts


def best_attempt(model: Prepared, evidence: Evidence, fit: Fit = best_of_all) -> Sighting:
    """An attempt that ends in another pose competes with the best one."""
    best, *others = sorted(attempts(model, evidence, fit), key=merit, reverse=True)
    poses = [best.evidence.crop.unit_poses(other.T_cam_obj, model)[None] for other in others]
    against = [
        merit(other) for other, pose in zip(others, poses, strict=True) if separations(model, pose, best.pose) > _APART
    ]
    return best.at_most(merit(best) / (merit(best) + against[0])) if against and against[0] > 0 else best


def attempts(model: Prepared, evidence: Evidence, fit: Fit = best_of_all) -> Iterator[Sighting]:
    """Each doubt starts from the best attempt so far, so several cues can be set aside together."""
    yield (best := fit(setting_aside(model, absent_from(evidence.crop.frame)), evidence))
    for doubt in (_loose_mask, _other_colours, _false_depth, _foreign_parts):
        if best.chance >= _SETTLED:
            return
        for cues, other in list(doubt(best, evidence)):
            # Depth that is too poor to measure by still tells which way a silhouette leans.
            proposes = fit is best_of_all and Cue.DEPTH in cues
            chosen = partial(best_near, proposal=best) if proposes else fit
            yield (found := chosen(setting_aside(model, cues), other))
            best = max(best, found, key=merit)


Doubts = Iterator[tuple[Cue, Evidence]]


def _overflows(found: Sighting) -> bool:
    return found["uncovered"] > _UNCOVERED or found["oversize"] < -_UNDERSIZE


def _loose_mask(best: Sighting, given: Evidence) -> Doubts:
    if _overflows(best) and (tight := tightened(given)) is not None:
        yield best.model.set_aside, tight


def _other_colours(best: Sighting, given: Evidence) -> Doubts:
    """A model that was built from the camera's own images has the right colours."""
    model = best.model
    if model.coloured and not model.guessed:
        if best["hue_shift"] > _HUE_SHIFT and Cue.HUE not in model.set_aside and _looks_swapped(best):
            yield Cue.CHANNEL_ORDER, best.evidence
        if best["hue_shift"] > _HUE_SHIFT or best["colour_fit"] < _COLOUR_FIT * best["contrast"]:
            yield Cue.COLOUR, best.evidence


def _looks_swapped(best: Sighting) -> bool:
    swapped = judge(setting_aside(best.model, Cue.CHANNEL_ORDER), best.evidence, best.T_cam_obj)
    return bool(swapped.measures[0, HUE_SHIFT] < best["hue_shift"] / 2)


def _false_depth(best: Sighting, given: Evidence) -> Doubts:
    if not best.model.guessed and (best["depth_miss"] > _DEPTH_MISS or best["gap_spread"] > _GAP_SPREAD):
        yield best.model.set_aside | Cue.DEPTH, best.evidence.without_depth()


def _foreign_parts(best: Sighting, given: Evidence) -> Doubts:
    """A neighbour or a hand in the mask: mask anew, by the colours and depth of what the pose explains."""
    if best.evidence.tightened or _overflows(best):
        model, crop = best.model, given.crop
        palette = palette_of(model, best.evidence, best.pose)
        own = segment(model, crop, expect(model, crop, best.pose), palette, _REACH, ~given.mask)
        if own.area > np.count_nonzero(best.evidence.mask) / 4:
            yield model.set_aside, replace(given, crop=own.crop, mask=own.mask, tightened=True)
