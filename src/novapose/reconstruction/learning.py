"""Improving a model from the frames that it is used on."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Generic

from numpy.typing import ArrayLike

from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.model.data import AnyModel
from novapose.model.keyframes import KeyframeSet
from novapose.model.prepared import PreparedModel
from novapose.reconstruction.fuse import fused_mesh
from novapose.reconstruction.keyframe_selection import is_new, with_view
from novapose.reconstruction.mesh_views import views_of
from novapose.reconstruction.observe import observe
from novapose.reconstruction.thresholds import COMPLETION, LEARNING
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import PoseResult
from novapose.registration.estimate import Estimate
from novapose.registration.score import fits_closely
from novapose.segmentation.near_pose import trimmed
from novapose.tracking.backend import NATIVE, Backend


def _teaches(found: PoseResult) -> bool:
    """Continuous motion vouches for a followed pose. A rotation that the frame leaves open does no harm."""
    return (found.fit_probability if found.origin is Origin.FOLLOWED else found.probability) >= LEARNING.sure


class Learner(Generic[AnyModel]):
    """A model that learns from confident views. It keeps its object frame. An exact model learns nothing."""

    def __init__(self, model: AnyModel, backend: Backend = NATIVE) -> None:
        self.model = model
        self._backend = backend
        self._keyframes = self._built = model.keyframes

    @property
    def prepared(self) -> PreparedModel:
        return self.model.prepared

    @property
    def mesh(self) -> Mesh:
        return self.model.mesh

    def register(self, frame: Frame, mask: ArrayLike) -> Estimate:
        """As `novapose.register`, and learn from the result at once."""
        estimate, result = self._backend.register_with_result(self, frame, mask)
        if self.offer(result):
            self.model = self.rebuilt(self.new_keyframes())
        return estimate

    def offer(self, result: PoseResult | None) -> bool:
        """Keep a view for the next model, if it is worth it."""
        if result is None or not _teaches(result) or self.model.source == "exact":
            return False
        if self.model.mesh.seen is None and fits_closely(result.ranking.measures[0]):
            return False  # a mesh that is right stays as it is
        if self._keyframes is None:
            guessed = tuple(views_of(self.model.mesh, COMPLETION.guess_trust))
            self._keyframes = self._built = KeyframeSet((), guessed, self.model.floor)
        if not result.evidence.has_depth or not is_new(self._keyframes, result.T_cam_obj):
            return False
        evidence = result.evidence
        if not evidence.given:
            evidence = trimmed(self.prepared, evidence, result.ranking.poses[0], LEARNING.growth)
        try:
            more = with_view(self._keyframes, observe(evidence), result.T_cam_obj) if evidence.area else None
        except InputError:
            return False
        self._keyframes = more or self._keyframes
        return more is not None

    def new_keyframes(self) -> KeyframeSet | None:
        """All the keyframes, if there are more than at the last call."""
        if self._built is self._keyframes:
            return None
        self._built = self._keyframes
        return self._keyframes

    def rebuilt(self, keyframes: KeyframeSet | None) -> AnyModel:
        """The model, fused from these keyframes if there are any."""
        if keyframes is None:
            return self.model
        mesh = fused_mesh(keyframes)
        count = len(keyframes.measured)
        note = f"Learned from {count} view{'s' * (count > 1)}; {mesh.diameter * 1000:.0f} mm across."
        model = replace(self.model, mesh=mesh, source="learned", note=note, keyframes=keyframes)
        _ = model.prepared  # here, so that a tracker does not wait for it
        return model


class LearningTracker(Generic[AnyModel]):
    """A `Tracker` whose model learns in the background. The same frames give the same poses on any machine."""

    def __init__(self, model: AnyModel, backend: Backend = NATIVE) -> None:
        self._learner = Learner(model)
        self._tracker = backend.tracker(self._learner)
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="novapose-learn")
        self._building: Future[AnyModel] | None = None
        self._frames_left = 0

    @property
    def model(self) -> AnyModel:
        """The one in use."""
        return self._learner.model

    @property
    def result(self) -> PoseResult | None:
        """What the last estimate rests on."""
        return self._tracker.result

    def start(self, frame: Frame, mask: ArrayLike | None = None, *, T_cam_obj: ArrayLike | None = None) -> Estimate:
        return self._learned(self._tracker.start(frame, mask, T_cam_obj=T_cam_obj))

    def update(self, frame: Frame) -> Estimate:
        return self._learned(self._tracker.update(frame))

    def finish(self) -> AnyModel:
        """The model with all that has been learned so far."""
        self._take_over()
        self._learner.model = self._learner.rebuilt(self._learner.new_keyframes())
        return self.model

    def _take_over(self) -> None:
        if self._building is not None:
            self._learner.model = self._building.result()
            self._building = None

    def _learned(self, estimate: Estimate) -> Estimate:
        self._learner.offer(self._tracker.result)
        self._frames_left -= 1
        if self._frames_left <= 0:
            self._take_over()
            if (keyframes := self._learner.new_keyframes()) is not None:
                self._building = self._pool.submit(self._learner.rebuilt, keyframes)
                self._frames_left = LEARNING.delay
        return estimate
