"""Which views a model should learn from: those that show something new and contradict nothing known."""

from dataclasses import replace

import numpy as np

from novapose.core.arrays import Array
from novapose.core.points import evenly
from novapose.core.transforms import invert, unit
from novapose.model.keyframes import DEPTH_TRUST, FRONT, Keyframe, KeyframeSet
from novapose.reconstruction.free_space import support_and_conflict
from novapose.reconstruction.observe import Observation
from novapose.reconstruction.thresholds import LEARNING, OBSERVING


def is_new(keyframes: KeyframeSet, T_cam_obj: Array) -> bool:
    """Whether there is room for a view from this side."""
    if not keyframes.measured:
        return True
    middle = keyframes.measured[0].extremes.mean(axis=0)
    sights = unit(np.array([view.T_obj_key[:3, 3] for view in keyframes.measured]) - middle)
    nearest = (sights @ unit(invert(T_cam_obj)[:3, 3] - middle)).max()
    return len(keyframes.measured) < LEARNING.most_views and bool(nearest < np.cos(LEARNING.least_angle))


def _conflict(shown: Keyframe, other: Keyframe, width: float) -> float:
    tolerance = float(np.hypot(LEARNING.tolerance * width, shown.noise + other.noise))
    points, normals = evenly(shown.points, LEARNING.points), evenly(shown.normals, LEARNING.points)
    return float(support_and_conflict(other, np.eye(4), points, normals, tolerance)[1])


def with_view(keyframes: KeyframeSet, observation: Observation, T_cam_obj: Array) -> KeyframeSet | None:
    """None if the view, at this pose, contradicts those before it."""
    view = observation.keyframe.moved(invert(T_cam_obj))
    width = observation.width
    # Beside other views, one claims only a shell behind what it measured.
    shell = np.where(view.maps[..., DEPTH_TRUST] > LEARNING.measured_trust, OBSERVING.thinnest, -OBSERVING.thinnest)
    view = view.with_back(view.maps[..., FRONT] + shell * width)
    conflicts = [max(_conflict(view, other, width), _conflict(other, view, width)) for other in keyframes.measured]
    if conflicts and np.quantile(conflicts, LEARNING.agreeing_views) > LEARNING.most_conflict:
        return None
    return replace(keyframes, measured=(*keyframes.measured, view))
