"""The image that a field must match, with its camera and, where it is measured, its depth and size."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.core.images import edge_distance
from novapose.model.keyframes import DEPTH_TRUST, FRONT
from novapose.neural.distillation.cameras import Views, views_at
from novapose.neural.distillation.recipe import Recipe
from novapose.reconstruction.observe import observe
from novapose.segmentation.cutout import SIDE, Cutout
from novapose.segmentation.evidence import Evidence

_FILL = 0.8  # of the image, by the object's box
_CENTRE_DEPTH = 0.8  # of its greatest half width: how far an object's centre lies behind its median depth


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
    cutout = Cutout.of(frame, mask, _FILL)
    distance = recipe.cameras.distance[0]
    focal = 1 / np.tan(np.radians(recipe.cameras.fov[0]) / 2)
    angle = np.radians(recipe.reference.elevation)
    depth = scale = None
    if frame.depth is not None:
        support = observe(Evidence(cutout.crop, cutout.crop.cut(cutout.mask))).support
        if support is not None:
            up = cutout.crop.R_crop_cam @ support[:3]
            cutout = cutout.rolled(-np.arctan2(up[0], -up[1]))
            angle = np.arcsin(np.clip(-up[2], -1, 1))
        seen = observe(Evidence(cutout.crop, cutout.crop.cut(cutout.mask))).keyframe
        front = seen.maps[..., FRONT]
        middle = float(np.median(front[seen.mask])) * (1 - _CENTRE_DEPTH * edge_distance(seen.mask).min() / seen.focal)
        scale = float(middle / cutout.focal / (distance / focal))
        measured = np.where(seen.mask & (seen.maps[..., DEPTH_TRUST] > 0.5), front / scale, 0)
        depth = cv2.resize(measured, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
        distance = middle / scale
        focal = cutout.focal
    orbit = np.array([[angle if elevation is None else np.radians(elevation), 0, distance]])
    return Target(cutout.rgba(), views_at(orbit, np.array([focal])), depth, scale)
