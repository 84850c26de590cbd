"""The thresholds of each way to make or measure a mask."""

from typing import NamedTuple

from novapose.core.quantities import (
    Count,
    Diameters,
    Factor,
    Levels,
    LogColour,
    LogOdds,
    Metres,
    PixelCount,
    Pixels,
    Radians,
    Share,
    Tolerances,
    Widths,
)


class MaskMeasures(NamedTuple):
    least_pixels: PixelCount = 16  # of the frame; a smaller mask shows no shape
    most_border: Share = 0.7  # of the frame's border; a mask with more is inverted, or has no background
    margin: Pixels = 2.0  # outside a mask, from where pixels show its surroundings and not its own edge
    mixed_edge: Pixels = 3.0  # within this of an edge, a sensor mixes the depths of both sides
    occluder_gap: Diameters = 0.03  # something this much nearer or farther than the object is clearly not its surface
    occluder_ring: Pixels = 3.5  # what may cut a mask off is looked for from `margin` to here
    own_depth_reach: PixelCount = 4  # from that ring back into the mask
    least_cut: Share = 0.12  # of the ring, for the object to count as partly hidden
    noise_span: Pixels = 3.0  # a sensor's noise is correlated over less than this
    wide_view: Factor = 2.0  # a supporting plane is looked for in so many times the crop's width
    resting: Share = 0.25  # of its size; an object whose lowest seen point is this near a plane stands on it
    lowest_points: Share = 0.01  # the quantile that stands for the lowest point, so that noise does not
    sharp_blur: Pixels = 0.7  # of colours, to match the fine surfel grid
    soft_blur: Pixels = 1.6  # and the coarse one


class Histograms(NamedTuple):
    learning_rate: Share = 0.25  # of each histogram, which a new frame replaces
    spread: Share = 0.1  # of a bin, to each neighbour, for the next frame's slightly different light
    rare: Share = 1e-4  # a colour this rare in both histograms says nothing
    most_odds: LogOdds = 4.0  # so that no colour outvotes every other cue
    # By how much an object's share of depth holes exceeds that around it, as it goes from solid to all hole.
    more_holes: tuple[Share, Share] = (0.25, 0.55)
    in_hole: LogOdds = 1.0  # of a pixel with no depth, if the object is all hole
    off_hole: LogOdds = -4.0  # and of one with depth


class NearPose(NamedTuple):
    """Masking an object around the pose that is expected of it."""

    at_depth: LogOdds = 0.7  # that the expected depth adds to a pixel's colour
    no_depth: LogOdds = -0.5
    on_plane: LogOdds = -1.5  # a pixel at the expected depth that lies on the table
    not_object: LogOdds = 1.0  # pixels below this may be used to fit that table
    most_odds: LogOdds = 2.0  # of one pixel, so that its neighbours can outvote it
    confusing: Share = 0.15  # of the silhouette's area; with more of its colours around it, the table is looked for
    on_surface: Diameters = 0.06  # a point this near the model shows the object
    outline_error: Pixels = 1.3  # such a mask is less exact than a given one
    occluder_gap: Diameters = -0.01  # a hand on the object hides it although it is hardly nearer
    mixed_edge: Diameters = 0.02  # pixels this near the outline teach neither histogram
    least_interior: Share = 0.25  # an object with less left within that is all edge, and all of it teaches


class Edges(NamedTuple):
    samples: Count = 96  # along an outline
    profile: tuple[Pixels, ...] = (-4.5, -1.5, 1.5, 4.5)  # across it; the middle step holds a blurred edge
    faint: Levels = 6.0  # a smaller change of colour is noise
    largest_pixel: Pixels = 2.5  # of the frame, in the crop; keeps a profile within a small object
    beyond: Pixels = 4.0  # past the blur of an edge in depth


class Matting(NamedTuple):
    blur_reach: Pixels = 2.0  # how far from an edge the colours of its two sides mix
    least_contrast: Levels = 25.0  # with less between the sides, noise would place the edge


class Tightening(NamedTuple):
    rounds: Count = 4
    core: Share = 0.4  # pixels deeper within the mask than this share of its deepest start as the object
    ring: tuple[Pixels, Pixels] = (1.0, 10.0)  # outside the mask, where its surroundings are sampled
    depth_bins: Count = 24
    depth_bin: Widths = 0.15
    height_edges: tuple[Tolerances, ...] = (-3, -1, 0.5, 1, 1.5, 2, 3, 5, 8, 16)  # finest where a thin object shows
    rare: Share = 0.004  # a bin that holds less on both sides says little
    most_odds: LogOdds = 3.0  # of one cue
    most_pixel_odds: LogOdds = 2.0  # of all of them, so that a pixel's neighbours can outvote it
    least_holes: Share = 0.5  # with fewer, holes say nothing: they gather along edges, on both sides of them
    least_part: Share = 0.25  # of the largest part, for another to be kept
    least_pixels: PixelCount = 40
    loose_fill: Share = 0.85  # with no model to ask, a mask is loose if its object fills less of it
    sharper_edge: Factor = 1.6  # and has so many times as clear an edge in colour


class Picking(NamedTuple):
    """The window around a click or a box."""

    work_side: PixelCount = 640  # larger frames are picked in a smaller copy; all pixel counts are of that
    reach: Metres = 0.4  # around a click, in which its object lies
    margin: PixelCount = 8  # of the window, so that it holds some background around a box
    depth_reach: PixelCount = 20  # around a click, for its distance
    near: Pixels = 12.0  # a click this near an object means it
    depth_step: Share = 0.025  # of the depth; a larger step between neighbours divides two things
    edge: PixelCount = 3  # from the window's edge, which counts as on it
    most_of_view: Share = 0.4  # a mask that fills more of the window and runs out of it is the table


class OnPlane(NamedTuple):
    """Picking what stands out from the supporting plane."""

    plane_inliers: Share = 0.25  # of the points around the object
    least_ground: Share = 0.08  # of the window; a smaller plane is a flat side of the object itself
    bulge: Tolerances = 1.5  # sensors bend a plane; heights within this are taken for that, and subtracted
    raised: Tolerances = 1.6  # clear of the plane's noise. Twice this is tall
    sunk: Tolerances = 3.0  # so far under the plane lies the floor, past the table's edge
    least_tall: Share = 0.08  # of its pixels, for depth to outline an object
    far_reach: Pixels = 60.0  # from a click into a hollow object to its wall
    footprint_cell: Metres = 0.006
    footprint_cells: Count = 200  # along each side of the ground that is looked at
    # How far past its measured surface an object may reach, since sensors wear its edge down.
    by_missing_depth: PixelCount = 6
    by_colour: PixelCount = 3
    hole_radius: PixelCount = 10  # a hole in depth that is this narrow, within the surface, belongs to it
    pinhole: PixelCount = 200  # the largest hole that is filled in a thin object


class Background(NamedTuple):
    """The differences from a smooth background's colour that are no shadow or sheen."""

    hue: LogColour = 0.136
    darker: LogColour = 0.45
    brighter: LogColour = 0.2
    hue_per_shade: Factor = 0.17  # by how much more a shadow's hue may differ, for each unit of its darkness
    suspect: Share = 0.6  # of those limits; such pixels are left out when the background is estimated again
    cell: PixelCount = 8  # the background varies only over a few of these
    least_known: Share = 0.2  # of such a cell, for it to have a value of its own


class GrabCut(NamedTuple):
    """Picking where no plane shows."""

    work_side: PixelCount = 140  # its cost grows faster than the area
    rounds: Count = 3
    border: PixelCount = 5  # of the window, which is taken to show the background
    likely: Share = 0.7  # of the limits of `Background`; what differs more starts as the object
    most_surface: Share = 0.6  # of the window; a smaller surface that steps in depth enclose is the object
    largest_hole: Share = 0.02  # of the window
    least_pixels: PixelCount = 30  # a smaller result is only the click itself


class Piles(NamedTuple):
    neck: Share = 0.7  # of the clicked part's width; a narrower joint may lead to another object
    neck_reach: PixelCount = 8  # around the click, where that width is measured
    core_growth: Factor = 1.2  # the part is grown back by a little more than it was shrunk, to regain its corners
    least_neighbour: Share = 0.15  # of the clicked part; smaller pieces stay
    other_colours: Share = 0.45  # such a piece is another object if its histogram overlaps less
    crease_span: Radians = 0.008  # of the view, over which a crease is measured
    crease: Radians = 0.45  # its least angle
    depth_step: Share = 0.015  # of the depth
    least_part: Radians = 0.01  # of the view, across a convex part
    colour_bins: tuple[LogColour, ...] = (0.6, 0.225, 0.24)  # of brightness and both hues; coarse, against shading
    same_colours: Share = 0.65  # the overlap of the histograms of two parts of one object
    # A mask is a pile if the object is under the first share of it, and it fills under the second of its convex hull.
    # A hollow object has unlike parts too, but a convex outline.
    piles: tuple[tuple[Share, Share], ...] = ((0.75, 0.8), (0.45, 0.9))


class Backdrop(NamedTuple):
    work_side: PixelCount = 512
    border: Share = 0.08  # of the way from the image's edge to its middle
    plain_border: Share = 0.8  # of that border, which is fitted; the object may touch the rest
    noise_quantile: Share = 0.7  # of the border's differences from the fit
    most_noise: Levels = 6.0  # in Lab; a background with more is not plain
    contrast_per_noise: Factor = 3.0
    least_contrast: Levels = 10.0  # in Lab
    least_part: Share = 0.05  # of the largest
    least_hole: Share = 0.002  # of the object; smaller holes are specks of the background's colour on it


MASK_MEASURES = MaskMeasures()
HISTOGRAMS = Histograms()
NEAR_POSE = NearPose()
EDGES = Edges()
MATTING = Matting()
TIGHTENING = Tightening()
PICKING = Picking()
ON_PLANE = OnPlane()
BACKGROUND = Background()
GRAB_CUT = GrabCut()
PILES = Piles()
BACKDROP = Backdrop()
