"""What Zero123 tells of one photo: its elevation, its in-plane rotation, and views from all around."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from novapose.core.arrays import Array
from novapose.core.orbit import orbit_rotation
from novapose.core.transforms import invert, transform, unit
from novapose.neural.priors.denoiser import ViewPrior
from novapose.relative.matches import Matcher, epipolar_gaps
from novapose.relative.options import RelativeOptions
from novapose.segmentation.cutout import Cutout

_NEARBY = np.radians([[10, 0], [-10, 0], [0, -10], [0, 10]])  # elevation and azimuth
_FOCAL, _RADIUS = 280 / 128, 1.2  # of the cameras that Zero123 was trained with; the first in half widths
_PIXEL = 1 / 280
_LEAST_MATCHES = 6
_WHITE = 245


def tensor_of(images: Array) -> Tensor:
    return torch.tensor(images[..., :3] / np.float32(255)).permute(0, 3, 1, 2)


def lattice(count: int, below: bool = False) -> Array:
    """Elevation and azimuth on a Fibonacci lattice: `count` views above the object, and about as many `below`."""
    n = np.arange(1 if below else count, 2 * count)
    return np.column_stack([np.arcsin(n / count - 1), np.pi * n * (np.sqrt(5) - 1) % (2 * np.pi)])


def _best_roll(cost: Callable[[float], float]) -> float:
    """In radians, by three rounds within ±48°."""
    costs: dict[float, float] = {}
    best = 0.0
    for steps in ((0, -30, -10, 10, 30), (-14, -7, 7, 14), (-4, -2, 2, 4)):
        costs |= {best + step: cost(np.radians(best + step)) for step in steps if best + step not in costs}
        best = min(costs, key=costs.__getitem__)
    return float(np.radians(best))


@dataclass(frozen=True, eq=False)
class ViewSynthesiser:
    prior: ViewPrior
    match: Matcher
    options: RelativeOptions

    def views(self, rgba: Array, elevation: float, orbits: Array, rng: torch.Generator) -> Array:
        """RGBA images from N×2 elevations and azimuths, of a photo at azimuth 0."""
        targets = torch.tensor(np.column_stack([orbits, np.zeros(len(orbits))]), dtype=torch.float32)
        vectors = self.prior.vectors(torch.tensor([elevation, 0, 0.0]).float(), targets)
        embedded = self.prior.embed(tensor_of(rgba[None]))
        images = torch.cat(
            [
                self.prior.synthesise(embedded, part, self.options.steps, rng).cpu()
                for part in vectors.split(self.options.batch)
            ]
        )
        rgb = (images.permute(0, 2, 3, 1) * 255).round().byte().numpy()
        return np.concatenate([rgb, (rgb.min(axis=3, keepdims=True) <= _WHITE) * np.uint8(255)], axis=3)

    def elevation(self, rgba: Array, sets: int) -> tuple[float, float]:
        """The one under which the matches among the photo and four nearby views agree best, and their misfit."""
        rng = torch.Generator().manual_seed(self.options.seed)
        pairs = []
        for _ in range(sets):
            images = [rgba, *self.views(rgba, 0.0, _NEARBY, rng)]
            found = [(i, j, *self.match(images[i], images[j])) for i, j in itertools.combinations(range(5), 2)]
            pairs += [(i, j, a / _FOCAL, b / _FOCAL) for i, j, a, b in found if len(a) >= _LEAST_MATCHES]
        if not pairs:
            return np.pi / 4, np.inf

        def misfit(degrees: int) -> float:
            orbits = np.vstack([np.zeros(2), _NEARBY]) + np.array([np.radians(degrees), 0])
            T = transform(orbit_rotation(*orbits.T), (0, 0, _RADIUS))
            return float(np.mean([_misfit(T[j] @ invert(T[i]), a, b) for i, j, a, b in pairs]))

        rough = min(range(-71 if self.options.below else -21, 80, 10), key=misfit)
        best = min(range(rough - 9, min(rough + 10, 80)), key=misfit)
        return float(np.radians(best)), misfit(best)

    def upright(self, cutout: Cutout) -> Cutout:
        return cutout.rolled(_best_roll(lambda angle: self.elevation(cutout.rolled(angle).rgba(), 1)[1]))


def _misfit(T_b_a: Array, a: Array, b: Array) -> float:
    """Generated views drift in place and size, so the part of the gaps that a shift or a zoom explains is forgiven."""
    gaps, along = epipolar_gaps(T_b_a, a, b) / _PIXEL, b @ unit(np.array([-T_b_a[1, 3], T_b_a[0, 3]]))
    terms = np.column_stack([np.ones(len(a)), along])
    left = gaps - np.median(gaps)
    for _ in range(3):
        weights = 1 / (1 + left**2 / 4)
        left = gaps - terms @ np.linalg.lstsq(terms * weights[:, None], gaps * weights, rcond=None)[0]
    return float(np.log(0.2 + np.quantile(np.abs(left), 0.6)))
