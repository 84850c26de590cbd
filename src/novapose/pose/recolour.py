"""A model in the colours that the image should show once some cues are set aside."""

from dataclasses import replace

import numpy as np

from novapose.geometry.arrays import Array
from novapose.pose.appearance import appearance, rgb_of
from novapose.pose.cues import COLOUR_CUES, Cue
from novapose.pose.field import COLOUR, Field
from novapose.pose.prepared import Prepared

_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def setting_aside(model: Prepared, cues: Cue) -> Prepared:
    """From a model in its own colours."""
    cues = cues if model.coloured else cues & ~COLOUR_CUES
    if not cues & COLOUR_CUES:
        return model if cues == model.set_aside else replace(model, set_aside=cues)
    key = ("recoloured", cues & COLOUR_CUES)
    if key not in model.memo:
        model.memo[key] = _recoloured_field(model.fine, cues), _recoloured_field(model.coarse, cues)
    fine, coarse = model.memo[key]
    return replace(model, fine=fine, coarse=coarse, coloured=Cue.COLOUR not in cues, set_aside=cues)


def _recoloured_field(field: Field, cues: Cue) -> Field:
    surfels = field.surfels.copy()
    surfels[:, COLOUR : COLOUR + 3] = appearance(_as_shown(rgb_of(surfels[:, COLOUR : COLOUR + 3]), cues))
    return field._replace(surfels=surfels)


def _as_shown(rgb: Array, cues: Cue) -> Array:
    if Cue.COLOUR in cues:
        return np.full_like(rgb, 128)
    if Cue.HUE in cues:
        return np.repeat((rgb @ _LUMINANCE)[:, None], 3, axis=1)
    return np.ascontiguousarray(rgb[:, ::-1])
