"""Following one object through a video. `states` has the state machine, and `relocalise` the search in each frame."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.transforms import checked_pose
from novapose.model.cues import Cue, absent_from
from novapose.model.prepared import HasPrepared, PreparedModel
from novapose.model.recolour import setting_aside
from novapose.registration.attempts import best_attempt
from novapose.registration.competitors import against_all, against_neighbours, result_of_given_pose
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import PoseResult
from novapose.registration.estimate import Estimate, Status, estimate_of, is_hopeless, no_pose
from novapose.registration.local import evidence_at_pose, evidence_near, refine_near
from novapose.segmentation.evidence import Evidence, UnusableMask, gather_evidence
from novapose.tracking.memory import Memory
from novapose.tracking.motion import Motion
from novapose.tracking.relocalise import locate
from novapose.tracking.smoothing import smoothed
from novapose.tracking.states import Event, State, StateMachine
from novapose.tracking.thresholds import REVIEW


@dataclass
class _Track:
    """All that a running tracker keeps between frames."""

    machine: StateMachine
    memory: Memory
    set_aside: Cue
    smoothed: Motion  # the pose that was last reported
    ceiling: float  # in doubt: the probability that the last search of all poses gave


class Tracker:
    """Follows one instance. Trackers can share a model and a frame, and each can run on a thread of its own.

    A tracker learns the object's colours against its surroundings, says `lost` when the object is gone or
    hidden, and finds it again with no new mask.
    """

    def __init__(self, model: HasPrepared) -> None:
        self.model = model
        self.result: PoseResult | None = None  # what the last estimate rests on
        self._track: _Track | None = None
        self._started = False

    def start(self, frame: Frame, mask: ArrayLike | None = None, *, T_cam_obj: ArrayLike | None = None) -> Estimate:
        """Begin, or begin again, from a mask, from a known pose, or from a known pose with its mask.

        If the estimate has no pose, a tracker that was running carries on as it was.
        """
        known = None if T_cam_obj is None else checked_pose(T_cam_obj, "T_cam_obj")
        model = self.model.prepared
        if mask is not None:
            gather = partial(gather_evidence, frame, mask, model.diameter)
        elif known is not None:
            gather = partial(evidence_at_pose, model, frame, known)
        else:
            raise InputError("Tracker.start needs a mask or T_cam_obj")
        self._started = True
        self.result = None
        try:
            found, state = _first_result(model, gather(), known)
        except UnusableMask as error:
            return no_pose(model, Status.INVALID, str(error))
        if not is_hopeless(found):
            memory = Memory.of(found, frame)
            machine = StateMachine(state, continuous=state is State.CLEAR)
            self._track = _Track(machine, memory, found.model.set_aside, memory.motion, found.probability)
            self.result = found
        return estimate_of(found)

    def update(self, frame: Frame) -> Estimate:
        """The pose in the next frame."""
        if not self._started:
            raise InputError("call Tracker.start before Tracker.update")
        self.result = None
        model, track = self.model.prepared, self._track
        if track is None:
            return no_pose(model, Status.LOST, "the object has not been found yet; start again with a mask")
        track.memory.motion = track.memory.motion.seen_from(frame)
        track.smoothed = track.smoothed.seen_from(frame)

        located = _located(model, frame, track)
        found = None if located is None else _checked(located, track)
        if located is None or found is None:
            track.machine.handle(Event.MISSED)
            track.memory.motion = track.memory.motion.stopped()
            return no_pose(model, Status.LOST, "the object is out of view, hidden, or not recognised")

        T_cam_obj = model.object_symmetry.nearest(found.T_cam_obj, track.smoothed.T_cam_obj)
        jumped = located.origin is Origin.SEARCHED or found.ranking is not located.ranking
        track.memory.update(found, T_cam_obj, frame, jumped=jumped)
        track.smoothed = replace(track.smoothed, T_cam_obj=smoothed(found, T_cam_obj, track.smoothed.T_cam_obj))
        self.result = found
        return estimate_of(found, track.smoothed.T_cam_obj)


def _first_result(model: PreparedModel, evidence: Evidence, known: Array | None) -> tuple[PoseResult, State]:
    if known is None or _was_fitted(model, known):
        found = best_attempt(model, evidence)
    else:
        found = best_attempt(model, evidence, partial(result_of_given_pose, T_cam_obj=known))
        if found.margins.near >= REVIEW.ambiguity_margin:
            return found, State.CLEAR
        found = against_all(found, found.evidence)[0]
    return found, State.CLEAR if found.is_ok else State.IN_DOUBT


def _was_fitted(model: PreparedModel, T_cam_obj: Array) -> bool:
    """Whether a pose is only the one at which a mesh was fitted. That of a built model defines its frame."""
    return not model.guessed and model.first_pose is not None and np.allclose(model.first_pose, T_cam_obj)


def _located(model: PreparedModel, frame: Frame, track: _Track) -> PoseResult | None:
    """The object in this frame. While it is in doubt, a cue that was set aside is trusted again if it now helps."""
    found = locate(setting_aside(model, track.set_aside), frame, track.memory, track.machine.state)
    if found is None or not (track.set_aside and track.machine.just_reviewed):
        return found
    whole = setting_aside(model, absent_from(frame))
    if whole.set_aside != track.set_aside:
        again = refine_near(whole, frame, track.memory.histograms, [found.T_cam_obj])
        if again is not None and again.origin is found.origin and again.fit_probability > found.fit_probability:
            track.set_aside = whole.set_aside
            return again
    return found


def _checked(located: PoseResult, track: _Track) -> PoseResult | None:
    """The result with the trust that the tracker's state allows, or None if it proves to be a look-alike."""
    found = against_neighbours(located)
    machine = track.machine
    if located.origin is Origin.SEARCHED:
        machine.handle(Event.FOUND_ANEW)
    else:
        machine.handle(Event.AMBIGUOUS if found.margins.near < REVIEW.ambiguity_margin else Event.FOLLOWED)
    if machine.needs_review:
        found = _reviewed(found, track)
        track.ceiling = found.probability
        machine.reviewed(confirmed=found.is_ok)
    if located.origin is Origin.SEARCHED and found.fit_probability < REVIEW.look_alike:
        return None
    return found if machine.state is State.CLEAR else found.at_most(track.ceiling)


def _reviewed(found: PoseResult, track: _Track) -> PoseResult:
    """Search all poses. The followed one stays unless another is clearly better."""
    model, frame, memory = found.model, found.evidence.crop.frame, track.memory
    wider = evidence_near(model, frame, memory.histograms, found.T_cam_obj, REVIEW.reach, memory.other_poses)
    own, best = against_all(found, wider or found.evidence)
    # A partly unseen model keeps the followed pose, unless the track was broken and the search is confident.
    may_jump = not model.guessed or (not track.machine.continuous and best.is_ok)
    if own.margins.near < -REVIEW.ambiguity_margin and may_jump:
        better = refine_near(model, frame, memory.histograms, [best.T_cam_obj], memory.other_poses)
        if better is not None and better.score > found.score:
            return better.at_most(best.probability)
    return own
