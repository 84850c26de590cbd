"""The cues that may be absent or lie."""

from enum import Flag, auto

import numpy as np

from novapose.geometry.frame import Frame

_GREY_SPREAD = 3  # of 255: how far compression pulls the channels of a grey pixel apart
_GREY_SAMPLES = 48  # pixels along each side of the frame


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
    sample = frame.rgb[:: max(1, height // _GREY_SAMPLES), :: max(1, width // _GREY_SAMPLES)].astype(np.int16)
    return Cue.HUE if np.abs(np.diff(sample)).max() <= _GREY_SPREAD else Cue.NONE
