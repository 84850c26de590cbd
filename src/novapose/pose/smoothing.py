"""Smoothing the pose of an object at rest, with no dead band: each frame moves it, and real motion moves it fully."""

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.transforms import transform
from novapose.pose.confidence import Sighting
from novapose.pose.follow import centre

_LEAST_GAIN = 0.3  # of the way to the new measurement; a creeping object trails by at most 2.3 frames of its motion
_JITTER = 150.0  # the squared Mahalanobis distance, by the solver's covariance, at which the gain is half way to 1


def smoothed(found: Sighting, T_measured: Array, T_before: Array) -> Array:
    """A low-pass filter whose gain grows with the step, as the 1€ filter's does (Casiez et al. 2012)."""
    model, R_crop_cam = found.model, found.evidence.crop.R_crop_cam
    shift = centre(model, T_measured) - centre(model, T_before)
    turn = cv2.Rodrigues(T_measured[:3, :3] @ T_before[:3, :3].T)[0].ravel()
    step = np.concatenate([R_crop_cam @ shift / model.diameter, R_crop_cam @ turn])
    square = step @ np.linalg.solve(found.covariance_parts[0], step)
    gain = _LEAST_GAIN + (1 - _LEAST_GAIN) * square**2 / (square**2 + _JITTER**2)
    R = cv2.Rodrigues(gain * turn)[0] @ T_before[:3, :3]
    return transform(R, centre(model, T_before) + gain * shift - R @ model.centre)
