"""Sets of options that several commands take whole. None leaves a choice to the job."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from novapose.cli.common import Units, choice


class Fit(StrEnum):
    none = "none"
    scale = "scale"
    deform = "deform"


class Backend(StrEnum):
    native = "native"
    foundationpose = "foundationpose"


class Schedule(StrEnum):
    fast = "fast"
    original = "original"


GENERATOR_OPTIONS = {
    "prompt": Annotated[str | None, Option(help="What the object is, for a generator that reads text.")],
    "steps": Annotated[int | None, Option(help="Of score distillation. By default the recipe's.")],
    "minutes": Annotated[float | None, Option(help="A time budget for one mesh, in place of steps.")],
    "view_model": Annotated[str | None, Option(help="Zero123, by hub name or folder.")],
    "text_model": Annotated[str | None, Option(help="Stable Diffusion or DeepFloyd IF, by hub name or folder.")],
    "device": Annotated[str | None, Option(help="Of neural models: cpu, cuda, cuda:N or mps. By default the best.")],
    "full_precision": Annotated[bool | None, Option("--full-precision", help="Do not halve the priors' on a GPU.")],
    "render_size": Annotated[int | None, Option(help="The most pixels across a distilled view.")],
    "batch": Annotated[int | None, Option(help="The most distilled views in a step.")],
    "grid": Annotated[int | None, Option(help="Cells across the field. By default 64 on a CPU, else 128.")],
    "threshold": Annotated[float | None, Option(help="The density of the field's surface. By default 5.")],
    "resolution": Annotated[int | None, Option(help="Cells along the box in which it is found. By default 256.")],
    "seed": Annotated[int | None, Option(min=0, max=2**31 - 1, help="Of all random choices. By default 0.")],
}
MODEL_OPTIONS = {
    "mesh_units": Annotated[Units | None, choice("The mesh's units. By default its scale is found from the depth.")],
    "fit": Annotated[Fit | None, choice("How far a mesh of unknown units may change. By default, as little as fits.")],
    "learn": Annotated[
        bool | None, Option("--learn/--no-learn", help="Improve an inexact model from confident views.")
    ],
    "backend": Annotated[Backend | None, choice("Who refines and scores poses. By default native.")],
    "networks": Annotated[str | None, Option(help="FoundationPose's ONNX files, by hub name or folder.")],
    "schedule": Annotated[Schedule | None, choice("Of those networks. By default fast.")],
    "generator": Annotated[str | None, Option(help="Generate the mesh with this method of `generate`.")],
} | GENERATOR_OPTIONS


def taking(options: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options, which arrive in its `**options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        own = [entry for entry in signature.parameters.values() if entry.kind != entry.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in options.items()
        ]
        command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ |= options
        return command

    return decorate
