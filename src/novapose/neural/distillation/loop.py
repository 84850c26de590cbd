"""The one loop of score distillation: to a step count or a time budget."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.pretrained import enough_memory
from novapose.neural.distillation.cameras import views_at
from novapose.neural.distillation.field import Field
from novapose.neural.distillation.objective import Objective
from novapose.neural.distillation.volume import Rays, render_volume
from novapose.neural.priors.denoiser import LOSS_SCALE, NOT_FINITE

_SAVE_SECONDS = 60.0
_ATTEMPTS, _REGROWTH = 10, 1.01  # at one step; and by how much the scale of the loss recovers with each
_RATE, _LAST_RATE = 0.02, 0.1  # Adam's, and the share of it that is left at the end

_log = logging.getLogger("novapose")


@torch.no_grad()
def preview(field: Field, side: int = 128) -> Array:
    """Colours above and normals below, from four sides."""
    orbits = np.column_stack([np.full(4, 0.25), np.arange(4) * np.pi / 2, np.full(4, 4.0)])
    views = views_at(orbits, np.full(4, 4 / field.bound))
    rendered = render_volume(
        field.grids(), Rays.of(views.T_world_cam, views.focals, side, field.blob.device), torch.Generator()
    )
    normals = rendered.rays.image(rendered.summed(rendered.normals / 2 + 0.5) + 1 - rendered.opacity[:, None])
    strips = torch.cat([rendered.images(), normals], 2).permute(2, 0, 3, 1).reshape(2 * side, 4 * side, 3)
    return (strips.clamp(0, 1) * 255).byte().cpu().numpy()


class Distillation:
    """A run in progress. To resume one, give its field, Adam's state, and the steps and seconds that it has taken."""

    def __init__(
        self,
        objective: Objective,
        field: Field,
        seed: int = 0,
        adam_state: dict[int, Any] | None = None,
        steps: int = 0,
        seconds: float = 0.0,
    ) -> None:
        self.field = field.to(objective.device)
        self.optimiser = torch.optim.Adam(self.field.parameters(), _RATE, (0.9, 0.99), 1e-8)
        if adam_state:
            self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": adam_state})
        self.steps = steps
        self.seconds = seconds
        self._objective = objective
        self._seed = seed
        self._scale = LOSS_SCALE

    @property
    def _last_step(self) -> float:
        effort = self._objective.effort
        return effort.steps or (np.inf if effort.minutes else self._objective.recipe.steps)

    @property
    def done(self) -> float:
        """The share of the steps or of the time, whichever is more."""
        return max(self.steps / self._last_step, self.seconds / 60 / (self._objective.effort.minutes or np.inf))

    def _find_gradients(self, step: float) -> None:
        """Where half precision overflows, the loss is scaled down and other views are drawn."""
        rng = np.random.default_rng([self._seed, self.steps])
        for _ in range(_ATTEMPTS):
            self.optimiser.zero_grad()
            (self._objective(self.field, step, rng) * self._scale).backward()
            gradients = [p.grad.div_(self._scale) for p in self.field.parameters() if p.grad is not None]
            if torch.stack([gradient.sum() for gradient in gradients]).isfinite().all():
                self._scale = min(self._scale * _REGROWTH, LOSS_SCALE)
                return
            self._scale /= 4
        raise InputError(NOT_FINITE)

    def _step(self) -> None:
        began = time.perf_counter()
        done = self.done
        self.optimiser.param_groups[0]["lr"] = _RATE * float(np.interp(done, (0.5, 1), (1, _LAST_RATE)))
        with enough_memory():
            self._find_gradients(done * self._objective.recipe.steps)
        self.optimiser.step()
        self.steps += 1
        self.seconds += time.perf_counter() - began

    def _announce(self, seconds: float) -> None:
        budget = (self._objective.effort.minutes or np.inf) * 60 - self.seconds
        left = min((self._last_step - self.steps) * seconds, budget)
        words = "On this CPU a step takes %.2g s; estimated time: %.3g minutes for about %d steps."
        _log.warning(words, seconds, max(left, 0) / 60, max(left, 0) / seconds)

    def percents(self, save: Callable[[], None]) -> Iterator[int]:
        """Do the work, yielding once for each hundredth of it. `save` is called now and then, and at the end."""
        saved = time.perf_counter()
        given = 0
        for count in itertools.count():
            yield from range(given, given := max(given, min(int(100 * self.done), 100)))
            if self.done >= 1:
                break
            before = self.seconds  # the first step also encodes the inputs, so the second is timed
            self._step()
            if count == 1 and self._objective.device.type == "cpu":
                self._announce(self.seconds - before)
            if time.perf_counter() - saved > _SAVE_SECONDS:
                save()
                saved = time.perf_counter()
        save()
