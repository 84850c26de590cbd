"""The result of registration and tracking."""

from dataclasses import dataclass, field
from enum import StrEnum

from novapose.core.arrays import Array
from novapose.core.symmetry import Symmetry
from novapose.model.prepared import PreparedModel
from novapose.registration.confidence.covariance import in_camera, spread
from novapose.registration.confidence.features import Origin, is_off_size
from novapose.registration.confidence.result import Margins, PoseResult
from novapose.registration.confidence.thresholds import SETTING, STATUSES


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


def no_pose(model: PreparedModel | None, status: Status, reason: str) -> Estimate:
    return Estimate(None, 0.0, status, None, Symmetry() if model is None else model.object_symmetry, reason)


def is_hopeless(found: PoseResult) -> bool:
    return not found.fit_probability >= (STATUSES.hopeless_guess if found.model.guessed else STATUSES.hopeless)


def estimate_of(found: PoseResult, T_cam_obj: Array | None = None) -> Estimate:
    """What the user gets of a result. `T_cam_obj` stands in for its pose: a symmetric or a smoothed one."""
    model = found.model
    T_cam_obj = found.T_cam_obj if T_cam_obj is None else T_cam_obj
    if is_hopeless(found):
        return no_pose(model, Status.LOST, _misfit(found) or "no pose of the model fits what the mask shows")
    status = Status.OK if found.is_ok else Status.AMBIGUOUS
    reason = "" if found.is_ok else _doubt(found)
    covariance = in_camera(model, found.covariance, found.pose, found.evidence.crop.R_crop_cam, T_cam_obj)
    return Estimate(T_cam_obj.copy(), found.confidence, status, covariance, model.object_symmetry, reason)


def _misfit(found: PoseResult) -> str:
    """What plainly contradicts a pose, if anything does."""
    if found.model.guessed or found["depth_share"] == 0:
        return ""
    if is_off_size(found.features) and found.origin is Origin.MASK:
        return (
            f"at this depth the mask is {'smaller' if found['oversize'] > 0 else 'larger'} than the model; "
            "the mask is off, or the focal length, the depth's scale or the mesh's size is wrong"
        )
    return "the model fits only by sinking into the surface around it" if found["sunk"] > SETTING.resting else ""


def _doubt(found: PoseResult) -> str:
    if found.against(Margins()).at_most(1.0).is_ok:
        return "another pose fits as well"
    if found["depth_aside"] and found.fit_probability >= STATUSES.likely_fit:
        return "the depth contradicts the silhouette; the object is clear, or the focal length or depth scale is wrong"
    if found.fit_probability >= STATUSES.likely_fit and spread(found.covariance) > STATUSES.wide_spread:
        if found["depth_share"] == 0:
            return "with no depth on the object, its distance is uncertain"
        if found["guessed"] > STATUSES.mostly_guessed:
            return "the pose rests on surface that was guessed"
    return _misfit(found) or "the fit is too poor to rule out other poses"
