"""Where a tracked object is in a new frame: near its prediction, further off, or anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import Round
from novapose.core.frame import Frame
from novapose.core.transforms import rolls_about_z, rotation_angle, transform
from novapose.detection.find import find_by_colours
from novapose.detection.verify import is_among
from novapose.model.prepared import PreparedModel
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import PoseResult
from novapose.registration.local import APPROACH, evidence_near, histograms_at, refine_near
from novapose.registration.search import ROUGH, search_coarsely
from novapose.registration.thresholds import LOCAL
from novapose.segmentation.histograms import ColourHistograms
from novapose.tracking.memory import Memory
from novapose.tracking.motion import Motion, pose_distance
from novapose.tracking.states import State
from novapose.tracking.thresholds import LOCATING

_FAR_ROUNDS = (Round(most=48, margin=np.inf, stage=ROUGH), APPROACH)
_RING = 2 * LOCAL.reach * rolls_about_z(LOCATING.ring_starts)[:, :, 0]


def locate(model: PreparedModel, frame: Frame, memory: Memory, state: State) -> PoseResult | None:
    """Look near the prediction; if that does not convince, further; and then everywhere."""
    look = _Look(model, frame, memory, memory.motion.predicted(frame), lost=state is State.LOST)
    _follow_other_instances(model, frame, memory)
    histograms = memory.histograms
    found = look.near(histograms)
    if not look.convincing(found):  # the background may be a new one
        histograms = histograms_at(model, frame, histograms, found[0].T_cam_obj if found else look.guess)
        again = look.near(histograms)
        if look.convincing(again):
            memory.histograms = histograms
            found = []
        found += again
    if look.convincing(found):
        memory.other_instances = None
        return found[0]
    if model.guessed and state is State.CLEAR and _any_reaches(found, LOCATING.plainly_there):
        return max(found, key=lambda result: result.score)  # its seen side would win any search, whichever is in view

    if memory.other_instances is None:
        memory.other_instances = _find_other_instances(model, memory)
        _follow_other_instances(model, frame, memory)
        found = [result for result in found if look.accepted(result)]
    found += look.far()
    if not (look.lost or model.guessed or _any_reaches(found, LOCATING.enough)):
        found += look.on_a_ring(histograms)
    if not _any_reaches(found, LOCATING.enough):
        found += look.anywhere()
    return max(found, key=look.score_with_motion, default=None)


def _any_reaches(found: Sequence[PoseResult], probability: float) -> bool:
    return any(result.fit_probability >= probability for result in found)


@dataclass(frozen=True, eq=False)
class _Look:
    """The ways to look for the object in one frame. Each returns the results that may be the object."""

    model: PreparedModel
    frame: Frame
    memory: Memory
    guess: Array  # the predicted T_cam_obj
    lost: bool

    def near(self, histograms: ColourHistograms) -> list[PoseResult]:
        """After a large step the mask around the guess misses a part, so the object is masked again where it is."""
        found = self._refined(histograms, self.guess, self.memory.motion.T_cam_obj)
        if found is not None and pose_distance(self.model, found.T_cam_obj, self.guess) > LOCAL.reach / 2:
            again = self._refined(histograms, found.T_cam_obj)
            if again is not None and again.fit_probability >= found.fit_probability:
                found = again
        return self.accepted(found)

    def far(self) -> list[PoseResult]:
        histograms = histograms_at(self.model, self.frame, self.memory.histograms, self.guess, LOCATING.far)
        found = _search_far(self.model, self.frame, histograms, self.guess, self.memory.other_poses)
        return self.accepted(found, anew=found is not None and self._is_jump(found))

    def on_a_ring(self, histograms: ColourHistograms) -> list[PoseResult]:
        """For where colours mask the object poorly: refine from a ring of places around the guess."""
        starts = transform(t=_RING * self.model.diameter) @ self.guess
        found = filter(None, (self._refined(histograms, start) for start in starts))
        best = max(found, key=lambda result: result.score, default=None)
        return self.accepted(best and self._refined(histograms, best.T_cam_obj))

    def anywhere(self) -> list[PoseResult]:
        found = find_by_colours(
            self.model, self.frame, self.memory.histograms, self.memory.other_poses, self._least_depth
        )
        return [result for candidate in found for result in self.accepted(candidate, anew=True)]

    def accepted(self, found: PoseResult | None, *, anew: bool = False) -> list[PoseResult]:
        """The result, if it fits well enough. More is asked of one that is found `anew` or after a loss."""
        if found is None or is_among(self.model, found.T_cam_obj, self.memory.other_poses):
            return []
        if anew or self.lost:
            searched = replace(found, origin=Origin.SEARCHED)
            fits = found.fit_probability >= LOCATING.plainly_there or searched.fit_probability >= LOCATING.found_anew
            return [searched] if fits and found["depth_share"] >= self._least_depth else []
        is_there = found.fit_probability >= LOCATING.followed and found["hidden"] <= LOCATING.most_hidden
        return [found] if is_there else []

    def convincing(self, found: Sequence[PoseResult]) -> bool:
        usual = self.memory.usual_score
        as_usual = [result for result in found if usual is None or result.score > usual - LOCATING.score_drop]
        return _any_reaches(as_usual, LOCATING.sure)

    def score_with_motion(self, found: PoseResult) -> float:
        """Of poses that fit about as well, this favours the one that needs the least motion."""
        distance = pose_distance(self.model, self._nearest_symmetric(found), self.guess)
        return found.score - LOCATING.motion_cost * min(distance, 2 * LOCATING.far)

    @property
    def _least_depth(self) -> float:
        return 0.0 if self.frame.depth is None else self.memory.least_depth

    def _refined(self, histograms: ColourHistograms, *guesses: Array) -> PoseResult | None:
        return refine_near(self.model, self.frame, histograms, guesses, self.memory.other_poses)

    def _nearest_symmetric(self, found: PoseResult) -> Array:
        return self.model.object_symmetry.nearest(found.T_cam_obj, self.guess)

    def _is_jump(self, found: PoseResult) -> bool:
        """Whether a pose is too far from the prediction for continuous motion to vouch for it."""
        T_cam_obj = self._nearest_symmetric(found)
        too_far = pose_distance(self.model, T_cam_obj, self.guess) > LOCATING.far
        return too_far or bool(rotation_angle(T_cam_obj, self.guess) > LOCATING.most_rotation)


def _search_far(
    model: PreparedModel, frame: Frame, histograms: ColourHistograms, guess: Array, others: Sequence[Array] = ()
) -> PoseResult | None:
    """Search the rotations near the guess's, wherever around it the object's colours are."""
    evidence = evidence_near(model, frame, histograms, guess, LOCATING.far, others)
    if evidence is None:
        return None
    rough = search_coarsely(model, evidence, _FAR_ROUNDS, near=model.pose_in(evidence.crop, guess)[:, :3])[-1]
    return refine_near(model, frame, histograms, [model.T_cam_obj(evidence.crop, rough.poses[0])], others)


def _find_other_instances(model: PreparedModel, memory: Memory) -> list[Motion]:
    """Whatever else looked like the object when it was last seen is not the object."""
    frame = memory.last_frame()
    found = find_by_colours(model, frame, memory.histograms, [memory.last_pose], memory.least_depth)
    return [Motion.at_rest(model, other.T_cam_obj, frame) for other in found if other.fit_probability > LOCATING.enough]


def _follow_other_instances(model: PreparedModel, frame: Frame, memory: Memory) -> None:
    """Move them on to this frame. One that cannot be seen is taken to be where it was."""
    instances = memory.other_instances or []
    for index, motion in enumerate(instances):
        motion = motion.seen_from(frame)
        found = refine_near(model, frame, memory.histograms, [motion.predicted(frame), motion.T_cam_obj])
        if found is None or found.fit_probability < LOCATING.sure:
            found = _search_far(model, frame, memory.histograms, motion.predicted(frame))
        if found is not None and found.fit_probability > LOCATING.followed:
            instances[index] = motion.moved_to(found.T_cam_obj, frame)
        else:
            instances[index] = motion.stopped()
