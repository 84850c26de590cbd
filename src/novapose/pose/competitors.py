"""Other poses that may fit as well as the one that was found."""

from collections.abc import Sequence

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.transforms import transform
from novapose.pose.confidence import MOST_MARGIN, Margins, Sighting
from novapose.pose.evidence import Evidence
from novapose.pose.features import Origin
from novapose.pose.hypotheses import separations
from novapose.pose.prepared import Prepared
from novapose.pose.tournament import MIDDLE, ROUNDS, Ranking, Round, play, search

_SEPARATIONS = Margins(near=0.08, far=0.2)  # diameters from the pose, for a hypothesis to compete with it
_ABOUT_AS_WELL = 0.15  # of score
_TURNS = np.radians([0, -35, 35])
_PROBE = Round(len(_TURNS), np.inf, MIDDLE._replace(widths=MIDDLE.widths[1:]))


def score_margins(model: Prepared, history: Sequence[Ranking], pose: Array) -> Margins:
    """Each from the last round that held both the pose and a competitor. The first of several is too rough."""
    rounds = [(ranking.scores, separations(model, ranking.poses, pose)) for ranking in history[1:] or history][::-1]

    def margin(apart: float) -> float:
        for scores, distances in rounds:
            own, others = scores[distances <= _SEPARATIONS.near], scores[distances > apart]
            if len(own) and len(others):
                return float(np.clip(own[0] - others[0], -MOST_MARGIN, MOST_MARGIN))
        return MOST_MARGIN if any(distances.min() <= _SEPARATIONS.near for _, distances in rounds) else -MOST_MARGIN

    near, far = map(margin, _SEPARATIONS)
    return Margins(min(near, far), far)


def best_of_all(model: Prepared, evidence: Evidence, origin: Origin = Origin.MASK) -> Sighting:
    """Search all poses, and hold the best against the rest."""
    return winner_of(model, evidence, search(model, evidence), origin)


def winner_of(model: Prepared, evidence: Evidence, history: Sequence[Ranking], origin: Origin) -> Sighting:
    return Sighting(model, evidence, history[-1], origin, score_margins(model, history, history[-1].poses[0]))


def best_near(model: Prepared, evidence: Evidence, proposal: Sighting) -> Sighting:
    """As `best_of_all`, but of poses that fit about as well, the one that is reached from the proposal."""
    best = best_of_all(model, evidence)
    own = play(model, evidence.pixels(model), proposal.pose[None], np.zeros(1), ROUNDS[1:])[-1]
    apart, behind = separations(model, own.poses, best.pose)[0], best.score - float(own.scores[0])
    if apart <= _SEPARATIONS.near or behind > _ABOUT_AS_WELL:
        return best
    far = -behind if apart > _SEPARATIONS.far else best.margins.far - behind
    return Sighting(model, evidence, own, Origin.MASK, Margins(min(-behind, far), far))


def nearby_margins(found: Sighting) -> Margins:
    """Over the poses that are turned the way that the frame fixes least. A mug whose handle is hidden has none."""
    upper = found.ranking.information[0]
    information = upper + np.triu(upper, 1).T + 1e-6 * np.eye(6)
    shifts = -np.linalg.solve(information[3:, 3:], information[3:, :3])  # that best make up for each turn
    axis = np.linalg.eigh(information[:3, :3] + information[:3, 3:] @ shifts)[1][:, 0]
    pivot = np.cross(axis, shifts @ axis)
    turns = np.array([cv2.Rodrigues(axis * angle)[0] for angle in _TURNS])
    poses = found.pose @ transform(turns, pivot - turns @ pivot)
    history = play(found.model, found.evidence.pixels(found.model), poses, np.zeros(len(poses)), [_PROBE])
    return score_margins(found.model, history, found.pose)


def contest(model: Prepared, evidence: Evidence, T_cam_obj: Array) -> list[Ranking]:
    """Search all poses, with this one entered as a finalist."""
    own, rough = evidence.crop.unit_poses(T_cam_obj[None], model), search(model, evidence, ROUNDS[:2])
    poses = np.concatenate([own, rough[-1].poses])
    scores = np.append(rough[-1].scores[0] + 1e-6, rough[-1].scores)
    return rough + play(model, evidence.pixels(model), poses, scores, ROUNDS[2:])
