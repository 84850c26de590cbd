"""The colour space in which images and models are compared.

In log intensity a change of exposure, shading or white balance is an offset. The three channels are
brightness and two colour differences, which shading leaves alone.
"""

import cv2
import numpy as np

from novapose.geometry.arrays import Array

_BLACK_LEVEL = 20.0  # of 255; keeps the noise of dark pixels from growing without bound
_MIX = np.array([[1 / 3, 1 / 3, 1 / 3], [0.9, -0.9, 0.0], [0.4, 0.4, -0.8]], np.float32)


def appearance(rgb: Array) -> Array:
    """RGB in [0, 255] on the last axis, as float32 brightness, red − green and yellow − blue."""
    logs = np.log(rgb.astype(np.float32) + np.float32(_BLACK_LEVEL))
    return cv2.transform(logs.reshape(1, -1, 3), _MIX).reshape(logs.shape)


def rgb_of(colours: Array) -> Array:
    """The inverse of `appearance`, as floats."""
    return np.exp(colours @ np.linalg.inv(_MIX).T) - np.float32(_BLACK_LEVEL)
