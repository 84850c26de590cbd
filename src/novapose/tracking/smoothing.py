"""Smoothing the pose of an object at rest, with no dead band: each frame moves it, and real motion moves it fully."""

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.transforms import transform
from novapose.registration.confidence.result import PoseResult
from novapose.tracking.thresholds import SMOOTHING


def smoothed(found: PoseResult, T_measured: Array, T_before: Array) -> Array:
    """A low-pass filter whose gain grows with the step, as the 1€ filter's does (Casiez et al. 2012)."""
    model, R_crop_cam = found.model, found.evidence.crop.R_crop_cam
    shift = model.centre_at(T_measured) - model.centre_at(T_before)
    turn = cv2.Rodrigues(T_measured[:3, :3] @ T_before[:3, :3].T)[0].ravel()
    step = np.concatenate([R_crop_cam @ shift / model.diameter, R_crop_cam @ turn])
    square = step @ np.linalg.solve(found.covariance_parts[0], step)
    gain = SMOOTHING.least_gain + (1 - SMOOTHING.least_gain) * square**2 / (square**2 + SMOOTHING.jitter**2)
    R = cv2.Rodrigues(gain * turn)[0] @ T_before[:3, :3]
    return transform(R, model.centre_at(T_before) + gain * shift - R @ model.centre)
