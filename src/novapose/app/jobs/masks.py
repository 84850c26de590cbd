"""The masks of a job's objects: where they are, and which instance of a label image is whose."""

import contextlib
from pathlib import Path

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.frame import Frame
from novapose.core.masks import instance_ids, marked
from novapose.io.datasets.demo import MASK_FOLDERS, frame_files
from novapose.io.datasets.records import Recording
from novapose.io.files import child
from novapose.io.formats.images import PICTURE_SUFFIXES, read_labels
from novapose.io.formats.photos import Photo, read_photo
from novapose.segmentation.backdrop import foreground

Masks = dict[str, Path | Array]  # by the name of their frame


def mask_files(recording: Recording, given: str | None, subfolder: str | None = None) -> Masks:
    """One file belongs to the frame of its name, or else to the first."""
    if given is not None and recording.path.suffix.lower() in PICTURE_SUFFIXES and Path(given).is_file():
        return {recording.names[0]: read_photo(recording.path, None, Path(given), labels=True).mask}  # type: ignore[dict-item]
    if given is not None and not Path(given).is_dir():
        return {Path(given).stem if Path(given).stem in recording.names else recording.names[0]: Path(given)}
    if given is not None:
        return dict(frame_files(Path(given), recording.names))
    if recording.folder is None:
        return dict(recording.masks)
    folder = child(recording.folder, *MASK_FOLDERS)
    return dict(frame_files(folder if subfolder is None else child(folder, subfolder), recording.names))


def _values(source: Path | Array) -> Array:
    return read_labels(source) if isinstance(source, Path) else source


def mask_in(source: Path | Array, frame: Frame, instance: int | None = None) -> Array:
    """With `instance`, the pixels that have that id."""
    values = _values(source)
    with naming(source if isinstance(source, Path) else None):
        return frame.checked_mask(values if instance is None else values == instance)


def continued_id(first: Path | Array, later: Path | Array) -> int | None:
    """If a later mask has several instances, the one whose id the object has in the mask that showed it alone."""
    instances = instance_ids(_values(later))
    if not instances or (values := _values(first)).dtype == bool:
        return None
    ids, pixels = np.unique(values[marked(values)], return_counts=True)
    own = int(ids[pixels.argmax()])
    return own if own in instances else None


def first_ids(recording: Recording, masks: Masks) -> list[int]:
    """The ids in the first mask that marks anything, if it is a label image of several instances."""
    for name in recording.names:
        if name in masks:
            with contextlib.suppress(InputError):  # a mask that cannot be read is reported where it is needed
                if (values := _values(masks[name])).any():
                    return instance_ids(values)
    return []


def photo_mask(photo: Photo, path: Path) -> Array:
    """Its mask, or else the one object on its plain background."""
    with naming(path):
        return foreground(photo.frame.rgb) if photo.mask is None else photo.mask
