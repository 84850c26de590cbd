"""Finding a known mesh at a click or in a box, where what stands out there may be a table, a bin or a pile."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.depth import depth_around
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.detection.thresholds import POINTING
from novapose.model.prepared import PreparedModel
from novapose.registration.attempts import best_attempt
from novapose.segmentation.evidence import Evidence, gather_evidence
from novapose.segmentation.tighten import tightened


def mask_at(
    models: Sequence[PreparedModel],
    frame: Frame,
    picked: Array | None,
    click: Sequence[float] | None,
    box: Sequence[float] | None,
) -> Array | None:
    """The mask that one of the models fits best: `picked`, or one cut out by colour and depth. Else `picked`."""
    mask = picked
    most = POINTING.found if picked is None else POINTING.overrules
    with suppress(InputError):  # a picked mask that is unusable
        if picked is not None:
            fits = [best_attempt(model, gather_evidence(frame, picked, model.diameter)) for model in models]
            most = max([most, *(POINTING.better * found.fit_probability for found in fits)])
    if most >= 1:
        return mask
    cut_outs = ((model, evidence) for model in models for evidence in _cut_outs(model, frame, click, box))
    for model, evidence in cut_outs:
        found = best_attempt(model, evidence)
        if found.fit_probability > most:
            most = found.fit_probability
            mask = found.evidence.crop.pasted(found.evidence.mask)
        if found.fit_probability > POINTING.certain:
            break
    return mask


def _cut_outs(
    model: PreparedModel, frame: Frame, click: Sequence[float] | None, box: Sequence[float] | None
) -> Iterator[Evidence]:
    blank = np.zeros(frame.shape, np.uint8)
    with suppress(InputError):  # a region that fills the frame, or has too few pixels
        if box is not None:
            left, top, right, bottom = map(round, box)
            yield gather_evidence(
                frame, cv2.rectangle(blank.copy(), (left, top), (right, bottom), 1, -1), model.diameter
            )
        if click is not None and (across := _pixels_across(model, frame, click)):
            middle = (round(click[0]), round(click[1]))
            seed = cv2.circle(blank.copy(), middle, max(round(POINTING.seed * across), 2), 1, -1)
            for reach in POINTING.reaches:
                region = gather_evidence(frame, cv2.circle(blank.copy(), middle, round(reach * across), 1, -1))
                if (tight := tightened(region, region.crop.cut(seed))) is not None:
                    yield gather_evidence(frame, tight.crop.pasted(tight.mask), model.diameter)


def _pixels_across(model: PreparedModel, frame: Frame, click: Sequence[float]) -> float:
    """Of the model, at the distance of the clicked point; 0 if that is unknown."""
    distance = None if frame.depth is None else depth_around(frame.depth, click, POINTING.depth_reach)
    return 0.0 if distance is None else model.diameter * frame.K[0, 0] / distance
