"""The colour space in which images and models are compared.

In log intensity a change of exposure, shading or white balance is an offset. The three channels are the opponent
colours: brightness, and two differences that shading leaves alone.
"""

import cv2
import numpy as np

from novapose.core.arrays import Array, F

_BLACK_LEVEL = 20.0  # of 255; keeps the noise of dark pixels from growing without bound
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0.9, -0.9, 0.0], [0.4, 0.4, -0.8]], F)


def log_colour(rgb: Array) -> Array:
    """RGB in [0, 255] on the last axis, as float32 brightness, red − green and yellow − blue."""
    logs = np.log(rgb.astype(F) + F(_BLACK_LEVEL))
    return cv2.transform(logs.reshape(1, -1, 3), _OPPONENTS).reshape(logs.shape)


def rgb_of_log_colour(colours: Array) -> Array:
    """The inverse of `log_colour`, as floats."""
    return np.exp(colours @ np.linalg.inv(_OPPONENTS).T) - F(_BLACK_LEVEL)
