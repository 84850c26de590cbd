"""The main job: follow objects through a recording, and write poses, models, overlays and a report."""

import contextlib
import itertools
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from novapose.api.model import Model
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
from novapose.detection.find import found_mask
from novapose.io.datasets.records import Recording
from novapose.io.formats.images import picture_bytes
from novapose.io.outputs.folder import Outputs
from novapose.io.text import matrix_text
from novapose.reconstruction.learning import Learner, LearningTracker
from novapose.registration.estimate import Estimate, Status, no_pose
from novapose.registration.warm import warm_up
from novapose.tracking.tracker import Tracker

MODEL, DIAGNOSTIC = "model.glb", "diagnostic.png"

_log = logging.getLogger("novapose")


class Follower:
    """Gives one object's estimate for each frame in turn."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self._found = subject, False
        self._backend = backend = backend_of(subject.settings)
        self._learner = Learner(subject.model, backend)
        self._tracker = LearningTracker(subject.model, backend) if subject.learns else backend.tracker(subject.model)
        warm_up(subject.model)

    @property
    def model(self) -> Model:
        if isinstance(self._tracker, LearningTracker) and not self.subject.settings.every_frame:
            return self._tracker.model
        return self._learner.model

    def final_model(self) -> Model:
        if isinstance(self._tracker, LearningTracker):
            self._tracker.finish()
        return self.model

    def entry(self, name: str, frame: Frame) -> Entry:
        """A mask is read only where it is needed: to start, while the object is lost, or with `every_frame`."""
        subject, seconds = self.subject, 0.0

        def timed(work: Callable[..., Estimate], *arguments: Any, **keywords: Any) -> Estimate:
            nonlocal seconds
            began = time.perf_counter()
            estimate = work(*arguments, **keywords)
            seconds += time.perf_counter() - began
            return estimate

        estimate = timed(self._tracker.update, frame) if self._found else None
        source = subject.masks.get(name)
        if source is None and subject.searched and subject.settings.every_frame:
            began, source = time.perf_counter(), found_mask(subject.model, frame)
            seconds += time.perf_counter() - began
            estimate = no_pose(None, Status.LOST, "the object was not found in the frame")
        if source is not None and (estimate is None or estimate.T_cam_obj is None):
            try:
                mask = subject.mask_in(source, frame)
            except InputError as error:
                return Entry(subject.name, self.model, no_pose(None, Status.INVALID, str(error)), seconds)
            known = subject.model.T_cam_obj if name == subject.first.name else None
            if not subject.settings.every_frame:
                estimate = timed(self._tracker.start, frame, mask, T_cam_obj=known)
                self._found |= estimate.T_cam_obj is not None
            elif known is not None:
                estimate = timed(Tracker(subject.model).start, frame, mask, T_cam_obj=known)
            elif subject.learns:
                estimate = timed(self._learner.register, frame, mask)
            else:
                estimate = timed(self._backend.register, subject.model, frame, mask)
        if estimate is None and subject.settings.every_frame:
            estimate = no_pose(None, Status.INVALID, "the frame has no mask")
        estimate = estimate or no_pose(
            None, Status.LOST, "the object has not been found yet, and the frame has no mask"
        )
        return Entry(subject.name, self.model, estimate, seconds)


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
