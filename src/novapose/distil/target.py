"""The image that a field must match, with its camera and, where it is measured, its depth and size."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.distil.cameras import Views, views_at
from novapose.distil.recipe import Recipe
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.perceive.cutout import SIDE, Cutout
from novapose.pose.evidence import Evidence, edge_distance
from novapose.shape.keyframe import FRONT, TRUST
from novapose.shape.observe import observe

_FILL = 0.8


@dataclass(frozen=True, eq=False)
class Target:
    """Attributes:
    depth: in the field's units along the camera's axis; 0 where it is unknown.
    metres_per_unit: None without depth.
    """

    rgba: Array
    view: Views
    depth: Array | None = None
    metres_per_unit: float | None = None


def target_of(frame: Frame, mask: ArrayLike, recipe: Recipe, elevation: float | None = None) -> Target:
    """Without depth the camera is the recipe's. With depth it is the real one, upright over the supporting plane."""
    assert recipe.reference is not None
    cutout, distance = Cutout.of(frame, mask, _FILL), recipe.cameras.distance[0]
    focal, angle = 1 / np.tan(np.radians(recipe.cameras.fov[0]) / 2), np.radians(recipe.reference.elevation)
    depth = scale = None
    if frame.depth is not None:
        support = observe(Evidence(cutout.crop, cutout.crop.cut(cutout.mask))).support
        if support is not None:
            up = cutout.crop.R_crop_cam @ support[:3]
            cutout, angle = cutout.rolled(-np.arctan2(up[0], -up[1])), np.arcsin(np.clip(-up[2], -1, 1))
        seen = observe(Evidence(cutout.crop, cutout.crop.cut(cutout.mask))).keyframe
        front = seen.maps[..., FRONT]
        middle = float(np.median(front[seen.mask])) * (1 - 0.8 * edge_distance(seen.mask).min() / seen.focal)
        scale = middle / cutout.focal / (distance / focal)
        measured = np.where(seen.mask & (seen.maps[..., TRUST] > 0.5), front / scale, 0)
        depth, distance, focal = (
            cv2.resize(measured, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT),
            middle / scale,
            cutout.focal,
        )
    orbit = np.array([[angle if elevation is None else np.radians(elevation), 0, distance]])
    return Target(cutout.rgba(), views_at(orbit, np.array([focal])), depth, scale)
