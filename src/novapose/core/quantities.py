"""The units of thresholds. They are plain numbers; the names say what a number measures."""

import math
from typing import Annotated

Metres = Annotated[float, "metres"]
Diameters = Annotated[float, "diameters of the object"]
Widths = Annotated[float, "widths of the object's mask, at its distance"]
Pixels = Annotated[float, "pixels"]
Cells = Annotated[float, "cells of a grid"]
Radians = Annotated[float, "radians"]
Cosine = Annotated[float, "the cosine of an angle"]

Levels = Annotated[float, "grey levels, of 255"]
LogColour = Annotated[float, "a difference in log intensity"]

Count = Annotated[int, "a number of things"]
PixelCount = Annotated[int, "whole pixels: a radius, a side or an area"]
Frames = Annotated[int, "frames of a video"]
Share = Annotated[float, "a part of a whole, from 0 to 1"]
Factor = Annotated[float, "a ratio or a weight, with no unit"]
LogRatio = Annotated[float, "the log of a ratio"]
Sigmas = Annotated[float, "standard deviations"]
Tolerances = Annotated[float, "multiples of `depth_tolerance`"]

Score = Annotated[float, "a difference in the score of a hypothesis"]
Probability = Annotated[float, "from 0 to 1"]
LogOdds = Annotated[float, "the log of p / (1 - p)"]


def logistic(log_odds: LogOdds) -> Probability:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
