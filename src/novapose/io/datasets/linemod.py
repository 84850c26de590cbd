"""Reading preprocessed LINEMOD: a folder of frames for each object."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from novapose.core.errors import InputError
from novapose.io.datasets.annotations import PoseEntry, numbered, read_objects
from novapose.io.datasets.records import DataSet, Instance, MaskFile, Shot
from novapose.io.files import child, subfolders
from novapose.io.formats.cameras import camera_of
from novapose.io.formats.images import MAP_SUFFIXES, PICTURE_SUFFIXES
from novapose.io.text import read_data

T = TypeVar("T")

# The eggbox and the glue are scored by ADD-S. Their diameters tell them from other objects with those ids.
_BY_ADDS = {10: 0.1646, 11: 0.1759}


def sequences(root: Path) -> list[Path]:
    return [p for p in subfolders(child(root, "data")) if p.name.isdecimal() and child(p, "info.yml").exists()]


def read_linemod(root: Path, *, with_images: bool = True) -> DataSet:
    """The frames that have a colour image, or else all that are annotated."""
    shots = [shot for folder in sequences(root) for shot in _read_sequence(folder, with_images)]
    objects = read_objects(root, {shot.scene for shot in shots})
    for number, diameter in _BY_ADDS.items():
        if number in objects and abs((objects[number].diameter or 0) - diameter) < 0.001:
            objects[number] = replace(objects[number], adds=True)
    return DataSet(root, "linemod", shots, objects)


def _read_sequence(folder: Path, with_images: bool) -> Iterator[Shot]:
    scene = int(folder.name)
    camera_file = child(folder, "info.yml")
    truth_file = child(folder, "gt.yml")
    cameras = _by_frame(camera_file, read_data(camera_file, dict[str, dict[str, Any]]))
    truths = _by_frame(truth_file, read_data(truth_file, dict[str, list[PoseEntry]])) if truth_file.exists() else {}
    images = numbered(child(folder, "rgb"), PICTURE_SUFFIXES)
    depths, masks = (numbered(child(folder, name), MAP_SUFFIXES) for name in ("depth", "mask"))
    if len({repr(entry) for entry in cameras.values()}) == 1:  # then it serves the frames that it does not list too
        cameras = dict.fromkeys([*images, *truths, *cameras], next(iter(cameras.values())))
    for number in sorted(images if with_images else truths or cameras):
        if number not in cameras:
            raise InputError(f"{camera_file}: has no camera for frame {number}")
        stem = f"{number:04d}"
        # Folder 02 lists several objects for each frame.
        pose = next((entry for entry in truths.get(number, []) if entry.obj_id == scene), PoseEntry(scene))
        mask = MaskFile(masks.get(number, folder / "mask" / f"{stem}.png"))
        instance = Instance(scene, mask, partial(pose.truth, truth_file))
        rgb = images.get(number, folder / "rgb" / f"{stem}.png")
        depth = depths.get(number, folder / "depth" / f"{stem}.png") if depths else None
        yield Shot(scene, number, stem, camera_of(cameras[number], camera_file), rgb, depth, [instance])


def _by_frame(source: Path, entries: dict[str, T]) -> dict[int, T]:
    if wrong := [key for key in entries if not key.isdecimal()]:
        raise InputError(f"{source}: expected frame numbers as keys, got {wrong[0]!r}")
    return {int(key): value for key, value in entries.items()}
