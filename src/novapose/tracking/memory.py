"""What a tracker has learned of how its object moves and looks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.detection.proposals import downsampled
from novapose.registration.confidence.features import height_over_plane
from novapose.registration.confidence.result import PoseResult
from novapose.registration.local import histograms_at
from novapose.registration.thresholds import LOCAL
from novapose.segmentation.histograms import ColourHistograms
from novapose.segmentation.near_pose import histograms_of_mask, own_and_around
from novapose.tracking.motion import Motion, pose_distance
from novapose.tracking.thresholds import ADAPTATION, LOCATING


@dataclass
class Memory:
    motion: Motion
    histograms: ColourHistograms
    last_frame: Callable[[], Frame]  # a small copy of the last frame that had a pose
    last_pose: Array  # that pose
    depth_share: float  # the usual one, of the object's pixels
    usual_score: float | None = None
    stale_frames: int = ADAPTATION.interval  # since the histograms were last updated
    other_instances: list[Motion] | None = None  # followed only while this one is in doubt

    @classmethod
    def of(cls, found: PoseResult, frame: Frame) -> "Memory":
        motion = Motion.at_rest(found.model, found.T_cam_obj, frame)
        histograms = histograms_of_mask(found.evidence)
        return cls(motion, histograms, downsampled(frame), found.T_cam_obj, found.evidence.depth_share)

    @property
    def least_depth(self) -> float:
        """The share of pixels with depth that something must have to be the object."""
        return max(ADAPTATION.depth_kept * self.depth_share - ADAPTATION.stray_depth, 0.0)

    @property
    def other_poses(self) -> list[Array]:
        return [other.T_cam_obj for other in self.other_instances or ()]

    def update(self, found: PoseResult, T_cam_obj: Array, frame: Frame, *, jumped: bool) -> None:
        """`T_cam_obj` is the symmetric pose of `found` that continues the motion."""
        step = pose_distance(found.model, T_cam_obj, self.motion.T_cam_obj)
        self.motion = self.motion.moved_to(T_cam_obj, frame)
        if jumped or step > LOCATING.far:
            self.motion = self.motion.stopped()
            self.histograms = histograms_at(found.model, frame, self.histograms, T_cam_obj)
        self.last_frame = downsampled(frame)
        self.last_pose = T_cam_obj
        if found.fit_probability >= LOCATING.sure:
            self._learn_appearance(found, step)

    def _learn_appearance(self, found: PoseResult, step: float) -> None:
        usual = found.score if self.usual_score is None else self.usual_score
        self.usual_score = usual + ADAPTATION.rate * (found.score - usual)
        self.depth_share += ADAPTATION.rate * (found.evidence.depth_share - self.depth_share)
        self.stale_frames += 1
        excess = _excess_of_mask(found)
        changing = excess != 0 or step > LOCAL.reach or found.score < usual - ADAPTATION.score_drop
        if changing or self.stale_frames >= ADAPTATION.interval:
            spill = self.histograms.spill + ADAPTATION.spill_rate * excess
            spill = float(np.clip(spill, -ADAPTATION.most_spill, ADAPTATION.most_spill))
            self.histograms = self.histograms.learned(*own_and_around(found.model, found.evidence, found.pose), spill)
            self.stale_frames = 0


def _excess_of_mask(found: PoseResult) -> float:
    """By how many diameters the mask exceeds the model, if a table fixes the distance of an object with no depth."""
    if (
        found.evidence.has_depth
        or abs(height_over_plane(found.model, found.evidence, found.pose)) > ADAPTATION.touching
    ):
        return 0.0
    return -found["oversize"]
