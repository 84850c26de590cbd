"""The cues that may be absent or lie."""

from enum import Flag, auto

import numpy as np

from novapose.core.frame import Frame
from novapose.model.thresholds import GREY_CAMERA


class Cue(Flag):
    """What an estimate sets aside, since it disagrees with the other cues everywhere."""

    NONE = 0
    DEPTH = auto()  # the sensor sees into or through the object
    HUE = auto()  # the camera is grey
    CHANNEL_ORDER = auto()  # the image is BGR
    COLOUR = auto()  # the mesh's colours are not the object's


COLOUR_CUES = Cue.HUE | Cue.CHANNEL_ORDER | Cue.COLOUR


def absent_from(frame: Frame) -> Cue:
    """The hue, if the camera is grey."""
    height, width = frame.shape
    sample = frame.rgb[:: max(1, height // GREY_CAMERA.samples), :: max(1, width // GREY_CAMERA.samples)].astype(
        np.int16
    )
    return Cue.HUE if np.abs(np.diff(sample)).max() <= GREY_CAMERA.channel_spread else Cue.NONE
