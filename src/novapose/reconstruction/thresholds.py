"""The thresholds of making models from views."""

import math
from typing import NamedTuple

from novapose.core.quantities import (
    Cells,
    Cosine,
    Count,
    Diameters,
    Factor,
    Frames,
    LogColour,
    Metres,
    PixelCount,
    Pixels,
    Probability,
    Radians,
    Share,
    Sigmas,
    Tolerances,
    Widths,
)


class Observing(NamedTuple):
    """Cleaning the mask and the depth of one view."""

    smallest: Metres = 1e-3  # a narrower object means that the depth has other units
    least_depth: Share = 0.08  # of the mask, for its depth to be used
    deepest: Widths = 1.5  # no part of the object is this far from its median depth
    sunk: Tolerances = 3.0  # a point further under the supporting plane is not the object's
    raised: Tolerances = 2.0  # clear of the plane's noise
    least_raised: Share = 0.25  # of its depth, for that to show a shape; else the object is flat
    least_height: Widths = 0.02  # above the plane, of something too thin to show in depth
    beside: Widths = 0.1  # something else that is no farther behind the object may hide a part of it

    edge_reach: Pixels = 3.0  # of the frame; so far into a mask, depth may be the background's
    most_edge_reach: Pixels = 14.0  # of the crop
    jump: Widths = 0.15  # a pixel there that is this far behind its neighbours shows the background
    steepest: Factor = 2.0  # beyond what a surface of this slope explains
    most_background: Share = 0.6  # of the depth; if more seems to be background, that test is what is wrong

    smoothing_side: PixelCount = 7  # of the bilateral filter on depth
    smoothing_noise: Sigmas = 4.0  # it averages over differences up to so much noise
    least_smoothing: Widths = 0.01
    rim_reach: Pixels = 12.0  # where depth is missing at the silhouette, the surface curves away for so far
    filled_trust: Share = 0.3  # of depth that was filled in
    flat_trust: Share = 0.8  # of depth that the plane gives
    thinnest: Widths = 0.04  # how far behind a seen surface the object is solid for sure
    thin: Widths = 0.12  # and how far, away from its edge

    grazing: Cosine = 0.3  # a flat object on a plane that is seen more obliquely is treated as at this angle
    flat_top: Share = 0.8  # the quantile of its heights that stands for its top
    flattest: Share = 0.1  # of the height of a round object


class Inflation(NamedTuple):
    ridge_slack: Pixels = 0.75  # a pixel this near a local maximum of edge distance is on the medial axis
    most_balls: Count = 200
    trust: Share = 0.9  # its colours are seen, although its depth is not
    most_relief: Share = 0.6  # of its distance, so that it stays before a wide-angle camera


class Regularities(NamedTuple):
    """Finding a symmetry in one view. Support and conflict are shares of the points that the symmetry moves."""

    points: Count = 300
    tolerance: Widths = 0.02
    grazing: Cosine = 0.25  # surface that is seen more obliquely gives no points, and less support
    least_slant: Cosine = 0.4  # bounds the area that one pixel stands for
    least_facing: Cosine = 0.3  # bounds how much a gap along the line of sight is shortened to one along the normal
    conflict_cost: Factor = 4.0  # of a point in empty space, against 1 for one on the surface
    reach: Widths = 0.3  # from the middle of the points, where a mirror or an axis is looked for
    finalists: Count = 4
    steps: Count = 10  # of the random search that refines them
    tries: Count = 40
    shrink: Factor = 0.75  # leaves the last step under a pixel
    first_rotation: Radians = 0.08  # about the spacing of the starts
    first_shift: Widths = 0.032
    tilt_cost: Share = 0.08  # in support, of a symmetry that does not stand upright on the supporting plane
    along_axis: Cosine = 0.9  # normals this near an axis of a box help to place it
    on_face: Cosine = 0.75  # and those this near may lie on its face
    box_outliers: Share = 0.01  # of the points, which may lie outside each face
    most_flip_conflict: Share = 0.08  # of each of a box's symmetries
    # The most conflict and the least support of each kind, the strongest kind first.
    limits: tuple[tuple[str, Share, Share], ...] = (
        ("revolution", 0.054, 0.15),
        ("box", 0.08, 0.68),
        ("mirror", 0.06, 0.15),
    )


class Completion(NamedTuple):
    guess_trust: Share = 0.5  # of a surface that a symmetry or a generated mesh implies
    ball_share: Share = 0.7  # of a round back; the rest is the front, mirrored in its rim
    rim: Pixels = 2.0
    deepest: Widths = 1.2  # the most that an object may reach behind its seen surface
    depth_steps: Count = 49
    ground_cells: Count = 40  # across the mask
    overhang: Widths = 0.2  # by which an object seen from 30° above may reach past the ground under its seen part
    lowest_view: Cosine = 0.05  # from straight up; keeps that overhang finite for a view along the table


class Fusion(NamedTuple):
    cells: Count = 72  # along the longest side of the object's box
    slender_volume: Count = 60_000  # a slender box gets finer cells, up to so many in all
    most_cells: Count = 140  # and so many along it
    margin: Count = 3  # of cells around the box; more than the truncation
    truncation: Cells = 2.5
    least_facing: Cosine = 0.4  # bounds how much a gap along the line of sight is shortened to one along the normal
    fade: Factor = 0.7  # per cell: a view's weight falls to 0 towards the back of the truncation band
    fallback_weight: Factor = 0.04  # of what is only guessed, against about 1 for a view
    free_weight: Factor = 0.25  # of a view's vote that a cell outside its silhouette is empty
    guess_slack: Sigmas = 2.0  # a guessed view carves only so far within empty space, so that thin walls survive
    measured_slack: Sigmas = 0.5
    quorum: Count = 5  # from this many views on, it takes two to carve a cell, so that one wrong mask cannot
    surface_blur: Cells = 0.55
    least_part: Share = 0.05  # of the largest part's volume


class Painting(NamedTuple):
    visible: Cells = 2.0  # a point this near a view's surface is shown by it
    visible_noise: Sigmas = 2.0
    grazing: Cosine = 0.1
    least_facing: Cosine = 0.3  # as in `Fusion`
    edge: Pixels = 2.5  # within this of the silhouette, colours are mixed with the background's
    edge_quality: Share = 0.1  # what is left of their quality at the silhouette itself
    sharpness: Factor = 3.0  # the power of quality in a view's weight, so that the best view nearly decides
    full_quality: Share = 1 / 3  # from which a point counts as fully seen
    kept: Share = 0.9  # how much of a later view's weight a well seen point refuses
    guess_weight: Factor = 0.02  # of a guessed view's colours against a measured one's
    least_weight: Factor = 1e-5  # a point with less takes its colour from its neighbours
    neighbours: Count = 12
    neighbour_pool: Count = 400
    # Matching a view's exposure to that of the views before it:
    least_overlap: Count = 50  # points
    overlap_weight: Factor = 0.02
    overlap_quality: Share = 0.4
    most_gain: LogColour = 0.5


class Learning(NamedTuple):
    sure: Probability = 0.7  # of a view that teaches; a wrong one would mislead all later ones
    growth: Diameters = 0.04  # by which a tracker's own mask may add to the model at a time
    delay: Frames = 20  # after which a model that is built in the background takes over, however fast the machine is
    most_views: Count = 40  # which bounds memory, and the time to build a mesh
    least_angle: Radians = math.radians(14)  # between the lines of sight of two views
    measured_trust: Share = 0.9  # a view claims nothing behind pixels with less
    points: Count = 300
    tolerance: Widths = 0.025
    most_conflict: Share = 0.1  # of one view's points, which may lie where another saw nothing
    agreeing_views: Share = 0.75  # of the earlier views, which must keep to that


class MeshViews(NamedTuple):
    """Turning a mesh into keyframes."""

    views: Count = 18
    distance: Diameters = 5.0
    fill: Share = 0.9  # of the crop's width, by the ball around the mesh
    extra_thickness: Diameters = 0.02  # so that a sheet has some volume


OBSERVING = Observing()
INFLATION = Inflation()
REGULARITIES = Regularities()
COMPLETION = Completion()
FUSION = Fusion()
PAINTING = Painting()
LEARNING = Learning()
MESH_VIEWS = MeshViews()
