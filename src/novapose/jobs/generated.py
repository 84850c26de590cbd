"""Generated meshes, cached by their inputs."""

import hashlib
import logging
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from novapose._jit import cache_folder
from novapose.distil.recipe import Effort, recipes
from novapose.generation import checked_method, generate
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.io.files import write_bytes
from novapose.io.mesh_export import glb_bytes
from novapose.progress import Progress, silently

_log = logging.getLogger("novapose")


def generated_mesh(
    method: str, frame: Frame, mask: Array, prompt: str | None, effort: Effort, seed: int, progress: Progress = silently
) -> Path:
    """The file of the mesh that a generator makes of a view. A killed run resumes."""
    recipe = recipes().get(method := checked_method(method))
    prompt = prompt if recipe is None or recipe.text else None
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
