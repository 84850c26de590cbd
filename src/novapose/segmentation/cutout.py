"""An object, cut out of its photo and centred on white, as diffusion priors want it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.crop import CENTRE, CROP, Crop
from novapose.core.frame import Frame
from novapose.core.transforms import rotation
from novapose.segmentation.evidence import gather_evidence

SIDE = 256
_FIRST_VIEW = 1.6  # box widths across the crop in which the rolled object is measured; more than any box's diagonal
_FINER = 4  # how many times finer than a crop it is measured, and at most sampled


@dataclass(frozen=True, eq=False)
class Cutout:
    """The image of a camera that is turned to look at the middle of the object's box.

    Attributes:
        fill: the share of the side that the box's longer side takes.
    """

    crop: Crop
    mask: Array  # of the frame
    fill: float

    @classmethod
    def of(cls, frame: Frame, mask: ArrayLike, fill: float) -> "Cutout":
        evidence = gather_evidence(frame, mask)
        return cls(evidence.crop, frame.checked_mask(mask), fill).rolled(0.0)

    def rolled(self, angle: float) -> "Cutout":
        """With the image turned clockwise by so many radians, and centred again."""
        crop = Crop(
            self.crop.frame, rotation((0, 0, angle)) @ self.crop.R_crop_cam, self.crop.focal * self.fill / _FIRST_VIEW
        )
        for _ in range(2):
            mask = crop.resampled((self.mask > 0) * np.uint8(255), _FINER * CROP, cv2.INTER_NEAREST)
            left, top, width, height = cv2.boundingRect(mask)
            x, y = ((np.array([left + width / 2, top + height / 2]) / _FINER - 0.5) - CENTRE) / crop.focal
            spread = max(width, height, 1) / (2 * _FINER) / crop.focal / self.fill
            centred = Crop.towards(crop.frame, np.array([x, y, 1]), spread)
            crop = Crop(crop.frame, centred.R_crop_cam @ crop.R_crop_cam, centred.focal)
        return replace(self, crop=crop)

    @property
    def focal(self) -> float:
        """In half widths of the image."""
        return self.crop.focal / (CROP / 2)

    def filling(self, fill: float) -> "Cutout":
        return Cutout(replace(self.crop, focal=self.crop.focal * fill / self.fill), self.mask, fill)

    def rgba(self, side: int = SIDE) -> Array:
        """side×side×4 uint8, white where it is clear."""
        fine = side * int(np.clip(np.ceil(CROP / self.crop.zoom / side), 1, _FINER))
        alpha = self.crop.resampled((self.mask > 0) * np.uint8(255), fine, cv2.INTER_LINEAR)
        share = alpha[..., None] / np.float32(255)
        rgb = self.crop.resampled(self.crop.frame.rgb, fine, cv2.INTER_LINEAR) * share + 255 * (1 - share)
        return cv2.resize(np.dstack([rgb.round().astype(np.uint8), alpha]), (side, side), interpolation=cv2.INTER_AREA)
