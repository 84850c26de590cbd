"""Proposals: regions of a frame that may show a model.

A source of proposals is a generator of boolean masks of the `downsampled` frame, the likeliest first. `find.proposals`
lists the sources that `find` tries, and `verify` registers the model in each region.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import intrinsics
from novapose.core.colour import rgb_of_log_colour
from novapose.core.frame import Frame
from novapose.core.images import square
from novapose.core.plane import OrganisedCloud, depth_tolerance
from novapose.core.render import depth_in
from novapose.detection.thresholds import PROPOSALS
from novapose.model.prepared import PreparedModel
from novapose.model.surfels import COLOUR
from novapose.segmentation.histograms import ColourHistograms, PixelSet, bins
from novapose.segmentation.regions import components, nearest_depth
from novapose.segmentation.silhouette import Silhouette

_EXPOSURES = 9


def downsampled(frame: Frame) -> Callable[[], Frame]:
    """A small copy, which outlives a caller's reuse of the frame's buffers. It becomes a frame on request."""
    step = max(1, min(max(frame.shape) // PROPOSALS.work_side, min(frame.shape)))
    (fx, _, cx), (_, fy, cy) = frame.K[:2] / step

    def small(image: Array) -> Array:
        return cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST)

    depth = None if frame.depth is None else small(frame.depth)
    return partial(replace, frame, rgb=small(frame.rgb), depth=depth, K=intrinsics(fx, fy, cx, cy))


def mesh_histograms(model: PreparedModel) -> ColourHistograms:
    """The colours that a mesh may have under ordinary lights."""
    exposures = np.linspace(PROPOSALS.darkest_light, PROPOSALS.brightest_light, _EXPOSURES)
    lights = np.multiply.outer(exposures, PROPOSALS.tints)[:, :, None]
    colours = rgb_of_log_colour(model.coarse.surfels[:, COLOUR : COLOUR + 3])
    own = PixelSet(bins(np.clip(colours * lights, 0, 255).astype(np.uint8)))
    return ColourHistograms.of(own, own)


def regions_by_colour(
    model: PreparedModel, frame: Frame, histograms: ColourHistograms, others: Sequence[Array] = ()
) -> Iterator[Array]:
    """By histogram back-projection (Swain and Ballard 1991), without the instances at the poses `others`."""
    colours = bins(frame.rgb)
    depth = frame.known_depth()
    odds = histograms.against(colours[::2, ::2]).odds.take(colours) + histograms.hole_odds(depth)
    likely = (cv2.blur(odds, (3, 3)) > PROPOSALS.least_odds).view(np.uint8)
    likely = cv2.morphologyEx(likely, cv2.MORPH_CLOSE, square(PROPOSALS.colour_gap)) > 0
    if np.count_nonzero(likely) < PROPOSALS.least_pixels:
        return
    for T_cam_obj in others:
        drawn = depth_in(frame, model.decimated_in_metres(), T_cam_obj)
        taken = Silhouette(np.divide(1, drawn, out=drawn, where=drawn > 0), 0.0).explained(depth, model.diameter)
        likely &= cv2.dilate(taken.view(np.uint8), None) == 0
    yield from regions_of_its_size(model, frame, likely)


def regions_off_planes(model: PreparedModel, frame: Frame) -> Iterator[Array]:
    """What stands well clear of the largest planes."""
    cloud = OrganisedCloud.of(frame.known_depth(), frame.K, frame.distortion)
    left = cloud.depth > 0
    for _ in range(PROPOSALS.planes):
        if (plane := cloud.plane(left, 1, PROPOSALS.plane_inliers)) is not None:
            left &= np.abs(cloud.heights(plane)) > PROPOSALS.above_plane * depth_tolerance(cloud.depth)
    standing = cv2.morphologyEx(left.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)) > 0
    yield from regions_of_its_size(model, frame, standing)


def regions_of_its_size(model: PreparedModel, frame: Frame, mask: Array) -> Iterator[Array]:
    """The parts of a mask that no step in depth divides, and that are about the model's size, the largest first."""
    depth = frame.known_depth()
    behind_step = depth - nearest_depth(depth, mask & (depth > 0)) >= PROPOSALS.depth_step * model.diameter
    labels, areas = components(mask & ~behind_step)
    least = PROPOSALS.least_area * model.templates.areas.min()
    most = PROPOSALS.most_area * model.templates.areas.max()
    for label in np.argsort(-areas, kind="stable")[: np.count_nonzero(areas >= PROPOSALS.least_pixels)]:
        region = labels == label
        depths = depth[region & (depth > 0)]
        if len(depths):
            area = areas[label] * (np.median(depths) / model.diameter) ** 2 / (frame.K[0, 0] * frame.K[1, 1])
            if not least < area < most:
                continue
        yield region
