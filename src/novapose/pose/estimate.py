"""The result of registration and tracking."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.symmetry import Symmetry
from novapose.geometry.transforms import cross_matrix
from novapose.pose.evidence import Evidence
from novapose.pose.hypotheses import separations
from novapose.pose.prepared import Prepared
from novapose.pose.score import doubted, logistic, plausibility
from novapose.pose.tournament import Ranking

_RIVAL_DISTANCE = 0.08  # diameters; a hypothesis this far from the winner is another pose
_TIE, _GUESS_TIE = 0.04, 0.16  # a rival whose score is within this of the winner's fits as well
_HOPELESS, _HOPELESS_GUESS = 0.02, 0.001  # below this plausibility a pose is not worth giving; a guess fits worse
_VARIANCE_FACTOR = 5.0  # errors of neighbouring pixels are alike, which the solver does not know
_BIAS_PER_METRE, _BIAS_RADIANS = 0.002, np.radians(0.5)  # calibration errors, which no number of pixels removes
_FREE_RADIANS, _FREE_LENGTH = np.pi / np.sqrt(3), 1.0  # standard deviations of what the data leaves open


class Status(StrEnum):
    OK = "ok"
    AMBIGUOUS = "ambiguous"  # another pose fits as well
    LOST = "lost"  # the object is not there, or does not fit
    INVALID = "invalid"  # the frame or the mask cannot be used


@dataclass(frozen=True, eq=False)
class Estimate:
    """A pose, and how far to trust it.

    Attributes:
        T_cam_obj: 4×4, metres. None when the status is `lost` or `invalid`.
        confidence: from 0 to 1; 0.5 and above exactly when the status is `ok`.
        status: compares equal to its text, as in `estimate.status == "ok"`.
        covariance: 6×6 of (x, y, z in metres, then a rotation vector in radians), in the camera's axes,
            for the object's origin. None where there is no pose.
        symmetry: the model's; every `T_cam_obj @ S` is as good.
        reason: in words, for any status but `ok`.
    """

    T_cam_obj: Array | None
    confidence: float
    status: Status
    covariance: Array | None = None
    symmetry: Symmetry = field(default_factory=Symmetry)
    reason: str = ""


def no_pose(model: Prepared | None, status: Status, reason: str) -> Estimate:
    return Estimate(None, 0.0, status, None, Symmetry() if model is None else model.object_symmetry, reason)


def tie(model: Prepared) -> float:
    """A pose that leads its rivals by less than this is ambiguous."""
    return _GUESS_TIE if model.guessed else _TIE


def conclude(model: Prepared, evidence: Evidence, history: Sequence[Ranking], lead: float | None = None) -> Estimate:
    """The estimate for the winner of the last round. Its `lead` is by default over the others in those rounds."""
    final = history[-1]
    chance = plausibility(model, evidence, final.measures[0])
    if not chance >= (_HOPELESS_GUESS if model.guessed else _HOPELESS):
        return no_pose(model, Status.LOST, "no pose of the model fits what the mask shows")
    T_cam_obj = evidence.crop.T_cam_obj(final.poses[0], model)
    if model.guessed and evidence.given:
        chance = doubted(chance, final.measures[0])
    lead = lead_of(model, history, final.poses[0]) if lead is None else lead
    confidence = chance * logistic(2 * (lead / tie(model) - 1))
    status, reason = Status.OK, ""
    if confidence < 0.5:
        status = Status.AMBIGUOUS
        reason = "another pose fits as well" if chance >= 0.5 else "the fit is too poor to rule out other poses"
    covariance = _covariance(model, T_cam_obj, final.information[0])
    return Estimate(T_cam_obj, confidence, status, covariance, model.object_symmetry, reason)


def lead_of(model: Prepared, history: Sequence[Ranking], pose: Array) -> float:
    """How far a pose's score is ahead of another's, in the last close round that held both; −∞ if it is in none."""
    held = False
    for ranking in history[:-3:-1]:
        rival = separations(model, ranking.poses, pose) > _RIVAL_DISTANCE
        if rival.any() and not rival.all():
            return float(ranking.scores[~rival][0] - ranking.scores[rival][0])
        held |= not rival.any()
    return np.inf if held else -np.inf


def _covariance(model: Prepared, T_cam_obj: Array, upper: Array) -> Array:
    """From the solver's step (ω, v) in the unit frame to the origin's shift and turn in the camera's axes."""
    information = (upper + np.triu(upper, 1).T) / _VARIANCE_FACTOR
    # Noise in the normals seems to fix a turn about a symmetry axis; take that out.
    for axis, offset in zip(model.symmetry.axes, model.symmetry.offsets, strict=True):
        pull = information @ (spin := np.concatenate([axis, np.cross(offset, axis)]))
        information = information - np.outer(pull, pull) / max(spin @ pull, 1e-9)
    information = information + np.diag([_FREE_RADIANS**-2] * 3 + [_FREE_LENGTH**-2] * 3)
    R, J = T_cam_obj[:3, :3], np.zeros((6, 6))
    J[:3, :3], J[:3, 3:], J[3:, :3] = R @ cross_matrix(model.centre), R * model.diameter, R
    covariance = J @ np.linalg.solve(information, J.T)
    bias = np.repeat([_BIAS_PER_METRE * np.linalg.norm(T_cam_obj[:3] @ np.append(model.centre, 1)), _BIAS_RADIANS], 3)
    return (covariance + covariance.T) / 2 + np.diag(bias**2)
