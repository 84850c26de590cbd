"""The main job: follow objects through a recording, and write poses, models, overlays and a report."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from novapose.errors import InputError, naming
from novapose.geometry.frame import Frame
from novapose.io.images import picture_bytes
from novapose.io.outputs import Outputs
from novapose.io.recording import Recording
from novapose.io.text import matrix_text
from novapose.jobs.sinks import Showing, sinks
from novapose.jobs.subjects import Settings, Subject, mask_in, subject
from novapose.learning import Learner, LearningTracker
from novapose.model import Model
from novapose.perceive.find import find
from novapose.pose.estimate import Estimate, Status, no_pose
from novapose.pose.track import Tracker
from novapose.pose.warm import warm_up
from novapose.progress import Progress, silently
from novapose.report.journal import REPORT, TABLE, Entry, keeping_journal, overlay_name
from novapose.report.page import Picture, Section, page

MODEL, DIAGNOSTIC = "model.glb", "diagnostic.png"

_log = logging.getLogger("novapose")


class Follower:
    """Gives one object's estimate for each frame in turn."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self._found = subject, False
        self._backend = backend = subject.settings.engine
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
            began, source = time.perf_counter(), find(subject.model, frame)
            seconds += time.perf_counter() - began
            estimate = no_pose(None, Status.LOST, "the object was not found in the frame")
        if source is not None and (estimate is None or estimate.T_cam_obj is None):
            try:
                mask = mask_in(source, frame)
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


def _entries(followers: list[Follower], name: str, read: Callable[[], Frame]) -> tuple[Frame | None, list[Entry]]:
    try:
        frame = read()
    except (InputError, OSError) as error:
        return None, [Entry(f.subject.name, None, no_pose(None, Status.INVALID, str(error)), 0.0) for f in followers]
    return frame, [follower.entry(name, frame) for follower in followers]


def run(
    recording: Recording,
    objects: dict[str, Settings],
    out: Path,
    *,
    named: bool = False,
    showing: Showing | None = None,
    progress: Progress = silently,
) -> list[dict[str, Any]]:
    """Returns a summary row for each object. `named` objects have their masks in folders of their names."""
    showing = showing or Showing()
    overlays, diagnostic = showing.overlays, showing.diagnostic
    folders = {name: f"{name}/" if len(objects) > 1 else "" for name in objects}
    own = [MODEL, *[DIAGNOSTIC] * diagnostic, *(f"ob_in_cam/{frame}.txt" for frame in recording.names)]
    shared = [TABLE, REPORT, *showing.files(recording), *(overlay_name(frame) for frame in recording.names if overlays)]
    meshes = [Path(settings.mesh) for settings in objects.values() if settings.mesh is not None]
    outputs = Outputs(out, "run", [*shared, *(folder + file for folder in folders.values() for file in own)], meshes)
    followers = []
    if recording.note:
        _log.info(recording.note)
    for name, settings in objects.items():
        _ = settings.engine  # its networks load, or fail to, before a model is made
        with naming(f"[{name}]" if named else None):
            followers.append(Follower(subject(recording, name, settings, alone=not named, progress=progress)))
        _log.info("%s: %s", name, followers[-1].model.note)
    outputs.clear()

    with (
        keeping_journal(outputs, overlays=overlays) as journal,
        sinks(showing, recording, list(objects), outputs) as others,
    ):
        for name, read in progress(
            zip(recording.names, recording.frames(), strict=True), "Frames", len(recording.names)
        ):
            frame, entries = _entries(followers, name, read)
            for add in (journal.add, *others):
                add(name, frame, entries)
            for entry in entries:
                if entry.estimate.T_cam_obj is not None:
                    outputs.write(f"{folders[entry.name]}ob_in_cam/{name}.txt", matrix_text(entry.estimate.T_cam_obj))
    models = {follower.subject.name: follower.final_model() for follower in followers}
    for name, model in models.items():
        outputs.write(folders[name] + MODEL, model.to_glb())
    sections = journal.sections(models, video=True)
    if diagnostic:
        pictures = {follower.subject.name: _diagnostic(follower.subject) for follower in followers}
        for name, picture in pictures.items():
            outputs.write(folders[name] + DIAGNOSTIC, picture)
        sections.append(Section("The search on the first frame", [Picture(*entry) for entry in pictures.items()]))
    outputs.write(REPORT, page(f"Poses in {recording.path.resolve().name}", sections))
    return journal.summary


def _diagnostic(subject: Subject) -> bytes:
    from novapose.report.diagnostic import diagnostic

    return picture_bytes(diagnostic(subject.model, subject.first.frame, subject.first.mask))
