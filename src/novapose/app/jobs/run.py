"""The main job: follow objects through a recording, and write poses, models, overlays and a report."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from novapose.app.jobs.follower import Follower
from novapose.app.jobs.interrupts import Interrupted, deferring_interrupts
from novapose.app.jobs.models import backend_of
from novapose.app.jobs.settings import INTERRUPTED, Settings
from novapose.app.jobs.sinks import Showing, sinks
from novapose.app.jobs.subjects import Subject, check_settings, instances_of, subject
from novapose.app.report.journal import REPORT, TABLE, Entry, Journal, keeping_journal, overlay_name
from novapose.app.report.page import Picture, Section, page
from novapose.core.errors import InputError, naming
from novapose.core.frame import Frame
from novapose.core.progress import Progress, silently
from novapose.io.datasets.records import Recording
from novapose.io.formats.images import picture_bytes
from novapose.io.outputs.folder import Outputs
from novapose.io.text import matrix_text
from novapose.registration.estimate import Status, no_pose

MODEL, DIAGNOSTIC = "model.glb", "diagnostic.png"

_log = logging.getLogger("novapose")


class _Objects:
    """The objects of a run: a follower for each one that could be started, and the cause for each other one."""

    def __init__(self, recording: Recording, objects: dict[str, Settings], named: bool, progress: Progress) -> None:
        self.names = list(objects)
        self.followers: dict[str, Follower] = {}
        self._causes: dict[str, str] = {}
        prefixes = {name: f"[{name}]" if named or len(objects) > 1 else None for name in objects}
        for name, settings in objects.items():
            _ = backend_of(settings)  # its networks load, or fail to, before a model is made
            with naming(prefixes[name]):
                check_settings(recording, name, settings, alone=not named)
        for name, settings in objects.items():
            try:
                self.followers[name] = Follower(subject(recording, name, settings, alone=not named, progress=progress))
            except InputError as error:
                self._causes[name] = str(error)
            else:
                _log.info("%s: %s", name, self.followers[name].model.note)
        if not self.followers:
            with naming(prefixes[self.names[0]]):
                raise InputError(self._causes[self.names[0]])
        for name, cause in self._causes.items():
            _log.warning("%s is lost in every frame, and the others go on: %s", name, cause)

    def entries(self, frame_name: str, read: Callable[[], Frame]) -> tuple[Frame | None, list[Entry]]:
        try:
            frame = read()
        except (InputError, OSError) as error:
            return None, [Entry(name, None, no_pose(None, Status.INVALID, str(error)), 0.0) for name in self.names]
        return frame, [
            self.followers[name].entry(frame_name, frame)
            if name in self.followers
            else Entry(name, None, no_pose(None, Status.LOST, self._causes[name]), 0.0)
            for name in self.names
        ]


def _own_file(names: list[str], name: str, file: str) -> str:
    """With several objects, each one's files are in a folder of its name."""
    return f"{name}/{file}" if len(names) > 1 else file


def _matrix_name(frame_name: str) -> str:
    return f"ob_in_cam/{frame_name}.txt"


def _checked_outputs(recording: Recording, objects: dict[str, Settings], out: Path, showing: Showing) -> Outputs:
    own = [MODEL, *[DIAGNOSTIC] * showing.diagnostic, *map(_matrix_name, recording.names)]
    shared = [
        TABLE,
        REPORT,
        *showing.files(recording),
        *(map(overlay_name, recording.names) if showing.overlays else ()),
    ]
    meshes = [Path(settings.mesh) for settings in objects.values() if settings.mesh is not None]
    return Outputs(out, "run", [*shared, *(_own_file(list(objects), n, file) for n in objects for file in own)], meshes)


def run(
    recording: Recording,
    objects: dict[str, Settings],
    out: Path,
    *,
    named: bool = False,
    showing: Showing | None = None,
    progress: Progress = silently,
) -> list[dict[str, Any]]:
    """Returns a summary row for each object. `named` objects have their masks in folders of their names.

    Raises:
        Interrupted: after Ctrl-C or SIGTERM, once the results so far are saved.
    """
    showing = showing or Showing()
    if recording.note:
        _log.info(recording.note)
    if not named:
        objects = _by_instance(recording, objects)
    outputs = _checked_outputs(recording, objects, out, showing)
    followed = _Objects(recording, objects, named, progress)

    with deferring_interrupts() as stop, outputs.draft(last=(TABLE, REPORT)) as draft:
        frames = progress(zip(recording.names, recording.frames(), strict=True), "Frames", len(recording.names))
        journal = _follow(followed, frames, recording, draft, showing, stop.is_set)
        _write_models_and_report(followed, journal, recording, draft, showing)
        complete = len(journal) == len(recording.names)
        kept_in = out if complete or draft is outputs else _keep_beside(outputs, draft)
    if not complete:
        raise Interrupted(
            f"Stopped after {len(journal)} of {len(recording.names)} frames. Their poses are in {kept_in / TABLE}"
            + ("." if kept_in == out else f", and the earlier results in {out} are unchanged.")
        )
    return journal.summary


def _by_instance(recording: Recording, objects: dict[str, Settings]) -> dict[str, Settings]:
    found: dict[str, Settings] = {}
    for name, settings in objects.items():
        found |= (instances := instances_of(recording, name, settings))
        if len(instances) > 1:
            _log.warning(
                "The mask is a label image, so each id is followed as its own object: %s.", ", ".join(instances)
            )
    return found


def _follow(
    followed: _Objects,
    frames: Iterable[tuple[str, Callable[[], Frame]]],
    recording: Recording,
    outputs: Outputs,
    showing: Showing,
    stopped: Callable[[], bool],
) -> Journal:
    """Write the results of each frame, until the last one or an interrupt."""
    with (
        keeping_journal(outputs, overlays=showing.overlays) as journal,
        sinks(showing, recording, followed.names, outputs) as others,
    ):
        try:
            for name, read in frames:
                frame, entries = followed.entries(name, read)
                for entry in entries:
                    if entry.estimate.T_cam_obj is not None:
                        file = _own_file(followed.names, entry.name, _matrix_name(name))
                        outputs.write(file, matrix_text(entry.estimate.T_cam_obj))
                for add in (journal.add, *others):
                    add(name, frame, entries)
                if stopped():
                    break
        except KeyboardInterrupt:  # a second one, which does not wait for the frame
            if len(journal) == 0:
                raise
    return journal


def _write_models_and_report(
    followed: _Objects, journal: Journal, recording: Recording, outputs: Outputs, showing: Showing
) -> None:
    models = {name: follower.final_model() for name, follower in followed.followers.items()}
    for name, model in models.items():
        outputs.write(_own_file(followed.names, name, MODEL), model.to_glb())
    sections = journal.sections(models, video=True)
    if showing.diagnostic:
        pictures = {name: _diagnostic(follower.subject) for name, follower in followed.followers.items()}
        for name, picture in pictures.items():
            outputs.write(_own_file(followed.names, name, DIAGNOSTIC), picture)
        sections.append(Section("The search on the first frame", [Picture(*entry) for entry in pictures.items()]))
    title = f"Poses in {recording.path.resolve().name}"
    if len(journal) < len(recording.names):
        title += f", interrupted after {len(journal)} of {len(recording.names)} frames"
    outputs.write(REPORT, page(title, sections))


def _keep_beside(outputs: Outputs, draft: Outputs) -> Path:
    """Put an incomplete result in a subfolder, where no file of the user's is in its way."""
    for number in itertools.count(1):
        folder = INTERRUPTED + f"-{number}" * (number > 1)
        with contextlib.suppress(InputError, FileExistsError, NotADirectoryError):
            outputs.take(draft, last=(TABLE, REPORT), under=folder)
            break
    return outputs.folder / folder


def _diagnostic(subject: Subject) -> bytes:
    from novapose.app.report.diagnostic import diagnostic

    return picture_bytes(diagnostic(subject.model, subject.first.frame, subject.first.mask))
