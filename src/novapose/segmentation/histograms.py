"""Which colours belong to an object and which to its surroundings: Bibby and Reid's pixel-wise posteriors (2008)."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.masks import share_of
from novapose.segmentation.thresholds import HISTOGRAMS

_BINS = 16  # per channel
BIN_COUNT = _BINS**3


def bins(rgb: Array) -> Array:
    """The histogram bin of each pixel."""
    coarse = (rgb >> 4).astype(np.int16)
    return (coarse[..., 0] * _BINS + coarse[..., 1]) * _BINS + coarse[..., 2]


def coarse_bins(rgb: Array) -> Array:
    """The same with half as many levels in each channel, for regions of few pixels."""
    return bins(rgb & 0xE0)


def overlap(counts: Array, others: Array) -> Array:
    """Bhattacharyya's coefficient of one histogram with another, or with each row of several. It is 1 if equal."""
    return np.sqrt(others / others.sum(axis=-1, keepdims=True)) @ np.sqrt(counts / counts.sum())


def _histogram(samples: Array) -> Array:
    counts = np.bincount(samples.ravel(), minlength=BIN_COUNT).astype(F) / max(samples.size, 1)
    spread = np.array([HISTOGRAMS.spread, 1 - 2 * HISTOGRAMS.spread, HISTOGRAMS.spread], F)
    counts = cv2.sepFilter2D(counts.reshape(_BINS, _BINS, _BINS), -1, spread, spread)
    return cv2.sepFilter2D(counts.reshape(-1, _BINS), -1, spread, np.ones(1, F)).ravel()


class PixelSet(NamedTuple):
    """Some pixels of the object, or of its surroundings."""

    colours: Array  # their bins
    holes: float = 0.0  # the share of them for which the sensor gives no depth

    @classmethod
    def of(cls, colours: Array, depth: Array, where: Array) -> "PixelSet":
        return cls(colours[where], share_of(depth == 0, where))


class ColourHistograms:
    """Colour histograms of the object and of what is around it. Learning gives new ones.

    Attributes:
        odds: for each bin, the log odds that a pixel of that colour shows the object.
        depthless: from 0 to 1, how clearly the object shows as a hole in depth, as black and shiny ones do.
        spill: diameters by which a mask from these colours reaches past the model's outline.
    """

    def __init__(self, own: Array, around: Array, more_holes: float, spill: float = 0.0) -> None:
        self.spill = spill
        self._own = own
        self._around = around
        self._more_holes = more_holes
        self.odds = np.log((own + F(HISTOGRAMS.rare)) / (around + F(HISTOGRAMS.rare))).clip(
            -HISTOGRAMS.most_odds, HISTOGRAMS.most_odds
        )
        self.depthless = float(np.interp(more_holes, HISTOGRAMS.more_holes, (0, 1)))

    @classmethod
    def of(cls, own: PixelSet, around: PixelSet) -> "ColourHistograms":
        return cls(_histogram(own.colours), _histogram(around.colours), own.holes - around.holes)

    def learned(self, own: PixelSet, around: PixelSet, spill: float) -> "ColourHistograms":
        return ColourHistograms(
            self._own + F(HISTOGRAMS.learning_rate) * (_histogram(own.colours) - self._own),
            self._around + F(HISTOGRAMS.learning_rate) * (_histogram(around.colours) - self._around),
            self._more_holes + HISTOGRAMS.learning_rate * (own.holes - around.holes - self._more_holes),
            spill,
        )

    def against(self, scene: Array) -> "ColourHistograms":
        """The object's colours against other surroundings, given as bins."""
        return ColourHistograms(self._own, _histogram(scene), self._more_holes, self.spill)

    def hole_odds(self, depth: Array) -> Array:
        """The log odds that having depth, or none, adds to each pixel."""
        return np.where(depth == 0, F(self.depthless * HISTOGRAMS.in_hole), F(self.depthless * HISTOGRAMS.off_hole))
