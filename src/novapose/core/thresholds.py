"""The thresholds of the shared machinery. Each package has a module like this, with a record for each stage."""

from typing import NamedTuple

from novapose.core.quantities import Count, Diameters, Factor, Metres, PixelCount, Radians, Share, Sigmas


class Sensor(NamedTuple):
    """What to expect of a common depth camera."""

    error: Metres = 0.001  # how far off a surface its points lie, at any distance
    error_per_metre: Metres = 0.004  # and how that grows with distance
    enough_depth: Share = 0.3  # of a mask; with less, depth shows neither the distance of an object nor its shape


class PlaneFit(NamedTuple):
    trials: Count = 96  # enough to draw three inliers 98% of the time, at the share below
    least_inliers: Share = 0.35  # of the points around an object; a table in clutter shows about so much
    least_points: Count = 30  # fewer lie on some plane by chance
    most_points: Count = 500  # more only cost time


class Cropping(NamedTuple):
    least_reach: Diameters = 0.62  # from the mask's centre, so that a partly hidden object still fits
    mask_margin: Factor = 1.15  # leaves some background around the mask
    survey_side: PixelCount = 40  # a mask is thinned to about this size to find where it is
    speck_distance: Sigmas = 4.0  # pixels this far from the mask's centre must not widen the crop
    least_depth: Share = 0.05  # of the mask; with less, the object's distance is taken as unknown
    aliasing_zoom: Factor = 0.6  # a crop that shrinks the frame more than this is supersampled
    most_supersampling: Count = 4  # of a crop's colours, where they are kept for a texture


class StepPrior(NamedTuple):
    """Standard deviations of a Gauss-Newton step. As damping, they hold still what the data leaves free."""

    rotation: Radians = 0.15
    translation: Diameters = 0.1


class Floaters(NamedTuple):
    """Which parts of a generated mesh are not the object."""

    cells: Count = 64  # along the diagonal; parts that reach into neighbouring cells belong together
    least_area: Share = 0.1  # of the largest part's; a smaller part that touches nothing is a floater
    slab_thickness: Share = 0.06  # of its width; a thinner part may be a slab of background
    slab_overhang: Factor = 1.1  # it is one if so many times its width exceeds the object's


SENSOR = Sensor()
PLANE_FIT = PlaneFit()
CROPPING = Cropping()
STEP_PRIOR = StepPrior()
FLOATERS = Floaters()
