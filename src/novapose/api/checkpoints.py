"""Score distillation with a work folder: whether the checkpoint there is of this job, and keeping it up to date."""

import hashlib
import logging
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.progress import Progress
from novapose.io.formats.checkpoint import CHECKPOINT, VERSION, CheckpointHeader, checkpoint_bytes, read_checkpoint
from novapose.io.formats.images import picture_bytes
from novapose.io.outputs.folder import Outputs
from novapose.neural.distillation.field import Field
from novapose.neural.distillation.loop import Distillation, preview
from novapose.neural.distillation.objective import Objective

PREVIEW = "preview.png"
_CPU_GRID, _GPU_GRID = 64, 128

_log = logging.getLogger("novapose")


def job_identity(method: str, objective: Objective, seed: int, frame: Frame | None, mask: ArrayLike | None) -> str:
    """A hash of what the user gave, as far as the recipe uses it.

    It leaves out all that is worked out from those inputs, and the recipe's own numbers, which a release may change.
    """
    recipe, effort = objective.recipe, objective.effort
    settings: list[object] = [method, seed]
    settings += [effort.view_model] if recipe.view else []
    settings += [effort.text_model, objective.prompt] if recipe.text else []
    settings += [effort.elevation] if recipe.reference else []
    digest = hashlib.sha256(msgspec.json.encode(settings))
    if recipe.reference and frame is not None and mask is not None:
        for array in (frame.rgb, frame.depth, frame.K, frame.distortion, frame.checked_mask(mask) > 0):
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _identity_in_version_1(objective: Objective, seed: int, grid: int) -> str:
    """Version 1 hashed the whole recipe and the cutout. A test holds both still, so that such checkpoints resume."""
    target = objective.target
    seen = b"" if target is None else target.rgba.tobytes() + target.view.orbits.tobytes()
    return hashlib.sha256(msgspec.json.encode([objective.recipe, objective.prompt, seed, grid]) + seen).hexdigest()


def _resumed(path: Path, objective: Objective, seed: int, identity: str) -> Distillation:
    field, adam_state, header = read_checkpoint(path)
    expected = _identity_in_version_1(objective, seed, header.grid) if header.version == 1 else identity
    if header.inputs != expected or objective.effort.grid not in (None, header.grid):
        raise InputError(
            f"{path}: is of another image, prompt, method, seed or grid; remove it, or choose another --work folder"
        )
    _log.info("Resuming from step %d.", header.steps)
    return Distillation(objective, field, seed, adam_state, header.steps, header.seconds)


def distilled(objective: Objective, seed: int, identity: str, folder: Outputs | None, progress: Progress) -> Field:
    """The finished field. A checkpoint in the folder is taken up, on any device."""
    if folder is not None and (folder.folder / CHECKPOINT).exists():
        run = _resumed(folder.folder / CHECKPOINT, objective, seed, identity)
    else:
        grid = objective.effort.grid or (_CPU_GRID if objective.device.type == "cpu" else _GPU_GRID)
        run = Distillation(objective, Field(grid, objective.recipe.bound), seed)

    def save() -> None:
        if folder is not None:
            field, scale = run.field, objective.metres_per_unit
            header = CheckpointHeader(VERSION, identity, field.side, field.bound, scale, run.steps, run.seconds)
            folder.write(CHECKPOINT, checkpoint_bytes(field, run.optimiser, header))
            folder.write(PREVIEW, picture_bytes(preview(field)))

    for _ in progress(run.percents(save), "Distilling", 100):
        pass
    return run.field
