"""The thresholds of registration. Kernels compile in those that they read."""

import math
from typing import NamedTuple

from novapose.core.quantities import (
    Cosine,
    Count,
    Diameters,
    Factor,
    LogColour,
    Pixels,
    Probability,
    Radians,
    Score,
    Share,
    Sigmas,
)
from novapose.model.thresholds import ICP


class Residuals(NamedTuple):
    # Neighbouring samples err together, so each cue counts as only so many independent measurements.
    depth_measurements: Factor = ICP.measurements
    outline_measurements: Factor = 60.0
    colour_measurements: Factor = 150.0
    plane_measurements: Factor = 30.0

    model_error: Diameters = 0.004  # of known surface: about half a cell of the fine grid
    inlier_sigmas: Sigmas = 3.0  # the robust kernel is never narrower than this
    along_sight: Share = 0.25  # how much a gap along the line of sight counts; a grazing plane passes near far points

    thin_outline_error: Share = 0.2  # of a mask's greatest half width: the most that its edge may be off
    least_outline_error: Pixels = 0.7

    colour_noise: LogColour = 0.04  # less contrast is not texture
    colour_inlier_sigmas: Sigmas = 2.0  # tighter than depth's, since highlights and shadows are common
    full_facing: Cosine = 0.5  # colours pull less on surface that is seen more obliquely than this

    poor_depth: Share = 0.5  # of the mask; with less, the supporting plane is needed for the distance
    plane_reach: Diameters = 0.15  # an object this near the supporting plane is taken to rest on it
    plane_error: Diameters = 0.016  # of the height of a resting model's lowest point
    floor_gain: Factor = 3.0  # a model that was cut off at its floor meets the plane more exactly
    upright_reach: Radians = 0.25  # a model tilted less than this from how it first stood is taken to stand so again
    upright_error: Radians = 0.01
    least_upright: Share = 0.1  # a smaller robust weight adds no rows


class Lighting(NamedTuple):
    guess_weight: Share = 0.15  # of the colours of surface that was not seen
    direction_damping: Factor = 0.01  # per sample; keeps the light's direction sane where all normals are alike
    offset_damping: Factor = 1e-3  # only keeps the system regular for a plain model
    slide_steps: Count = 3
    slide_reach: Pixels = 4.0  # how far a real camera's colour image may be off its depth image
    slide_damping: Factor = 0.1  # per sample, in colour noise; holds still a shift that the texture leaves free
    slide_gain: Factor = 1.5  # noise in the gradients makes a plain step fall short


class Refinement(NamedTuple):
    converged: Diameters = 2e-4  # a step this small at the last width ends it
    diverged: Diameters = 0.1  # so does a model whose centre comes this near the camera
    poses_per_thread: Count = 8  # from stored templates; for fewer, waking a thread costs more than it saves


class Comparison(NamedTuple):
    error_margin: Sigmas = 1.5  # a residual of this size counts as half a fit
    miss: Diameters = 0.05  # a gap in depth that no noise explains
    guess_forgiven: Share = 0.5  # of the error of guessed surface, which widens what counts as a fit
    guess_proves: Share = 0.7  # how much a fit counts there
    unknown_stray: Share = 0.5  # how much a sample outside the mask counts, where no depth shows if it is hidden
    strong_contrast: LogColour = 0.4  # larger differences saturate
    most_hue_shift: LogColour = 0.7  # past this, a colour is simply another one
    close_fit: Score = 1.64  # of depth and outline together; a scan reaches it, and a generated mesh does not


class Search(NamedTuple):
    same_pose: Diameters = 0.035  # hypotheses nearer each other than this enter a round as one
    plenty_of_depth: Share = 0.7  # of the mask, to start from its points alone
    hard_effort: Count = 3  # so many times more hypotheses go on when the object is partly hidden or lacks depth
    depth_grid: tuple[Count, Count] = (ICP.viewpoints, ICP.rolls)
    silhouette_grid: tuple[Count, Count] = (320, 18)  # a silhouette pulls from less far than depth does
    pruning_margin: Radians = math.radians(15)  # half a grid step, kept around what a symmetry leaves of the grid
    yaws: Count = 36  # of a model that starts upright
    occluder_sides: Count = 8  # directions in the image from which an occluder may come
    grazing_sight: Cosine = 0.05  # a line of sight that is flatter to the supporting plane is taken as this steep
    sampled_points: Count = 256
    background_gap: Diameters = 0.6  # points further from the median depth are not the object's
    icp_points: Count = 32  # enough to reject most starts
    icp_widths: tuple[Diameters, ...] = (0.15, 0.1, 0.07, 0.05, 0.04)
    near_guess: Radians = math.radians(50)  # the rotations that are tried around a tracker's guess
    symmetric_leaders: Count = 6  # hypotheses whose poses under a declared symmetry are all tried
    symmetric_steps: Count = 10  # about a continuous axis
    most_symmetric: Count = 24
    worth_tilting: Share = 0.02  # of all samples: the gain in depth fit for which an upright pose gives way


class Competitors(NamedTuple):
    near: Diameters = 0.08  # a hypothesis further from the pose would be about to count as wrong
    far: Diameters = 0.2  # and one further than this is quite another pose
    most_margin: Score = 0.6  # a hypothesis that is further behind is no competitor
    about_as_well: Score = 0.15  # a silhouette does not decide between poses that score within this of each other
    probe: Radians = math.radians(35)  # a followed pose is compared with those rotated so far, both ways


class Attempts(NamedTuple):
    """The signs that a cue may lie only save time: the confidence decides which attempt stands."""

    settled: Probability = 0.985  # a fit this likely leaves no cue in doubt
    uncovered: Share = 0.1  # of the mask
    undersize: Diameters = 0.01
    hue_shift: LogColour = 0.2
    colour_fit: Share = 0.35  # of what the model's contrast allows
    depth_miss: Share = 0.15  # of the samples
    gap_spread: Diameters = 0.04
    doubt_prior: Factor = 0.5  # on the odds of an attempt, for each input that it distrusts
    sensed_in_front: Diameters = 0.1  # a sensor sees into a clear object, and never further short of it than this
    apart: Diameters = 0.1  # between two poses of which only one can be right
    mask_reach: Diameters = 0.2  # around a pose, in which its object is masked anew
    least_kept: Share = 0.25  # of the old mask, for the new one to be tried


class Local(NamedTuple):
    """Refining from a guess, with no mask."""

    reach: Diameters = 0.12  # from the guess, within which the object is looked for
    radius: Diameters = 0.52  # of the ball that holds a model about its centre, nearly always
    widest_view: Factor = 1.5  # the tangent of a crop's half angle
    least_ahead: Cosine = 0.1  # between the camera's axis and the object
    least_found: Share = 0.08  # of the expected silhouette
    surroundings_margin: Diameters = 0.04  # around the silhouette, which may still show the object


RESIDUALS = Residuals()
LIGHTING = Lighting()
REFINEMENT = Refinement()
COMPARISON = Comparison()
SEARCH = Search()
COMPETITORS = Competitors()
ATTEMPTS = Attempts()
LOCAL = Local()
