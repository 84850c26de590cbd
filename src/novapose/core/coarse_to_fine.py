"""The one coarse-to-fine search: refine many rough hypotheses, then fewer and finer ones.

A hypothesis is a row of an array: a pose, a plane of symmetry, a warp. Each user says how to refine and score them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from novapose.core.arrays import Array
from novapose.core.jit import kernel

POINT_SPREAD = 0.2  # diameters; how far a typical object's points lie from its centre along each axis


class Round(NamedTuple):
    most: int  # hypotheses that enter
    margin: float  # how far behind the best score one may be and still enter
    stage: Any  # the settings of this round's refinement


class Scored(NamedTuple):
    hypotheses: Array
    scores: Array


# Like `Scored`, or a named tuple that has more arrays after those two, each with a row for each hypothesis.
Ranked = TypeVar("Ranked", bound=tuple[Array, ...])


def coarse_to_fine(
    start: tuple[Array, ...],
    rounds: Sequence[Round],
    refine: Callable[[Array, Any], Ranked],
    coordinates: Callable[[Array], Array],
    gap: float,
) -> list[Ranked]:
    """Beam search with non-maximum suppression. Returns the result of each round, best first.

    Args:
        start: hypotheses and their scores.
        refine: improves and scores the hypotheses that enter a round, with that round's `stage`.
        coordinates: places N hypotheses in a Euclidean space, as N×D. Those within `gap` enter a round as one.
    """
    hypotheses, scores = start[:2]
    history = []
    for most, margin, stage in rounds:
        entering = distinct(coordinates(hypotheses), scores, most, gap)
        entering = entering[scores[entering] >= scores[entering[0]] - margin]
        history.append(best_first(refine(hypotheses[entering], stage)))
        hypotheses, scores = history[-1][:2]
    return history


def rows_of(ranked: Ranked, index: Array | slice) -> Ranked:
    return type(ranked)(*(part[index] for part in ranked))


def best_first(ranked: Ranked) -> Ranked:
    return rows_of(ranked, np.argsort(-ranked[1], kind="stable"))


def distinct(coordinates: Array, scores: Array, most: int, gap: float) -> Array:
    """Non-maximum suppression: indices of N×D points, best first, without any that lie within `gap` of a better one."""
    kept = np.empty(most, np.int64)
    count = _suppress(np.ascontiguousarray(coordinates, float), np.argsort(-scores, kind="stable"), gap, kept)
    return kept[:count]


@kernel
def _suppress(coordinates: Array, order: Array, gap: float, kept: Array) -> int:
    count = 0
    for index in order:
        repeated = False
        for other in kept[:count]:
            square = 0.0
            for axis in range(coordinates.shape[1]):
                square += (coordinates[index, axis] - coordinates[other, axis]) ** 2
            if square < gap * gap:
                repeated = True
                break
        if not repeated:
            kept[count] = index
            count += 1
            if count == len(kept):
                break
    return count


def pose_coordinates(poses: Array) -> Array:
    """Of …×3×4 poses in diameters. Their distance is about how far apart the poses put an object's points."""
    return (poses * (POINT_SPREAD, POINT_SPREAD, POINT_SPREAD, 1)).reshape(*poses.shape[:-2], 12)


def flattened(matrices: Array) -> Array:
    """Coordinates for hypotheses that are matrices."""
    return matrices.reshape(len(matrices), -1)


def rotation_gap(angle: float) -> float:
    """The distance between two rotation matrices, once `flattened`, that are so many radians apart."""
    return math.sqrt(8) * math.sin(angle / 2)


class RandomSearch(NamedTuple):
    """A refinement for scores that have no gradient: random local search with a shrinking step."""

    steps: int
    tries: int  # around each hypothesis, in each step
    shrink: float  # the factor on the spread from one step to the next
    spreads: tuple[float, ...]  # the first standard deviation of each parameter of a move

    def refine(
        self, hypotheses: Array, move: Callable[[Array, Array], Array], score: Callable[[Array], Array]
    ) -> Scored:
        """`move` applies each of M rows of parameters to each of N hypotheses, and returns N×M of them."""
        rng = np.random.default_rng(0)
        for step in range(self.steps):
            moves = rng.normal(size=(self.tries, len(self.spreads))) * self.shrink**step * self.spreads
            moves[0] = 0  # so that no step makes a hypothesis worse
            tried = move(hypotheses, moves)
            scores = score(np.concatenate(tried)).reshape(-1, self.tries)
            hypotheses = tried[np.arange(len(tried)), scores.argmax(axis=1)]
        return Scored(hypotheses, scores.max(axis=1))
