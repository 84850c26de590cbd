"""A model in the colours that the image should show once some cues are set aside."""

from dataclasses import replace

import numpy as np

from novapose.core.arrays import Array
from novapose.core.colour import log_colour, rgb_of_log_colour
from novapose.model.cues import COLOUR_CUES, Cue
from novapose.model.prepared import PreparedModel
from novapose.model.surfels import COLOUR, SurfelGrid

_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def setting_aside(model: PreparedModel, cues: Cue) -> PreparedModel:
    """From a model in its own colours."""
    cues = cues if model.coloured else cues & ~COLOUR_CUES
    if not cues & COLOUR_CUES:
        return model if cues == model.set_aside else replace(model, set_aside=cues)
    key = ("recoloured", cues & COLOUR_CUES)
    if key not in model.memo:
        model.memo[key] = _recoloured(model.fine, cues), _recoloured(model.coarse, cues)
    fine, coarse = model.memo[key]
    return replace(model, fine=fine, coarse=coarse, coloured=Cue.COLOUR not in cues, set_aside=cues)


def _recoloured(grid: SurfelGrid, cues: Cue) -> SurfelGrid:
    surfels = grid.surfels.copy()
    surfels[:, COLOUR : COLOUR + 3] = log_colour(_as_shown(rgb_of_log_colour(surfels[:, COLOUR : COLOUR + 3]), cues))
    return grid._replace(surfels=surfels)


def _as_shown(rgb: Array, cues: Cue) -> Array:
    if Cue.COLOUR in cues:
        return np.full_like(rgb, 128)
    if Cue.HUE in cues:
        return np.repeat((rgb @ _LUMINANCE)[:, None], 3, axis=1)
    return np.ascontiguousarray(rgb[:, ::-1])
