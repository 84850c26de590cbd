"""What all jobs share: the model options, and a way to show progress."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Protocol, TypeVar

import msgspec

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.geometry.units import metres_per
from novapose.model import Fit, Model

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]: ...


def silently(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    return items


class ModelOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None leaves the choice to the job."""

    mesh_units: str | None = None
    fit: Fit | None = None
    learn: bool | None = None
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.mesh_units is not None:
            metres_per(self.mesh_units)

    def build(self, mesh: Path | Mesh | None, frame: Frame, mask: Array) -> Model:
        """The model of the object in a view."""
        if mesh is None:
            if self.mesh_units is not None:
                raise InputError("mesh units are given but no mesh; name the mesh, or leave the units out")
            return Model.from_view(frame, mask, seed=self.seed)
        return Model.from_mesh(mesh, units=self.mesh_units, frame=frame, mask=mask, fit=self.fit, seed=self.seed)
