"""Improving a model from the frames that it is used on."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from numpy.typing import ArrayLike

from novapose.errors import InputError, naming
from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.model import Model
from novapose.pose.backend import NATIVE, Backend
from novapose.pose.compare import GUESSED
from novapose.pose.confidence import Sighting
from novapose.pose.estimate import Estimate
from novapose.pose.features import Origin
from novapose.pose.prepared import Prepared
from novapose.pose.register import register_and_sight
from novapose.pose.score import fits_closely
from novapose.pose.segment import trimmed
from novapose.pose.tuning import ENOUGH_DEPTH
from novapose.shape.keyframe import views_of
from novapose.shape.learn import is_new, with_view
from novapose.shape.observe import observe
from novapose.shape.solid import GUESS_TRUST, Knowledge

_SURE = 0.7  # the least probability of a view that teaches; a wrong one would mislead all later ones
_GROWTH = 0.04  # diameters by which a tracker's own mask may add to the model at a time
# A model that is built in the background takes over this many frames later, however fast the machine is.
DELAY = 20


def _teaches(found: Sighting) -> bool:
    """Continuous motion vouches for a followed pose. If the frame leaves a turn open, that turn does no harm."""
    return (found.chance if found.origin is Origin.FOLLOWED else found.probability) >= _SURE


class Learner:
    """A model that learns from confident views. It keeps its object frame. An exact model learns nothing."""

    def __init__(self, model: Model, backend: Backend = NATIVE) -> None:
        self.model, self._backend = model, backend
        self._knowledge = self._built = model.knowledge

    @property
    def prepared(self) -> Prepared:
        return self.model.prepared

    @property
    def mesh(self) -> Mesh:
        return self.model.mesh

    def register(self, frame: Frame, mask: ArrayLike) -> Estimate:
        """As `novapose.register`, and learn from the result at once."""
        estimate, sighting = self._backend.register_and_sight(self, frame, mask)
        if self.offer(sighting):
            self.model = self.rebuilt(self.news())
        return estimate

    def offer(self, sighting: Sighting | None) -> bool:
        """Keep a view for the next model, if it is worth it."""
        if sighting is None or not _teaches(sighting) or self.model.source == "exact":
            return False
        if self.model.mesh.seen is None and fits_closely(sighting.ranking.measures[0]):
            return False  # a mesh that is right stays as it is
        if self._knowledge is None:
            guessed = tuple(views_of(self.model.mesh, GUESS_TRUST))
            self._knowledge = self._built = Knowledge((), guessed, self.model.floor)
        if sighting.evidence.depth_share < ENOUGH_DEPTH or not is_new(self._knowledge, sighting.T_cam_obj):
            return False
        evidence = sighting.evidence
        if not evidence.given:
            evidence = trimmed(self.prepared, evidence, sighting.ranking.poses[0], _GROWTH)
        try:
            more = with_view(self._knowledge, observe(evidence), sighting.T_cam_obj) if evidence.area else None
        except InputError:
            return False
        self._knowledge = more or self._knowledge
        return more is not None

    def news(self) -> Knowledge | None:
        """All that is known, if that is more than at the last call."""
        before, self._built = self._built, self._knowledge
        return None if before is self._knowledge else self._knowledge

    def rebuilt(self, knowledge: Knowledge | None) -> Model:
        if knowledge is None:
            return self.model
        mesh, count = knowledge.mesh(), len(knowledge.real)
        note = f"Learned from {count} view{'s' * (count > 1)}; {mesh.diameter * 1000:.0f} mm across."
        model = replace(self.model, mesh=mesh, source="learned", note=note, knowledge=knowledge)
        return model if model.prepared else self.model


class LearningTracker:
    """A `Tracker` whose model learns in the background. The same frames give the same poses on any machine."""

    def __init__(self, model: Model, backend: Backend = NATIVE) -> None:
        self._learner = Learner(model)
        self._tracker = backend.tracker(self._learner)
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="novapose-learn")
        self._building: Future[Model] | None = None
        self._frames_left = 0

    @property
    def model(self) -> Model:
        """The one in use."""
        return self._learner.model

    @property
    def sighting(self) -> Sighting | None:
        """What the last estimate rests on."""
        return self._tracker.sighting

    def start(self, frame: Frame, mask: ArrayLike | None = None, *, T_cam_obj: ArrayLike | None = None) -> Estimate:
        return self._learned(self._tracker.start(frame, mask, T_cam_obj=T_cam_obj))

    def update(self, frame: Frame) -> Estimate:
        return self._learned(self._tracker.update(frame))

    def finish(self) -> Model:
        """The model with all that has been learned so far."""
        self._take_over()
        self._learner.model = self._learner.rebuilt(self._learner.news())
        return self.model

    def _take_over(self) -> None:
        if self._building is not None:
            self._learner.model, self._building = self._building.result(), None

    def _learned(self, estimate: Estimate) -> Estimate:
        self._learner.offer(self._tracker.sighting)
        self._frames_left -= 1
        if self._frames_left <= 0:
            self._take_over()
            if (knowledge := self._learner.news()) is not None:
                self._building, self._frames_left = self._pool.submit(self._learner.rebuilt, knowledge), DELAY
        return estimate


def model_of_views(views: Sequence[tuple[Frame, ArrayLike]], seed: int) -> Model:
    """Start from the first view, and add the others as soon as the model so far can place them."""
    if not views:
        raise InputError("no views were given; give at least one frame with its mask")
    with naming("the first view"):
        learner = Learner(Model.from_view(*views[0], seed=seed))
    left = list(views[1:])
    while left:
        found = [register_and_sight(learner, frame, mask) for frame, mask in left]
        known = [-1.0 if s is None else e.confidence * (1 - s.ranking.measures[0, GUESSED]) for e, s in found]
        order = sorted(range(len(left)), key=lambda index: -known[index])
        taken = next((index for index in order if learner.offer(found[index][1])), None)
        if taken is None:
            break
        learner.model = learner.rebuilt(learner.news())
        del left[taken]
    return learner.model
