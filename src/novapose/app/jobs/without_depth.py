"""A model for a frame that has no depth: its size is stated, or estimated from the photo."""

from dataclasses import replace
from pathlib import Path

from novapose.api.model import Model
from novapose.app.jobs.generated import generated_mesh
from novapose.app.jobs.models import build_model
from novapose.app.jobs.settings import Settings
from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.progress import Progress
from novapose.io.formats.meshes import read_mesh_and_extras
from novapose.io.formats.model_file import KEY


def model_without_depth(settings: Settings, mesh: Path | None, frame: Frame, mask: Array, progress: Progress) -> Model:
    size, seed = settings.object_size, settings.seed
    if mesh is not None and size is None and KEY in read_mesh_and_extras(mesh)[1]:
        return Model.from_mesh(mesh)
    if size is not None and settings.depth_model is None:
        if mesh is None and settings.generator is None:
            return Model.from_photo(frame, mask, size=size, seed=seed)
        return Model.from_mesh(mesh or generated_mesh(settings, frame, mask, progress), size=size, seed=seed)
    try:
        from novapose.neural.monocular import estimated_depth

        depth = estimated_depth(frame, settings.depth_model, settings.device)
    except InputError as error:
        if settings.depth_model is not None:
            raise
        mend = "--size" if mesh is None else "--mesh-units or --size"
        raise InputError(
            f"with no depth the object's size is unknown; give {mend}, or a depth model ({error})"
        ) from error
    model = build_model(settings, mesh, replace(frame, depth=depth), mask, progress)
    if size is not None:
        return model.with_longest_side(size, f"Its longest side is set to {size * 1000:.0f} mm.")
    return replace(
        model, note=f"{model.note} The scale is estimated from the photo and may be far off; --size pins it."
    )
