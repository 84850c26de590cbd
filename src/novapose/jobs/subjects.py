"""The objects of a run: their settings, their masks, and the view that each model starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from novapose.errors import InputError, naming
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.io.demo import MASK_FOLDERS, frame_files
from novapose.io.files import child
from novapose.io.images import read_mask
from novapose.io.outputs import safe_name
from novapose.io.recording import Recording
from novapose.io.text import read_data
from novapose.jobs.options import ModelOptions
from novapose.model import Model
from novapose.pose.register import gather_evidence

_RESERVED = ("track_vis", "poses.csv", "report.html")


class Settings(ModelOptions, frozen=True, kw_only=True):
    """Of one object. `mask` is one file, or a folder with a file for each masked frame."""

    mesh: str | None = None
    mask: str | None = None
    every_frame: bool = False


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
            entries = {key.lower().replace("-", "_"): value for key, value in table.items()}
            for key in ("mesh", "mask"):
                if isinstance(entries.get(key), str):
                    entries[key] = str(path.parent / entries[key].replace("\\", "/"))
            try:
                objects[name] = msgspec.convert(msgspec.structs.asdict(shared) | entries, Settings)
            except msgspec.ValidationError as error:
                raise InputError(str(error)) from error
    if not objects:
        raise InputError(f"{path}: names no object; add a table such as [mug] with its mask")
    return objects


class View(NamedTuple):
    name: str
    frame: Frame
    mask: Array


@dataclass(frozen=True, eq=False)
class Subject:
    """An object with its model.

    Attributes:
        masks: files, by the name of their frame.
        first: the first frame with a usable mask, which the model was built from or checked against.
    """

    name: str
    settings: Settings
    masks: dict[str, Path]
    first: View
    model: Model

    @property
    def learns(self) -> bool:
        return self.model.source != "exact" and self.settings.learn is not False


def mask_in(path: Path, frame: Frame) -> Array:
    mask = read_mask(path)
    with naming(path):
        return frame.checked_mask(mask)


def mask_files(recording: Recording, given: str | None, subfolder: str | None = None) -> dict[str, Path]:
    """One file belongs to the frame of its name, or else to the first."""
    if given is not None and not Path(given).is_dir():
        return {Path(given).stem if Path(given).stem in recording.names else recording.names[0]: Path(given)}
    if given is not None:
        return frame_files(Path(given), recording.names)
    if recording.folder is None:
        return {}
    folder = child(recording.folder, *MASK_FOLDERS)
    return frame_files(folder if subfolder is None else child(folder, subfolder), recording.names)


def first_view(recording: Recording, masks: dict[str, Path]) -> View:
    """Raises the error of the first masked frame if none is usable."""
    errors = []
    for name, read in zip(recording.names, recording.frames(), strict=True):
        if name in masks:
            try:
                mask = mask_in(masks[name], frame := read())
                with naming(masks[name]):
                    gather_evidence(frame, mask)
                return View(name, frame, mask)
            except InputError as error:
                errors.append(error)
    raise (
        errors[0] if errors else InputError(f"{recording.path}: no frame has a mask; add one to masks/, or use --mask")
    )


def subject(recording: Recording, name: str, settings: Settings, *, alone: bool) -> Subject:
    masks = mask_files(recording, settings.mask, None if alone else name)
    if not masks and not alone:
        raise InputError(f"the object {name} has no mask; give it one, or put its masks in masks/{name}/")
    first = first_view(recording, masks)
    if settings.mesh is None:
        with naming(f"{recording.path}, frame {first.name}"):
            model = settings.build(None, first.frame, first.mask)
    else:
        model = settings.build(Path(settings.mesh), first.frame, first.mask)
    return Subject(name, settings, masks, first, model)
