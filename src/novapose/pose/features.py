"""All that the confidence and the covariance know of one fitted pose, as a vector of named numbers."""

import math
from enum import Enum, auto

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.masks import share_of
from novapose.geometry.plane import depth_tolerance
from novapose.geometry.transforms import unit
from novapose.pose import compare
from novapose.pose.cues import Cue
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import Prepared
from novapose.pose.tournament import Ranking
from novapose.pose.verify import OutlineChecks, SurfaceChecks, verify

_MEASURES = (
    *("depth_fit", "depth_miss", "uncovered", "stray", "hidden", "outline_fit", "colour_fit", "print_fit"),
    *("hue_shift", "contrast", "guessed", "upright", "seen_fit"),
)
_SETTING = (
    "depth_share",  # of the mask
    "noise",  # of the depth, in diameters
    "resolution",  # the log of the frame's pixels across a diameter
    "distance",  # its log, in diameters
    "sunk",  # how far the model reaches under the plane around it, in diameters
    "lifted",  # how far it hangs above that plane; the most if there is none
    "coloured",  # 1 if the model's colours are compared
    "incomplete",  # 1 if some of its surface is guessed
    "turned",  # radians between a tracker's view of such a model and the one that it was built from
    "own_mask",  # 1 if the mask is of our own making
    "depth_aside",
    "hue_aside",
    "colour_aside",
    "followed",
    "searched",
)
NAMES = (*_MEASURES, *SurfaceChecks._fields, *OutlineChecks._fields, *_SETTING)
INDEX = {name: index for index, name in enumerate(NAMES)}
_PICKED = [getattr(compare, name.upper()) for name in _MEASURES]
_MOST_HEIGHT = 0.5  # diameters
_OFF_SIZE = 0.01  # diameters between the outlines; a size that is 5% off gives about so much
_RESTING = 0.06  # diameters
_UNDER, _MOST_UNDER = 0.05, 0.08  # diameters under a plane; and the share of points that a table may have there


class Origin(Enum):
    """How the place of a pose was come by."""

    MASK = auto()  # the user marked it
    FOLLOWED = auto()  # from the pose in the last frame, or from one that the user knows
    SEARCHED = auto()  # as the best of many places, some of which fit a part of any model by chance


def features(model: Prepared, evidence: Evidence, ranking: Ranking, origin: Origin) -> Array:
    """Of the best pose of a ranking, in the order of NAMES."""
    pose, crop, set_aside = ranking.poses[0], evidence.crop, model.set_aside
    surface, outline = verify(model, evidence, pose)
    distance = max(float(pose[2, 3]), 0.1)
    above = _MOST_HEIGHT if origin is Origin.FOLLOWED else height(model, evidence, pose)
    setting = (
        evidence.depth_share,
        evidence.noise / model.diameter,
        math.log(crop.focal / distance / crop.zoom),
        math.log(distance),
        max(-above, 0.0),
        max(above, 0.0),
        model.coloured,
        model.guessed,
        0.0 if evidence.given else _turned(model, pose),
        not evidence.given or evidence.tightened,
        Cue.DEPTH in set_aside,
        Cue.HUE in set_aside,
        bool(set_aside & (Cue.COLOUR | Cue.CHANNEL_ORDER)),
        origin is Origin.FOLLOWED,
        origin is Origin.SEARCHED,
    )
    return np.nan_to_num(np.concatenate([ranking.measures[0, _PICKED], surface, outline, setting]))


def rests(features: Array) -> Array:
    """Whether the pose puts the model on the plane around it. Leading axes broadcast."""
    return features[..., INDEX["lifted"]] + features[..., INDEX["sunk"]] < _RESTING


def is_off_size(features: Array) -> Array:
    """Whether the mask is plainly larger or smaller all round than the model is at its depth."""
    pixel = np.exp(-features[..., INDEX["resolution"]])
    return np.abs(features[..., INDEX["oversize"]]) > np.maximum(_OFF_SIZE, pixel)


def _turned(model: Prepared, pose: Array) -> float:
    """A learned model fits its own drift, and drift grows with the way from the first view."""
    if not model.guessed or model.first_pose is None:
        return 0.0
    R, t = model.first_pose[:3, :3], model.first_pose[:3, 3]
    first, now = unit(model.centre + t @ R), unit(pose[:, 3] @ pose[:, :3])
    return math.acos(np.clip(first @ now, -1, 1))


def height(model: Prepared, evidence: Evidence, pose: Array) -> float:
    """Of the model's lowest point above the plane around it, in diameters."""
    plane = evidence.support(model)
    plane = evidence.plane if plane is None else plane
    if plane is None or not _is_solid(plane, evidence, model.diameter):
        return _MOST_HEIGHT
    lowest = (
        (model.hull.vertices @ (plane[:3] @ pose[:, :3])).min() + plane[:3] @ pose[:, 3] + plane[3] / model.diameter
    )
    return float(np.clip(lowest, -_MOST_HEIGHT, _MOST_HEIGHT))


def _is_solid(plane: Array, evidence: Evidence, diameter: float) -> bool:
    """Whether the sensor sees nothing under a plane. It does under one that is fitted to the top of a pile."""
    depth = evidence.crop.depth[::2, ::2]
    heights = evidence.crop.slopes(plane)[::2, ::2] * depth + plane[3]
    under = heights < -(_UNDER * diameter + depth_tolerance(float(np.abs(plane[3]))))
    return max(share_of(under, depth > 0), share_of(under, (depth > 0) & evidence.mask[::2, ::2])) < _MOST_UNDER
