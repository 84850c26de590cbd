"""Generated meshes, cached by their inputs."""

import hashlib
import logging
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from novapose.api.generation import checked_method, generate
from novapose.app.options import ModelOptions
from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.core.jit import cache_folder
from novapose.core.progress import Progress, silently
from novapose.io.files import write_bytes
from novapose.io.formats.mesh_export import glb_bytes
from novapose.neural.distillation.effort import Effort
from novapose.neural.distillation.recipe import recipes

_log = logging.getLogger("novapose")


def generated_mesh(options: ModelOptions, frame: Frame, mask: Array, progress: Progress = silently) -> Path:
    """The file of the mesh that the options' generator makes of a view. A killed run resumes."""
    assert options.generator is not None
    method = checked_method(options.generator)
    effort = options.only(Effort)
    seed = options.seed
    recipe = recipes().get(method)
    prompt = options.prompt if recipe is None or recipe.text else None
    digest = hashlib.sha256(
        msgspec.json.encode([method, recipe, prompt, msgspec.structs.replace(effort, device=None), seed])
    )
    if recipe is None or recipe.reference:
        frame = frame if recipe else replace(frame, depth=None)
        for array in (frame.rgb, frame.depth, frame.K, frame.distortion, mask > 0):
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    folder = cache_folder() / "generated" / f"{'custom' if recipe is None else method}-{digest.hexdigest()[:24]}"
    if not (folder / "mesh.glb").exists():
        _log.info("Generating a mesh with %s in %s", method, folder)
        made = generate(
            method,
            frame,
            mask,
            prompt=prompt,
            seed=seed,
            work=folder,
            progress=progress,
            **msgspec.structs.asdict(effort),
        )
        write_bytes(folder / "mesh.glb", glb_bytes(made.mesh))
    return folder / "mesh.glb"
