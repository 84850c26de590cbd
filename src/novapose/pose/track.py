"""Following one object through a video."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.transforms import checked_pose
from novapose.pose.attempts import best_attempt
from novapose.pose.competitors import contest, nearby_margins, score_margins, winner_of
from novapose.pose.confidence import Sighting
from novapose.pose.cues import Cue, absent_from
from novapose.pose.detect import thinned
from novapose.pose.estimate import Estimate, Status, conclude, is_hopeless, no_pose
from novapose.pose.evidence import Evidence
from novapose.pose.features import Origin
from novapose.pose.follow import FAR, NEAR, crop_at, evidence_at, follow_near, palette_at
from novapose.pose.motion import Motion
from novapose.pose.prepared import HasPrepared, Prepared
from novapose.pose.reacquire import Memory, distance, locate
from novapose.pose.recolour import setting_aside
from novapose.pose.register import UnusableMask, gather_evidence
from novapose.pose.segment import expect, explained, first_palette
from novapose.pose.smoothing import smoothed
from novapose.pose.tournament import judge

_CLEAR = 0.06  # of score: a smaller margin does not tell two poses apart
_LOOK_ALIKE = 0.3  # what is found anew is another thing, if a search of all poses gives it less of a chance
_REVIEW_FRAMES = 3  # while in doubt, all poses are searched in one of so many frames
_REVIEW_REACH = 0.3  # diameters around the followed pose in which a part may show that it does not explain


class State(Enum):
    """CLEAR → IN_DOUBT   when a frame cannot tell the pose from its neighbours, or the object jumps
    IN_DOUBT → CLEAR   when a search of all poses is confident of the followed one, or of a better one
    any → LOST         when the object is not found
    LOST → IN_DOUBT    when it is found again; all poses are then searched at once
    """

    CLEAR = auto()
    IN_DOUBT = auto()
    LOST = auto()


@dataclass
class _Track:
    state: State
    set_aside: Cue
    memory: Memory
    shown: Motion  # the smoothed pose
    ceiling: float  # in doubt: the probability that the last search of all poses gave
    unreviewed: int = 0  # frames since that search
    unbroken: bool = True  # whether continuous motion leads back to a confident pose


class Tracker:
    """Follows one instance. Trackers can share a model and a frame, and each can run on a thread of its own.

    A tracker learns the object's colours against its surroundings, says `lost` when the object is gone or
    hidden, and finds it again with no new mask.
    """

    def __init__(self, model: HasPrepared) -> None:
        self.model = model
        self.sighting: Sighting | None = None  # what the last estimate rests on
        self._track: _Track | None = None
        self._started = False

    def start(self, frame: Frame, mask: ArrayLike | None = None, *, T_cam_obj: ArrayLike | None = None) -> Estimate:
        """Begin, or begin again, from a mask, from a known pose, or from a known pose with its mask.

        If the estimate has no pose, a tracker that was running carries on as it was.
        """
        if mask is None and T_cam_obj is None:
            raise InputError("Tracker.start needs a mask or T_cam_obj")
        known = None if T_cam_obj is None else checked_pose(T_cam_obj, "T_cam_obj")
        model, self._started, self.sighting = self.model.prepared, True, None
        try:
            evidence = (
                evidence_of(model, frame, known) if mask is None else gather_evidence(frame, mask, model.diameter)
            )
        except UnusableMask as error:
            return no_pose(model, Status.INVALID, str(error))
        if known is None or _was_fitted(model, known):
            found = best_attempt(model, evidence)
            clear = found.confidence >= 0.5
        else:
            found = best_attempt(model, evidence, partial(judged, T_cam_obj=known))
            clear = found.margins.near >= _CLEAR
            found = found if clear else _reviewed(found, found.evidence)[0]
        if not is_hopeless(found):
            self.sighting = found
            motion = Motion(found.T_cam_obj, model.centre, frame.T_world_cam, frame.timestamp)
            last_seen = thinned(frame), found.T_cam_obj
            memory = Memory(motion, first_palette(found.evidence), last_seen, found.evidence.depth_share)
            clear |= found.confidence >= 0.5
            state = State.CLEAR if clear else State.IN_DOUBT
            self._track = _Track(state, found.model.set_aside, memory, motion, found.probability, unbroken=clear)
        return conclude(found)

    def update(self, frame: Frame) -> Estimate:
        """The pose in the next frame."""
        if not self._started:
            raise InputError("call Tracker.start before Tracker.update")
        track, self.sighting = self._track, None
        if track is None:
            return no_pose(
                self.model.prepared, Status.LOST, "the object has not been found yet; start again with a mask"
            )
        model, memory = setting_aside(self.model.prepared, track.set_aside), track.memory
        memory.motion, track.shown = memory.motion.seen_from(frame), track.shown.seen_from(frame)
        followed = locate(model, frame, memory, lost=track.state is State.LOST, clear=track.state is State.CLEAR)
        if followed is not None and track.state is State.IN_DOUBT and track.unreviewed == 0 and track.set_aside:
            followed = _with_cues_back(self.model.prepared, followed, memory)
            track.set_aside = followed.model.set_aside
        found = None if followed is None else _checked(track, followed)
        if followed is None or found is None or (followed.origin is Origin.SEARCHED and found.chance < _LOOK_ALIKE):
            memory.motion, track.state = memory.motion.stopped(), State.LOST
            return no_pose(model, Status.LOST, "the object is out of view, hidden, or not recognised")
        self.sighting = found
        T_cam_obj = model.object_symmetry.nearest(found.T_cam_obj, track.shown.T_cam_obj)
        step = distance(model, T_cam_obj, memory.motion.T_cam_obj)
        memory.motion = memory.motion.moved_to(T_cam_obj, frame)
        if followed.origin is Origin.SEARCHED or step > FAR or found.ranking is not followed.ranking:
            memory.motion = memory.motion.stopped()
            memory.palette = palette_at(model, frame, memory.palette, T_cam_obj)
        memory.last_seen = thinned(frame), T_cam_obj
        memory.learn(found, step)
        track.shown = replace(track.shown, T_cam_obj=smoothed(found, T_cam_obj, track.shown.T_cam_obj))
        return conclude(found, track.shown.T_cam_obj)


def _was_fitted(model: Prepared, T_cam_obj: Array) -> bool:
    """Whether a pose is only the one at which a mesh was fitted. That of a built model defines its frame."""
    return not model.guessed and model.first_pose is not None and np.allclose(model.first_pose, T_cam_obj)


def judged(model: Prepared, evidence: Evidence, T_cam_obj: Array) -> Sighting:
    """A pose that something else vouches for, as it is."""
    found = Sighting(model, evidence, judge(model, evidence, T_cam_obj), Origin.FOLLOWED)
    return found.against(nearby_margins(found))


def _with_cues_back(model: Prepared, found: Sighting, memory: Memory) -> Sighting:
    """A cue that the first frame spoke against is trusted again once the fit is likelier with it."""
    frame = found.evidence.crop.frame
    whole = setting_aside(model, absent_from(frame))
    if whole.set_aside == found.model.set_aside:
        return found
    again = follow_near(whole, frame, memory.palette, [found.T_cam_obj])
    return again if again is not None and found.origin is again.origin and again.chance > found.chance else found


def _checked(track: _Track, found: Sighting) -> Sighting:
    """Take the transitions of `State` for a frame in which the object was found."""
    found, track.unreviewed = found.against(nearby_margins(found)), track.unreviewed + 1
    track.unbroken &= found.origin is not Origin.SEARCHED
    if found.origin is Origin.SEARCHED or (track.state is State.CLEAR and found.margins.near < _CLEAR):
        track.state, track.unreviewed = State.IN_DOUBT, _REVIEW_FRAMES
    if track.state is State.IN_DOUBT and track.unreviewed >= _REVIEW_FRAMES:
        found, track.unreviewed = _review(found, track), 0
        track.state, track.ceiling = State.CLEAR if found.confidence >= 0.5 else State.IN_DOUBT, found.probability
    track.unbroken |= track.state is State.CLEAR
    return found if track.state is State.CLEAR else found.at_most(track.ceiling)


def _review(found: Sighting, track: _Track) -> Sighting:
    """Search all poses. The followed one stays unless another is clearly better."""
    model, frame, memory = found.model, found.evidence.crop.frame, track.memory
    twins = [twin.T_cam_obj for twin in memory.twins or ()]
    evidence = evidence_at(model, frame, memory.palette, found.T_cam_obj, _REVIEW_REACH, twins) or found.evidence
    own, best = _reviewed(found, evidence)
    # A guess never outvotes continuous motion. Where that is broken, it must still be confident of itself.
    may_jump = not model.guessed or (not track.unbroken and best.confidence >= 0.5)
    if own.margins.near < -_CLEAR and may_jump:
        better = follow_near(model, frame, memory.palette, [best.T_cam_obj], twins)
        if better is not None and better.score > found.score:
            return better.at_most(best.probability)
    return own


def _reviewed(found: Sighting, evidence: Evidence) -> tuple[Sighting, Sighting]:
    """The pose, trusted no more than a registration in this frame would trust it; and the best of that search."""
    model = found.model
    history = contest(model, evidence, found.T_cam_obj)
    margins = score_margins(model, history, evidence.crop.unit_poses(found.T_cam_obj, model))
    alone = replace(found, origin=Origin.MASK, margins=min(margins, found.margins))
    return alone, winner_of(model, evidence, history, Origin.MASK)


def evidence_of(model: Prepared, frame: Frame, T_cam_obj: Array | None) -> Evidence:
    """A mask around a known pose. The pose only teaches the colours, so that it does not draw its own witness."""
    assert T_cam_obj is not None
    if (crop := crop_at(model, frame, T_cam_obj, NEAR)) is not None:
        drawn = Evidence(
            crop, explained(expect(model, crop, crop.unit_poses(T_cam_obj, model)), crop.depth, model.diameter)
        )
        if drawn.area >= 16 and (evidence := evidence_at(model, frame, first_palette(drawn), T_cam_obj, NEAR, ())):
            return evidence
    raise UnusableMask("the frame does not show the object at T_cam_obj; give the pose in metres, in OpenCV's axes")
