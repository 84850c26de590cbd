"""One object of a run, from frame to frame."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from novapose.api.model import Model
from novapose.app.jobs.models import backend_of
from novapose.app.jobs.subjects import Subject
from novapose.app.report.journal import Entry
from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.detection.find import found_mask
from novapose.reconstruction.learning import Learner, LearningTracker
from novapose.registration.estimate import Estimate, Status, no_pose
from novapose.registration.warm import warm_up
from novapose.tracking.masks import is_overruled
from novapose.tracking.tracker import Tracker

_Result = TypeVar("_Result")


class Follower:
    """Gives one object's estimate for each frame in turn."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._backend = backend = backend_of(subject.settings)
        self._has_started = False
        self._seconds = 0.0  # of estimation in this frame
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
        self._seconds = 0.0
        try:
            estimate = (
                self._registered(name, frame) if self.subject.settings.every_frame else self._tracked(name, frame)
            )
        except _UnreadableMask as error:
            estimate = no_pose(None, Status.INVALID, str(error))
        return Entry(self.subject.name, self.model, estimate, self._seconds)

    def _tracked(self, name: str, frame: Frame) -> Estimate:
        """A mask is read only where it is needed: to start, and while the pose is lost or in doubt."""
        if self._has_started:
            estimate = self._timed(self._tracker.update, frame)
        else:
            estimate = no_pose(None, Status.LOST, "the object has not been found yet, and the frame has no mask")
        source = self.subject.masks.get(name)
        if source is None or estimate.status is Status.OK:
            return estimate
        if estimate.T_cam_obj is not None and not self._is_overruled(estimate.T_cam_obj, source, frame):
            return estimate
        estimate = self._timed(self._tracker.start, frame, self._mask(source, frame), T_cam_obj=self._known_pose(name))
        self._has_started |= estimate.T_cam_obj is not None
        return estimate

    def _is_overruled(self, T_cam_obj: Array, source: Path | Array, frame: Frame) -> bool:
        try:
            return self._timed(is_overruled, self.model.prepared, T_cam_obj, frame, self._mask(source, frame))
        except InputError:  # a mask that cannot be used says nothing against a pose
            return False

    def _registered(self, name: str, frame: Frame) -> Estimate:
        subject = self.subject
        source = subject.masks.get(name)
        if source is None and not subject.searched:
            return no_pose(None, Status.INVALID, "the frame has no mask")
        if source is None and (source := self._timed(found_mask, subject.model, frame)) is None:
            return no_pose(None, Status.LOST, "the object was not found in the frame")
        mask = self._mask(source, frame)
        if (known := self._known_pose(name)) is not None:
            return self._timed(Tracker(subject.model).start, frame, mask, T_cam_obj=known)
        if subject.learns:
            return self._timed(self._learner.register, frame, mask)
        return self._timed(self._backend.register, subject.model, frame, mask)

    def _known_pose(self, name: str) -> Array | None:
        """In the frame that the model was built from or fitted to."""
        return self.subject.model.T_cam_obj if name == self.subject.first.name else None

    def _mask(self, source: Path | Array, frame: Frame) -> Array:
        try:
            return self.subject.mask_in(source, frame)
        except InputError as error:
            raise _UnreadableMask(str(error)) from error

    def _timed(self, work: Callable[..., _Result], *arguments: Any, **keywords: Any) -> _Result:
        began = time.perf_counter()
        result = work(*arguments, **keywords)
        self._seconds += time.perf_counter() - began
        return result


class _UnreadableMask(InputError):
    """It costs one frame its pose, where any other error ends the run."""
