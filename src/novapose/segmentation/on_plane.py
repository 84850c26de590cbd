"""Picking the object that stands out from the supporting plane, in depth or in colour."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.plane import depth_tolerance
from novapose.core.transforms import looking_along
from novapose.segmentation.piles import out_of_pile, without_neighbours
from novapose.segmentation.regions import (
    closed,
    components,
    dilated,
    opened,
    part_at,
    without_holes,
)
from novapose.segmentation.thresholds import ON_PLANE, PICKING
from novapose.segmentation.window import Window, smooth_background, unlike_background

_PLANE_STEP = 4  # pixels between the points that the plane is fitted to


class _Layers(NamedTuple):
    """Boolean images of a window."""

    raised: Array  # clear of the plane
    tall: Array  # well clear of it
    missing: Array  # with no depth
    holes: Array  # the same within measured surface, as against what is out of the sensor's range
    unlike: Array  # of another colour than the plane
    body: Array  # what is raised or a hole, and is connected to the click


def pick_on_plane(window: Window) -> Array | None:
    """None if the window shows no plane."""
    outside_box = window.allowed if window.allowed.all() else ~window.allowed
    plane = window.cloud.plane(outside_box, _PLANE_STEP, ON_PLANE.plane_inliers)
    if plane is None or (heights := _heights(window, plane, outside_box)) is None:
        return None
    layers = _layers(window, heights)
    if (layers.body & layers.tall).sum() <= ON_PLANE.least_tall * layers.body.sum():
        return _thin_object(window, layers)
    mask = _grown_to_outline(window, layers, _measured_surface(window, plane, layers))
    return without_neighbours(window, out_of_pile(window, part_at(mask, window.seed, ON_PLANE.far_reach)))


def _heights(window: Window, plane: Array, ground: Array) -> Array | None:
    """Above the plane, in its tolerances, and NaN without depth. None if too little lies on the plane."""
    known = window.depth > 0
    heights = window.cloud.heights(plane) / F(depth_tolerance(np.median(window.depth[known & ground])))
    if np.mean(known & (np.abs(heights) < 1)) < ON_PLANE.least_ground:
        return None
    return np.where(known, heights - smooth_background(heights, known & (np.abs(heights) < ON_PLANE.bulge)), np.nan)


def _layers(window: Window, heights: Array) -> _Layers:
    missing = np.isnan(heights)
    raised = opened(heights > ON_PLANE.raised, 1) & ~missing
    tall = opened(raised & (heights > 2 * ON_PLANE.raised), 1)
    holes = missing & without_holes(~missing)
    ground = (np.abs(heights) < 1) & ~dilated(raised, 3)
    unlike = (unlike_background(window.rgb, ground) > 1) & ~(heights < -ON_PLANE.sunk) & window.allowed
    body = without_holes(closed(raised | opened(holes, 2), 3) & window.allowed)
    return _Layers(raised, tall, missing, holes, unlike, part_at(body, window.seed, 1))


def _thin_object(window: Window, layers: _Layers) -> Array:
    """A thin object shows only in colour, and a clear one only as a hole in depth."""
    in_range = layers.holes | ~layers.missing | layers.missing[window.seed]
    coloured = part_at(closed(layers.unlike & ~dilated(layers.tall, 4) & in_range, 2), window.seed, PICKING.near)
    return without_holes(max(coloured, layers.body, key=np.count_nonzero), ON_PLANE.pinhole)


def _measured_surface(window: Window, plane: Array, layers: _Layers) -> Array:
    """The raised surface at the click, and all whose footprint on the plane touches its own, such as a far wall."""
    raised = layers.raised & layers.body
    surface = part_at(raised & ~window.behind_steps(), window.seed, np.inf)
    if not surface.any():
        return surface
    side, is_clicked = ON_PLANE.footprint_cells, surface[raised]
    places = window.cloud.points(*np.nonzero(raised)) @ looking_along(plane[:3])[:2].T
    offsets = places - np.median(places[is_clicked], axis=0)
    cells = np.clip(offsets / ON_PLANE.footprint_cell + side / 2, 0, side - 1).astype(int)
    covered = np.bincount(cells @ (side, 1), minlength=side * side).reshape(side, side) > 1
    footprints = cv2.dilate(covered.view(np.uint8), np.ones((2, 2), np.uint8))
    labels = components(footprints, connectivity=8)[0][tuple(cells.T)]
    votes = np.bincount(labels[is_clicked])
    votes[0] = 0
    surface[raised] |= (labels == votes.argmax()) & (labels > 0)
    return surface


def _grown_to_outline(window: Window, layers: _Layers, surface: Array) -> Array:
    """Sensors wear an object's edge down and leave holes in it. Its colours reach to its true outline."""
    others = dilated(opened(layers.raised & ~surface, 2), 1) & ~surface
    own_holes = layers.holes & layers.body
    near = own_holes | dilated(surface, ON_PLANE.by_colour)
    near |= layers.missing & dilated(surface, ON_PLANE.by_missing_depth)
    mask = surface | (layers.unlike & near) | (own_holes & closed(surface, ON_PLANE.hole_radius))
    return without_holes(closed(mask & ~others, 3))
