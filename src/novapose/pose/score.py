"""From the measures of a hypothesis to its score."""

import math

import numpy as np

from novapose.geometry.arrays import Array
from novapose.pose import compare


def _weights(**named: float) -> Array:
    weights = np.zeros(compare.MEASURES)
    for name, weight in named.items():
        weights[getattr(compare, name)] = weight
    return weights


_SCORE = _weights(
    DEPTH_FIT=1.0,
    DEPTH_MISS=-0.7,
    UNCOVERED=-0.8,
    STRAY=-0.7,
    HIDDEN=-0.1,
    OUTLINE_FIT=1.0,
    COLOUR_FIT=0.6,
    PRINT_FIT=0.8,
    HUE_SHIFT=-0.4,
    GUESSED=0.4,  # or a view of the unseen side would be given to the seen one, which can fit more closely
    UPRIGHT=0.3,
    SUNK=-0.4,
)

_CLOSE_FIT = 1.64  # of depth and outline together; a scan of the object reaches it, and a generated mesh does not


def fits_closely(measures: Array) -> bool:
    return bool(measures[compare.DEPTH_FIT] + measures[compare.OUTLINE_FIT] >= _CLOSE_FIT)


def score(measures: Array) -> Array:
    """For ranking hypotheses of one object in one frame."""
    return measures @ _SCORE


def shape_fit(measures: Array) -> float:
    """For comparing models of one object: the score without its colours."""
    return float(measures[: compare.COLOUR_FIT] @ _SCORE[: compare.COLOUR_FIT])


def logistic(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)
