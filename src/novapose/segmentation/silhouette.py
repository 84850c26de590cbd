"""Where a pose puts a model in a crop, and which pixels agree with that."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import CROP, Crop
from novapose.core.images import square
from novapose.core.raster import rasterise
from novapose.model.prepared import PreparedModel
from novapose.segmentation.thresholds import NEAR_POSE

_NEAREST = 0.1  # diameters; keeps the scale finite for a pose that has diverged


class Silhouette(NamedTuple):
    inverse_depth: Array  # CROP×CROP, per metre; 0 off the model
    pixels_per_diameter: float

    @classmethod
    def of(cls, model: PreparedModel, crop: Crop, pose: Array) -> "Silhouette":
        vertices, faces, _ = model.decimated
        inverse_depth, face_at = np.empty((CROP, CROP), F), np.empty((CROP, CROP), np.int32)
        rasterise(vertices, faces, crop.K @ pose * model.diameter, np.empty((len(vertices), 7)), inverse_depth, face_at)
        return cls(inverse_depth, crop.focal / max(pose[2, 3], _NEAREST))

    @classmethod
    def at(cls, model: PreparedModel, crop: Crop, T_cam_obj: Array) -> "Silhouette":
        return cls.of(model, crop, model.pose_in(crop, T_cam_obj))

    @property
    def mask(self) -> Array:
        return self.inverse_depth > 0

    def window(self, reach: float) -> Array:
        """The structuring element that reaches so many diameters."""
        return square(min(max(round(reach * self.pixels_per_diameter), 1), CROP))

    def nearest_within(self, reach: float) -> Array:
        """The inverse depth of the model's nearest point within so many diameters of each pixel; 0 if there is none."""
        return cv2.dilate(self.inverse_depth, self.window(reach))

    def within_reach(self, depth: Array, reach: float, diameter: float) -> tuple[Array, Array]:
        """The pixels within `reach` diameters of the silhouette, and those that are also that near it in depth."""
        nearest = self.nearest_within(reach)
        farthest = cv2.erode(np.where(self.mask, self.inverse_depth, F(1e9)), self.window(reach))
        slack = F(reach * diameter)
        return nearest > 0, ((depth + slack) * nearest > 1) & ((depth - slack) * farthest < 1) & (depth > 0)

    def explained(self, depth: Array, diameter: float) -> Array:
        """The pixels that show the object at this pose: in the silhouette, and not at another depth."""
        relative_gap = np.abs(depth * self.inverse_depth - 1)
        return self.mask & ((relative_gap < F(NEAR_POSE.on_surface * diameter) * self.inverse_depth) | (depth == 0))
