"""The settings of one run of a generator. The command reads them, so this module imports nothing heavy."""

from typing import Annotated

import msgspec
from msgspec import Meta

_Count = Annotated[int, Meta(ge=1)]


class Effort(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None leaves the choice to the recipe or to the machine."""

    steps: Annotated[_Count | None, Meta(description="Of score distillation. By default the recipe's.")] = None
    minutes: Annotated[
        Annotated[float, Meta(gt=0)] | None, Meta(description="A time budget for one mesh, in place of steps.")
    ] = None
    view_model: Annotated[str | None, Meta(description="Zero123, by hub name or folder.")] = None
    text_model: Annotated[str | None, Meta(description="Stable Diffusion or DeepFloyd IF, by hub name or folder.")] = (
        None
    )
    device: Annotated[
        str | None, Meta(description="Of neural models: cpu, cuda, cuda:N or mps. By default the best.")
    ] = None
    full_precision: Annotated[bool, Meta(description="Do not run the priors in half precision on a GPU.")] = False
    render_size: Annotated[
        Annotated[int, Meta(ge=8, le=1024)] | None, Meta(description="The most pixels across a distilled view.")
    ] = None
    batch: Annotated[_Count | None, Meta(description="The most distilled views in a step.")] = None
    grid: Annotated[
        Annotated[int, Meta(ge=16, le=256)] | None,
        Meta(description="Cells across the field. By default 64 on a CPU, else 128."),
    ] = None
    elevation: Annotated[float, Meta(ge=-89, le=89)] | None = None  # of one photo, so only `generate` takes it
    threshold: Annotated[float, Meta(gt=0, description="The density of the field's surface.")] = 5.0
    resolution: Annotated[int, Meta(ge=16, le=512, description="Cells along the box around that surface.")] = 256
