"""Writing a data set in another layout."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2

from novapose.core.errors import InputError
from novapose.core.progress import Progress, silently
from novapose.io.datasets.layout_writers import WRITERS, Loaded
from novapose.io.datasets.records import DataSet, Shot
from novapose.io.files import write_bytes, write_text
from novapose.io.outputs.folder import Outputs
from novapose.io.text import table_text

_SKIPPED = "skipped.csv"


def _loaded(shot: Shot) -> Loaded:
    frame = shot.frame()
    masks = {instance: None if instance.mask is None else instance.read_mask(frame) for instance in shot.instances}
    if frame.distortion is not None:  # no layout has a place for it
        sources = cv2.initUndistortRectifyMap(frame.K, frame.distortion, None, frame.K, frame.shape[::-1], cv2.CV_32FC1)
        depth = None if frame.depth is None else cv2.remap(frame.depth, *sources, cv2.INTER_NEAREST)
        frame = replace(frame, rgb=cv2.remap(frame.rgb, *sources, cv2.INTER_LINEAR), depth=depth, distortion=None)
        masks = {i: None if mask is None else cv2.remap(mask, *sources, cv2.INTER_NEAREST) for i, mask in masks.items()}
    return Loaded(shot, frame, masks)


def convert(data: DataSet, destination: Path, layout: str, progress: Progress = silently) -> tuple[int, dict[str, str]]:
    """Returns how many images were converted, and the reason for each that was not. `skipped.csv` lists those too.

    Files are staged first, so that an error leaves an earlier conversion as it was.
    """
    if data.root.resolve().is_relative_to(destination.resolve()):
        raise InputError(f"{destination}: holds the source; choose another folder")
    outputs = Outputs(destination, "convert")
    skipped = dict(data.skipped)
    count = 0

    def images() -> Iterator[Loaded]:
        nonlocal count
        for shot in progress(data.shots, "Images", len(data.shots)):
            try:
                image = _loaded(shot)
            except InputError as error:
                skipped[f"{shot.scene}/{shot.name}"] = str(error)
                continue
            count += 1
            yield image

    staged: dict[str, None] = {}
    with outputs.draft() as draft, draft.staging(staged) as folder:
        for name, content in WRITERS[layout](data, images()):
            if name in staged:
                raise InputError(f"{data.root}: two images or objects would both be written as {name}; rename one")
            staged[name] = None
            write_bytes(folder / name, content.encode() if isinstance(content, str) else content)
        if count == 0:
            raise InputError(f"{data.root}: no image can be converted: {next(iter(skipped.values()), 'it has none')}")
        if skipped:
            staged[_SKIPPED] = None
            write_text(folder / _SKIPPED, table_text([{"image": name, "reason": why} for name, why in skipped.items()]))
        outputs.check(staged)
    return count, skipped
