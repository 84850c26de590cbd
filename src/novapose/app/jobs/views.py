"""The masked views of a recording that a model is built from or checked against."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from novapose.api.model import Model
from novapose.app.jobs.masks import Masks, mask_in
from novapose.app.jobs.settings import Settings
from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.frame import Frame
from novapose.core.units import METRES_PER_UNIT
from novapose.detection.find import found_mask, is_findable
from novapose.io.datasets.records import Recording
from novapose.io.formats.model_file import KEY
from novapose.segmentation.evidence import gather_evidence

_LATER_VIEWS = 6  # frames that may stand in for a first view that shows too little
_MOST_SEARCHED = 30  # frames in which an object with no mask is looked for


class View(NamedTuple):
    name: str
    frame: Frame
    mask: Array


def first_masked(recording: Recording, masks: Masks, instance: int | None, *, measured: bool) -> View:
    """Raises the error of the first masked frame if none is usable.

    If the model is to be `measured` in it, a view with little depth on the object gives way to one of the next few.
    """
    errors, poor = [], []
    for name, read in zip(recording.names, recording.frames(), strict=True):
        if name in masks:
            try:
                mask = mask_in(masks[name], frame := read(), instance)
                with naming(source if isinstance(source := masks[name], Path) else recording.path):
                    evidence = gather_evidence(frame, mask)
            except InputError as error:
                errors.append(error)
                continue
            if not measured or frame.depth is None or evidence.has_depth:
                return View(name, frame, mask)
            poor.append(View(name, frame, mask))
            if len(poor) in (len(masks), _LATER_VIEWS):
                break
    if poor:
        return poor[0]
    raise errors[0]


def _sized_models(path: Path, units: str | None, size: float | None) -> list[Model]:
    """A mesh at its stated size, or else in each unit that makes it an object that a camera could find."""
    from novapose.io.formats.meshes import read_mesh_and_extras

    mesh, extras = read_mesh_and_extras(path)
    if units is not None or size is not None or KEY in extras:
        return [Model.from_mesh(path, units=units, size=size)]
    possible = [name for name, metres in METRES_PER_UNIT.items() if is_findable(mesh.diameter * metres)]
    return [Model.from_mesh(mesh, units=name) for name in possible]


def _pointed_at(frame: Frame, settings: Settings, models: list[Model]) -> Array:
    """The mask at the click or the box. A mesh has the last word on it."""
    from novapose.detection.pointed import mask_at
    from novapose.segmentation.pick import NothingPicked, pick

    prepared = [model.prepared for model in models]
    click = settings.click
    box = settings.box
    try:
        picked = pick(frame, click=click, box=box, segmenter=settings.segmenter)
    except NothingPicked as error:
        if (mask := mask_at(prepared, frame, None, click, box)) is None:
            raise InputError(f"the mesh was not found there, and {error}" if models else str(error)) from error
        return mask
    mask = mask_at(prepared, frame, picked, click, box)
    return picked if mask is None else mask


def first_unmasked(recording: Recording, settings: Settings) -> View:
    """With a mask from the click or the box on the first readable frame, or from looking for the mesh."""
    from novapose.segmentation.backdrop import foreground

    pointed = settings.pointed
    errors = []
    if not pointed and settings.mesh is None and len(recording.names) > 1:
        raise InputError(f"{recording.path}: no frame has a mask; add one to masks/, or use --mask, --click or --box")
    mesh = settings.mesh
    units = None if settings.fit == "scale" else settings.mesh_units
    models = [] if mesh is None else _sized_models(Path(mesh), units, settings.object_size)
    for name, read in zip(recording.names[:_MOST_SEARCHED], recording.frames(), strict=False):
        try:
            frame = read()
        except InputError as error:
            errors.append(error)
            continue
        with naming(f"{recording.path}, frame {name}"):
            if pointed:
                return View(name, frame, _pointed_at(frame, settings, models))
            if settings.mesh is None:
                return View(name, frame, foreground(frame.rgb))
        for model in models:
            if (mask := found_mask(model, frame)) is not None:
                return View(name, frame, mask)
    if len(errors) == len(recording.names[:_MOST_SEARCHED]):
        raise errors[0]
    mend = "state its units, or use" if settings.mesh_units is None else "use"
    searched = len(recording.names[:_MOST_SEARCHED])
    raise InputError(
        f"{recording.path}: the object was not seen in the frames (the first {searched} were searched for the shape "
        f"of {settings.mesh}); if it is there, {mend} --mask, --click or --box"
    )


def later_views(
    recording: Recording, masks: Masks, first: View, settings: Settings
) -> Iterator[tuple[Frame, Array | None]]:
    """A few frames from all over the recording, masked ones if there are any. They are read on demand."""
    later = recording.names[recording.names.index(first.name) + 1 :]
    later = [name for name in later if name in masks] or later
    chosen = set(later[:: len(later) // _LATER_VIEWS + 1])
    for name, read in zip(recording.names, recording.frames(), strict=True):
        if name in chosen:
            with suppress(InputError):
                frame = read()
                yield frame, mask_in(masks[name], frame, settings.instance) if name in masks else None
