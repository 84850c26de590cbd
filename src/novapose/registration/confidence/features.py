"""All that the confidence and the covariance know of one fitted pose, as a vector of named numbers."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array
from novapose.core.masks import share_of
from novapose.core.plane import depth_tolerance
from novapose.core.transforms import unit
from novapose.model.cues import Cue
from novapose.model.prepared import PreparedModel
from novapose.registration import compare
from novapose.registration.confidence.thresholds import SETTING
from novapose.registration.confidence.verify import OutlineChecks, SurfaceChecks, verify
from novapose.registration.images import supporting_plane
from novapose.registration.refine import Ranking
from novapose.segmentation.evidence import Evidence

_MEASURES = (
    *("depth_fit", "depth_miss", "uncovered", "stray", "hidden", "outline_fit", "colour_fit", "texture_fit"),
    *("hue_shift", "contrast", "guessed", "upright", "known_surface_fit"),
)


class _Setting(NamedTuple):
    """The conditions of a fit. A flag is 0 or 1."""

    depth_share: float  # of the mask
    noise: float  # of the depth, in diameters
    resolution: float  # the log of the frame's pixels across a diameter
    distance: float  # its log, in diameters
    sunk: float  # how far the model reaches under the plane around it, in diameters
    lifted: float  # how far it hangs above that plane; the most if there is none
    coloured: bool  # whether the model's colours are compared
    incomplete: bool  # whether some of its surface is guessed
    turned: float  # radians between a tracker's view of such a model and the one that it was built from
    own_mask: bool  # whether the mask is of our own making
    depth_aside: bool
    hue_aside: bool
    colour_aside: bool
    followed: bool
    searched: bool


NAMES = (*_MEASURES, *SurfaceChecks._fields, *OutlineChecks._fields, *_Setting._fields)
INDEX = {name: index for index, name in enumerate(NAMES)}
_PICKED = [getattr(compare, name.upper()) for name in _MEASURES]


class Origin(Enum):
    """Where the position of a pose came from."""

    MASK = auto()  # the user marked it
    FOLLOWED = auto()  # from the pose in the last frame, or from one that the user knows
    SEARCHED = auto()  # as the best of many places, some of which fit a part of any model by chance


def features(model: PreparedModel, evidence: Evidence, ranking: Ranking, origin: Origin) -> Array:
    """Of the best pose of a ranking, in the order of NAMES."""
    pose, crop, set_aside = ranking.poses[0], evidence.crop, model.set_aside
    surface, outline = verify(model, evidence, pose)
    distance = max(float(pose[2, 3]), SETTING.nearest)
    above = SETTING.most_height if origin is Origin.FOLLOWED else height_over_plane(model, evidence, pose)
    setting = _Setting(
        depth_share=evidence.depth_share,
        noise=evidence.noise / model.diameter,
        resolution=math.log(crop.focal / distance / crop.zoom),
        distance=math.log(distance),
        sunk=max(-above, 0.0),
        lifted=max(above, 0.0),
        coloured=model.coloured,
        incomplete=model.guessed,
        turned=0.0 if evidence.given else _turned(model, pose),
        own_mask=not evidence.given or evidence.resegmented,
        depth_aside=Cue.DEPTH in set_aside,
        hue_aside=Cue.HUE in set_aside,
        colour_aside=bool(set_aside & (Cue.COLOUR | Cue.CHANNEL_ORDER)),
        followed=origin is Origin.FOLLOWED,
        searched=origin is Origin.SEARCHED,
    )
    return np.nan_to_num(np.concatenate([ranking.measures[0, _PICKED], surface, outline, setting]))


def rests(features: Array) -> Array:
    """Whether the pose puts the model on the plane around it. Leading axes broadcast."""
    return features[..., INDEX["lifted"]] + features[..., INDEX["sunk"]] < SETTING.resting


def is_off_size(features: Array) -> Array:
    """Whether the mask is plainly larger or smaller all round than the model is at its depth."""
    pixel = np.exp(-features[..., INDEX["resolution"]])
    return np.abs(features[..., INDEX["oversize"]]) > np.maximum(SETTING.off_size, pixel)


def _turned(model: PreparedModel, pose: Array) -> float:
    """A learned model fits its own drift, and drift grows with the way from the first view."""
    if not model.guessed or model.first_pose is None:
        return 0.0
    R, t = model.first_pose[:3, :3], model.first_pose[:3, 3]
    first, now = unit(model.centre + t @ R), unit(pose[:, 3] @ pose[:, :3])
    return math.acos(np.clip(first @ now, -1, 1))


def height_over_plane(model: PreparedModel, evidence: Evidence, pose: Array) -> float:
    """Of the model's lowest point above the plane around it, in diameters."""
    plane = supporting_plane(model, evidence)
    plane = evidence.plane if plane is None else plane
    if plane is None or not _is_solid(plane, evidence, model.diameter):
        return SETTING.most_height
    centre_height = plane[:3] @ pose[:, 3] + plane[3] / model.diameter
    lowest = centre_height + (model.decimated.vertices @ (plane[:3] @ pose[:, :3])).min()
    return float(np.clip(lowest, -SETTING.most_height, SETTING.most_height))


def _is_solid(plane: Array, evidence: Evidence, diameter: float) -> bool:
    """Whether the sensor sees nothing under a plane. It does under one that is fitted to the top of a pile."""
    depth = evidence.crop.depth[::2, ::2]
    heights = evidence.crop.cloud.heights(plane)[::2, ::2]
    under = heights < -(SETTING.under_plane * diameter + depth_tolerance(float(np.abs(plane[3]))))
    return (
        max(share_of(under, depth > 0), share_of(under, (depth > 0) & evidence.mask[::2, ::2]))
        < SETTING.most_under_plane
    )
