"""Which views a model should learn from: those that show something new and contradict nothing known."""

from dataclasses import replace

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.transforms import invert, unit
from novapose.pose.search import evenly
from novapose.shape.keyframe import FRONT, TRUST, Keyframe
from novapose.shape.observe import THINNEST, Observation
from novapose.shape.regularity import agreement
from novapose.shape.solid import Knowledge

MOST_VIEWS = 40  # which bounds memory, and the time to build a mesh
_LEAST_TURN = np.radians(14)  # between the lines of sight of two views
_TOLERANCE = 0.025  # widths
_MOST_CONFLICT = 0.1  # the share of one view's points that may lie where another saw nothing
_POINTS = 300


def is_new(knowledge: Knowledge, T_cam_obj: Array) -> bool:
    """Whether there is room for a view from this side."""
    if not knowledge.real:
        return True
    middle = knowledge.real[0].extremes.mean(axis=0)
    sights = unit(np.array([view.T_obj_key[:3, 3] for view in knowledge.real]) - middle)
    nearest = (sights @ unit(invert(T_cam_obj)[:3, 3] - middle)).max()
    return len(knowledge.real) < MOST_VIEWS and bool(nearest < np.cos(_LEAST_TURN))


def _conflict(shown: Keyframe, judge: Keyframe, width: float) -> float:
    tolerance = float(np.hypot(_TOLERANCE * width, shown.noise + judge.noise))
    points, normals = evenly(shown.points, _POINTS), evenly(shown.normals, _POINTS)
    return float(agreement(judge, np.eye(4), points, normals, tolerance)[1])


def with_view(knowledge: Knowledge, observation: Observation, T_cam_obj: Array) -> Knowledge | None:
    """None if the view, at this pose, contradicts those before it."""
    view, width = observation.keyframe.moved(invert(T_cam_obj)), observation.width
    # Beside other views, one claims only a shell behind what it measured.
    view = view.with_back(view.maps[..., FRONT] + np.where(view.maps[..., TRUST] > 0.9, THINNEST, -THINNEST) * width)
    conflicts = [max(_conflict(view, other, width), _conflict(other, view, width)) for other in knowledge.real]
    if conflicts and np.quantile(conflicts, 0.75) > _MOST_CONFLICT:
        return None
    return replace(knowledge, real=(*knowledge.real, view))
