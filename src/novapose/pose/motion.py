"""Where a tracked object should be next."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.transforms import invert, transform

_MOST_STRETCH = 3.0  # how many times longer than the last step a prediction may reach
_TURN_KEPT = 0.7  # of the last step's rotation, which is noisier than its shift


@dataclass(frozen=True, eq=False)
class Motion:
    """A pose and its last step, in the camera frame of the latest image."""

    T_cam_obj: Array
    centre: Array  # the point of the object that is taken to move in a straight line
    T_world_cam: Array | None
    timestamp: float | None
    shift: Array = field(default_factory=lambda: np.zeros(3))
    turn: Array = field(default_factory=lambda: np.zeros(3))
    interval: float | None = None  # seconds that the last step took

    def seen_from(self, frame: Frame) -> "Motion":
        """The same motion, from where the camera is now."""
        if frame.T_world_cam is None or self.T_world_cam is None:
            return replace(self, T_world_cam=frame.T_world_cam)
        T_new_old = invert(frame.T_world_cam) @ self.T_world_cam
        R, T_cam_obj = T_new_old[:3, :3], T_new_old @ self.T_cam_obj
        return replace(
            self, T_cam_obj=T_cam_obj, T_world_cam=frame.T_world_cam, shift=R @ self.shift, turn=R @ self.turn
        )

    def _elapsed(self, frame: Frame) -> float | None:
        return None if frame.timestamp is None or self.timestamp is None else frame.timestamp - self.timestamp

    def predicted(self, frame: Frame) -> Array:
        elapsed = self._elapsed(frame)
        stretch = min(max(elapsed / self.interval, 0), _MOST_STRETCH) if elapsed and self.interval else 1.0
        R = cv2.Rodrigues(self.turn * (stretch * _TURN_KEPT))[0] @ self.T_cam_obj[:3, :3]
        return transform(R, self.T_cam_obj[:3, 3] + (self.T_cam_obj[:3, :3] - R) @ self.centre + self.shift * stretch)

    def moved_to(self, T_cam_obj: Array, frame: Frame) -> "Motion":
        shift = (T_cam_obj - self.T_cam_obj)[:3] @ np.append(self.centre, 1)
        turn = cv2.Rodrigues(T_cam_obj[:3, :3] @ self.T_cam_obj[:3, :3].T)[0].ravel()
        return Motion(T_cam_obj, self.centre, frame.T_world_cam, frame.timestamp, shift, turn, self._elapsed(frame))

    def stopped(self) -> "Motion":
        return Motion(self.T_cam_obj, self.centre, self.T_world_cam, self.timestamp)
