"""Competing hypotheses: other poses that may fit as well as the one that was found."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import Round, Scored
from novapose.core.transforms import transform
from novapose.model.prepared import PreparedModel
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import Margins, PoseResult
from novapose.registration.hypotheses import separations
from novapose.registration.images import images_of
from novapose.registration.refine import Ranking
from novapose.registration.search import (
    FINE_ROUNDS,
    MIDDLE,
    NEARBY_ROUNDS,
    refine_rounds,
    score_pose,
    search_all,
    search_coarsely,
    unscored,
)
from novapose.registration.thresholds import COMPETITORS
from novapose.segmentation.evidence import Evidence

_PROBE_ANGLES = np.array([0, -1, 1]) * COMPETITORS.probe
_PROBE = Round(most=len(_PROBE_ANGLES), margin=np.inf, stage=MIDDLE._replace(widths=MIDDLE.widths[1:]))


def score_margins(model: PreparedModel, history: Sequence[Ranking], pose: Array) -> Margins:
    """Each from the last round that held both the pose and a competitor. The first of several is too rough."""
    rounds = [(ranking.scores, separations(model, ranking.poses, pose)) for ranking in history[1:] or history][::-1]
    most = COMPETITORS.most_margin

    def margin(apart: float) -> float:
        for scores, distances in rounds:
            own, others = scores[distances <= COMPETITORS.near], scores[distances > apart]
            if len(own) and len(others):
                return float(np.clip(own[0] - others[0], -most, most))
        return most if any(distances.min() <= COMPETITORS.near for _, distances in rounds) else -most

    far = margin(COMPETITORS.far)
    return Margins(min(margin(COMPETITORS.near), far), far)


def best_of_all(model: PreparedModel, evidence: Evidence, origin: Origin = Origin.MASK) -> PoseResult:
    """Search all poses, and hold the best against the rest."""
    return best_of(model, evidence, search_all(model, evidence), origin)


def best_of(model: PreparedModel, evidence: Evidence, history: Sequence[Ranking], origin: Origin) -> PoseResult:
    return PoseResult(model, evidence, history[-1], origin, score_margins(model, history, history[-1].poses[0]))


def best_near(model: PreparedModel, evidence: Evidence, proposal: PoseResult) -> PoseResult:
    """As `best_of_all`, but of poses that fit about as well, the one that is reached from the proposal."""
    best = best_of_all(model, evidence)
    own = refine_rounds(model, images_of(model, evidence), unscored(proposal.pose[None]), NEARBY_ROUNDS)[-1]
    apart = separations(model, own.poses, best.pose)[0]
    behind = best.score - float(own.scores[0])
    if apart <= COMPETITORS.near or behind > COMPETITORS.about_as_well:
        return best
    far = -behind if apart > COMPETITORS.far else best.margins.far - behind
    return PoseResult(model, evidence, own, Origin.MASK, Margins(min(-behind, far), far))


def against_neighbours(found: PoseResult) -> PoseResult:
    """With its margins over the poses that are rotated about the axis that the frame constrains least.

    That axis is the weakest direction of the information on rotation, once translation is marginalised out.
    """
    upper = found.ranking.information[0]
    information = upper + np.triu(upper, 1).T + 1e-6 * np.eye(6)
    shifts = -np.linalg.solve(information[3:, 3:], information[3:, :3])  # that best make up for each rotation
    axis = np.linalg.eigh(information[:3, :3] + information[:3, 3:] @ shifts)[1][:, 0]
    pivot = np.cross(axis, shifts @ axis)
    rotations = np.array([cv2.Rodrigues(axis * angle)[0] for angle in _PROBE_ANGLES])
    poses = found.pose @ transform(rotations, pivot - rotations @ pivot)
    history = refine_rounds(found.model, images_of(found.model, found.evidence), unscored(poses), [_PROBE])
    return found.against(score_margins(found.model, history, found.pose))


def result_of_given_pose(model: PreparedModel, evidence: Evidence, T_cam_obj: Array) -> PoseResult:
    """A pose that comes from elsewhere, scored as it is and held against its neighbours."""
    return against_neighbours(PoseResult(model, evidence, score_pose(model, evidence, T_cam_obj), Origin.FOLLOWED))


def against_all(found: PoseResult, evidence: Evidence) -> tuple[PoseResult, PoseResult]:
    """Search all poses, with this one entered in the fine rounds.

    Returns the pose, trusted no more than a registration in this frame would trust it; and the best of the search.
    """
    model = found.model
    pose = model.pose_in(evidence.crop, found.T_cam_obj)
    history = search_coarsely(model, evidence)
    others = history[-1]
    start = Scored(np.concatenate([pose[None], others.poses]), np.append(others.scores[0] + 1e-6, others.scores))
    history += refine_rounds(model, images_of(model, evidence), start, FINE_ROUNDS)
    margins = min(score_margins(model, history, pose), found.margins)
    return replace(found, origin=Origin.MASK, margins=margins), best_of(model, evidence, history, Origin.MASK)
