"""The objects of a run: their settings, their masks, and the view that each model starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from novapose.errors import InputError, naming
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.masks import id_name, listed_ids, named_id
from novapose.io.files import check_is_file
from novapose.io.outputs import safe_name
from novapose.io.recording import Recording
from novapose.io.text import read_data, setting
from novapose.jobs.masks import Masks, continued_id, first_ids, mask_files, mask_in
from novapose.jobs.options import ModelOptions
from novapose.model import Model
from novapose.pose.register import gather_evidence
from novapose.progress import Progress, silently

INTERRUPTED = "interrupted"  # the folder for the results of a rerun that is stopped
_RESERVED = ("track_vis", "poses.csv", "report.html", "poses.bag", "poses_bag", "overlay.mp4", "view.rrd", INTERRUPTED)
_MOST_SEARCHED = 30  # frames in which an object with no mask is looked for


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
            for rivals in (("mask", "click", "box"), ("mesh_units", "object_size")):
                defaults |= dict.fromkeys(rivals) if entries.keys() & rivals else {}
            defaults |= {} if entries.get("mesh") or shared.mesh else {"mesh_units": None}
            objects[name] = Settings.of(defaults | entries)
    if not objects:
        raise InputError(f"{path}: names no object; add a table such as [mug] with its mask")
    return objects


class View(NamedTuple):
    name: str
    frame: Frame
    mask: Array


@dataclass(frozen=True, eq=False)
class Subject:
    """An object with its model. `first` is the view that the model was built from or checked against."""

    name: str
    settings: Settings
    masks: Masks
    first: View
    model: Model
    searched: bool = False  # whether it was found by its mesh alone

    @property
    def learns(self) -> bool:
        return self.model.source != "exact" and self.settings.learn is not False

    def mask_in(self, source: Path | Array, frame: Frame) -> Array:
        return mask_in(source, frame, self.settings.instance or continued_id(self.masks[self.first.name], source))


def _masks_of(recording: Recording, name: str, settings: Settings, *, alone: bool) -> Masks:
    """An object with an id shares the recording's masks, as does one that is alone."""
    if settings.pointed:
        return {}
    return mask_files(recording, settings.mask, None if alone or settings.mask_id is not None else name)


def instances_of(recording: Recording, name: str, settings: Settings) -> dict[str, Settings]:
    """The object, or one for each id if its mask is a label image."""
    ids = first_ids(recording, _masks_of(recording, name, settings, alone=True))
    split = {f"{name}-{id_name(i)}": msgspec.structs.replace(settings, mask_id=id_name(i)) for i in ids}
    return split or {name: settings}


def check_settings(recording: Recording, name: str, settings: Settings, *, alone: bool) -> None:
    """Refuse the faults that lie in what was asked, and not in what the recording shows."""
    if settings.pointed and settings.every_frame and len(recording.names) > 1:
        raise InputError("a click or a box marks only the first frame; leave out --every-frame, or give masks")
    if settings.mesh is not None:
        check_is_file(Path(settings.mesh))
    if settings.mask is not None and not Path(settings.mask).is_dir():
        check_is_file(Path(settings.mask))
    masks = _masks_of(recording, name, settings, alone=alone)
    if settings.mask_id is None and (ids := first_ids(recording, masks)):
        raise InputError(
            f"the mask is a label image of {len(ids)} instances (ids {listed_ids(ids)}); "
            f"choose one, such as with mask_id = {id_name(ids[0])!r}"
        )


def _first_masked(recording: Recording, masks: Masks, instance: int | None) -> View:
    """Raises the error of the first masked frame if none is usable."""
    errors = []
    for name, read in zip(recording.names, recording.frames(), strict=True):
        if name in masks:
            try:
                mask = mask_in(masks[name], frame := read(), instance)
                with naming(source if isinstance(source := masks[name], Path) else recording.path):
                    gather_evidence(frame, mask)
                return View(name, frame, mask)
            except InputError as error:
                errors.append(error)
    raise errors[0]


def _first_unmasked(recording: Recording, settings: Settings) -> View:
    """With a mask from the click or the box on the first readable frame, or from looking for the mesh."""
    from novapose.perceive.backdrop import foreground
    from novapose.perceive.find import find, sized_models
    from novapose.perceive.pick import pick

    pointed, errors = settings.pointed, []
    if not pointed and settings.mesh is None and len(recording.names) > 1:
        raise InputError(f"{recording.path}: no frame has a mask; add one to masks/, or use --mask, --click or --box")
    models = (
        []
        if pointed or settings.mesh is None
        else sized_models(Path(settings.mesh), settings.mesh_units, settings.object_size)
    )
    for name, read in zip(recording.names[:_MOST_SEARCHED], recording.frames(), strict=False):
        try:
            frame = read()
        except InputError as error:
            errors.append(error)
            continue
        with naming(f"{recording.path}, frame {name}"):
            if pointed:
                return View(
                    name, frame, pick(frame, click=settings.click, box=settings.box, segmenter=settings.segmenter)
                )
            if settings.mesh is None:
                return View(name, frame, foreground(frame.rgb))
        for model in models:
            if (mask := find(model, frame)) is not None:
                return View(name, frame, mask)
    if len(errors) == len(recording.names[:_MOST_SEARCHED]):
        raise errors[0]
    mend = "state its units, or use" if settings.mesh_units is None else "use"
    searched = len(recording.names[:_MOST_SEARCHED])
    raise InputError(
        f"{recording.path}: the object was not seen in the frames (the first {searched} were searched for the shape "
        f"of {settings.mesh}); if it is there, {mend} --mask, --click or --box"
    )


def subject(
    recording: Recording, name: str, settings: Settings, *, alone: bool, progress: Progress = silently
) -> Subject:
    pointed = settings.pointed
    masks = _masks_of(recording, name, settings, alone=alone)
    if not (masks or pointed or alone or settings.mesh):
        raise InputError(
            f"the object {name} has no mask; give it a mask, a click or a box, or put its masks in masks/{name}/"
        )
    first = _first_masked(recording, masks, settings.instance) if masks else _first_unmasked(recording, settings)
    mesh = None if settings.mesh is None else Path(settings.mesh)
    with naming(f"{recording.path}, frame {first.name}" if mesh is None else None):
        if first.frame.depth is None and settings.mesh_units is None:
            from novapose.jobs.without_depth import model_without_depth

            model = model_without_depth(settings, mesh, first.frame, first.mask, progress)
        elif settings.object_size is not None or settings.depth_model is not None:
            raise InputError("the frames have depth, which gives the size; leave out --size and --depth-model")
        else:
            model = settings.build(mesh, first.frame, first.mask, progress)
    return Subject(name, settings, masks or {first.name: first.mask}, first, model, not (masks or pointed))
