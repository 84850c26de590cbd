"""Checks of one pose against every pixel of the crop. Each forgives an edge that is off by a pixel or two."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.images import square
from novapose.core.masks import share_of
from novapose.model.prepared import PreparedModel
from novapose.registration.confidence.thresholds import VERIFICATION
from novapose.segmentation.edges import Outline, colour_edge, depth_beyond, outline_of, pixel_size
from novapose.segmentation.evidence import Evidence
from novapose.segmentation.regions import nearest_depth
from novapose.segmentation.silhouette import Silhouette
from novapose.segmentation.thresholds import MASK_MEASURES


class SurfaceChecks(NamedTuple):
    """Lengths are in diameters."""

    free_space: float = 0.0  # of the silhouette with depth, the share where the sensor saw past the model
    in_front: float = 0.0  # of the masked silhouette with depth, the share where it saw something nearer
    gap: float = 0.0  # the median of the sensed depth less the model's, over the same
    gap_spread: float = 0.0  # the distance between its quartiles
    unexplained: float = 0.0  # of the mask, the share well off the silhouette
    unseen: float = 0.0  # of the silhouette, the share well off the mask that nothing hides


class OutlineChecks(NamedTuple):
    """Of the outline that nothing hides."""

    oversize: float = 0.0  # the median of how far it lies outside the mask, in diameters
    outline_gap: float = VERIFICATION.no_outline  # the mean distance from the mask's edge, in `pixel_size`
    colour_edge: float = 0.0  # see `edges.colour_edge`
    depth_edge: float = 0.0  # the share with something farther beside it
    continues: float = 0.0  # the share where the sensed surface goes on past it
    outline_seen: float = 0.0  # its share of the whole outline in the frame


def verify(model: PreparedModel, evidence: Evidence, pose: Array) -> tuple[SurfaceChecks, OutlineChecks]:
    crop = evidence.crop
    expected = Silhouette.of(model, crop, pose)
    shown = expected.mask
    if not shown.any():
        return SurfaceChecks(unexplained=1.0), OutlineChecks()
    drawn = F(1 / model.diameter) / np.maximum(expected.inverse_depth, F(1e-9))
    tolerance = MASK_MEASURES.occluder_gap + VERIFICATION.noise * evidence.noise / model.diameter
    surface = _check_surface(evidence, crop.sensed / F(model.diameter), drawn, shown, tolerance)
    outline = outline_of(crop, shown)
    if outline is None:
        return surface, OutlineChecks()
    beyond = depth_beyond(crop, outline) / F(model.diameter)
    return surface, _check_outline(evidence, outline, drawn, beyond, tolerance, expected.pixels_per_diameter)


def _check_surface(evidence: Evidence, sensed: Array, drawn: Array, shown: Array, tolerance: float) -> SurfaceChecks:
    slack = round(VERIFICATION.slack * pixel_size(evidence.crop))
    mask = evidence.mask
    nearest = nearest_depth(sensed, sensed != 0, slack)
    measured = shown & (sensed > 0)
    gaps = np.sort((sensed - drawn)[measured & mask][::4]).clip(-VERIFICATION.most_gap, VERIFICATION.most_gap)
    low, middle, high = gaps[len(gaps) * np.arange(1, 4) // 4].tolist() if len(gaps) else (0.0, 0.0, 0.0)
    return SurfaceChecks(
        free_space=share_of(nearest > drawn + F(tolerance), measured),
        in_front=share_of(cv2.dilate(sensed, square(slack)) < drawn - F(tolerance), measured & mask),
        gap=middle,
        gap_spread=high - low,
        unexplained=share_of(cv2.dilate(shown.view(np.uint8), square(slack)) == 0, mask),
        unseen=share_of((evidence.mask_sdf > slack) & (nearest > drawn - F(evidence.occluder_gap)), shown),
    )


def _check_outline(
    evidence: Evidence, outline: Outline, drawn: Array, beyond: Array, tolerance: float, pixels_per_diameter: float
) -> OutlineChecks:
    step = beyond - drawn[outline.rows, outline.columns]
    distances = evidence.mask_sdf[outline.rows, outline.columns] + F(0.5)  # from the pixel's centre to its edge
    # An outline is in front of what the sensor sees beside it, unless something hides it or the mask goes on there.
    visible = (beyond == 0) | (step > -tolerance) | (distances < 1)
    if not visible.any():
        return OutlineChecks()
    reach = VERIFICATION.most_shift * pixels_per_diameter
    measured = visible & (beyond > 0)
    distances = np.sort(distances[visible]).clip(-reach, reach)
    return OutlineChecks(
        oversize=float(distances[len(distances) // 2]) / pixels_per_diameter,
        outline_gap=float(np.abs(distances).mean()) / pixel_size(evidence.crop),
        colour_edge=colour_edge(evidence.crop, Outline(*(part[..., visible] for part in outline))),
        depth_edge=share_of(step > 2 * tolerance, measured),
        continues=share_of(np.abs(step) < tolerance, measured),
        outline_seen=len(distances) / len(visible),
    )
