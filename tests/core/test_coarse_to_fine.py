"""The one search, on functions whose best points are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from novapose.core.coarse_to_fine import RandomSearch, Round, Scored, coarse_to_fine, distinct, flattened, rotation_gap
from novapose.core.transforms import rotation
from tests.scenes import vectors


@given(st.integers(0, 1000), st.floats(0, 1), st.integers(1, 30))
def test_suppression_keeps_the_best_of_each_neighbourhood(seed, gap, most):
    rng = np.random.default_rng(seed)
    points, scores = rng.uniform(size=(25, 3)), rng.normal(size=25)
    expected = []
    for index in np.argsort(-scores):
        if all(np.linalg.norm(points[index] - points[other]) >= gap for other in expected):
            expected.append(index)
    assert distinct(points, scores, most, gap).tolist() == expected[:most]


@given(vectors(1.5))
def test_the_gap_of_rotations_is_their_distance_as_points(turn):
    a, b = flattened(np.array([rotation((1, 2, 3)), rotation(turn) @ rotation((1, 2, 3))]))
    assert np.linalg.norm(a - b) == pytest.approx(rotation_gap(np.linalg.norm(turn)), abs=1e-9)


def test_a_narrow_peak_that_starts_behind_wins_unless_the_margin_drops_it():
    def score(points):
        x = points[:, 0]
        return np.maximum(1 - (x - 2) ** 2 / 50, 2 - 8 * np.abs(x - 7.2))

    def best(margin):
        def refine(points, stage):
            return stage.refine(points, lambda start, moves: start[:, None] + moves, score)

        starts = np.arange(0, 10, 0.25)[:, None] // 1  # each four times
        rounds = [Round(10, margin, RandomSearch(2, 8, 0.5, (0.2,))), Round(2, 0.5, RandomSearch(12, 8, 0.6, (0.1,)))]
        first, last = coarse_to_fine(Scored(starts, score(starts)), rounds, refine, flattened, 0.5)
        assert (np.diff(first.scores) <= 0).all() and len(last.scores) <= 2
        return last.hypotheses[0, 0]

    assert best(np.inf) == pytest.approx(7.2, abs=0.01) and best(0.1) == pytest.approx(2, abs=0.01)
