"""The diffusion schedule: adding noise, and sampling by DDIM."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


def gaussian(like: Tensor, rng: torch.Generator) -> Tensor:
    """Drawn on the CPU, so that a seed means the same on every device."""
    return torch.randn(like.shape, generator=rng).to(like.device)


@dataclass(frozen=True, eq=False)
class Schedule:
    kept: Tensor  # ᾱ: the share of the signal's variance that is left at each step

    @classmethod
    def latent(cls) -> "Schedule":
        """Of Stable Diffusion and Zero123."""
        return cls((1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000, dtype=torch.float64) ** 2).cumprod(0).float())

    def at(self, t: Tensor) -> Tensor:
        """B×1×1×1."""
        return self.kept.to(t.device)[t].view(-1, 1, 1, 1)

    def noised(self, z: Tensor, noise: Tensor, t: Tensor) -> Tensor:
        return self.at(t).sqrt() * z + (1 - self.at(t)).sqrt() * noise

    def sample(
        self, predict: Callable[[Tensor, Tensor], Tensor], z: Tensor, steps: int, rng: torch.Generator
    ) -> Tensor:
        """From pure noise `z`, with η = 1. `predict(z, t)` gives the noise."""
        stride = len(self.kept) // steps
        for step in range(stride * (steps - 1) + 1, 0, -stride):
            t = torch.full((len(z),), min(step, len(self.kept) - 1), device=z.device)
            now = self.at(t)
            after = self.at((t - stride).clamp(min=0))
            noise = predict(z, t)
            variance = (1 - after) / (1 - now) * (1 - now / after)
            clean = (z - (1 - now).sqrt() * noise) / now.sqrt()
            z = (
                after.sqrt() * clean
                + (1 - after - variance).clamp(min=0).sqrt() * noise
                + variance.sqrt() * gaussian(z, rng)
            )
        return z
