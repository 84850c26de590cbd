"""Other poses that may fit a tracked object as well as the one that was followed."""

from collections.abc import Sequence

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.transforms import transform
from novapose.pose.estimate import lead_of, tie
from novapose.pose.follow import Sighting, evidence_at, follow_near
from novapose.pose.palette import Palette
from novapose.pose.prepared import Prepared
from novapose.pose.tournament import MIDDLE, ROUNDS, Round, play, search

_TURNS = np.radians([0, -35, 35])
_PROBE = Round(len(_TURNS), np.inf, MIDDLE._replace(widths=MIDDLE.widths[1:]))
_BETTER = 1.5  # ties by which another pose must outscore the followed one to take its place
_REACH = 0.3  # diameters around the followed pose in which a part may show that it does not explain


def lead_nearby(model: Prepared, found: Sighting) -> float:
    """Over the poses that are turned the way that the frame fixes least. A mug whose handle is hidden has none."""
    upper = found.ranking.information[0]
    information = upper + np.triu(upper, 1).T + 1e-6 * np.eye(6)
    shifts = -np.linalg.solve(information[3:, 3:], information[3:, :3])  # that best make up for each turn
    axis = np.linalg.eigh(information[:3, :3] + information[:3, 3:] @ shifts)[1][:, 0]
    pivot, turns = np.cross(axis, shifts @ axis), np.array([cv2.Rodrigues(axis * angle)[0] for angle in _TURNS])
    poses = found.ranking.poses[0] @ transform(turns, pivot - turns @ pivot)
    history = play(model, found.evidence.pixels(model), poses, np.zeros(len(poses)), [_PROBE])
    return lead_of(model, history, found.ranking.poses[0])


def reviewed(model: Prepared, found: Sighting, palette: Palette, others: Sequence[Array]) -> tuple[Sighting, float]:
    """Search all poses. Returns the followed one, unless another is clearly better, and its lead over the rest."""
    frame = found.evidence.crop.frame
    evidence = evidence_at(model, frame, palette, found.T_cam_obj, _REACH, others) or found.evidence
    own, rough = evidence.crop.unit_poses(found.T_cam_obj[None], model), search(model, evidence, ROUNDS[:2])[-1]
    poses, scores = np.concatenate([own, rough.poses]), np.append(rough.scores[0] + 1e-6, rough.scores)
    history = play(model, evidence.pixels(model), poses, scores, ROUNDS[2:])
    lead, best = lead_of(model, history, own[0]), history[-1].poses[0]
    if lead < -_BETTER * tie(model):
        better = follow_near(model, frame, palette, [evidence.crop.T_cam_obj(best, model)], others)
        if better is not None and better.score > found.score:
            return better, lead_of(model, history, best)
    return found, lead
