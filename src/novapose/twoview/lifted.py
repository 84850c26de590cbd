"""Two-side matching with no diffusion: each photo is lifted to a rounded solid, which is turned to the other's view.

A point of one solid, at each depth that it may have, lands on a stretch of its epipolar line in the other photo.
A rotation is likely when those stretches lie in the mask and, where the point would be visible, look like it.
Cameras are taken as distant, and lengths are in cells of the descriptors' grid.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from novapose._jit import kernel
from novapose._threads import share
from novapose.geometry.arrays import Array
from novapose.geometry.transforms import rotation, rotation_angle, sphere_directions, unit
from novapose.pose.score import logistic
from novapose.pose.solver import F
from novapose.twoview.balloon import POINTS, TURNS, Balloon
from novapose.twoview.descriptors import GRID

_SHARPNESS = 0.15  # the squared distance between descriptors that makes a match e times less likely
_SLACK = 3.5  # the standard deviation of a point's depth about its solid
_TRUSTED = 0.6  # the chance that a point in plain view looks the same in both photos
_FACING = (-0.2, 0.4)  # the cosines between which a point comes into view
_HIDDEN = 1.2  # the odds of a hidden point, against 1 for an average match; it offsets the pull of small turns
_FORGIVEN = 0.6  # the power to which a stretch's share in the mask is divided out
_OUTLIER = 0.15  # the least odds of any point
_INDEPENDENT = 25.0  # as how many measurements all the points count
_MIRROR_COST = 6.0  # in log odds
_MIRROR_TRUST = 0.45  # the most confidence in a turn that rests on the mirrored guess
_EVEN = 13.3  # the evidence at which the confidence is a half
# Wings and legs may point to the camera or away, and so a turn be reversed. Each cell of thickness that a solid
# lacks costs this much evidence.
_PLUMP, _THIN_COST = 3.2, 8.0
_RIVAL = np.radians(35)
_MODES, _TRIES = 8, 24
_DEPTHS = np.linspace(-2, 2, 9)


def _odds(source: Balloon, target: Balloon) -> Array:
    """TURNS×POINTS×(cells + 2): how much more a point looks like each cell than like the average one."""
    own, other = source.turned.reshape(TURNS * POINTS, -1), target.dense
    logits = own @ (other.T * F(2 / _SHARPNESS)) - np.einsum("ij,ij->i", other, other) / F(_SHARPNESS)
    logits -= logits.max(axis=1, keepdims=True)
    spread = np.exp(logits, out=logits)
    odds = np.ones((len(own), len(other) + 2), F)
    odds[:, :-2] = spread / spread.mean(axis=1, keepdims=True)
    return odds.reshape(TURNS, POINTS, -1)


@kernel
def _likelihoods(
    points: Array,
    odds: Array,
    index: Array,
    maps: Array,
    offsets: Array,
    weights: Array,
    out: Array,
    first: int,
    step: int,
) -> None:
    """`maps` is N×3×4: its first two rows give a point's cell, and its last the other camera's axis and the turn."""
    empty = odds.shape[2] - 2
    for h in range(first, len(maps), step):
        m, total = maps[h], 0.0
        table = odds[np.uint32(m[2, 3])]
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            u, v = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3], m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]
            facing = -(m[2, 0] * points[i, 3] + m[2, 1] * points[i, 4] + m[2, 2] * points[i, 5])
            visible = min(max((facing - F(_FACING[0])) * F(1 / (_FACING[1] - _FACING[0])), F(0)), F(1)) * F(_TRUSTED)
            inside = alike = F(0)
            for k in range(len(offsets)):
                column = np.uint32(min(max(u + m[0, 2] * offsets[k], F(0)), F(GRID - 1)))
                cell = index[np.uint32(min(max(v + m[1, 2] * offsets[k], F(0)), F(GRID - 1))), column]
                weight = weights[k] * F(cell != empty)
                inside, alike = inside + weight, alike + weight * table[i, cell]
            total += math.log(
                _OUTLIER + (visible * alike + (1 - visible) * _HIDDEN * inside) / max(inside, F(0.02)) ** _FORGIVEN
            )
        out[h] = total / len(points)


class Mode(NamedTuple):
    R: Array  # from the reference cutout's camera to the query's
    scale: float  # of the object in the query's cutout, against the reference's
    odds: float


class Guesses(NamedTuple):
    """N×3×3 rotations between the cutouts' cameras, with the log scale and the shift of the query's image."""

    R: Array
    placing: Array  # N×3

    def pick(self, index: Array) -> "Guesses":
        return Guesses(self.R[index], self.placing[index])


def _upright_odds(R: Array) -> Array:
    """Log odds that photos differ by these rotations: most are taken upright, and from a little above."""
    tilts = np.radians(np.linspace(-50, 85, 19))
    ups = np.column_stack([0 * tilts, -np.cos(tilts), -np.sin(tilts)])
    chances, there = np.exp(-(((tilts - 0.35) / 0.55) ** 2) / 2), R @ ups.T
    tilt = np.arctan2(-there[:, 2], -there[:, 1])
    return np.log(
        0.01 + np.exp(-((there[:, 0] / 0.15) ** 2) / 2 - ((tilt - 0.35) / 0.55) ** 2 / 2) @ chances / chances.sum()
    )


@dataclass(frozen=True, eq=False)
class _Pair:
    reference: Balloon
    query: Balloon

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        return _odds(self.reference, self.query), _odds(self.query, self.reference)

    def placed(self, R: Array) -> Guesses:
        """Both silhouettes reach equally far along the axis of the turn, and the solids' centres meet."""
        axis = unit(np.column_stack([-R[:, 2, 1], R[:, 2, 0], np.zeros(len(R))]) + np.array([0, 1e-9, 0]))
        own, other = axis[:, :2], np.einsum("nij,nj->ni", R, axis)[:, :2]
        a, b = own @ self.reference.outline.T, other @ self.query.outline.T
        scale = (np.ptp(b, axis=1) + 1) / (np.ptp(a, axis=1) + 1)
        shift = self.query.centre - scale[:, None] * (R[:, :2, :2] @ self.reference.centre)
        across = (b.min(axis=1) + b.max(axis=1) - scale * (a.min(axis=1) + a.max(axis=1))) / 2
        return Guesses(
            R, np.column_stack([np.log(scale), shift + other * (across - np.einsum("ni,ni->n", shift, other))[:, None]])
        )

    def score(self, guesses: Guesses, every: int = 1) -> Array:
        R, scale, shift = guesses.R, np.exp(guesses.placing[:, :1]), guesses.placing[:, 1:]
        roll = np.rint(np.arctan2(R[:, 1, 0] - R[:, 0, 1], R[:, 0, 0] + R[:, 1, 1]) * TURNS / (2 * np.pi))
        # The depth of the shift puts the query solid's centre on the reference solid's middle plane.
        there = np.column_stack([shift, -scale[:, 0] * (R[:, 2, :2] @ self.reference.centre)])
        ways = (
            (R, scale, there, roll),
            (R.transpose(0, 2, 1), 1 / scale, -np.einsum("nji,nj->ni", R, there) / scale, -roll),
        )
        total, weights = np.zeros(len(R)), np.exp(-(_DEPTHS**2) / 2)
        for (turn, size, move, twist), source, target, odds in zip(
            ways, (self.reference, self.query), (self.query, self.reference), self._tables, strict=True
        ):
            maps, out = (
                np.dstack([turn, np.column_stack([move[:, :2] + GRID / 2, twist % TURNS])]).astype(F),
                np.empty(len(R)),
            )
            maps[:, :2, :3] *= size[:, None]
            arguments = (
                source.points[::every],
                odds[:, ::every],
                target.index,
                maps,
                (_DEPTHS * _SLACK).astype(F),
                (weights / weights.sum()).astype(F),
                out,
            )
            share(lambda first, step, arguments=arguments: _likelihoods(*arguments, first, step), len(R), least=50)  # type: ignore[misc]
            total += out / 2
        return total * _INDEPENDENT

    def modes(self, after: Array, widest: float) -> list[Mode]:
        """The best few distinct ones, whose lines of sight are at most `widest` radians apart, each times `after`."""
        sights, rng = sphere_directions(260), np.random.default_rng(0)
        sights = sights[sights[:, 2] > np.cos(widest)]
        tilts = rotation(unit(np.cross(sights, (0, 0, 1))) * np.arccos(sights[:, 2:]))
        guesses = self.placed(
            (rotation(np.outer(np.arange(24) * np.pi / 12, (0, 0, 1)))[:, None] @ tilts).reshape(-1, 3, 3)
        )

        def odds(tried: Guesses, every: int = 1) -> Array:
            return self.score(tried, every) + _upright_odds(tried.R @ after)

        left, kept = odds(guesses, 2), []
        for _ in range(_MODES):
            kept.append(int(left.argmax()))
            left[rotation_angle(guesses.R, guesses.R[kept[-1]]) < np.radians(28)] = -np.inf
        best = guesses.pick(np.array(kept))
        for step in range(7):
            nudges = rng.normal(size=(_TRIES, 6)) * 0.8**step * (0.12, 0.12, 0.07, 0.04, 1.2, 1.2)
            nudges[0] = 0
            tries = Guesses(
                (rotation(nudges[:, :3]) @ best.R[:, None]).reshape(-1, 3, 3),
                (best.placing[:, None] + nudges[:, 3:]).reshape(-1, 3),
            )
            scores = (
                odds(tries) - (((tries.placing - self.placed(tries.R).placing) / (0.1, 3, 3)) ** 2).sum(axis=1) / 2
            ).reshape(len(kept), -1)
            best = tries.pick(np.arange(len(kept)) * _TRIES + scores.argmax(axis=1))
        return [
            Mode(R @ after, float(np.exp(size)), float(top))
            for R, (size, *_), top in zip(*best, scores.max(axis=1), strict=True)
        ]


def match_balloons(reference: Balloon, query: Balloon, *, near: bool = False) -> tuple[Mode, float]:
    """The likeliest turn, and the chance that it is within 30°.

    Unless the views are known to be `near`, the hidden side of the reference is guessed to mirror the seen one.
    """
    modes = _Pair(reference, query).modes(np.eye(3), np.radians(40 if near else 123))
    back = [] if near else _Pair(reference.mirrored, query).modes(np.diag([-1.0, 1, -1]), np.radians(123))
    ranked = sorted(
        [*modes, *(mode._replace(odds=mode.odds - _MIRROR_COST) for mode in back)], key=lambda mode: -mode.odds
    )
    best = ranked[0]
    lead = best.odds - next((mode.odds for mode in ranked if rotation_angle(mode.R, best.R) > _RIVAL), 0)
    thin = max(_PLUMP - (reference.thickness + query.thickness) / 2, 0)
    chance = logistic(0.3 * (lead + best.odds / 4 - _THIN_COST * thin - _EVEN))
    return best, chance if any(best is mode for mode in modes) else chance * _MIRROR_TRUST
