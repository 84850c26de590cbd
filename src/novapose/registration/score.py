"""From the measures of a hypothesis to its score."""

import numpy as np

from novapose.core.arrays import Array
from novapose.registration import compare
from novapose.registration.thresholds import COMPARISON

_WEIGHTS = {
    compare.DEPTH_FIT: 1.0,
    compare.DEPTH_MISS: -0.7,
    compare.UNCOVERED: -0.8,
    compare.STRAY: -0.7,
    compare.HIDDEN: -0.1,
    compare.OUTLINE_FIT: 1.0,
    compare.COLOUR_FIT: 0.6,
    compare.TEXTURE_FIT: 0.8,
    compare.HUE_SHIFT: -0.4,
    compare.GUESSED: 0.4,  # or a view of the unseen side would be given to the seen one, which can fit more closely
    compare.UPRIGHT: 0.3,
    compare.PENETRATION: -0.4,
}
_SCORE = np.array([_WEIGHTS.get(measure, 0.0) for measure in range(compare.MEASURES)])
_OF_SHAPE = [
    compare.DEPTH_FIT,
    compare.DEPTH_MISS,
    compare.UNCOVERED,
    compare.STRAY,
    compare.HIDDEN,
    compare.OUTLINE_FIT,
]


def fits_closely(measures: Array) -> bool:
    return bool(measures[compare.DEPTH_FIT] + measures[compare.OUTLINE_FIT] >= COMPARISON.close_fit)


def score(measures: Array) -> Array:
    """For ranking hypotheses of one object in one frame."""
    return measures @ _SCORE


def shape_fit(measures: Array) -> float:
    """For comparing models of one object: the score without its colours."""
    return float(measures[_OF_SHAPE] @ _SCORE[_OF_SHAPE])
