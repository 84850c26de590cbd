"""Finding a model anywhere in a frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.core.masks import resized_mask
from novapose.core.render import depth_in
from novapose.detection.proposals import downsampled, mesh_histograms, regions_by_colour, regions_off_planes
from novapose.detection.thresholds import FINDING
from novapose.detection.verify import fit_in_region, is_among
from novapose.model.cues import absent_from
from novapose.model.data import ModelData
from novapose.model.prepared import PreparedModel
from novapose.model.recolour import setting_aside
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import PoseResult
from novapose.registration.local import histograms_at, refine_near
from novapose.segmentation.histograms import ColourHistograms
from novapose.segmentation.near_pose import histograms_of_mask


def find(model: ModelData, frame: Frame) -> Array | None:
    """The mask of the model's likeliest place in the frame, or None if it is not there."""
    best = likeliest(model.prepared, frame)
    if best is None:
        return None
    drawn = depth_in(frame, model.mesh, best.T_cam_obj)
    depth = frame.known_depth()
    hidden = (depth > 0) & (depth < drawn - FINDING.occluder_gap * model.diameter)
    return (drawn > 0) & ~hidden


def found_mask(model: ModelData, frame: Frame) -> Array | None:
    """As `find`, but cut out by colour and depth. A mask that is rendered at a pose is no check on that pose."""
    best = likeliest(model.prepared, frame)
    if best is None:
        return None
    mask = best.evidence.crop.pasted(best.evidence.mask)  # perhaps of a downsampled copy
    return resized_mask(mask.view(np.uint8), frame.shape) > 0


def is_findable(diameter: float) -> bool:
    """Whether a camera could find an object that is so many metres across."""
    return FINDING.sizes[0] < diameter < FINDING.sizes[1]


def likeliest(model: PreparedModel, frame: Frame) -> PoseResult | None:
    most = FINDING.found
    best = None
    for found in candidates(setting_aside(model, absent_from(frame)), frame):
        if found.fit_probability > most and (frame.depth is None or found["depth_share"] >= FINDING.least_depth):
            most, best = found.fit_probability, found
        if most > FINDING.certain and found.evidence.crop.frame is frame:
            break
    return best


def candidates(model: PreparedModel, frame: Frame) -> Iterator[PoseResult]:
    """For each proposal, the best pose in the downsampled frame, and then that pose refined in the whole frame."""
    small = downsampled(frame)()
    for region in proposals(model, small):
        if (rough := fit_in_region(model, small, region)) is not None:
            yield rough
            if (close := refine_near(model, frame, histograms_of_mask(rough.evidence), [rough.T_cam_obj])) is not None:
                yield replace(close, origin=Origin.SEARCHED)


def proposals(model: PreparedModel, small: Frame) -> Iterator[Array]:
    """The sources of proposals for `find`, the cheapest first. The search ends at the first fit that is certain."""
    if model.coloured:
        yield from islice(regions_by_colour(model, small, mesh_histograms(model)), FINDING.colour_regions)
    if small.depth is not None:
        yield from islice(regions_off_planes(model, small), FINDING.standing_regions)


def find_by_colours(
    model: PreparedModel, frame: Frame, histograms: ColourHistograms, others: Sequence[Array], least_depth: float
) -> Iterator[PoseResult]:
    """For a tracker: what may be the object, apart from those at the poses `others`, as if it had been followed there.

    `least_depth` is a share of its pixels.
    """
    small = downsampled(frame)()
    for region in islice(regions_by_colour(model, small, histograms, others), FINDING.tracked_regions):
        rough = fit_in_region(model, small, region, least_depth)
        if rough is not None and rough.fit_probability > FINDING.worth_refining:
            here = histograms_at(model, frame, histograms, rough.T_cam_obj)
            close = refine_near(model, frame, here, [rough.T_cam_obj], others)
            if close is not None and not is_among(model, close.T_cam_obj, others):
                yield close
