"""BOP detection files, as a source of masks."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.io.datasets.records import DataSet, Instance
from novapose.io.formats.images import MAX_PIXELS
from novapose.io.text import read_data


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: list[int] | str


class _Detection(msgspec.Struct):
    scene_id: int
    image_id: int
    category_id: int
    score: float = 1.0
    segmentation: _Runs | None = None


@dataclass(frozen=True)
class _RunLengthMask:
    """COCO's runs: down the columns, starting with background."""

    source: Path
    runs: _Runs

    def __call__(self) -> Array:
        height, width = self.runs.size
        counts = self.runs.counts
        counts = _unpacked(counts) if isinstance(counts, str) else counts
        if not 0 < height * width <= MAX_PIXELS or min(height, *counts) < 0 or sum(counts) != height * width:
            raise InputError(f"{self.source}: a segmentation's runs do not add up to its size of {width}×{height}")
        return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(width, height).T

    def __str__(self) -> str:
        return str(self.source)


def _unpacked(text: str) -> list[int]:
    """Each character carries five bits and a flag for more. From the fourth run on, runs are differences."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - 48
        value = value | (bits & 31) << shift
        shift = min(shift + 5, 60)
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts or [0]


def with_detections(data: DataSet, path: Path) -> DataSet:
    """The data set with a detector's masks in place of its own. The best-scoring ones become the targets."""
    found = defaultdict(list)
    for entry in read_data(path, list[_Detection]):
        if entry.segmentation is None:
            raise InputError(f"{path}: its detections have boxes only; use a file with a segmentation in each")
        if entry.category_id in data.objects:
            instance = Instance(entry.category_id, _RunLengthMask(path, entry.segmentation), visible=entry.score)
            found[entry.scene_id, entry.image_id].append(instance)
    if not any((shot.scene, shot.number) in found for shot in data.shots):
        raise InputError(f"{path}: has no detection for any image of {data.root}")
    shots = [replace(s, instances=found[s.scene, s.number], wanted=s.wanted or None) for s in data.shots]
    return replace(data, shots=shots)
