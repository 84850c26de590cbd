"""The recipes of score distillation."""

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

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
    return msgspec.toml.decode(Path(__file__).with_name("recipes.toml").read_bytes(), type=dict[str, Recipe])
