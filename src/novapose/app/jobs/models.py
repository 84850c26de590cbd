"""The backend and the model that the shared options ask for."""

from collections.abc import Iterable
from pathlib import Path

from novapose.api.backends import foundationpose
from novapose.api.model import Model
from novapose.app.jobs.generated import generated_mesh
from novapose.app.options import ModelOptions
from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.progress import Progress, silently
from novapose.tracking.backend import NATIVE, Backend


def backend_of(options: ModelOptions) -> Backend:
    return NATIVE if options.backend == "native" else foundationpose(options.networks, options.schedule)


def build_model(
    options: ModelOptions,
    mesh: Path | Mesh | None,
    frame: Frame,
    mask: Array,
    progress: Progress = silently,
    more_views: Iterable[tuple[Frame, Array | None]] = (),
) -> Model:
    """The model of the object in a view. A ready mesh bypasses the generator."""
    units, seed = options.mesh_units, options.seed
    if mesh is not None:
        return Model.from_mesh(
            mesh, units=units, frame=frame, mask=mask, fit=options.fit, seed=seed, more_views=more_views
        )
    if options.generator is not None:
        made = generated_mesh(options, frame, mask, progress)
        return Model.from_mesh(made, frame=frame, mask=mask, fit=options.generated_fit, seed=seed)
    if units is not None:
        raise InputError("mesh units are given but no mesh; name the mesh, or leave the units out")
    return Model.from_view(frame, mask, seed=seed)
