"""Following one object through a video."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.transforms import checked_pose, rotation_angle
from novapose.pose.compare import HIDDEN
from novapose.pose.detect import detect, is_among, thinned
from novapose.pose.estimate import Estimate, Status, conclude, lead_of, no_pose, tie
from novapose.pose.evidence import Evidence
from novapose.pose.follow import FAR, NEAR, Sighting, centre, crop_at, follow_far, follow_near, palette_at
from novapose.pose.motion import Motion
from novapose.pose.palette import Palette, bins
from novapose.pose.prepared import HasPrepared, Prepared
from novapose.pose.register import UnusableMask, gather_evidence
from novapose.pose.rivals import lead_nearby, reviewed
from novapose.pose.score import plausibility
from novapose.pose.segment import expect, explained, own_and_around
from novapose.pose.stillness import Rest
from novapose.pose.tournament import judge, search

_FOUND = 0.3  # the least chance at which a followed object counts as there
_FOUND_AGAIN = 0.65  # the same for one found anew, anywhere in the frame
_SURE = 0.9  # from this chance on, a frame teaches the tracker
_MOST_HIDDEN = 0.8  # of the object; with less of it in view its pose is a guess
_USUAL_DROP = 0.25  # a score this far under the usual one sends the tracker looking further
_DEPTH_KEPT = 0.35  # of its usual share of pixels with depth, for what is found anew
_SLOW = 0.04  # diameters a frame; an object that moved less may have come to rest
_LESSON_FRAMES = 3  # while all goes well, only one in so many frames teaches the palette
_USUAL_RATE = 0.2
_CLEAR = 1.5  # ties; a pose with a smaller lead is in doubt
_REVIEW_FRAMES = 3  # while it is, all poses are searched in one of so many frames


@dataclass
class _Track:
    motion: Motion
    palette: Palette
    last_seen: tuple[Callable[[], Frame], Array]  # a small copy of the last frame with a pose, and that pose
    depth_share: float
    lead: float  # of its pose over the others that it might have
    rest: Rest | None = None
    usual_score: float | None = None
    untaught: int = _LESSON_FRAMES  # frames since the palette last learned
    unreviewed: int = 0  # frames since all poses were searched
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
            evidence = (
                gather_evidence(frame, mask, model.diameter)
                if mask is not None
                else drawn_evidence(model, frame, known)
            )
        except UnusableMask as error:
            return no_pose(model, Status.INVALID, str(error))
        history = search(model, evidence) if known is None else [judge(model, evidence, known)]
        lead = lead_of(model, history, history[-1].poses[0])
        estimate = conclude(model, evidence, history, lead)
        if estimate.T_cam_obj is not None:
            motion = Motion(estimate.T_cam_obj, model.centre, frame.T_world_cam, frame.timestamp)
            last_seen, rest = (thinned(frame), estimate.T_cam_obj), _rest(model, evidence, estimate, lead)
            self._track = _Track(motion, first_palette(evidence), last_seen, evidence.depth_share, lead, rest)
        return _handed_out(estimate)

    def update(self, frame: Frame) -> Estimate:
        """The pose in the next frame."""
        if not self._started:
            raise InputError("call Tracker.start before Tracker.update")
        model, track, self.sighting = self.model.prepared, self._track, None
        if track is None:
            return no_pose(model, Status.LOST, "the object has not been found yet; start again with a mask")
        rest, track.motion = track.rest, track.motion.seen_from(frame)
        if rest is not None and rest.model is model and rest.estimate.T_cam_obj is not None and rest.holds_in(frame):
            track.motion = track.motion.moved_to(rest.estimate.T_cam_obj, frame)
            return _handed_out(rest.estimate)
        found, track.rest = _find(model, frame, track), None
        if found is None:
            track.motion, track.lost = track.motion.stopped(), True
            return no_pose(model, Status.LOST, "the object is out of view, hidden, or not recognised")
        followed, found = found, _checked(model, track, found)
        T_cam_obj = model.object_symmetry.nearest(found.T_cam_obj, track.motion.T_cam_obj)
        step, track.motion = (
            _distance(model, T_cam_obj, track.motion.T_cam_obj),
            track.motion.moved_to(T_cam_obj, frame),
        )
        if track.lost or step > FAR or found is not followed:
            track.motion, track.lost = track.motion.stopped(), False
            track.palette = palette_at(model, frame, track.palette, T_cam_obj)
        track.last_seen = thinned(frame), T_cam_obj
        if found.chance >= _SURE:
            _learn(model, track, found, step)
        self.sighting = found._replace(T_cam_obj=T_cam_obj)
        poses = found.evidence.crop.unit_poses(T_cam_obj[None], model)
        estimate = conclude(model, found.evidence, [found.ranking._replace(poses=poses)], track.lead)
        track.rest = _rest(model, found.evidence, estimate, track.lead) if step < _SLOW else None
        return _handed_out(estimate)


def _rest(model: Prepared, evidence: Evidence, estimate: Estimate, lead: float) -> Rest | None:
    """A pose in doubt is not held: the object could turn with no change in its pixels."""
    return Rest(model, evidence, estimate) if estimate.status == Status.OK and lead >= _CLEAR * tie(model) else None


def _handed_out(estimate: Estimate) -> Estimate:
    """A copy, which the caller may change."""
    T_cam_obj, covariance = (
        None if part is None else part.copy() for part in (estimate.T_cam_obj, estimate.covariance)
    )
    return replace(estimate, T_cam_obj=T_cam_obj, covariance=covariance)


def _checked(model: Prepared, track: _Track, found: Sighting) -> Sighting:
    """A pose that was once clear stays so while each frame tells it from its neighbours. Else all are searched."""
    clear = _CLEAR * tie(model)
    if track.lead >= clear and not track.lost:
        track.lead, track.unreviewed = np.inf if model.guessed else lead_nearby(model, found), _REVIEW_FRAMES
        if track.lead >= clear:
            return found
    track.unreviewed += 1
    if track.unreviewed >= _REVIEW_FRAMES or track.lost:
        twins = [twin.T_cam_obj for twin in track.twins or ()]
        (found, track.lead), track.unreviewed = reviewed(model, found, track.palette, twins), 0
    return found


def first_palette(evidence: Evidence) -> Palette:
    colours = bins(evidence.crop.rgb)
    inner = evidence.outside < min(-1, np.median(evidence.outside[evidence.mask])) / 2
    return Palette.of(colours[inner], colours[(evidence.outside > 2) & (evidence.crop.depth >= 0)])


def drawn_evidence(model: Prepared, frame: Frame, T_cam_obj: Array | None) -> Evidence:
    """The mask that a known pose implies."""
    assert T_cam_obj is not None
    crop = crop_at(model, frame, T_cam_obj, NEAR)
    if crop is not None:
        mask = explained(expect(model, crop, crop.unit_poses(T_cam_obj, model)), crop.depth, model.diameter)
        if (evidence := Evidence(crop, mask)).area >= 16:
            return evidence
    raise UnusableMask("the frame does not show the object at T_cam_obj; give the pose in metres, in OpenCV's axes")


def _learn(model: Prepared, track: _Track, found: Sighting, step: float) -> None:
    usual = found.score if track.usual_score is None else track.usual_score
    track.usual_score = usual + _USUAL_RATE * (found.score - usual)
    track.depth_share += _USUAL_RATE * (found.evidence.depth_share - track.depth_share)
    track.untaught += 1
    if track.untaught >= _LESSON_FRAMES or step > NEAR or found.score < usual - _USUAL_DROP / 3:
        expected = expect(model, found.evidence.crop, found.ranking.poses[0])
        track.palette, track.untaught = (
            track.palette.learned(*own_and_around(found.evidence, expected, model.diameter)),
            0,
        )


def _find(model: Prepared, frame: Frame, track: _Track) -> Sighting | None:
    """Look near the prediction; if that does not convince, further; and then everywhere."""
    motion, palette = track.motion, track.palette
    guess, usual = motion.predicted(frame), track.usual_score
    least_depth = 0.0 if frame.depth is None else _DEPTH_KEPT * track.depth_share

    def there(found: Sighting | None, twins: Sequence[Array], *, anew: bool = False) -> list[Sighting]:
        if found is None or is_among(model, found.T_cam_obj, twins):
            return []
        measures, depth_share = found.ranking.measures[0], found.evidence.depth_share
        if anew or track.lost:
            chance = plausibility(model, found.evidence, measures, searched=True)
            return [found] if chance >= _FOUND_AGAIN and depth_share >= least_depth else []
        return [found] if found.chance >= _FOUND and measures[HIDDEN] <= _MOST_HIDDEN else []

    def near(palette: Palette, twins: Sequence[Array]) -> list[Sighting]:
        found = follow_near(model, frame, palette, [guess, motion.T_cam_obj], twins)
        if found and found.chance >= _FOUND and _distance(model, found.T_cam_obj, guess) > NEAR / 2:
            found = follow_near(model, frame, palette, [found.T_cam_obj], twins)  # the mask may have missed a part
        return there(found, twins)

    def convincing(found: Sequence[Sighting]) -> bool:
        return any(f.chance >= _SURE and (usual is None or f.score > usual - _USUAL_DROP) for f in found)

    twins = _follow_twins(model, frame, track) if track.twins else []
    found = near(palette, twins)
    if not convincing(found):  # the background may be a new one
        palette = palette_at(model, frame, palette, found[0].T_cam_obj if found else guess)
        if convincing(again := near(palette, twins)):
            track.palette, found = palette, []
        found += again
    if convincing(found):
        track.twins = None
        return found[0]
    if track.twins is None:
        track.twins = _find_twins(model, track)
        twins = _follow_twins(model, frame, track)
        found = [f for f in found if there(f, twins)]
    far = follow_far(model, frame, track.palette, guess, twins)
    found += there(far, twins, anew=far is not None and _distance(model, far.T_cam_obj, guess) > FAR)
    if not any(f.chance >= _FOUND_AGAIN for f in found):
        for candidate in detect(model, frame, track.palette, twins, least_depth):
            found += there(candidate, twins, anew=True)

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
    frame, T_cam_obj = track.last_seen[0](), track.last_seen[1]
    found = detect(model, frame, track.palette, [T_cam_obj], _DEPTH_KEPT * track.depth_share)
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
