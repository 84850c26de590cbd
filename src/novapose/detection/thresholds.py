"""The thresholds of finding an object with no mask."""

from typing import NamedTuple

from novapose.core.quantities import (
    Count,
    Diameters,
    Factor,
    LogOdds,
    Metres,
    PixelCount,
    Probability,
    Share,
    Tolerances,
)


class Proposals(NamedTuple):
    work_side: PixelCount = 320  # about; frames are searched in a small copy, which all pixel counts are of
    least_odds: LogOdds = 1.0  # of a pixel that has the object's colours
    colour_gap: PixelCount = 2  # the radius of the gaps that are closed between such pixels
    depth_step: Diameters = 0.15  # between neighbouring pixels, which splits two regions
    least_pixels: PixelCount = 30
    least_area: Factor = 0.2  # of the model's smallest silhouette; less is too hidden to recognise
    most_area: Factor = 2.5  # of its largest; more is a wall or a pile
    darkest_light: Factor = 0.45  # the range of exposures under which a mesh's colours are looked for
    brightest_light: Factor = 1.25
    tints: tuple[tuple[Factor, ...], ...] = ((1, 1, 1), (1.1, 1, 0.85), (0.9, 1, 1.15))  # neutral, warm and cool
    planes: Count = 2  # a table, and a floor or a wall
    plane_inliers: Share = 0.15  # of the points that are left
    above_plane: Tolerances = 1.5


class Finding(NamedTuple):
    colour_regions: Count = 6  # the most that are verified; each costs a registration
    standing_regions: Count = 12
    tracked_regions: Count = 3  # a tracker knows the colours better, and must keep up with the video
    least_depth: Share = 0.2  # of a region, in a frame with depth; a silhouette alone fits too many things
    worth_refining: Probability = 0.01  # of a fit in the small copy
    found: Probability = 0.65
    certain: Probability = 0.99  # ends the search
    same_instance: Diameters = 0.15  # between two centres
    occluder_gap: Diameters = 0.08  # something this much nearer is left out of the mask that `find` gives
    sizes: tuple[Metres, Metres] = (0.03, 1.5)  # across an object that a camera could find


class Pointing(NamedTuple):
    """Finding a known mesh at a click or in a box."""

    reaches: tuple[Diameters, ...] = (0.8, 0.6, 1.0)  # around a click, in the order in which they are tried
    seed: Diameters = 0.05  # around a click, which is taken to show the object
    depth_reach: PixelCount = 12  # around a click, for its distance
    found: Probability = 0.15  # the user has said that the object is there
    overrules: Probability = 0.5  # to stand in for a picked mask
    better: Factor = 2.0  # and so many times as likely as the fit in that mask
    certain: Probability = 0.9  # ends the search


PROPOSALS = Proposals()
FINDING = Finding()
POINTING = Pointing()
