"""A sequence of frames, whatever holds it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from novapose.geometry.frame import Frame
from novapose.io.demo import read_demo


@dataclass(frozen=True, eq=False)
class Recording:
    """Frames are read in order, as often as is needed.

    Attributes:
        folder: where its `masks/` and `mesh/` are, if it has any.
        frames: gives for each name a function that reads the frame, or raises InputError.
    """

    path: Path
    folder: Path | None
    names: Sequence[str]
    frames: Callable[[], Iterator[Callable[[], Frame]]]


def read_recording(path: Path, camera_file: Path | None = None, metres_per_step: float | None = None) -> Recording:
    shots = read_demo(path, camera_file, metres_per_step).shots
    return Recording(path, path, [shot.name for shot in shots], lambda: (shot.frame for shot in shots))
