"""Following one object through a video."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.transforms import checked_pose, rotation_angle
from novapose.pose.compare import HIDDEN
from novapose.pose.detect import detect, is_among, thinned
from novapose.pose.estimate import Estimate, Status, conclude, no_pose
from novapose.pose.evidence import Evidence
from novapose.pose.follow import FAR, NEAR, Sighting, centre, crop_at, follow_far, follow_near
from novapose.pose.motion import Motion
from novapose.pose.palette import Palette, bins
from novapose.pose.prepared import HasPrepared, Prepared
from novapose.pose.register import UnusableMask, gather_evidence
from novapose.pose.segment import expect, explained, own_and_around
from novapose.pose.tournament import judge, search

_FOUND = 0.3  # the least chance at which a followed object counts as there
_FOUND_AGAIN = 0.8  # the same for one found anew, anywhere in the frame
_SURE = 0.9  # from this chance on, a frame teaches the tracker
_MOST_HIDDEN = 0.8  # of the object; with less of it in view its pose is a guess
_USUAL_DROP = 0.25  # a score this far under the usual one sends the tracker looking further
_REFIND_DROP = 0.6  # what is found anew must score within this of the usual
_USUAL_RATE = 0.2


@dataclass
class _Track:
    motion: Motion
    palette: Palette
    usual_score: float | None = None
    last_seen: tuple[Frame, Array] | None = None  # a small copy of the last frame with a pose, and that pose
    twins: list[Motion] | None = field(default=None)  # other instances, followed while this one is in doubt
    lost: bool = False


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
            evidence = gather_evidence(frame, mask, model.diameter) if mask is not None else _drawn(model, frame, known)
        except UnusableMask as error:
            return no_pose(model, Status.INVALID, str(error))
        history = search(model, evidence) if known is None else [judge(model, evidence, known)]
        estimate = conclude(model, evidence, history)
        if estimate.T_cam_obj is not None:
            colours = bins(evidence.crop.rgb)
            inner = evidence.outside < min(-1, np.median(evidence.outside[evidence.mask])) / 2
            palette = Palette.of(colours[inner], colours[(evidence.outside > 2) & (evidence.crop.depth >= 0)])
            motion = Motion(estimate.T_cam_obj, model.centre, frame.T_world_cam, frame.timestamp)
            self._track = _Track(motion, palette, last_seen=(thinned(frame), estimate.T_cam_obj))
        return estimate

    def update(self, frame: Frame) -> Estimate:
        """The pose in the next frame."""
        if not self._started:
            raise InputError("call Tracker.start before Tracker.update")
        model, track, self.sighting = self.model.prepared, self._track, None
        if track is None:
            return no_pose(model, Status.LOST, "the object has not been found yet; start again with a mask")
        track.motion = track.motion.seen_from(frame)
        found = _find(model, frame, track)
        if found is None:
            track.motion, track.lost = track.motion.stopped(), True
            return no_pose(model, Status.LOST, "the object is out of view, hidden, or not recognised")
        T_cam_obj = model.object_symmetry.nearest(found.T_cam_obj, track.motion.T_cam_obj)
        track.motion = track.motion.moved_to(T_cam_obj, frame)
        if track.lost:
            track.motion, track.lost = track.motion.stopped(), False
        track.last_seen = thinned(frame), T_cam_obj
        if found.chance >= _SURE:
            _learn(model, track, found)
        self.sighting = found._replace(T_cam_obj=T_cam_obj)
        poses = found.evidence.crop.unit_poses(T_cam_obj[None], model)
        return conclude(model, found.evidence, [found.ranking._replace(poses=poses)])


def _drawn(model: Prepared, frame: Frame, T_cam_obj: Array | None) -> Evidence:
    """The mask that a known pose implies."""
    assert T_cam_obj is not None
    crop = crop_at(model, frame, T_cam_obj, NEAR)
    if crop is not None:
        mask = explained(expect(model, crop, crop.unit_poses(T_cam_obj, model)), crop.depth, model.diameter)
        if (evidence := Evidence(crop, mask)).area >= 16:
            return evidence
    raise UnusableMask("the frame does not show the object at T_cam_obj; give the pose in metres, in OpenCV's axes")


def _learn(model: Prepared, track: _Track, found: Sighting) -> None:
    expected = expect(model, found.evidence.crop, found.ranking.poses[0])
    track.palette = track.palette.learned(*own_and_around(found.evidence, expected, model.diameter))
    usual = found.score if track.usual_score is None else track.usual_score
    track.usual_score = usual + _USUAL_RATE * (found.score - usual)


def _find(model: Prepared, frame: Frame, track: _Track) -> Sighting | None:
    """Look near the prediction; if that does not convince, further; and then everywhere."""
    motion, palette = track.motion, track.palette
    guess, usual = motion.predicted(frame), track.usual_score

    def there(found: Sighting | None, least: float, twins: Sequence[Array] = ()) -> list[Sighting]:
        if found is None or found.chance < least or found.ranking.measures[0, HIDDEN] > _MOST_HIDDEN:
            return []
        return [] if is_among(model, found.T_cam_obj, twins) else [found]

    def convincing(found: Sequence[Sighting]) -> bool:
        return any(f.chance >= _SURE and (usual is None or f.score > usual - _USUAL_DROP) for f in found)

    twins = _follow_twins(model, frame, track) if track.twins else []
    found = there(follow_near(model, frame, palette, [guess, motion.T_cam_obj], twins), _FOUND, twins)
    if found and _distance(model, found[0].T_cam_obj, guess) > NEAR / 2:  # the mask may have missed a part
        found = there(follow_near(model, frame, palette, [found[0].T_cam_obj], twins), _FOUND, twins)
    if convincing(found):
        track.twins = None
        return found[0]
    if track.twins is None:
        track.twins = _find_twins(model, track)
        twins = _follow_twins(model, frame, track)
        found = [f for f in found if there(f, _FOUND, twins)]
    found += there(follow_far(model, frame, palette, guess, twins), _FOUND_AGAIN if track.lost else _FOUND, twins)
    if not any(f.chance >= _FOUND_AGAIN for f in found):
        for anew in detect(model, frame, palette, twins):
            found += there(anew, _FOUND_AGAIN) if usual is None or anew.score > usual - _REFIND_DROP else []

    def merit(candidate: Sighting) -> float:
        """Of poses that fit about as well, the one that needs the least motion."""
        nearest = model.object_symmetry.nearest(candidate.T_cam_obj, guess)
        return candidate.score - 0.1 * min(_distance(model, nearest, guess), 2 * FAR)

    return max(found, key=merit, default=None)


def _distance(model: Prepared, T_a: Array, T_b: Array) -> float:
    """About how far the object's points are apart, in diameters."""
    shift = np.linalg.norm(centre(model, T_a) - centre(model, T_b)) / model.diameter
    return float(shift + 0.3 * rotation_angle(T_a, T_b))


def _find_twins(model: Prepared, track: _Track) -> list[Motion]:
    """Whatever else looked like the object when it was last seen is not the object."""
    assert track.last_seen is not None
    frame, T_cam_obj = track.last_seen
    found = detect(model, frame, track.palette, [T_cam_obj])
    return [Motion(f.T_cam_obj, model.centre, frame.T_world_cam, frame.timestamp) for f in found if f.chance > _FOUND]


def _follow_twins(model: Prepared, frame: Frame, track: _Track) -> list[Array]:
    """Their poses in this frame. One that cannot be seen is taken to be where it was."""
    moved = []
    for twin in track.twins or ():
        twin = twin.seen_from(frame)
        found = follow_near(model, frame, track.palette, [twin.predicted(frame), twin.T_cam_obj])
        if found is None or found.chance < _SURE:
            found = follow_far(model, frame, track.palette, twin.predicted(frame))
        moved.append(twin.moved_to(found.T_cam_obj, frame) if found and found.chance > _FOUND else twin.stopped())
    track.twins = moved
    return [twin.T_cam_obj for twin in moved]
