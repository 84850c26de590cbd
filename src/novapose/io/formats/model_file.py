"""What a saved model holds beside its mesh, in the `extras` of a glTF scene."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from novapose.core.errors import InputError
from novapose.model.choices import Source

KEY, VERSION = "novapose", 1

_Vector = tuple[float, float, float]
_Row = tuple[float, float, float, float]
_Matrix = tuple[_Row, _Row, _Row, _Row]


class StoredSymmetry(msgspec.Struct):
    discrete: list[_Matrix]
    axes: list[_Vector]
    offsets: list[_Vector]


class Stored(msgspec.Struct):
    """Version 1. A change that this code could not read needs a new version, and a migration from this one."""

    version: int
    source: Source
    note: str
    seed: Annotated[int, msgspec.Meta(ge=0)]
    T_obj_source: _Matrix
    T_cam_obj: _Matrix | None = None
    floor: _Row | None = None
    symmetry: StoredSymmetry | None = None


def stored_in(extras: dict[str, Any], path: Path) -> Stored | None:
    """None for a mesh that is not a saved model."""
    entry = extras.get(KEY)
    if entry is None:
        return None
    version = entry.get("version") if isinstance(entry, dict) else None
    if version != VERSION:
        raise InputError(
            f"{path}: this model has format version {version}, and {VERSION} is the newest known; upgrade novapose"
        )
    try:
        stored = msgspec.convert(entry, Stored)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: the model's settings are damaged ({error}); save it again") from error
    if stored.symmetry and len(stored.symmetry.axes) != len(stored.symmetry.offsets):
        raise InputError(f"{path}: the model's symmetry is damaged; save it again")
    return stored
