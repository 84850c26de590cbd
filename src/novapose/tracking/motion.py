"""Where a tracked object should be next: a damped constant-velocity model."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.core.transforms import invert, rotation_angle, transform
from novapose.model.prepared import PreparedModel
from novapose.tracking.thresholds import LOCATING, PREDICTION


@dataclass(frozen=True, eq=False)
class Motion:
    """A pose and its last step, in the camera frame of the latest image."""

    T_cam_obj: Array
    centre: Array  # the point of the object that is taken to move in a straight line
    T_world_cam: Array | None
    timestamp: float | None
    shift: Array = field(default_factory=lambda: np.zeros(3))  # of that point in the last step
    turn: Array = field(default_factory=lambda: np.zeros(3))  # its rotation vector
    interval: float | None = None  # seconds that the last step took

    @classmethod
    def at_rest(cls, model: PreparedModel, T_cam_obj: Array, frame: Frame) -> "Motion":
        return cls(T_cam_obj, model.centre, frame.T_world_cam, frame.timestamp)

    def seen_from(self, frame: Frame) -> "Motion":
        """The same motion, from where the camera is now."""
        if frame.T_world_cam is None or self.T_world_cam is None:
            return replace(self, T_world_cam=frame.T_world_cam)
        T_new_old = invert(frame.T_world_cam) @ self.T_world_cam
        T_cam_obj = T_new_old @ self.T_cam_obj
        R = T_new_old[:3, :3]
        return replace(
            self, T_cam_obj=T_cam_obj, T_world_cam=frame.T_world_cam, shift=R @ self.shift, turn=R @ self.turn
        )

    def _elapsed(self, frame: Frame) -> float | None:
        return None if frame.timestamp is None or self.timestamp is None else frame.timestamp - self.timestamp

    def predicted(self, frame: Frame) -> Array:
        elapsed = self._elapsed(frame)
        stretch = min(max(elapsed / self.interval, 0), PREDICTION.most_stretch) if elapsed and self.interval else 1.0
        R = cv2.Rodrigues(self.turn * (stretch * PREDICTION.rotation_kept))[0] @ self.T_cam_obj[:3, :3]
        return transform(R, self.T_cam_obj[:3, 3] + (self.T_cam_obj[:3, :3] - R) @ self.centre + self.shift * stretch)

    def moved_to(self, T_cam_obj: Array, frame: Frame) -> "Motion":
        shift = (T_cam_obj - self.T_cam_obj)[:3] @ np.append(self.centre, 1)
        turn = cv2.Rodrigues(T_cam_obj[:3, :3] @ self.T_cam_obj[:3, :3].T)[0].ravel()
        return Motion(T_cam_obj, self.centre, frame.T_world_cam, frame.timestamp, shift, turn, self._elapsed(frame))

    def stopped(self) -> "Motion":
        return Motion(self.T_cam_obj, self.centre, self.T_world_cam, self.timestamp)


def pose_distance(model: PreparedModel, T_a: Array, T_b: Array) -> float:
    """About how far the object's points are apart, in diameters."""
    shift = np.linalg.norm(model.centre_at(T_a) - model.centre_at(T_b)) / model.diameter
    return float(shift + LOCATING.diameters_per_radian * rotation_angle(T_a, T_b))
