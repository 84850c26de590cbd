"""A pose from a guess and no mask: mask the object around the guess, and refine from there."""

from collections.abc import Sequence

import numpy as np

from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import Round
from novapose.core.crop import CROP, Crop
from novapose.core.frame import Frame
from novapose.model.prepared import PreparedModel
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import PoseResult
from novapose.registration.images import images_of
from novapose.registration.refine import Stage
from novapose.registration.search import MIDDLE, refine_rounds, unscored
from novapose.registration.thresholds import LOCAL
from novapose.segmentation.evidence import Evidence, UnusableMask
from novapose.segmentation.histograms import ColourHistograms
from novapose.segmentation.near_pose import histograms_of_mask, segment_near, surroundings
from novapose.segmentation.silhouette import Silhouette
from novapose.segmentation.thresholds import MASK_MEASURES

APPROACH = Round(most=4, margin=np.inf, stage=MIDDLE._replace(widths=(0.1, 0.08, 0.06, 0.04)))
_SETTLE = Round(most=1, margin=0.0, stage=Stage(768, 160, widths=(0.04, 0.025, 0.02, 0.02), slack=0.0, rendered=True))


def refine_near(
    model: PreparedModel,
    frame: Frame,
    histograms: ColourHistograms,
    guesses: Sequence[Array],
    others: Sequence[Array] = (),
) -> PoseResult | None:
    """Refine from the guesses, looking around the first. `others` are the poses of other instances of the model."""
    evidence = evidence_near(model, frame, histograms, guesses[0], LOCAL.reach, others)
    if evidence is None:
        return None
    start = unscored(model.pose_in(evidence.crop, np.array(guesses)))
    history = refine_rounds(model, images_of(model, evidence), start, (APPROACH, _SETTLE))
    return PoseResult(model, evidence, history[-1], Origin.FOLLOWED)


def evidence_near(
    model: PreparedModel,
    frame: Frame,
    histograms: ColourHistograms,
    guess: Array,
    reach: float,
    others: Sequence[Array] = (),
) -> Evidence | None:
    """A mask of the object within `reach` diameters of the guess; None if too little of it shows there."""
    crop = _crop_at(model, frame, guess, reach)
    if crop is None:
        return None
    taken = np.zeros((CROP, CROP), bool)
    for other in others:
        taken |= Silhouette.at(model, crop, other).explained(crop.depth, model.diameter)
    expected = Silhouette.at(model, crop, guess)
    evidence = segment_near(model, crop, expected, histograms, reach, taken)
    least = max(LOCAL.least_found * np.count_nonzero(expected.mask), MASK_MEASURES.least_pixels)
    return evidence if evidence.area > least else None


def evidence_at_pose(model: PreparedModel, frame: Frame, T_cam_obj: Array) -> Evidence:
    """A mask around a known pose. The pose only teaches the colours, so that the mask is still a check on it."""
    if (crop := _crop_at(model, frame, T_cam_obj, LOCAL.reach)) is not None:
        drawn = Evidence(crop, Silhouette.at(model, crop, T_cam_obj).explained(crop.depth, model.diameter))
        if drawn.area >= MASK_MEASURES.least_pixels:
            evidence = evidence_near(model, frame, histograms_of_mask(drawn), T_cam_obj, LOCAL.reach)
            if evidence is not None:
                return evidence
    raise UnusableMask("the frame does not show the object at T_cam_obj; give the pose in metres, in OpenCV's axes")


def histograms_at(
    model: PreparedModel, frame: Frame, histograms: ColourHistograms, T_cam_obj: Array, reach: float = LOCAL.reach
) -> ColourHistograms:
    """The object's colours against what is now within `reach` diameters of this pose."""
    crop = _crop_at(model, frame, T_cam_obj, reach)
    if crop is None:
        return histograms
    return histograms.against(surroundings(crop, Silhouette.at(model, crop, T_cam_obj), LOCAL.surroundings_margin))


def _crop_at(model: PreparedModel, frame: Frame, T_cam_obj: Array, reach: float) -> Crop | None:
    """A crop that holds the object and `reach` diameters around it; None if that is not before the camera."""
    middle = model.centre_at(T_cam_obj)
    distance = float(np.linalg.norm(middle))
    if not middle[2] > LOCAL.least_ahead * distance:
        return None
    return Crop.towards(frame, middle, min((LOCAL.radius + reach) * model.diameter / distance, LOCAL.widest_view))
