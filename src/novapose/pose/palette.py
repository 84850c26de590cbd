"""Which colours belong to a tracked object and which to its surroundings, learned as it goes."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.masks import share_of
from novapose.pose.solver import F

_BINS = 16  # per channel
_RATE = 0.25  # the share of each histogram that a new frame replaces
_RARE = 1e-4  # a colour this rare in both histograms says nothing
_MOST_ODDS = 4.0
_MORE_HOLES = (0.25, 0.55)  # how far its share of holes exceeds that around it, as `hollow` goes from 0 to 1
_IN_HOLE, _OFF_HOLE = 1.0, -4.0  # log odds, for an object that is all hole


def bins(rgb: Array) -> Array:
    """The histogram bin of each pixel."""
    coarse = (rgb >> 4).astype(np.int16)
    return (coarse[..., 0] * _BINS + coarse[..., 1]) * _BINS + coarse[..., 2]


def _histogram(samples: Array) -> Array:
    counts = np.bincount(samples.ravel(), minlength=_BINS**3).astype(F) / max(samples.size, 1)
    # Spread a little along each channel, for the next frame's slightly different light.
    spread = np.array([0.1, 0.8, 0.1], F)
    counts = cv2.sepFilter2D(counts.reshape(_BINS, _BINS, _BINS), -1, spread, spread)
    return cv2.sepFilter2D(counts.reshape(-1, _BINS), -1, spread, np.ones(1, F)).ravel()


class Pixelset(NamedTuple):
    """Some pixels of the object, or of its surroundings."""

    colours: Array  # their bins
    holes: float = 0.0  # the share of them for which the sensor gives no depth

    @classmethod
    def of(cls, colours: Array, depth: Array, where: Array) -> "Pixelset":
        return cls(colours[where], share_of(depth == 0, where))


class Palette:
    """Colour histograms of the object and of what is around it. Learning gives a new palette.

    Attributes:
        hollow: from 0 to 1, how clearly the object shows as a hole in depth, as black and shiny ones do.
        spill: diameters by which a mask from these colours reaches past the model's outline.
    """

    def __init__(self, own: Array, around: Array, more_holes: float, spill: float = 0.0) -> None:
        self.spill = spill
        self._own, self._around, self._more_holes = own, around, more_holes
        self.odds = np.log((own + F(_RARE)) / (around + F(_RARE))).clip(-_MOST_ODDS, _MOST_ODDS)
        self.hollow = float(np.interp(more_holes, _MORE_HOLES, (0, 1)))

    @classmethod
    def of(cls, own: Pixelset, around: Pixelset) -> "Palette":
        return cls(_histogram(own.colours), _histogram(around.colours), own.holes - around.holes)

    def learned(self, own: Pixelset, around: Pixelset, spill: float) -> "Palette":
        return Palette(
            self._own + F(_RATE) * (_histogram(own.colours) - self._own),
            self._around + F(_RATE) * (_histogram(around.colours) - self._around),
            self._more_holes + _RATE * (own.holes - around.holes - self._more_holes),
            spill,
        )

    def against(self, scene: Array) -> "Palette":
        """The object's colours against other surroundings, given as bins."""
        return Palette(self._own, _histogram(scene), self._more_holes, self.spill)

    def hole_odds(self, depth: Array) -> Array:
        """The log odds that having depth, or none, adds to each pixel."""
        return np.where(depth == 0, F(self.hollow * _IN_HOLE), F(self.hollow * _OFF_HOLE))
