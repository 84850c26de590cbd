"""The record of a run: `poses.csv`, overlays, and the sections of its report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TextIO

import cv2
import numpy as np

from novapose.api.model import Model
from novapose.app.report.overlay import Drawn, overlay
from novapose.app.report.page import Picture, Section, Stepper, Table
from novapose.app.report.portrait import model_portrait
from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.io.formats.images import picture_bytes
from novapose.io.outputs.folder import Outputs
from novapose.io.text import csv_line
from novapose.registration.estimate import Estimate, Status

TABLE, REPORT = "poses.csv", "report.html"
_COLUMNS = ("frame", "object", "status", "confidence", "ms", "x", "y", "z", "rx", "ry", "rz", "reason")


class Entry(NamedTuple):
    """One object in one frame."""

    name: str
    model: Model | None
    estimate: Estimate
    seconds: float


def drawn_on(frame: Frame, entries: Sequence[Entry]) -> Array:
    return overlay(frame, [Drawn(e.name, e.model.mesh.bounds, e.estimate) for e in entries if e.model is not None])


def overlay_name(frame_name: str) -> str:
    return f"track_vis/{frame_name}.jpg"


@dataclass
class _Tally:
    statuses: Counter[Status] = field(default_factory=Counter)
    milliseconds: list[float] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)


class Journal:
    """Writes each frame as it comes, and keeps a few numbers of it."""

    def __init__(self, outputs: Outputs, table: TextIO, overlays: bool) -> None:
        self._outputs = outputs
        self._table = table
        self._overlays = overlays
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._files: list[str | None] = []
        self._captions: list[str] = []
        table.write(csv_line(_COLUMNS))

    def add(self, frame_name: str, frame: Frame | None, entries: Sequence[Entry]) -> None:
        caption = [frame_name]
        for name, _, estimate, seconds in entries:
            T, status, confidence = estimate.T_cam_obj, estimate.status, estimate.confidence
            pose = [None] * 6 if T is None else [*T[:3, 3].tolist(), *cv2.Rodrigues(T[:3, :3])[0].ravel().tolist()]
            self._table.write(csv_line([frame_name, name, status, confidence, seconds * 1000, *pose, estimate.reason]))
            tally = self._tallies[name]
            tally.statuses[status] += 1
            tally.milliseconds.append(seconds * 1000)
            tally.confidence.append(confidence)
            caption.append(f"{name}: {status}, {estimate.reason or f'confidence {confidence:.2f}'}")
        self._captions.append("\n".join(caption))
        self._files.append(None)
        if frame is not None and self._overlays:
            self._files[-1] = overlay_name(frame_name)
            self._outputs.write(overlay_name(frame_name), picture_bytes(drawn_on(frame, entries), ".jpg"))

    def __len__(self) -> int:
        """The number of frames."""
        return len(self._captions)

    @property
    def summary(self) -> list[dict[str, Any]]:
        return [
            {"object": name}
            | {str(status): tally.statuses[status] for status in Status}
            | {"median ms": round(float(np.median(tally.milliseconds)), 1)}
            for name, tally in self._tallies.items()
        ]

    def sections(self, models: dict[str, Model], *, video: bool) -> list[Section]:
        """With `video`, every frame has an entry for every object, and confidence is charted."""
        sections = [Section("Summary", [Table(self.summary)])]
        if self._files:
            confidence = {name: tally.confidence for name, tally in self._tallies.items() if video}
            sections.append(Section("Frames", [Stepper(self._files, self._captions, dict(confidence))]))
        return [*sections, models_section(models)]


def models_section(models: dict[str, Model]) -> Section:
    blocks: list[str | Picture] = []
    if any(model.mesh.seen is not None for model in models.values()):
        blocks.append("A second row is green where the surface was seen, and red where it is guessed.")
    for name, model in models.items():
        blocks.append(Picture(f"{name}: {model.note}", picture_bytes(model_portrait(model.mesh), ".jpg")))
    return Section("Models", blocks)


@contextmanager
def keeping_journal(outputs: Outputs, *, overlays: bool = True) -> Iterator[Journal]:
    with outputs.creating(TABLE) as path, path.open("w", encoding="utf-8", errors="replace", newline="") as table:
        yield Journal(outputs, table, overlays)
