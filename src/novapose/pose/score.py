"""From the measures of a hypothesis to its score, and to the chance that it shows the object at all."""

import math

import numpy as np

from novapose.geometry.arrays import Array
from novapose.pose import compare
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import Prepared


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

# Log odds: a logistic regression of right poses against poses fitted to other objects' masks, rounded.
_ODDS = _weights(UNCOVERED=-8, STRAY=-4, HIDDEN=-3, OUTLINE_FIT=12, COLOUR_FIT=6, PRINT_FIT=6, HUE_SHIFT=-7)
_DEPTH_ODDS = _weights(DEPTH_FIT=6, DEPTH_MISS=-5)
# Somewhere in a frame there is often a patch that a part of the model fits.
_SEARCH_ODDS = _weights(HIDDEN=-8, DEPTH_MISS=-10, STRAY=-6)
_ODDS_BIAS, _DEPTH_BIAS = -7.5, -2.5
_PALETTE_ODDS = 2.0  # a tracker's mask has the colours that it learned, which counts where the mesh has none
_GUESS_ODDS = 3.0
_TELLING_DEPTH = 0.3  # of the mask; with this much, depth counts in full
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


def plausibility(model: Prepared, evidence: Evidence, measures: Array, *, searched: bool = False) -> float:
    """The chance that the mask shows this object, about in this pose. A `searched` mask is one of our own finding."""
    odds = (
        measures @ _ODDS
        + _ODDS_BIAS
        + min(evidence.depth_share / _TELLING_DEPTH, 1) * (measures @ _DEPTH_ODDS + _DEPTH_BIAS)
    )
    odds += 0 if model.coloured or evidence.given else _PALETTE_ODDS
    return logistic(odds + searched * measures @ _SEARCH_ODDS)


def doubted(chance: float, measures: Array) -> float:
    """A chance, lowered where a pose rests on guessed surface and no floor bears it out."""
    factor = math.exp(-_GUESS_ODDS * measures[compare.GUESSED] * (1 - measures[compare.UPRIGHT]))
    return float(chance * factor / (1 - chance + chance * factor))
