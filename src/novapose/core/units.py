"""Units of length. Inside the package everything is in metres."""

import math

from novapose.core.errors import InputError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
MM = METRES_PER_UNIT["mm"]


def metres_per(units: str) -> float:
    try:
        return METRES_PER_UNIT[str(units).lower()]
    except KeyError:
        raise InputError(f"unknown units {units!r}; use one of {', '.join(METRES_PER_UNIT)}") from None


def nearest_unit(metres: float) -> str:
    return min(METRES_PER_UNIT, key=lambda name: abs(math.log(METRES_PER_UNIT[name] / metres)))
