"""The thresholds of tracking. Probabilities are those of a fit, `PoseResult.fit_probability`."""

import math
from typing import NamedTuple

from novapose.core.quantities import Count, Diameters, Factor, Frames, Probability, Radians, Score, Share


class Locating(NamedTuple):
    followed: Probability = 0.3  # for a followed object to count as there
    most_hidden: Share = 0.8  # of the object; with less of it in view its pose is a guess
    found_anew: Probability = 0.4  # for one that is found anywhere in the frame
    plainly_there: Probability = 0.8  # or the least that it would have if it had been followed there
    enough: Probability = 0.65  # from here on, the rest of the frame is not searched
    sure: Probability = 0.9  # from here on, nothing else is tried, and the frame teaches the tracker
    score_drop: Score = 0.25  # under the usual score, which sends the tracker looking further all the same
    far: Diameters = 0.6  # from the prediction: the reach of the second look, and of continuous motion
    most_rotation: Radians = math.radians(60)  # further from the prediction, a box may be mistaken by a quarter turn
    ring_starts: Count = 6
    motion_cost: Score = 0.1  # per diameter from the prediction, which decides between poses that fit about as well
    diameters_per_radian: Factor = 0.3  # how far a rotation moves a typical object's points


class Adaptation(NamedTuple):
    """How a tracker learns its object's appearance."""

    rate: Share = 0.2  # of the usual score and the usual share of depth
    interval: Frames = 3  # between updates of the histograms, while all goes well
    score_drop: Score = Locating().score_drop / 3  # under the usual score, for an update at once
    depth_kept: Share = 0.45  # of its usual share of depth, which anything must have to be the object
    stray_depth: Share = 0.1  # of its pixels; so few with depth demand nothing
    spill_rate: Share = 0.5
    most_spill: Diameters = 0.015
    touching: Diameters = 0.03  # from the table, for that to fix the object's distance


class Review(NamedTuple):
    """Checking a followed pose against a search of all poses."""

    ambiguity_margin: Score = 0.06  # a smaller score margin does not tell two poses apart
    interval: Frames = 3  # between such searches, while the pose is in doubt
    reach: Diameters = 0.3  # around the followed pose, in which a part that it does not explain may show
    mask_margin: Score = 0.25  # by which a registration in a given mask must beat it; the two masks differ a little
    look_alike: Probability = 0.3  # what is found anew is another thing, if the search makes it less likely


class Prediction(NamedTuple):
    most_stretch: Factor = 3.0  # how many times longer than the last step a prediction may reach
    rotation_kept: Share = 0.7  # of the last step's rotation, which is noisier than its translation


class Smoothing(NamedTuple):
    least_gain: Share = 0.3  # of the way to the new measurement; a creeping object trails by at most 2.3 frames
    jitter: Factor = 150.0  # the squared Mahalanobis distance at which the gain is half way to 1


LOCATING = Locating()
ADAPTATION = Adaptation()
REVIEW = Review()
PREDICTION = Prediction()
SMOOTHING = Smoothing()
