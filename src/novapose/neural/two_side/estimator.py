"""Two-side generating and matching (Sun et al.), its light version, and its two diffusion baselines."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
import torch

from novapose.core.arrays import Array
from novapose.core.orbit import orbit_rotation
from novapose.core.pretrained import enough_memory
from novapose.core.quantities import logistic
from novapose.core.transforms import rotation, rotation_angle
from novapose.neural.priors.denoiser import ViewPrior, joined
from novapose.neural.two_side.loss import Anchors, Candidate, Encoded, Loss, Scores
from novapose.neural.two_side.novel_views import ViewSynthesiser, lattice
from novapose.relative.descriptors import GRID, SIDE, Described
from novapose.relative.inflated import FILL, InflatedPhoto
from novapose.relative.lifted import match_inflated
from novapose.relative.matches import Matcher
from novapose.relative.options import RelativeOptions
from novapose.relative.pose import RelativeRotation
from novapose.relative.thresholds import RELATIVE_CONFIDENCE
from novapose.segmentation.cutout import Cutout

_NEAR, _FAR = np.radians(45), np.radians(145)  # pruning merges the views nearer the reference, and drops the farther
_ROUTES = {"sift": (24, 12), "loftr": (400, 120)}  # matches from which a pair is easy, and moderate; our own choice
_ITERATIONS, _RATES, _MOST_STEP = 4, np.array([1400, 1400, 1]), np.array([4, 4, 0.2])  # degrees, degrees, distance
_EVEN_MARGIN, _SLOPE = 0.4, 6.0  # the margin of a confidence of a half, in standard deviations; and log odds for each


def pruned(orbits: Array, elevation: float) -> tuple[Array, int]:
    """Which views stay, and how many the reference itself stands in for."""
    gaps = np.hypot(orbits[:, 0] - elevation, (orbits[:, 1] + np.pi) % (2 * np.pi) - np.pi)
    return (gaps >= _NEAR) & (gaps <= _FAR), int((gaps < _NEAR).sum())


def searched(scores: Scores, start: float, lowest: float) -> Candidate:
    """From coarse to fine, about an elevation and above the lowest, in degrees."""
    levels = [level for level in (start - 30, start, start + 30) if lowest < level < 88] or [45.0]
    elevation, azimuth = scores.best([(level, azimuth) for level in levels for azimuth in range(0, 360, 45)])
    for steps in (range(-45, 31, 15), range(-15, 11, 5)):
        azimuth = scores.best([(elevation, azimuth + step) for step in steps])[1]
    return scores.best(
        [(level, azimuth) for level in (elevation - 15, elevation, elevation + 15) if lowest + 2 < level < 88]
    )


def refined(loss: Loss, start: Candidate) -> Array:
    """By gradient descent. A step is cut to a few degrees, since the search has already come that near."""
    place = np.array([*start, 0.0])
    for iteration in range(_ITERATIONS):
        step = _RATES * loss.gradient(place, iteration % 2)
        step[:2] /= max(np.hypot(*step[:2]) / _MOST_STEP[0], 1)
        place -= np.clip(step, -_MOST_STEP, _MOST_STEP) / 2 ** (iteration // 2)
    return place[:2]


def _thumbnail(rgba: Array, angle: float = 0.0) -> Array:
    """One descriptor of a whole image."""
    described = Described.of(rgba).warped(rotation((0, 0, angle))[:2, :2])
    return described.at(np.argwhere(np.ones((6, 6))) * GRID / 7 + GRID / 7).ravel()


def _framed(rgba: Array) -> Array:
    """A generated view, centred and sized as a cutout is."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(rgba[..., 3]))
    zoom = FILL * SIDE / max(width, height, 1)
    shift = (SIDE - 1) / 2 - zoom * np.array([left + (width - 1) / 2, top + (height - 1) / 2])
    return cv2.warpAffine(
        rgba, np.column_stack([zoom * np.eye(2), shift]), (SIDE, SIDE), borderValue=(255, 255, 255, 0)
    )


class TwoSide:
    """One reference. What is generated from it is kept for all its queries."""

    def __init__(self, cutout: Cutout, priors: Sequence[ViewPrior], match: Matcher, options: RelativeOptions) -> None:
        self._priors = priors
        self._options = options
        self._synthesiser = ViewSynthesiser(priors[0], match, options)
        with enough_memory():
            self.cutout = self._synthesiser.upright(cutout) if options.in_plane else cutout
            self._rgba = self.cutout.rgba()
            given = options.elevation
            self.elevation = (
                self._synthesiser.elevation(self._rgba, options.sets)[0] if given is None else float(np.radians(given))
            )
        self._lowest = -88 if options.below else -5
        self._orbits = lattice(options.views, options.below)

    @cached_property
    def _views(self) -> Array:
        return self._synthesiser.views(
            self._rgba, self.elevation, self._orbits, torch.Generator().manual_seed(self._options.seed)
        )

    @cached_property
    def _thumbnails(self) -> Array:
        return np.array([_thumbnail(_framed(view)) for view in self._views])

    @cached_property
    def _alone(self) -> Anchors:
        return Anchors(
            Encoded.of(self._priors[0], self._rgba[None], self._options.seed),
            np.array([[self.elevation, 0]]),
            np.ones(1),
        )

    @cached_property
    def _anchors(self) -> Anchors:
        kept, merged = (
            pruned(self._orbits, self.elevation)
            if self._options.wants("prune")
            else (np.ones(len(self._orbits), bool), 0)
        )
        if not kept.any():
            return self._alone
        views = Anchors(
            Encoded.of(self._priors[0], self._views[kept], self._options.seed), self._orbits[kept], np.ones(kept.sum())
        )
        if not merged:
            return views
        own, other = self._alone.encoded, views.encoded
        both = Encoded(torch.cat([own.latents, other.latents]), joined([own.embedded, other.embedded]))
        return Anchors(both, np.vstack([self._alone.orbits, views.orbits]), np.append(merged, views.weights))

    def _rotation(self, query: Cutout, R_query_world: Array, confidence: float, method: str) -> RelativeRotation:
        return RelativeRotation(
            self.cutout, query, R_query_world @ orbit_rotation(self.elevation, 0).T, 1.0, confidence, method
        )

    def _nearest_view(self, query: Cutout) -> int:
        angles = np.radians([0, -45, 45, -90, 90] if self._options.in_plane else [0])
        rgba = query.rgba(SIDE)
        return int(
            np.min(
                [((self._thumbnails - _thumbnail(rgba, angle)) ** 2).sum(axis=1) for angle in angles], axis=0
            ).argmin()
        )

    def by_nearest_view(self, query: Cutout) -> RelativeRotation:
        """As E2VG, with our descriptors for its learned selector and our lifted solids for its learned refiner."""
        index = self._nearest_view(query)
        view = InflatedPhoto(_framed(self._views[index]), np.zeros((SIDE, SIDE), bool))
        mode, confidence = (
            match_inflated(view, InflatedPhoto.of(query), near=True) if view.rgba[..., 3].any() else (None, 0.0)
        )
        return self._rotation(
            query, (np.eye(3) if mode is None else mode.R) @ orbit_rotation(*self._orbits[index]), confidence, "e2vg"
        )

    def _losses(
        self, anchors: Anchors, query: Cutout, steps: Sequence[int], seed: int, devices: int | None = None
    ) -> list[Loss]:
        encoded = Encoded.of(self._priors[0], query.rgba()[None], seed)
        return [Loss(prior, anchors, encoded, steps, seed, self._options.batch) for prior in self._priors[:devices]]

    def _by_loss(
        self, query: Cutout, anchors: Anchors, steps: Sequence[int], start: float, method: str
    ) -> RelativeRotation:
        seed = self._options.seed
        reuse = self._options.wants("reuse")
        query = self._synthesiser.upright(query) if self._options.in_plane else query
        scores = Scores(self._losses(anchors, query, steps, seed), reuse=reuse)
        best = searched(scores, start, self._lowest)
        found = refined(self._losses(anchors, query, steps, seed + 1, 1)[0], best)
        # How far the best loss is under that of any competing viewpoint, in standard deviations of all of them.
        values = np.array(list(scores.known.values()))
        viewpoints = orbit_rotation(*np.radians(list(scores.known)).T)
        competitors = values[
            rotation_angle(viewpoints, orbit_rotation(*np.radians(best))) > RELATIVE_CONFIDENCE.competitor
        ]
        margin = (competitors.min() - scores.known[best]) / (values.std() + 1e-12)
        return self._rotation(
            query, orbit_rotation(*np.radians(found)), logistic(_SLOPE * (margin - _EVEN_MARGIN)), method
        )

    def estimate(self, query: Cutout) -> RelativeRotation:
        options, method = self._options, self._options.method
        with enough_memory():
            if method == "id-pose":
                start = self._synthesiser.elevation(query.rgba(), 1)[0]
                count = options.noises or 16
                return self._by_loss(
                    query, self._alone, [200 + 10 * j // count for j in range(count)], np.degrees(start), method
                )
            count = max((options.noises or 2) // (2 if options.wants("half_noises") else 1), 1)
            if options.wants("route"):
                matches = len(self._synthesiser.match(self._rgba, query.rgba())[0])
                easy, moderate = _ROUTES["sift" if self._synthesiser.match.__name__ == "sift" else "loftr"]
                if matches >= easy:
                    method = "e2vg"
                if matches >= moderate:
                    count = max(count // 2, 1)
            if method == "e2vg":
                return self.by_nearest_view(query)
            start = np.clip(np.degrees(self._orbits[self._nearest_view(query), 0]), self._lowest + 20, 70)
            return self._by_loss(
                query, self._anchors, [400 + 30 * j // count for j in range(count)], float(start), method
            )
