"""The loss of one step of score distillation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as functional
from torch import Tensor

from novapose.core.transforms import unit
from novapose.neural.distillation.cameras import VIEW_WORDS, Views, random_views, view_word
from novapose.neural.distillation.effort import Effort
from novapose.neural.distillation.field import Field, Grids
from novapose.neural.distillation.recipe import Guidance, Recipe, value_at
from novapose.neural.distillation.target import Target
from novapose.neural.distillation.volume import Rays, Rendered, render_volume
from novapose.neural.priors.denoiser import Condition, Denoiser, TextPrior, ViewPrior
from novapose.neural.priors.schedule import gaussian

_DEPTH_WEIGHT = 0.2  # of the mean depth error, against the weight of the squared colour error
_SIDES_FROM = 0.08  # of the steps. "Side view" does not say which way an object faces, so a prompt starts without it
_CENTRING = 100.0  # the weight of the centroid's squared distance from the middle, against the guidance's scale


def distillation_loss(
    prior: Denoiser, images: Tensor, condition: Condition, guidance: Guidance, step: float, rng: torch.Generator
) -> Tensor:
    """Its gradient at the encoded images is (1 − ᾱ)(ε̂ − ε), over the batch size."""
    z = prior.encode(images, rng)
    count = len(prior.schedule.kept)
    with torch.no_grad():
        first, last = (min(int(count * value_at(limit, step)), count - 1) for limit in (guidance.t_min, guidance.t_max))
        t = torch.randint(first, last + 1, (len(z),), generator=rng).to(z.device)
        noise = gaussian(z, rng)
        predicted = prior.guided(prior.schedule.noised(z, noise, t), t, condition, guidance.scale)
        gradient = (1 - prior.schedule.at(t)) * (predicted - noise)
    return guidance.weight * (z * gradient).sum() / len(z)


@dataclass(frozen=True, eq=False)
class Objective:
    recipe: Recipe
    effort: Effort
    device: torch.device
    target: Target | None = None
    prompt: str | None = None
    view_prior: ViewPrior | None = None
    text_prior: TextPrior | None = None

    @property
    def metres_per_unit(self) -> float | None:
        return None if self.target is None else self.target.metres_per_unit

    @cached_property
    def _given(self) -> Tensor:
        """1×5×H×W: colour, alpha and depth. It stays on the CPU, since MPS cannot shrink it to every size."""
        assert self.target is not None
        rgba, depth = self.target.rgba, self.target.depth
        layers = np.dstack([rgba / 255, np.zeros(rgba.shape[:2]) if depth is None else depth])
        return torch.tensor(layers, dtype=torch.float32).permute(2, 0, 1)[None]

    @cached_property
    def _embedded(self) -> Condition:
        assert self.view_prior is not None
        return self.view_prior.embed(self._given[:, :3])

    @cached_property
    def _worded(self) -> Condition:
        assert self.text_prior is not None
        return self.text_prior.condition([f"{self.prompt}, {word} view" for word in VIEW_WORDS])

    def _render(self, grids: Grids, views: Views, size: float, rng: torch.Generator) -> Rendered:
        side = min(round(size), self.effort.render_size or round(size))
        return render_volume(grids, Rays.of(views.T_world_cam, views.focals, side, self.device), rng)

    def _regularisers(self, rendered: Rendered, step: float, rng: torch.Generator, without: str = "") -> list[Tensor]:
        losses = self.recipe.losses.items()
        return [value_at(weight, step) * rendered.regulariser(name, rng) for name, weight in losses if name != without]

    def _reference_losses(self, grids: Grids, step: float, rng: torch.Generator) -> list[Tensor]:
        reference, target = self.recipe.reference, self.target
        if reference is None or target is None:
            return []
        rendered = self._render(grids, target.view, value_at(reference.size, step), rng)
        side = rendered.rays.shape[1]
        weight = value_at(reference.rgb, step)
        given = functional.interpolate(self._given[:, :4], (side, side), mode="area").to(self.device)
        opacity = rendered.rays.image(rendered.opacity).clamp(1e-5, 1 - 1e-5)
        compare = functional.binary_cross_entropy if reference.cross_entropy else functional.mse_loss
        losses = [weight * functional.mse_loss(rendered.images(), given[:, :3])]
        losses.append(value_at(reference.mask, step) * compare(opacity, given[:, 3:].clamp(0, 1)))
        if target.depth is not None:
            depth = functional.interpolate(self._given[:, 4:], (side, side), mode="nearest-exact").to(self.device)
            gaps = (rendered.rays.image(rendered.depth) - opacity * depth) * (depth > 0)
            losses.append(_DEPTH_WEIGHT * weight * gaps.abs().mean())
        return losses + (self._regularisers(rendered, step, rng, without="sparsity") if reference.regularised else [])

    def _images(self, field: Field, rendered: Rendered, views: Views, step: float, dice: np.random.Generator) -> Tensor:
        if self.recipe.shaded_from is None:
            return rendered.images()
        background = field.background(functional.normalize(rendered.rays.directions))
        if step < self.recipe.shaded_from or dice.random() < 0.25:
            return rendered.images(background)
        light = unit(views.T_world_cam[0, :3, 3] + dice.normal(size=3)) * dice.uniform(0.8, 1.5)
        return rendered.images(background, background.new_tensor(light), bare=dice.random() < 0.5)

    def __call__(self, field: Field, step: float, dice: np.random.Generator) -> Tensor:
        """`step` is on the recipe's own scale."""
        recipe = self.recipe
        rng = torch.Generator().manual_seed(int(dice.integers(2**62)))
        grids = field.grids(value_at(recipe.levels, step))
        batch = round(value_at(recipe.batch, step))
        sides = self.target is not None or step >= _SIDES_FROM * recipe.steps
        views = random_views(recipe.cameras, min(batch, self.effort.batch or batch), dice, sides=sides)
        rendered = self._render(grids, views, value_at(recipe.size, step), rng)
        images = self._images(field, rendered, views, step, dice)
        losses = [*self._reference_losses(grids, step, rng), *self._regularisers(rendered, step, rng)]
        if recipe.view is not None and self.view_prior is not None and self.target is not None:
            source = images.new_tensor([self.target.view.orbits[0, 0], 0, recipe.cameras.distance[0]])
            vectors = self.view_prior.vectors(source, images.new_tensor(views.orbits))
            condition = self.view_prior.condition(self._embedded.pick([0] * len(images)), vectors)
            losses.append(distillation_loss(self.view_prior, images, condition, recipe.view, step, rng))
        if recipe.text is not None and self.text_prior is not None:
            condition = self._worded.pick([VIEW_WORDS.index(view_word(e, a)) for e, a, _ in views.orbits])
            losses.append(distillation_loss(self.text_prior, images, condition, recipe.text, step, rng))
            if self.target is None:  # a prompt says nothing of where the object is, so it would drift and smear
                losses.append(_CENTRING * recipe.text.scale * grids.centroid().square().sum())
        return torch.stack(losses).sum()
