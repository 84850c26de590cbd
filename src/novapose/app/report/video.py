"""Pictures as an MP4 video."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2

from novapose.core.arrays import Array


@contextmanager
def video_file(path: Path, per_second: float) -> Iterator[Callable[[Array], None]]:
    """Yields a function that adds an RGB picture. All take the first one's size; with none, no file is made."""
    writer: Any = None
    size = (0, 0)
    count = 0

    def add(picture: Array) -> None:
        nonlocal writer, size, count
        if writer is None:
            size = (max(picture.shape[1] // 2 * 2, 2), max(picture.shape[0] // 2 * 2, 2))
            writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), per_second, size)
        writer.write(cv2.cvtColor(cv2.resize(picture, size), cv2.COLOR_RGB2BGR))
        count += 1

    try:
        yield add
    finally:
        if writer is not None:
            writer.release()
    if count and cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT) != count:  # OpenCV reports no failure itself
        raise OSError(errno.EIO, "the video could not be written; check the free space", str(path))
