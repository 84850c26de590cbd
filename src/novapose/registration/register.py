"""A pose from one frame and a mask, with no guess to start from."""

from numpy.typing import ArrayLike

from novapose.core.frame import Frame
from novapose.model.prepared import HasPrepared
from novapose.registration.attempts import best_attempt
from novapose.registration.confidence.result import PoseResult
from novapose.registration.estimate import Estimate, Status, estimate_of, no_pose
from novapose.segmentation.evidence import UnusableMask, gather_evidence


def register(model: HasPrepared, frame: Frame, mask: ArrayLike) -> Estimate:
    """Estimate the pose of the object whose visible pixels are nonzero in the H×W mask.

    Without depth the pose comes from the mask and the colours. An empty or tiny mask gives the status `invalid`.

    Raises:
        InputError: if the mask's size is not the frame's.
    """
    return register_with_result(model, frame, mask)[0]


def register_with_result(model: HasPrepared, frame: Frame, mask: ArrayLike) -> tuple[Estimate, PoseResult | None]:
    """The estimate, and what it rests on."""
    prepared = model.prepared
    try:
        evidence = gather_evidence(frame, mask, prepared.diameter)
    except UnusableMask as error:
        return no_pose(prepared, Status.INVALID, str(error)), None
    found = best_attempt(prepared, evidence)
    return estimate_of(found), found
