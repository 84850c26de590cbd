"""The evidence in the form that kernels read, in the units of one model."""

import math
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.model.prepared import PreparedModel
from novapose.registration.thresholds import RESIDUALS
from novapose.segmentation.evidence import Evidence


class Images(NamedTuple):
    """What kernels read of a frame: three CROP×CROP images, two planes and some scalars, in float32 and diameters."""

    depth: Array  # 0 where missing, negative beyond the frame
    mask_sdf: Array  # signed distance to the mask's edge in pixels, negative within it
    colour: Array  # three channels of log colour, carried on smoothly past the mask's edge, and a spare one
    plane: Array  # 4 float32: the supporting plane, or zeros
    floor: Array  # the same in the model's frame, for the plane that it was first seen on
    focal: np.float32
    area: np.float32  # of the mask, in pixels
    depth_error: np.float32  # a standard deviation
    outline_error: np.float32  # pixels
    occluder_gap: np.float32  # how much nearer than the model something must be to hide it
    guess_error: np.float32  # the standard deviation of surface that no camera saw


def supporting_plane(model: PreparedModel, evidence: Evidence) -> Array | None:
    """The plane under the object, where depth or the model is too poor to do without it."""
    if (model.guessed or model.floor is not None) and evidence.given and evidence.rests(model.diameter):
        return evidence.wide_plane
    return evidence.plane if evidence.depth_share < RESIDUALS.poor_depth else None


def images_of(model: PreparedModel, evidence: Evidence) -> tuple[Images, Images]:
    """With sharp colours, for the fine surfel grid, and with soft ones, for the coarse grid."""
    plane, floor = np.zeros(4, F), np.zeros(4, F)
    if (support := supporting_plane(model, evidence)) is not None:
        plane[:] = support / (1, 1, 1, model.diameter)
        if model.floor is not None and evidence.given:
            floor[:] = model.floor
    thin_error = max(-RESIDUALS.thin_outline_error * evidence.mask_sdf.min(), RESIDUALS.least_outline_error)
    sharp = Images(
        depth=evidence.crop.depth / F(model.diameter),
        mask_sdf=evidence.mask_sdf,
        colour=evidence.colours[0],
        plane=plane,
        floor=floor,
        focal=F(evidence.crop.focal),
        area=F(max(evidence.area, 1)),
        depth_error=F(math.hypot(evidence.noise / model.diameter, RESIDUALS.model_error)),
        outline_error=F(min(evidence.outline_error * max(evidence.crop.zoom, 1), thin_error)),
        occluder_gap=F(evidence.occluder_gap),
        guess_error=F(model.guess_error),
    )
    return sharp, sharp._replace(colour=evidence.colours[1])
