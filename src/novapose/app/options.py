"""The model options that all jobs share. The command reads them, so this module imports nothing heavy."""

from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from novapose.core.errors import InputError
from novapose.core.units import metres_per
from novapose.model.choices import MeshFit
from novapose.neural.distillation.effort import Effort


class GeneratorOptions(Effort, frozen=True, kw_only=True):
    prompt: Annotated[str | None, Meta(description="What the object is, for a generator that reads text.")] = None
    seed: Annotated[int, Meta(ge=0, description="Of all random choices.", extra={"max": 2**31 - 1})] = 0


class ModelOptions(GeneratorOptions, frozen=True, kw_only=True):
    """None leaves the choice to the job."""

    mesh_units: Annotated[
        Literal["m", "cm", "mm", "in"] | None,
        Meta(description="The mesh's units. By default its scale is found from the depth."),
    ] = None
    fit: Annotated[
        MeshFit | None, Meta(description="How far a mesh of unknown units may change. By default, as little as fits.")
    ] = None
    learn: Annotated[bool | None, Meta(description="Improve an inexact model from confident views.")] = None
    backend: Annotated[Literal["native", "foundationpose"], Meta(description="Who refines and scores poses.")] = (
        "native"
    )
    networks: Annotated[str | None, Meta(description="FoundationPose's ONNX files, by hub name or folder.")] = None
    schedule: Annotated[Literal["fast", "original"], Meta(description="Of those networks.")] = "fast"
    generator: Annotated[str | None, Meta(description="Generate the mesh with this method of `generate`.")] = None

    def __post_init__(self) -> None:
        if self.backend == "native" and (self.networks is not None or self.schedule != "fast"):
            raise InputError("the networks and the schedule belong to the foundationpose backend; choose that backend")

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Self:
        if settings.get("mesh_units") is not None:
            metres_per(settings["mesh_units"])  # its error lists the units
        try:
            return msgspec.convert(settings, cls)
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from error

    def only(self, kind: Any, **changes: Any) -> Any:
        """The fields of one of its base classes."""
        return kind(**{name: getattr(self, name) for name in kind.__struct_fields__} | changes)

    @property
    def generated_fit(self) -> MeshFit:
        """A generated mesh has no units, so it is at least scaled."""
        return "scale" if self.fit == "none" else self.fit or "deform"
