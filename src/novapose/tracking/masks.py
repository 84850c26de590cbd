"""What a mask that comes with a later frame says of a followed pose."""

from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.model.prepared import PreparedModel
from novapose.registration.attempts import best_attempt
from novapose.registration.estimate import is_hopeless
from novapose.registration.search import score_pose
from novapose.segmentation.evidence import gather_evidence
from novapose.tracking.thresholds import REVIEW


def is_overruled(model: PreparedModel, T_cam_obj: Array, frame: Frame, mask: Array) -> bool:
    """Whether a registration in the mask fits it clearly better than this followed pose does.

    A model with guessed parts is never overruled, since its seen side would win whichever side is in view.
    """
    if model.guessed:
        return False
    found = best_attempt(model, gather_evidence(frame, mask, model.diameter))
    own = score_pose(found.model, found.evidence, T_cam_obj).scores[0]
    return not is_hopeless(found) and bool(own < found.score - REVIEW.mask_margin)
