"""The one loop of score distillation: to a step count or a time budget, with previews and checkpoints."""

import hashlib
import itertools
import logging
import time
from collections.abc import Iterator

import msgspec
import numpy as np
import torch

from novapose._hub import enough_memory
from novapose.distil.cameras import views_at
from novapose.distil.checkpoint import VERSION, Progress, checkpoint_bytes, read_checkpoint
from novapose.distil.field import Field
from novapose.distil.objective import Objective
from novapose.distil.volume import Rays, render_volume
from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.io.images import picture_bytes
from novapose.io.outputs import Outputs
from novapose.priors.denoiser import LOSS_SCALE, NOT_FINITE

CHECKPOINT, PREVIEW = "checkpoint.safetensors", "preview.png"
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
    """A run that takes up a checkpoint in its folder, if there is one."""

    def __init__(self, objective: Objective, seed: int = 0, folder: Outputs | None = None) -> None:
        self._objective, self._seed, self._folder = objective, seed, folder
        self._scale = LOSS_SCALE
        recipe, effort, target = objective.recipe, objective.effort, objective.target
        grid = effort.grid or (64 if objective.device.type == "cpu" else 128)
        seen = b"" if target is None else target.rgba.tobytes() + target.view.orbits.tobytes()
        inputs = hashlib.sha256(msgspec.json.encode([recipe, objective.prompt, seed, grid]) + seen).hexdigest()
        self.field, state = Field(grid, recipe.bound), None
        self.progress = Progress(
            VERSION, inputs, grid, recipe.bound, None if target is None else target.metres_per_unit
        )
        if folder is not None and (path := folder.folder / CHECKPOINT).exists():
            self.field, state, self.progress = read_checkpoint(path)
            if self.progress.inputs != inputs:
                raise InputError(
                    f"{path}: is of another image, prompt, method or seed; remove it, or choose another --work folder"
                )
            _log.info("Resuming from step %d.", self.progress.steps)
        self._optimiser = torch.optim.Adam(self.field.to(objective.device).parameters(), _RATE, (0.9, 0.99), 1e-8)
        if state:
            self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})

    @property
    def _steps(self) -> float:
        effort = self._objective.effort
        return effort.steps or (np.inf if effort.minutes else self._objective.recipe.steps)

    @property
    def done(self) -> float:
        """The share of the steps or of the time, whichever is more."""
        return max(
            self.progress.steps / self._steps, self.progress.seconds / 60 / (self._objective.effort.minutes or np.inf)
        )

    def _find_gradients(self, step: float) -> None:
        """Where half precision overflows, the loss is scaled down and other views are drawn."""
        dice = np.random.default_rng([self._seed, self.progress.steps])
        for _ in range(_ATTEMPTS):
            self._optimiser.zero_grad()
            (self._objective(self.field, step, dice) * self._scale).backward()
            gradients = [p.grad.div_(self._scale) for p in self.field.parameters() if p.grad is not None]
            if torch.stack([gradient.sum() for gradient in gradients]).isfinite().all():
                self._scale = min(self._scale * _REGROWTH, LOSS_SCALE)
                return
            self._scale /= 4
        raise InputError(NOT_FINITE)

    def _step(self) -> None:
        began, done = time.perf_counter(), self.done
        self._optimiser.param_groups[0]["lr"] = _RATE * float(np.interp(done, (0.5, 1), (1, _LAST_RATE)))
        with enough_memory():
            self._find_gradients(done * self._objective.recipe.steps)
        self._optimiser.step()
        self.progress.steps += 1
        self.progress.seconds += time.perf_counter() - began

    def _save(self) -> None:
        if self._folder is not None:
            self._folder.write(CHECKPOINT, checkpoint_bytes(self.field, self._optimiser, self.progress))
            self._folder.write(PREVIEW, picture_bytes(preview(self.field)))

    def _announce(self, seconds: float) -> None:
        budget = (self._objective.effort.minutes or np.inf) * 60 - self.progress.seconds
        left = min((self._steps - self.progress.steps) * seconds, budget)
        words = "On this CPU a step takes %.2g s; estimated time: %.3g minutes for about %d steps."
        _log.warning(words, seconds, max(left, 0) / 60, max(left, 0) / seconds)

    def percents(self) -> Iterator[int]:
        """Do the work, yielding once for each hundredth of it."""
        saved, given = time.perf_counter(), 0
        for count in itertools.count():
            yield from range(given, given := max(given, min(int(100 * self.done), 100)))
            if self.done >= 1:
                break
            before = self.progress.seconds  # the first step also encodes the inputs, so the second is timed
            self._step()
            if count == 1 and self._objective.device.type == "cpu":
                self._announce(self.progress.seconds - before)
            if time.perf_counter() - saved > _SAVE_SECONDS:
                self._save()
                saved = time.perf_counter()
        self._save()
