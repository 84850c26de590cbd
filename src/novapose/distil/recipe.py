"""The recipes, and the settings of one run."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from novapose.io.text import read_data

Curve = float | list[tuple[float, float]]
LEVELS = 4  # of the field's grids


def value_at(curve: Curve, step: float) -> float:
    return float(np.interp(step, *np.transpose(curve))) if isinstance(curve, list) else curve


class _Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Cameras(_Part, frozen=True):
    distance: tuple[float, float]
    fov: tuple[float, float]
    elevation: tuple[float, float]
    jitter: bool = False


class Reference(_Part, frozen=True):
    """The losses on the given image."""

    elevation: float
    size: Curve
    rgb: Curve
    mask: Curve
    cross_entropy: bool = False
    regularised: bool = False


class Guidance(_Part, frozen=True):
    model: str
    scale: float
    weight: float
    t_min: Curve
    t_max: Curve
    kind: Literal["zero123", "stable-zero123", "sd", "if"] = "zero123"


class Recipe(_Part, frozen=True):
    steps: int
    bound: float
    cameras: Cameras
    size: Curve
    losses: dict[str, Curve]
    batch: Curve = 1
    levels: Curve = LEVELS
    shaded_from: float | None = None  # from this step on, most views are lit; the background is learned too
    reference: Reference | None = None
    view: Guidance | None = None
    text: Guidance | None = None


@cache
def recipes() -> dict[str, Recipe]:
    return read_data(Path(__file__).with_name("recipes.toml"), dict[str, Recipe])


Count = Annotated[int, msgspec.Meta(ge=1)]


class Effort(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a generator is run. None leaves the choice to the recipe or to the machine.

    Attributes:
        render_size, batch: the most pixels across a rendered view, and the most views in a step.
        grid: cells across the field's finest grid.
        threshold, resolution: the density of the surface, and the cells across the box in which it is extracted.
    """

    steps: Count | None = None
    minutes: Annotated[float, msgspec.Meta(gt=0)] | None = None
    view_model: str | None = None
    text_model: str | None = None
    device: str | None = None
    full_precision: bool = False
    render_size: Annotated[int, msgspec.Meta(ge=8, le=1024)] | None = None
    batch: Count | None = None
    grid: Annotated[int, msgspec.Meta(ge=16, le=256)] | None = None
    elevation: Annotated[float, msgspec.Meta(ge=-89, le=89)] | None = None
    threshold: Annotated[float, msgspec.Meta(gt=0)] = 5.0
    resolution: Annotated[int, msgspec.Meta(ge=16, le=512)] = 256
