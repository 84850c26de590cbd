"""A pose from one frame and a mask, with no guess to start from."""

import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError
from novapose.geometry.frame import Frame
from novapose.pose.attempts import best_attempt
from novapose.pose.confidence import Sighting
from novapose.pose.crop import Crop, survey
from novapose.pose.estimate import Estimate, Status, conclude, no_pose
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import HasPrepared

_LEAST_PIXELS = 16  # of the frame, in a usable mask
_MOST_BORDER = 0.7  # of the frame's border; a mask with more is inverted, or has no background


class UnusableMask(InputError):
    """A mask of the right size that shows no object."""


def gather_evidence(frame: Frame, mask: ArrayLike, diameter: float | None = None) -> Evidence:
    """The crop around a mask, with room for an object of this diameter."""
    mask = frame.checked_mask(mask)
    where = survey(frame, mask)
    if where is None:
        raise UnusableMask("the mask is empty; mark the object's pixels with a nonzero value")
    if np.mean(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]) > 0) > _MOST_BORDER:
        raise UnusableMask("the mask holds the whole border of the image; make the background 0 and the object nonzero")
    crop = Crop.around(frame, where, diameter)
    evidence = Evidence(crop, crop.cut(mask))
    if min(evidence.area, evidence.area / crop.zoom**2) < _LEAST_PIXELS:
        raise UnusableMask("the mask covers too few pixels to show an object; mark all of it")
    return evidence


def register(model: HasPrepared, frame: Frame, mask: ArrayLike) -> Estimate:
    """Estimate the pose of the object whose visible pixels are nonzero in the H×W mask.

    Without depth the pose comes from the mask and the colours. An empty or tiny mask gives the status `invalid`.

    Raises:
        InputError: if the mask's size is not the frame's.
    """
    return register_and_sight(model, frame, mask)[0]


def register_and_sight(model: HasPrepared, frame: Frame, mask: ArrayLike) -> tuple[Estimate, Sighting | None]:
    """The estimate, and what it rests on."""
    prepared = model.prepared
    try:
        evidence = gather_evidence(frame, mask, prepared.diameter)
    except UnusableMask as error:
        return no_pose(prepared, Status.INVALID, str(error)), None
    found = best_attempt(prepared, evidence)
    return conclude(found), found
