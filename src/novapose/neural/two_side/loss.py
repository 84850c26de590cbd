"""The two-side denoising loss: how well a query at a candidate viewpoint and a set of views predict each other."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.neural.priors.denoiser import LOSS_SCALE, NOT_FINITE, Condition, ViewPrior, joined
from novapose.neural.two_side.novel_views import tensor_of

Candidate = tuple[float, float]  # elevation and azimuth, in degrees


class Encoded(NamedTuple):
    """Images as targets and as conditions. Neither varies between candidates."""

    latents: Tensor
    embedded: Condition

    @classmethod
    @torch.no_grad()
    def of(cls, prior: ViewPrior, images: Array, seed: int) -> "Encoded":
        rng = torch.Generator().manual_seed(seed)
        parts = tensor_of(images).split(8)
        return cls(
            torch.cat([prior.encode(part, rng) for part in parts]), joined([prior.embed(part) for part in parts])
        )

    def pick(self, index: Any) -> "Encoded":
        return Encoded(self.latents[index], self.embedded.pick(index))


class Anchors(NamedTuple):
    """Views of the reference with their N×2 elevations and azimuths in radians, and their weights."""

    encoded: Encoded
    orbits: Array
    weights: Array


class Loss:
    """On one device. Its noises are shared by all views, all candidates and both directions."""

    def __init__(
        self, prior: ViewPrior, anchors: Anchors, query: Encoded, steps: Sequence[int], seed: int, batch: int
    ) -> None:
        device = prior.device
        count = len(anchors.orbits)
        self._prior = prior
        self._batch = batch
        self._steps = torch.tensor(steps, device=device)
        self._latents = torch.cat([anchors.encoded.latents, query.latents]).to(device)
        self._embedded = joined([anchors.encoded.embedded, query.embedded]).to(device)
        self._orbits = torch.tensor(
            np.column_stack([anchors.orbits, np.zeros(count)]), dtype=torch.float32, device=device
        )
        self._weights = torch.tensor(anchors.weights, dtype=torch.float32, device=device)
        self._noises = torch.randn(
            len(steps), *query.latents.shape[1:], generator=torch.Generator().manual_seed(seed)
        ).to(device)
        # A term is a view, a noise, and whether the query is the condition or the target.
        self.terms = torch.cartesian_prod(*(torch.arange(n, device=device) for n in (count, len(steps), 2)))
        self._early: dict[int, list[Any]] = {}

    def _inputs(self, terms: Tensor, query: Tensor) -> tuple[Tensor, Tensor, Condition]:
        view, draw, told = terms.unbind(1)
        last = len(self._orbits)
        orbits = self._orbits[view]
        told = told.bool()
        vectors = torch.where(told[:, None], self._prior.vectors(query, orbits), self._prior.vectors(orbits, query))
        z = self._prior.schedule.noised(
            self._latents[torch.where(told, view, last)], self._noises[draw], self._steps[draw]
        )
        return z, self._steps[draw], self._prior.condition(self._embedded.pick(torch.where(told, last, view)), vectors)

    def _sum(self, terms: Tensor, predicted: Tensor) -> Tensor:
        return (
            (predicted - self._noises[terms[:, 1]]).square().mean((1, 2, 3))
            @ self._weights[terms[:, 0]]
            / len(self._steps)
        )

    @torch.no_grad()
    def at(self, candidate: Candidate, cell: int | None = None) -> float:
        """The first candidate of a `cell` runs the whole network. Later ones reuse its first layers."""
        query = self._orbits.new_tensor([*np.radians(candidate), 0])
        total = 0.0
        for number, terms in enumerate(self.terms.split(self._batch)):
            inputs = self._inputs(terms, query)
            if cell is None:
                predicted = self._prior.noise(*inputs)
            else:
                if len(early := self._early.setdefault(cell, [])) == number:
                    early.append(self._prior.early(*inputs))
                predicted = self._prior.late(early[number], *inputs)
            total += float(self._sum(terms, predicted))
        if not np.isfinite(total):
            raise InputError(NOT_FINITE)
        return total / float(self._weights.sum())

    def gradient(self, place: Array, half: int) -> Array:
        """By elevation and azimuth in degrees and by distance, of the sum over every second view."""
        query = self._orbits.new_tensor(place, requires_grad=True)
        chosen = self.terms[(self.terms[:, 0] % 2 == half) | (len(self._orbits) == 1)]
        for terms in chosen.split(max(self._batch // 4, 1)):
            inputs = self._inputs(terms, query * query.new_tensor([np.pi / 180] * 2 + [1]))
            (self._sum(terms, self._prior.noise(*inputs)) * LOSS_SCALE).backward()
        assert query.grad is not None
        return query.grad.nan_to_num(0, 0, 0).cpu().numpy() / LOSS_SCALE  # an overflow leaves the searched place


class Scores:
    """Remembered losses of candidates, worked out on all the devices at once."""

    def __init__(self, losses: Sequence[Loss], *, reuse: bool) -> None:
        self._losses = losses
        self._reuse = reuse
        self.known: dict[Candidate, float] = {}

    def best(self, candidates: Sequence[Candidate]) -> Candidate:
        candidates = [(elevation, azimuth % 360) for elevation, azimuth in candidates]
        # With reuse, each quarter of the azimuths stays on one device and starts from the candidate nearest its centre.
        new = sorted(set(candidates) - self.known.keys(), key=lambda c: (np.hypot(c[0] - 45, c[1] % 90 - 45), c))
        cells = [int(azimuth // 90) if self._reuse else None for _, azimuth in new]

        def work(number: int) -> dict[Candidate, float]:
            mine = [
                (c, cell)
                for i, (c, cell) in enumerate(zip(new, cells, strict=True))
                if (i if cell is None else cell) % len(self._losses) == number
            ]
            return {candidate: self._losses[number].at(candidate, cell) for candidate, cell in mine}

        with ThreadPoolExecutor(len(self._losses)) as pool:
            for found in (pool.map if len(self._losses) > 1 else map)(work, range(len(self._losses))):
                self.known |= found
        return min(candidates, key=self.known.__getitem__)
