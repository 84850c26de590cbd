"""Finding a known mesh at a click or in a box, where what stands out there may be a table, a bin or a pile."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.pose.attempts import best_attempt
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import Prepared
from novapose.pose.register import gather_evidence
from novapose.pose.tighten import tightened

_REACHES = (0.8, 0.6, 1.0)  # diameters around a click in which its object is looked for
_SEED = 0.05  # diameters around a click that are taken to show the object
_DEPTH_WINDOW = 12  # pixels around a click that give its distance
_LEAST_CHANCE, _TO_OVERRULE, _CERTAIN = 0.15, 0.5, 0.9  # chances; the second is to stand in for a picked mask
_BETTER = 2.0  # how many times likelier than in the picked mask the mesh must be in another


def mask_at(
    models: Sequence[Prepared],
    frame: Frame,
    picked: Array | None,
    click: Sequence[float] | None,
    box: Sequence[float] | None,
) -> Array | None:
    """The mask that one of the models fits best: `picked`, or one cut out by colour and depth. Else `picked`."""
    most, mask = _LEAST_CHANCE if picked is None else _TO_OVERRULE, picked
    with suppress(InputError):  # a picked mask that is unusable
        if picked is not None:
            fits = [best_attempt(model, gather_evidence(frame, picked, model.diameter)) for model in models]
            most = max([most, *(_BETTER * found.chance for found in fits)])
    if most >= 1:
        return mask
    cut_outs = ((model, evidence) for model in models for evidence in _cut_outs(model, frame, click, box))
    for model, evidence in cut_outs:
        found = best_attempt(model, evidence)
        if found.chance > most:
            most, mask = found.chance, found.evidence.crop.pasted(found.evidence.mask)
        if found.chance > _CERTAIN:
            break
    return mask


def _cut_outs(
    model: Prepared, frame: Frame, click: Sequence[float] | None, box: Sequence[float] | None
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
            seed = cv2.circle(blank.copy(), middle, max(round(_SEED * across), 2), 1, -1)
            for reach in _REACHES:
                region = gather_evidence(frame, cv2.circle(blank.copy(), middle, round(reach * across), 1, -1))
                if (tight := tightened(region, region.crop.cut(seed))) is not None:
                    yield gather_evidence(frame, tight.crop.pasted(tight.mask), model.diameter)


def _pixels_across(model: Prepared, frame: Frame, click: Sequence[float]) -> float:
    """Of the model, at the distance of the clicked point; 0 if that is unknown."""
    if frame.depth is None:
        return 0.0
    column, row = (max(round(at) - _DEPTH_WINDOW, 0) for at in click)
    depths = frame.depth[row : row + 2 * _DEPTH_WINDOW, column : column + 2 * _DEPTH_WINDOW]
    depths = depths[(depths > 0) & (depths < np.inf)]
    return float(model.diameter * frame.K[0, 0] / np.median(depths)) if len(depths) else 0.0
