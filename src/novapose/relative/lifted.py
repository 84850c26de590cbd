"""Two-side matching with no diffusion: each photo is lifted to a rounded solid, which is rotated to the other's view.

A point of one solid, at each depth that it may have, lands on a stretch of its epipolar line in the other photo.
A rotation is likely when those stretches lie in the mask and, where the point would be visible, look like it.
Cameras are taken as distant, and lengths are in cells of the descriptors' grid.

A hypothesis is 3×4: the rotation between the cutouts' cameras, then the log scale and the shift of the query's image.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.coarse_to_fine import RandomSearch, Round, Scored, coarse_to_fine, flattened, rotation_gap
from novapose.core.jit import kernel
from novapose.core.quantities import logistic
from novapose.core.threads import share
from novapose.core.transforms import rolls_about_z, rotation, rotation_angle, sphere_directions, unit
from novapose.relative.descriptors import GRID
from novapose.relative.inflated import POINTS, ROLLS, InflatedPhoto
from novapose.relative.thresholds import LIKELIHOOD, RELATIVE_CONFIDENCE, ROTATION_SEARCH, UPRIGHT_PRIOR

_DEPTHS = np.linspace(-2, 2, 9)  # at which a point is tried, in standard deviations
_DEPTH_WEIGHTS = np.exp(-(_DEPTHS**2) / 2) / np.exp(-(_DEPTHS**2) / 2).sum()
_ELEVATIONS = np.linspace(*UPRIGHT_PRIOR.elevations, 19)
_POSES_PER_THREAD = 50
_HALF_TURN = np.diag([-1.0, 1, -1])
# Its spreads are of a rotation vector, a log scale and a shift.
_REFINEMENT = RandomSearch(steps=7, tries=24, shrink=0.8, spreads=(0.12, 0.12, 0.07, 0.04, 1.2, 1.2))


def _odds(source: InflatedPhoto, target: InflatedPhoto) -> Array:
    """ROLLS×POINTS×(cells + 2): how much more a point looks like each cell than like the average one."""
    own = source.rolled_descriptors.reshape(ROLLS * POINTS, -1)
    other = target.dense
    logits = own @ (other.T * F(2 / LIKELIHOOD.sharpness)) - np.einsum("ij,ij->i", other, other) / F(
        LIKELIHOOD.sharpness
    )
    logits -= logits.max(axis=1, keepdims=True)
    spread = np.exp(logits, out=logits)
    odds = np.ones((len(own), len(other) + 2), F)
    odds[:, :-2] = spread / spread.mean(axis=1, keepdims=True)
    return odds.reshape(ROLLS, POINTS, -1)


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
    """`maps` is N×3×4: its first two rows give a point's cell, and its last the other camera's axis and the roll."""
    empty = odds.shape[2] - 2
    for h in range(first, len(maps), step):
        m = maps[h]
        total = 0.0
        table = odds[np.uint32(m[2, 3])]
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            u = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]
            v = m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]
            facing = -(m[2, 0] * points[i, 3] + m[2, 1] * points[i, 4] + m[2, 2] * points[i, 5])
            edge_on, in_view = LIKELIHOOD.coming_into_view
            visible = min(max((facing - F(edge_on)) * F(1 / (in_view - edge_on)), F(0)), F(1)) * F(
                LIKELIHOOD.repeatable
            )
            inside = alike = F(0)
            for k in range(len(offsets)):
                column = np.uint32(min(max(u + m[0, 2] * offsets[k], F(0)), F(GRID - 1)))
                cell = index[np.uint32(min(max(v + m[1, 2] * offsets[k], F(0)), F(GRID - 1))), column]
                weight = weights[k] * F(cell != empty)
                inside, alike = inside + weight, alike + weight * table[i, cell]
            odds_of_point = visible * alike + (1 - visible) * LIKELIHOOD.hidden * inside
            total += math.log(
                LIKELIHOOD.outlier + odds_of_point / max(inside, F(LIKELIHOOD.least_inside)) ** LIKELIHOOD.forgiven
            )
        out[h] = total / len(points)


class Mode(NamedTuple):
    R: Array  # from the reference cutout's camera to the query's
    scale: float  # of the object in the query's cutout, against the reference's
    odds: float


def _upright_odds(R: Array) -> Array:
    """The log odds that two photos differ by these rotations, summed over the elevations of the first."""

    def weight(offset: Array, spread: float) -> Array:
        return np.exp(-((offset / spread) ** 2) / 2)

    prior = UPRIGHT_PRIOR
    ups = R @ np.array([0 * _ELEVATIONS, -np.cos(_ELEVATIONS), -np.sin(_ELEVATIONS)])  # in the second camera
    first = weight(_ELEVATIONS - prior.usual_elevation, prior.elevation_spread)
    second = weight(np.arctan2(-ups[:, 2], -ups[:, 1]) - prior.usual_elevation, prior.elevation_spread)
    return np.log(prior.otherwise + (weight(ups[:, 0], prior.roll_spread) * second) @ first / first.sum())


def _one_way(source: InflatedPhoto, target: InflatedPhoto, odds: Array, maps: Array, every: int) -> Array:
    """The mean log odds of one in `every` of the source's points, under each of the maps."""
    out = np.empty(len(maps))
    depths = (_DEPTHS * LIKELIHOOD.depth_error).astype(F), _DEPTH_WEIGHTS.astype(F)
    arguments = source.points[::every], odds[:, ::every], target.index, maps, *depths, out
    share(lambda first, step: _likelihoods(*arguments, first, step), len(maps), least=_POSES_PER_THREAD)
    return out


def _maps(R: Array, scale: Array, shift: Array, roll: Array) -> Array:
    """As `_likelihoods` reads them."""
    maps = np.dstack([R, np.column_stack([shift[:, :2] + GRID / 2, roll % ROLLS])]).astype(F)
    maps[:, :2, :3] *= scale[:, None]
    return maps


def _moved(hypotheses: Array, moves: Array) -> Array:
    rotations = rotation(moves[:, :3]) @ hypotheses[:, None, :, :3]
    placings = hypotheses[:, None, :, 3] + moves[:, 3:]
    return np.concatenate([rotations, placings[..., None]], axis=-1)


@dataclass(frozen=True, eq=False)
class _Pair:
    reference: InflatedPhoto
    query: InflatedPhoto

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        return _odds(self.reference, self.query), _odds(self.query, self.reference)

    def placed(self, R: Array) -> Array:
        """Hypotheses in which both silhouettes reach equally far along the axis of rotation, and the centres meet."""
        axis = unit(np.column_stack([-R[:, 2, 1], R[:, 2, 0], np.zeros(len(R))]) + np.array([0, 1e-9, 0]))
        own, other = axis[:, :2], np.einsum("nij,nj->ni", R, axis)[:, :2]
        a, b = own @ self.reference.outline.T, other @ self.query.outline.T
        scale = (np.ptp(b, axis=1) + 1) / (np.ptp(a, axis=1) + 1)
        shift = self.query.centre - scale[:, None] * (R[:, :2, :2] @ self.reference.centre)
        along_axis = (b.min(axis=1) + b.max(axis=1) - scale * (a.min(axis=1) + a.max(axis=1))) / 2
        shift += other * (along_axis - np.einsum("ni,ni->n", shift, other))[:, None]
        return np.dstack([R, np.column_stack([np.log(scale), shift])])

    def log_odds(self, hypotheses: Array, every: int = 1) -> Array:
        """Both ways: the reference's points in the query, and the query's in the reference."""
        R = hypotheses[:, :, :3]
        scale = np.exp(hypotheses[:, :1, 3])
        roll = np.rint(np.arctan2(R[:, 1, 0] - R[:, 0, 1], R[:, 0, 0] + R[:, 1, 1]) * ROLLS / (2 * np.pi))
        # The depth of the shift puts the query solid's centre on the reference solid's middle plane.
        shift = np.column_stack([hypotheses[:, 1:, 3], -scale[:, 0] * (R[:, 2, :2] @ self.reference.centre)])
        forwards = _maps(R, scale, shift, roll)
        backwards = _maps(R.transpose(0, 2, 1), 1 / scale, -np.einsum("nji,nj->ni", R, shift) / scale, -roll)
        total = _one_way(self.reference, self.query, self._tables[0], forwards, every)
        total += _one_way(self.query, self.reference, self._tables[1], backwards, every)
        return total / 2 * LIKELIHOOD.measurements

    def modes(self, after: Array, widest: float) -> list[Mode]:
        """The best few distinct ones, whose lines of sight are at most `widest` radians apart, each times `after`."""
        sights = sphere_directions(ROTATION_SEARCH.viewpoints)
        sights = sights[sights[:, 2] > np.cos(widest)]
        tilts = rotation(unit(np.cross(sights, (0, 0, 1))) * np.arccos(sights[:, 2:]))
        starts = self.placed((rolls_about_z(ROTATION_SEARCH.rolls)[:, None] @ tilts).reshape(-1, 3, 3))

        def score(hypotheses: Array, every: int = 1) -> Array:
            R = hypotheses[:, :, :3]
            misplaced = (hypotheses - self.placed(R))[:, :, 3] / ROTATION_SEARCH.placing_error
            return self.log_odds(hypotheses, every) + _upright_odds(R @ after) - (misplaced**2).sum(axis=1) / 2

        best = coarse_to_fine(
            Scored(starts, score(starts, every=2)),
            [Round(ROTATION_SEARCH.modes, np.inf, _REFINEMENT)],
            lambda hypotheses, stage: stage.refine(hypotheses, _moved, score),
            lambda hypotheses: flattened(hypotheses[:, :, :3]),
            rotation_gap(ROTATION_SEARCH.same_mode),
        )[-1]
        return [
            Mode(one[:, :3] @ after, float(np.exp(one[0, 3])), float(odds)) for one, odds in zip(*best, strict=True)
        ]


def match_inflated(reference: InflatedPhoto, query: InflatedPhoto, *, near: bool = False) -> tuple[Mode, float]:
    """The likeliest rotation, and the probability that it is within 30°.

    Unless the views are known to be `near`, the hidden side of the reference is guessed to mirror the seen one.
    """
    direct = _Pair(reference, query).modes(
        np.eye(3), ROTATION_SEARCH.widest_if_near if near else ROTATION_SEARCH.widest
    )
    mirrored = [] if near else _Pair(reference.mirrored, query).modes(_HALF_TURN, ROTATION_SEARCH.widest)
    mirrored = [mode._replace(odds=mode.odds - ROTATION_SEARCH.mirror_cost) for mode in mirrored]
    best, *others = sorted(direct + mirrored, key=lambda mode: -mode.odds)

    limits = RELATIVE_CONFIDENCE
    margin = best.odds - next((mode.odds for mode in others if rotation_angle(mode.R, best.R) > limits.competitor), 0)
    evidence = margin + limits.odds_weight * best.odds
    probability = logistic(limits.slope * (evidence - limits.even))
    return best, probability if any(best is mode for mode in direct) else probability * limits.most_if_mirrored
