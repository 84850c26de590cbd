"""Which colours belong to a tracked object and which to its surroundings, learned as it goes."""

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.pose.solver import F

_BINS = 16  # per channel
_RATE = 0.25  # the share of each histogram that a new frame replaces
_RARE = 1e-4  # a colour this rare in both histograms says nothing
_MOST_ODDS = 4.0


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


class Palette:
    """Colour histograms of the object and of what is around it. Learning gives a new palette."""

    def __init__(self, own: Array, around: Array) -> None:
        self._own, self._around = own, around
        self.odds = np.log((own + F(_RARE)) / (around + F(_RARE))).clip(-_MOST_ODDS, _MOST_ODDS)

    @classmethod
    def of(cls, own: Array, around: Array) -> "Palette":
        """From the bins of two sets of pixels."""
        return cls(_histogram(own), _histogram(around))

    def learned(self, own: Array, around: Array) -> "Palette":
        return Palette(
            self._own + F(_RATE) * (_histogram(own) - self._own),
            self._around + F(_RATE) * (_histogram(around) - self._around),
        )

    def against(self, scene: Array) -> "Palette":
        """The object's colours against other surroundings, given as bins."""
        return Palette(self._own, _histogram(scene))
