"""What score distillation and two-side matching ask of a prior. Images are B×3×H×W in [0, 1]."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from novapose.neural.priors.schedule import Schedule, gaussian

LOSS_SCALE = 1024.0  # keeps small gradients from vanishing in a network of half precision
NOT_FINITE = "the prior gives values that are not finite; use --full-precision, or check the model's files"


class Condition(NamedTuple):
    """For a batch: the tokens that the network attends to, and an image latent where it takes one."""

    context: Tensor
    latent: Tensor | None = None

    def pick(self, index: Any) -> "Condition":
        return Condition(self.context[index], None if self.latent is None else self.latent[index])

    def to(self, device: torch.device) -> "Condition":
        return Condition(self.context.to(device), None if self.latent is None else self.latent.to(device))


def joined(conditions: Sequence[Condition]) -> Condition:
    latents = [condition.latent for condition in conditions if condition.latent is not None]
    return Condition(torch.cat([c.context for c in conditions]), torch.cat(latents) if latents else None)


class Denoiser(ABC):
    schedule: Schedule
    device: torch.device

    @abstractmethod
    def encode(self, images: Tensor, rng: torch.Generator) -> Tensor:
        """The signal that the prior denoises. Gradients pass through."""

    @abstractmethod
    def noise(self, z: Tensor, t: Tensor, condition: Condition) -> Tensor:
        """The noise that it sees in a signal at steps `t`."""

    @abstractmethod
    def unconditional(self, like: Condition) -> Condition: ...

    def guided(self, z: Tensor, t: Tensor, condition: Condition, scale: float) -> Tensor:
        """ε_u + scale·(ε_c − ε_u)."""
        both = joined([self.unconditional(condition), condition])
        plain, told = self.noise(torch.cat([z, z]), torch.cat([t, t]), both).chunk(2)
        return plain + scale * (told - plain)


class TextPrior(Denoiser):
    @abstractmethod
    def condition(self, prompts: Sequence[str]) -> Condition: ...


class ViewPrior(Denoiser):
    """Knows an object from other sides, given one image of it on white."""

    stable = False  # whether it takes Stable Zero123's pose vector

    @abstractmethod
    def embed(self, images: Tensor) -> Condition:
        """The part of the condition that does not depend on the pose."""

    @abstractmethod
    def condition(self, embedded: Condition, vectors: Tensor) -> Condition:
        """With B×4 pose vectors. Gradients pass through to them."""

    @abstractmethod
    def decode(self, z: Tensor) -> Tensor: ...

    def early(self, z: Tensor, t: Tensor, condition: Condition) -> Any:
        """Features of the first layers, which `late` may use for a nearby condition. None if it has none."""
        return None

    def late(self, early: Any, z: Tensor, t: Tensor, condition: Condition) -> Tensor:
        return self.noise(z, t, condition)

    def vectors(self, source: Tensor, target: Tensor) -> Tensor:
        """Pose vectors between views given as …×3: elevation and azimuth in radians, and distance."""
        source, target = torch.broadcast_tensors(source, target)
        up, around, away = (target - source).unbind(-1)
        return torch.stack(
            [-up, around.sin(), around.cos(), torch.pi / 2 - source[..., 0] if self.stable else away], -1
        )

    @torch.no_grad()
    def synthesise(self, embedded: Condition, vectors: Tensor, steps: int, rng: torch.Generator) -> Tensor:
        """An image for each pose vector, from the one embedded image."""
        condition = self.condition(embedded.pick([0] * len(vectors)), vectors.to(self.device))
        assert condition.latent is not None
        z = self.schedule.sample(
            lambda z, t: self.guided(z, t, condition, 3.0), gaussian(condition.latent, rng), steps, rng
        )
        return self.decode(z)
