"""A keyframe from a colour photo alone: its silhouette, blown up like a balloon."""

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.transforms import transform
from novapose.pose.evidence import Evidence
from novapose.pose.solver import F
from novapose.pose.tuning import CROP
from novapose.shape.keyframe import Keyframe, layered
from novapose.shape.observe import Observation, ball_heights

_TRUST = 0.9  # its colours are seen, although its depth is not


def lifted_heights(evidence: Evidence) -> Array:
    """How far the surface lies before and behind the plane of the silhouette, in pixels of the crop."""
    return cv2.GaussianBlur(ball_heights(evidence.outside)[0], (5, 5), 0)


def lifted(evidence: Evidence, thickness: float = 1.0) -> Observation:
    """At the distance where the crop is 1 m across."""
    crop, mask, distance = evidence.crop, evidence.mask, evidence.crop.focal / CROP
    heights = np.minimum((lifted_heights(evidence) * F(thickness) + F(0.5)) / CROP, F(0.6 * distance))
    hull = mask | (crop.depth < 0)
    maps = layered(distance - heights, distance + heights, mask, hull, np.full((CROP, CROP), _TRUST), crop.focal)
    keyframe = Keyframe(
        transform(crop.R_crop_cam), crop.focal, maps, crop.finer_rgb(int(np.clip(np.ceil(1 / crop.zoom), 1, 4)))
    )
    return Observation(
        keyframe, None, max(cv2.boundingRect(mask.view(np.uint8))[2:]) / CROP, bool((hull & ~mask).any()), False
    )
