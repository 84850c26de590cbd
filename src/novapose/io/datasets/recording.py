"""Reading a sequence of frames, whatever holds it: a folder, a ROS bag, or one photo."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from novapose.core.errors import InputError
from novapose.io.datasets.demo import has_unrelated_views, is_demo, read_demo, unread_depth_folders
from novapose.io.datasets.layouts import dataset_layout
from novapose.io.datasets.records import Recording
from novapose.io.files import listing, subfolders
from novapose.io.formats.cameras import read_camera
from novapose.io.formats.images import PICTURE_SUFFIXES
from novapose.io.formats.photos import read_photo


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".bag", ".mcap", ".db3") or (path / "metadata.yaml").is_file()


def read_recording(
    path: Path, camera_file: Path | None = None, metres_per_step: float | None = None, topics: Sequence[str] = ()
) -> Recording:
    """`topics` choose among a bag's cameras."""
    camera = None if camera_file is None else read_camera(camera_file)
    if is_bag(path):
        from novapose.io.datasets.bags import read_bag

        return read_bag(path, camera, metres_per_step, topics)
    if topics:
        raise InputError(f"{path}: is not a ROS bag, so it has no topics")
    if path.suffix.lower() in PICTURE_SUFFIXES and not path.is_dir():
        photo = read_photo(path, camera, labels=True)
        note = f"The focal length is {photo.frame.K[0, 0]:.0f} pixels (source: {photo.camera_from})."
        masks = {} if photo.mask is None else {path.stem: photo.mask}
        return Recording(path, None, [path.stem], lambda: iter([lambda: photo.frame]), masks, None, note)
    if path.is_dir() and not is_demo(path) and (cause := _not_a_recording(path)):
        raise InputError(f"{path}: {cause}")
    shots = read_demo(path, camera_file, metres_per_step).shots
    note = ""
    if shots[0].depth is None:
        note = f"{path} has no depth/ folder, so only colour is used."
        for folder in unread_depth_folders(path):
            note += f" {folder.name}/ is not read; if it is depth that is aligned to colour, rename it to depth/."
    in_steps = shots[0].depth is not None and shots[0].depth.suffix.lower() == ".png"
    assumed = in_steps and shots[0].camera.metres_per_step is None
    names = [shot.name for shot in shots]
    return Recording(
        path,
        path,
        names,
        lambda: (shot.frame for shot in shots),
        note=note,
        unrelated=has_unrelated_views(path),
        depth_scale_assumed=assumed,
    )


def _photos_in(folder: Path) -> list[Path]:
    return [path for path in listing(folder, PICTURE_SUFFIXES) if "_mask" not in path.stem.lower()]


def _not_a_recording(folder: Path) -> str | None:
    """What a folder with no `rgb/` is instead, and the command for that."""
    if layout := dataset_layout(folder):
        command = f"novapose dataset {shlex.quote(str(folder))} --out results.csv"
        return f"this is a {layout} data set, not one recording; use `{command}`"
    if photos := _photos_in(folder):
        return (
            f"this is a folder of photos, not a recording with rgb/ and cam_K.txt; name one photo, such as "
            f"{photos[0].name}, or use `novapose relpose` for the poses between photos"
        )
    inner = [path for path in subfolders(folder) if is_demo(path)]
    if inner:
        return f"this folder holds recordings; name one of them, such as {inner[0]}"
    if posed := [path for path in subfolders(folder) if (path / "cameras.json").is_file()]:
        return (
            f"this holds folders of photos, such as {posed[0].name}/, not a recording; name one photo, "
            "or use `novapose relpose` for the poses between photos"
        )
    return None
