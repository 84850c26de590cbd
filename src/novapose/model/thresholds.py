"""The thresholds of preparing a model."""

from typing import NamedTuple

from novapose.core.quantities import (
    Cells,
    Cosine,
    Count,
    Diameters,
    Factor,
    Levels,
    LogColour,
    PixelCount,
    Pixels,
    Radians,
    Share,
)


class Preparation(NamedTuple):
    decimated_faces: Count = 2000  # enough for a silhouette that is true to a pixel of the crop
    fine_cells: Count = 96  # per diameter: about one for each pixel of the crop
    coarse_cells: Count = 32  # the same; small enough to stay in the processor's cache
    fine_margin: Diameters = 0.03  # how far each grid reaches past the surface, which is how far off a pose may be
    coarse_margin: Diameters = 0.2
    samples_per_cell: Count = 6  # of the fine grid's cross-section, so that no cell on the surface is left empty
    least_samples: Count = 20_000
    most_samples: Count = 300_000  # bounds the time for a mesh with much inner surface
    opposite_normals: Cosine = -0.3  # samples of one cell that face further apart are two sides of a thin wall
    flat_colour: LogColour = 0.01  # a mesh with less range has a CAD program's colour, and not the object's
    fully_seen: Share = 0.99  # surface with less trust counts as guessed
    guess_error: Diameters = 0.04  # of surface that no camera saw
    guess_error_per_thickness: Factor = 0.15  # the hidden side of a thin object cannot be far off
    symmetry_steps: Count = 48  # poses that stand for a continuous symmetry; 7.5° apart, like the templates


class Templates(NamedTuple):
    views: Count = 640  # about 8° apart
    surface_samples: Count = 192
    outline_samples: Count = 64
    distance: Diameters = 6.0  # a usual one for a camera
    resolution: Pixels = 80.0  # per diameter; the model fits the crop at every rotation
    surfel_lift: Cells = 0.6  # a surfel is looked up this far off the surface, to get the visible side of a wall


class Orientation(NamedTuple):
    """Telling the outside of a surface by where it can be seen from."""

    views: Count = 20
    side: PixelCount = 96
    distance: Diameters = 20.0  # so far that the view is nearly orthographic
    width: Diameters = 1.3  # of the view
    visible: Diameters = 0.015  # a sample this near the rendered depth is in view; about a pixel
    grazing: Cosine = 0.3  # a view that only grazes a surface says nothing of its side


class Icp(NamedTuple):
    measurements: Factor = 200.0  # neighbouring depths err together, so all count as only so many independent ones
    lean: Diameters = 0.02  # a point seeks its surfel this much nearer the camera, to find the near side of a wall
    back_facing: Cosine = -0.35  # at this, a surfel that faces away would stop counting
    most_back_penalty: Share = 0.8  # it keeps some weight, since a rough pose may have turned it away
    guess_penalty: Share = 0.1  # of the weight of surface that was not seen
    tangential: Share = 0.25  # how much distance along the surface counts, so that no plane fits past its edge
    viewpoints: Count = 80  # with the rolls, they leave no rotation more than about 25° from a start
    rolls: Count = 12
    same_pose: Diameters = 0.04  # alignments that are nearer each other count as one
    work_per_thread: Count = 30_000  # matches; for fewer, waking a thread costs more than it saves


class SymmetrySearch(NamedTuple):
    """A false symmetry hides a wrong pose, while a missed one only makes an estimate ambiguous. So these are strict."""

    samples: Count = 4000
    off_plane: Diameters = 0.006  # how far a moved sample may lie from the surface, along its normal
    off_surface: Diameters = 0.025  # and in any direction
    off_colour: LogColour = 0.15
    most_off: Share = 0.003  # of the surface, which may break those limits
    off_normals: Share = 0.04  # in the normals' fourth moment; a square bar that is rotated by 5° is off by so much
    test_angles: tuple[Radians, ...] = (0.7, 1.9, 2.9)  # of a continuous symmetry; no small fraction of a full turn
    most_candidates: Count = 64  # above the 60 of an icosahedron
    least_fit: Share = 0.85  # of the best self-alignment's, for another to be tested
    same_rotation: Radians = 0.1
    same_corner: Diameters = 5e-4  # the rounding of a CAD export
    near_exact: Radians = 0.35  # ICP ends this far from a thin bar's exact symmetry


class GreyCamera(NamedTuple):
    channel_spread: Levels = 3.0  # how far compression pulls the channels of a grey pixel apart
    samples: Count = 48  # along each side of the frame


PREPARATION = Preparation()
TEMPLATES = Templates()
ORIENTATION = Orientation()
ICP = Icp()
SYMMETRY_SEARCH = SymmetrySearch()
GREY_CAMERA = GreyCamera()
