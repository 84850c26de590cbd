"""The settings of each object of a run, from the command or from a file."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from novapose.app.options import ModelOptions
from novapose.core.errors import InputError, naming
from novapose.core.masks import named_id
from novapose.io.files import safe_name
from novapose.io.text import read_data, setting

INTERRUPTED = "interrupted"  # the folder for the results of a rerun that is stopped
_RESERVED = ("track_vis", "poses.csv", "report.html", "poses.bag", "poses_bag", "overlay.mp4", "view.rrd", INTERRUPTED)


class Settings(ModelOptions, frozen=True, kw_only=True):
    """Of one object. `mask` is one file, or a folder with a file for each masked frame.

    `mask_id` picks the object out of label images: a number, or a colour's six hexadecimal digits.
    """

    mesh: str | None = None
    mask: str | None = None
    mask_id: Annotated[int, msgspec.Meta(gt=0)] | Annotated[str, msgspec.Meta(pattern="^[0-9a-fA-F]{6}$")] | None = None
    click: tuple[float, float] | None = None
    box: tuple[float, float, float, float] | None = None
    segmenter: Literal["native", "sam"] = "native"
    every_frame: bool = False
    object_size: Annotated[float, msgspec.Meta(gt=0, le=100)] | None = None
    depth_model: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mask is not None and (self.click or self.box):
            raise InputError("give a mask, or a click or box, but not both")
        if self.object_size is not None and self.mesh_units is not None:
            raise InputError("give the mesh's units or the object's size, but not both")

    @property
    def pointed(self) -> bool:
        return self.click is not None or self.box is not None

    @property
    def instance(self) -> int | None:
        return None if self.mask_id is None else named_id(self.mask_id)


def read_objects_file(path: Path, shared: Settings) -> dict[str, Settings]:
    """A TOML table for each object, over the shared settings. Paths are relative to the file."""
    objects = {}
    tables = read_data(path, dict[str, Any])
    for name, table in tables.items():
        with naming(f"{path}, [{name}]"):
            if not isinstance(table, dict):
                raise InputError("expected a table for each object, such as [mug] followed by its settings")
            if safe_name(name).lower() in _RESERVED or [other.lower() for other in tables].count(name.lower()) > 1:
                raise InputError("this name is taken by another object or output; choose another")
            entries = dict(setting(key, value) for key, value in table.items())
            entries |= {"object_size": entries.pop("size")} if "size" in entries else {}
            for key in ("mesh", "mask"):
                if isinstance(entries.get(key), str):
                    entries[key] = str(path.parent / entries[key].replace("\\", "/"))
            entries |= {"learn": not entries.pop("no_learn")} if "no_learn" in entries else {}
            defaults = msgspec.structs.asdict(shared)
            for exclusive in (("mask", "click", "box"), ("mesh_units", "object_size")):
                defaults |= dict.fromkeys(exclusive) if entries.keys() & exclusive else {}
            defaults |= {} if entries.get("mesh") or shared.mesh else {"mesh_units": None}
            objects[name] = Settings.of(defaults | entries)
    if not objects:
        raise InputError(f"{path}: names no object; add a table such as [mug] with its mask")
    return objects
