"""A sequence of frames, whatever holds it: a folder, a ROS bag, or one photo."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.io.cameras import read_camera
from novapose.io.demo import read_demo
from novapose.io.images import PICTURE_SUFFIXES
from novapose.io.photos import read_photo


@dataclass(frozen=True, eq=False)
class Recording:
    """Frames are read in order, as often as is needed.

    Attributes:
        folder: where its `masks/` and `mesh/` are, if it has any.
        frames: gives for each name a function that reads the frame, or raises InputError.
        masks: those that come within it, by the name of their frame.
        ros: for a bag, its ROS version and the name of the camera's frame.
        note: what was chosen in reading it.
    """

    path: Path
    folder: Path | None
    names: Sequence[str]
    frames: Callable[[], Iterator[Callable[[], Frame]]]
    masks: dict[str, Array] = field(default_factory=dict)
    ros: tuple[int, str] | None = None
    note: str = ""


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".bag", ".mcap", ".db3") or (path / "metadata.yaml").is_file()


def read_recording(
    path: Path, camera_file: Path | None = None, metres_per_step: float | None = None, topics: Sequence[str] = ()
) -> Recording:
    """`topics` choose among a bag's cameras."""
    camera = None if camera_file is None else read_camera(camera_file)
    if is_bag(path):
        from novapose.io.bags import read_bag

        return read_bag(path, camera, metres_per_step, topics)
    if topics:
        raise InputError(f"{path}: is not a ROS bag, so it has no topics")
    if path.suffix.lower() in PICTURE_SUFFIXES and not path.is_dir():
        photo = read_photo(path, camera)
        note = f"The focal length is {photo.frame.K[0, 0]:.0f} pixels (source: {photo.camera_from})."
        masks = {} if photo.mask is None else {path.stem: photo.mask}
        return Recording(path, None, [path.stem], lambda: iter([lambda: photo.frame]), masks, None, note)
    shots = read_demo(path, camera_file, metres_per_step).shots
    note = "" if shots[0].depth else f"{path} has no depth/ folder, so only colour is used."
    return Recording(path, path, [shot.name for shot in shots], lambda: (shot.frame for shot in shots), note=note)
