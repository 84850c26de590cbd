"""An ideal Zero123 for a known mesh. It recognises the view in its conditioning image, and draws the one asked for."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import torch
import torch.nn.functional as functional

from novapose import Frame
from novapose.core.transforms import invert
from novapose.neural.priors.denoiser import Condition, ViewPrior
from novapose.neural.priors.schedule import Schedule
from novapose.relative.inflated import FILL
from novapose.segmentation.cutout import Cutout
from tests.exact_priors import photo, subject

SIDE, STEP = 64, 5  # pixels; and degrees between the views that it recognises and blends
DISTANCE, FOV = 2.5, 40


@cache
def speckled():
    """The toy, with a fine texture that features can be matched on."""
    from novapose.core.remesh import subdivided

    mesh = subdivided(subject(1.0))
    waves = np.sin(mesh.vertices @ np.random.default_rng(0).normal(size=(3, 12)) * 16).sum(axis=1, keepdims=True)
    return replace(mesh, colours=(mesh.colours * np.clip(0.65 + 0.2 * waves, 0.15, 0.95)).astype(np.uint8))


def shot(elevation, azimuth, **camera):
    """Frame without depth, mask and pose."""
    frame, mask, T = photo(speckled(), elevation, azimuth, **{"distance": DISTANCE, "fov": FOV, "side": 256} | camera)
    return Frame(frame.rgb, None, frame.K), mask, T


def relative_truth(reference, query):
    return query[2] @ invert(reference[2])


def _thumbnails(signals):
    return functional.adaptive_avg_pool2d(signals, 16).flatten(1)


@cache
def drawn(elevation, azimuth, side=SIDE):
    frame, mask, _ = shot(elevation, azimuth % 360, side=2 * side)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    zoom = FILL * 2 * side / max(width, height)
    shift = side - 0.5 - zoom * np.array([left + (width - 1) / 2, top + (height - 1) / 2])
    rgb = cv2.warpAffine(frame.rgb, np.column_stack([zoom * np.eye(2), shift]), mask.shape, borderValue=(255,) * 3)
    return (
        torch.tensor(cv2.resize(rgb, (side, side), interpolation=cv2.INTER_AREA) / 127.5 - 1).float().permute(2, 0, 1)
    )


@cache
def _known(lowest):
    orbits = [(e, a) for e in range(lowest, 90, STEP) for a in range(0, 360, STEP)]
    return torch.tensor(orbits).float(), _thumbnails(torch.stack([drawn(*orbit) for orbit in orbits]))


class ExactZero123(ViewPrior):
    """With `drift`, it is off by up to so many degrees at a gap of 180°, in a way that depends on both views.

    A sampled view draws an error of that size for itself, or else, if `biased`, shares that of the denoiser.
    """

    schedule, device = Schedule.latent(), torch.device("cpu")

    def __init__(self, drift=0.0, *, biased=False, lowest=-5):
        self.drift, self.biased, self.lowest = drift, biased, lowest

    def encode(self, images, rng):
        return functional.adaptive_avg_pool2d(images, SIDE) * 2 - 1

    def decode(self, z):
        return functional.interpolate(z / 2 + 0.5, (256, 256), mode="bicubic").clamp(0, 1)

    def embed(self, images):
        orbits, thumbnails = _known(self.lowest)
        signals = self.encode(images, None)
        return Condition(orbits[torch.cdist(_thumbnails(signals), thumbnails).argmin(1)], signals)

    def condition(self, embedded, vectors, rng=None):
        down, sine, cosine, _ = vectors.unbind(1)
        source = embedded.context
        target = source + torch.stack([-down, torch.atan2(sine, cosine)], 1).rad2deg()
        gap = ((target - source).norm(dim=1, keepdim=True) / 180).detach()
        phases = source.sum(1, keepdim=True) * torch.tensor([0.731, 1.377]) + target.detach().deg2rad().flip(1)
        errors = torch.sin(
            phases if rng is None or self.biased else torch.rand(phases.shape, generator=rng) * 2 * np.pi
        )
        return embedded._replace(context=target + self.drift * gap * errors)

    def unconditional(self, like):
        return like

    def noise(self, z, t, condition):
        place = torch.stack([condition.context[:, 0].clamp(self.lowest, 84.9), condition.context[:, 1]], 1) / STEP
        first, (up, around) = (
            place.detach().floor().int().tolist(),
            (place - place.detach().floor()).T[..., None, None, None],
        )
        corners = [
            [torch.stack([drawn(STEP * (e + i), STEP * (a + j) % 360) for e, a in first]) for j in (0, 1)]
            for i in (0, 1)
        ]
        clean, kept = torch.lerp(*(torch.lerp(*row, around) for row in corners), up), self.schedule.at(t)
        return (z - kept.sqrt() * clean) / (1 - kept).sqrt()

    def synthesise(self, embedded, vectors, steps, rng):
        """What sampling converges to, drawn at full size."""
        targets = self.condition(embedded.pick([0] * len(vectors)), vectors, rng).context.clamp(
            min=torch.tensor([max(self.lowest - 15, -89), -999]), max=torch.tensor([89, 999])
        )
        return torch.stack([drawn.__wrapped__(*target, 256) for target in targets.tolist()]) / 2 + 0.5


def cutout_of(view):
    return Cutout.of(*view[:2], FILL)
