"""The thresholds of fitting a mesh to a view. Probabilities are those of a fit, `PoseResult.fit_probability`."""

import math
from typing import NamedTuple

from novapose.core.quantities import (
    Count,
    Diameters,
    Factor,
    LogRatio,
    Metres,
    PixelCount,
    Pixels,
    Probability,
    Radians,
    Score,
    Share,
    Sigmas,
    Widths,
)


class Sizes(NamedTuple):
    possible: tuple[Metres, Metres] = (1e-3, 100.0)  # across a mesh; outside these it has the wrong units
    fits: Probability = 0.5  # from which a mesh at some size is taken for the object
    fair: Probability = 0.1  # the same, where no repair would fit better
    same_size: LogRatio = 0.06  # a view cannot tell sizes apart that are closer
    seen_into: Diameters = 0.3  # from a clear wall to the depth that is sensed behind it
    near_side: Share = 0.1  # the quantile of an object's depths that stands for its nearest
    plausible: tuple[Widths, Widths] = (0.3, 6.0)  # its diameter: from a loose box to a glimpse
    plausible_whole: tuple[Widths, Widths] = (0.7, 1.5)  # the same where only the silhouette tells of it
    depth_outliers: Share = 0.02  # at each end of the depths around an object that has none
    among: tuple[Factor, Factor] = (0.35, 1.2)  # its distance, over the nearest and the farthest of those


class ScaleSearch(NamedTuple):
    sizes: tuple[Factor, Factor] = (0.88, 2.4)  # an object's diameter over the extent of what one view shows of it
    trials: Count = 12  # about 10% apart, which a registration bridges
    finalists: Count = 3
    steps: tuple[Share, ...] = (0.04, 0.04, 0.02, 0.02, 0.01, 0.005, 0.0025)  # of the scale, each tried both ways
    extent_points: Count = 1000


class Deformation(NamedTuple):
    bumps: Count = 24
    bump_width: Diameters = 0.2  # about their spacing on the surface
    stretch: LogRatio = 0.16  # the standard deviations of what a generator gets wrong
    bend: Widths = 0.03
    step: Widths = 0.5  # and of one step, which holds still what the view leaves free
    # Each cue counts as so many independent measurements.
    depth_measurements: Factor = 40.0
    outline_measurements: Factor = 25.0
    floor_measurements: Factor = 3.0
    inlier_sigmas: Sigmas = 2.0  # the width of the Cauchy weight
    points: Count = 300
    outline_points: Count = 100
    least_trust: Share = 0.5  # of depth that pulls
    along_sight: Factor = 0.3  # mixed into each normal, since a grazing plane passes near far points too
    normal_cost: Pixels = 12.0  # of matching two points of the outlines whose normals are at right angles
    free_edge: Pixels = 2.0  # an outline is the object's own where no occluder lies within this of it
    least_pixels: PixelCount = 8  # a smaller rendering has collapsed


class Repairing(NamedTuple):
    search_trust: Share = 0.5  # of the mesh's surface, while its rotation is searched
    per_scale: Count = 12  # hypotheses that are taken from the search at each size
    same_rotation: Radians = math.radians(25)
    strain_cost: Score = 0.012  # for each squared standard deviation of a warp
    most_size: Factor = 3.0  # a warp that spreads the mesh over so many times its own size has diverged
    collapsed: Score = -10.0  # of such a warp; under that of any other
    same_object: Score = 1.25  # repaired meshes of the object score from about 1.5, and those of others up to about 1
    no_gain: Score = 0.1  # bending a true mesh gains up to so much, by fitting the sensor's errors
    plainly_bent: Score = 0.3  # the least gain for which a mesh of the right size is bent
    least_faces: Count = 2000  # so that a bend shows


class Causes(NamedTuple):
    steps_per_mm: tuple[Count, ...] = (4, 8, 10)  # of the sensors whose steps are not millimetres
    nearest: Metres = 0.2  # no depth camera works nearer
    far_scene: Metres = 2.5  # a camera that looks at an object nearly always sees something nearer
    near_outliers: Share = 0.02  # of a frame's depths, which do not count for that
    calibration: tuple[Factor, Factor] = (1.06, 1.45)  # by which a wrong focal length or a depth network changes a size
    near_unit: LogRatio = 0.2  # a size this near that of another unit is blamed on the units
    exact_unit: Share = 0.1  # and one this near is worth suggesting as the units
    least_glimpse: Share = 1 / 8  # of its size, which a partly hidden object may show
    no_fit: Probability = 0.1
    true_outline: Probability = 0.97  # from colour alone; only a mesh of the right shape reaches it
    # Depth is unaligned if its edges agree by less than this share of what they would in another place.
    unaligned: Share = 0.4
    unaligned_if_no_fit: Share = 0.6


class DepthAlignment(NamedTuple):
    work_side: PixelCount = 200  # all pixel counts are of a copy of this size
    zoom_step: Factor = 1.04
    zoom_steps: tuple[Count, Count] = (9, 13)  # down and up; a depth camera's view is often half as wide again
    reach: PixelCount = 16  # of the shifts that are tried
    slack: PixelCount = 2  # of those that count as none
    zoom_slack: LogRatio = 0.05
    step: tuple[LogRatio, LogRatio] = (0.01, 0.04)  # in depth: from no edge to a clear one
    contrast_side: PixelCount = 11  # of the window whose contrast an edge is measured against
    faint: Factor = 0.001  # the squared change of log colour that is noise
    clear: Share = 0.11  # the least correlation of edges that shows where they belong


SIZES = Sizes()
SCALE_SEARCH = ScaleSearch()
DEFORMATION = Deformation()
REPAIRING = Repairing()
CAUSES = Causes()
DEPTH_ALIGNMENT = DepthAlignment()
