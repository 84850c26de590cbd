"""The thresholds of the confidence. After a change to `Verification` or `Setting`, fit the coefficients again."""

from typing import NamedTuple

from novapose.core.quantities import Diameters, Pixels, Probability, Score, Share, Sigmas


class Verification(NamedTuple):
    slack: Pixels = 1.6  # how far depth, colour and mask may be out of register
    noise: Sigmas = 2.0  # of the depth's, which is added to the gap that counts as clearly nearer or farther
    most_gap: Diameters = 1.0  # a gap in depth counts no more than this
    most_shift: Diameters = 0.1  # nor does a gap between outlines
    no_outline: Pixels = 3.0  # the gap that stands for an outline of which nothing is visible


class Setting(NamedTuple):
    """Where a pose puts the model in its scene."""

    nearest: Diameters = 0.1  # keeps the log of a distance finite
    most_height: Diameters = 0.5  # above or under the plane around it; it also stands for no plane
    resting: Diameters = 0.06
    off_size: Diameters = 0.01  # between the outlines; a size that is 5% off gives about so much
    under_plane: Diameters = 0.05  # a point this far under a plane shows that it is not solid
    most_under_plane: Share = 0.08  # of the points; a table has fewer


class OkLimits(NamedTuple):
    """The probability that a confidence of 0.5 stands for."""

    measured: Probability = 0.85  # where depth meets a whole mesh or continuous motion, most poses lie far above it
    inferred: Probability = 0.92  # other work has many poses close to its limit, which must therefore be higher
    contradicted: Probability = 0.999  # depth against a silhouette may be a wrong calibration, which no fit rules out
    rotation: Probability = 0.8  # a generated mesh is less likely than a scan, even in the right pose
    score_noise: Score = 0.02  # by about so much the scores of two equally good poses differ


class Statuses(NamedTuple):
    ok: Probability = 0.5  # the least confidence, by definition
    hopeless: Probability = 0.015  # a less likely fit is not worth giving
    hopeless_guess: Probability = 0.002  # the same for a model with guessed parts, which fits worse
    # These only choose the words of a reason.
    likely_fit: Probability = 0.5
    wide_spread: Diameters = 0.04  # at this, an error of a tenth of the diameter is no longer rare
    mostly_guessed: Share = 0.5


VERIFICATION = Verification()
SETTING = Setting()
OK_LIMITS = OkLimits()
STATUSES = Statuses()
