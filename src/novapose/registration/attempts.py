"""Fitting a model with every input trusted, and again with a tighter mask or without a cue that disagrees."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from novapose.model.cues import Cue, absent_from
from novapose.model.prepared import PreparedModel
from novapose.model.recolour import setting_aside
from novapose.registration.compare import HUE_SHIFT
from novapose.registration.competitors import best_near, best_of_all
from novapose.registration.confidence.result import PoseResult
from novapose.registration.hypotheses import separations
from novapose.registration.search import score_pose
from novapose.registration.thresholds import ATTEMPTS, COMPARISON
from novapose.segmentation.evidence import Evidence
from novapose.segmentation.histograms import ColourHistograms
from novapose.segmentation.near_pose import own_and_around, segment_near
from novapose.segmentation.silhouette import Silhouette
from novapose.segmentation.tighten import tightened

FitPose = Callable[[PreparedModel, Evidence], PoseResult]
Retries = Iterator[tuple[Cue, Evidence]]  # the cues to set aside in another attempt, and its evidence


def best_attempt(model: PreparedModel, evidence: Evidence, fit: FitPose = best_of_all) -> PoseResult:
    """An attempt that ends in another pose competes with the best one."""
    best, *others = sorted(attempts(model, evidence, fit), key=attempt_odds, reverse=True)
    for other in others:
        pose = model.pose_in(best.evidence.crop, other.T_cam_obj)
        if attempt_odds(other) > 0 and separations(model, pose[None], best.pose)[0] > ATTEMPTS.apart:
            return best.at_most(attempt_odds(best) / (attempt_odds(best) + attempt_odds(other)))
    return best


def attempt_odds(found: PoseResult) -> float:
    """The odds by which attempts are compared. The inputs as they were given have the benefit of the doubt."""
    aside = found.model.set_aside
    if Cue.DEPTH in aside and found["gap"] < -ATTEMPTS.sensed_in_front:
        return 0.0
    # To trust colours that are plainly not the object's is as doubtful as to set them aside.
    other_colours = bool(aside & (Cue.COLOUR | Cue.CHANNEL_ORDER)) or found["hue_shift"] >= COMPARISON.most_hue_shift
    doubts = found.evidence.resegmented + other_colours + (Cue.DEPTH in aside)
    return found.probability / max(1 - found.probability, 1e-6) * ATTEMPTS.doubt_prior**doubts


def attempts(model: PreparedModel, evidence: Evidence, fit: FitPose = best_of_all) -> Iterator[PoseResult]:
    """Each retry starts from the best attempt so far, so several cues can be set aside together."""
    best = fit(setting_aside(model, absent_from(evidence.crop.frame)), evidence)
    yield best
    for retry in (_loose_mask, _other_colours, _false_depth, _foreign_parts):
        if best.fit_probability >= ATTEMPTS.settled:
            return
        for cues, other in list(retry(best, evidence)):
            # Depth that is too poor to measure by still tells which way a silhouette leans.
            proposes = fit is best_of_all and Cue.DEPTH in cues
            chosen = partial(best_near, proposal=best) if proposes else fit
            found = chosen(setting_aside(model, cues), other)
            yield found
            best = max(best, found, key=attempt_odds)


def _mask_overflows(found: PoseResult) -> bool:
    return found["uncovered"] > ATTEMPTS.uncovered or found["oversize"] < -ATTEMPTS.undersize


def _loose_mask(best: PoseResult, given: Evidence) -> Retries:
    if _mask_overflows(best) and (tight := tightened(given)) is not None:
        yield best.model.set_aside, tight


def _other_colours(best: PoseResult, given: Evidence) -> Retries:
    """A model that was built from the camera's own images has the right colours."""
    model = best.model
    if model.coloured and not model.guessed:
        other_hue = best["hue_shift"] > ATTEMPTS.hue_shift
        if other_hue and Cue.HUE not in model.set_aside and _looks_swapped(best):
            yield Cue.CHANNEL_ORDER, best.evidence
        if other_hue or best["colour_fit"] < ATTEMPTS.colour_fit * best["contrast"]:
            yield Cue.COLOUR, best.evidence


def _looks_swapped(best: PoseResult) -> bool:
    swapped = score_pose(setting_aside(best.model, Cue.CHANNEL_ORDER), best.evidence, best.T_cam_obj)
    return bool(swapped.measures[0, HUE_SHIFT] < best["hue_shift"] / 2)


def _false_depth(best: PoseResult, given: Evidence) -> Retries:
    disagrees = best["depth_miss"] > ATTEMPTS.depth_miss or best["gap_spread"] > ATTEMPTS.gap_spread
    if disagrees and not best.model.guessed:
        yield best.model.set_aside | Cue.DEPTH, best.evidence.without_depth()


def _foreign_parts(best: PoseResult, given: Evidence) -> Retries:
    """A neighbour or a hand in the mask: mask anew, by the colours and depth of what the pose explains."""
    if best.evidence.resegmented or _mask_overflows(best):
        model, crop = best.model, given.crop
        histograms = ColourHistograms.of(*own_and_around(model, best.evidence, best.pose))
        expected = Silhouette.of(model, crop, best.pose)
        own = segment_near(model, crop, expected, histograms, ATTEMPTS.mask_reach, ~given.mask)
        if own.area > ATTEMPTS.least_kept * np.count_nonzero(best.evidence.mask):
            yield model.set_aside, replace(given, crop=own.crop, mask=own.mask, resegmented=True)
