"""A crop with the mask of one object, and what is measured from the two without a model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array, F
from novapose.core.colour import log_colour
from novapose.core.crop import CENTRE, CROP, OUTSIDE, PIXEL_ORDER, Crop, survey
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.images import edge_distance
from novapose.core.jit import kernel
from novapose.core.thresholds import SENSOR
from novapose.segmentation.regions import nearest_depth
from novapose.segmentation.thresholds import MASK_MEASURES

_FLAT_ORDER = PIXEL_ORDER[:, 1].astype(np.intp) * CROP + PIXEL_ORDER[:, 0]
# From the median absolute second difference of Gaussian noise to its standard deviation.
_SIGMA_PER_BEND = 1.48 / math.sqrt(6)


@dataclass(frozen=True, eq=False)
class Evidence:
    crop: Crop
    mask: Array  # CROP×CROP bool
    outline_error: float = 1.0  # of the mask's edge, in pixels of the frame or of the crop, whichever are larger
    occluder_gap: float = MASK_MEASURES.occluder_gap  # how much nearer than the model something must be to hide it
    given: bool = True  # whether the mask came with the frame; else a tracker made it, and the object may be moving
    resegmented: bool = False  # whether we cut it out of a looser mask, or out of the whole frame
    spill: float = 0.0  # pixels by which the mask is known to reach past the model's outline, all round

    def without_depth(self) -> "Evidence":
        """With the depth of the object and of its edge counted as missing. That around it stays."""
        distrusted = self.mask_sdf < MASK_MEASURES.mixed_edge * max(self.crop.zoom, 1)
        return replace(self, crop=replace(self.crop, distrusted=distrusted))

    @cached_property
    def _places(self) -> Array:
        return _FLAT_ORDER[self.mask.ravel()[_FLAT_ORDER]]

    @property
    def area(self) -> int:
        return len(self._places)

    @cached_property
    def centroid(self) -> Array:
        """The mask's mean pixel, from the crop's centre."""
        rows, columns = np.divmod(self._places, CROP)
        return np.array([columns.mean(), rows.mean()]) - CENTRE

    @cached_property
    def points(self) -> Array:
        """N×3: the masked pixels that have depth, in metres, in PIXEL_ORDER."""
        measured = self._places[self.crop.depth.ravel()[self._places] > 0]
        return self.crop.cloud.points(*np.divmod(measured, CROP))

    @property
    def depth_share(self) -> float:
        return len(self.points) / max(self.area, 1)

    @property
    def has_depth(self) -> bool:
        """Whether there is enough to show the object's distance and its shape."""
        return self.depth_share >= SENSOR.enough_depth

    @cached_property
    def mask_sdf(self) -> Array:
        """The signed distance in pixels to the mask's edge, negative within it."""
        return edge_distance(self.mask) + F(self.spill)

    def hidden_side(self, diameter: float) -> float | None:
        """The angle in the image towards which something nearer, or the frame's edge, cuts the mask off."""
        depth, limits = self.crop.depth, MASK_MEASURES
        rows, columns = np.nonzero((self.mask_sdf > limits.margin) & (self.mask_sdf < limits.occluder_ring))
        own = nearest_depth(depth, self.mask & (depth > 0), limits.own_depth_reach)[rows, columns]
        beside = depth[rows, columns]
        nearer = (beside > 0) & (own < np.inf) & (beside < own - 2 * limits.occluder_gap * diameter)
        cut = nearer | (beside == OUTSIDE)
        if cut.sum() <= limits.least_cut * len(cut):
            return None
        x, y = np.array([columns[cut].mean(), rows[cut].mean()]) - CENTRE - self.centroid
        return math.atan2(y, x)

    @cached_property
    def noise(self) -> float:
        """The depth's standard deviation in metres, from the median of its second differences."""
        span = min(round(MASK_MEASURES.noise_span * max(1, self.crop.zoom)), CROP // 8)
        image = np.where(self.mask, self.crop.depth, 0)[::2]
        left, middle, right = image[:, : -2 * span], image[:, span:-span], image[:, 2 * span :]
        bends = np.abs(left + right - 2 * middle)[(left > 0) & (middle > 0) & (right > 0)]
        return float(np.partition(bends, len(bends) // 2)[len(bends) // 2]) * _SIGMA_PER_BEND if len(bends) else 0.0

    @cached_property
    def plane(self) -> Array | None:
        """The plane around the mask, if there is one."""
        return self.crop.plane(self.mask_sdf > MASK_MEASURES.margin)

    @cached_property
    def wide_plane(self) -> Array | None:
        """The same, looked for further around."""
        times = MASK_MEASURES.wide_view
        wide = Crop(self.crop.frame, self.crop.R_crop_cam, self.crop.focal / times)
        shrink = np.eye(2, 3) / times + [0, 0, CENTRE * (1 - 1 / times)]
        own = cv2.warpAffine((self.mask_sdf < times * MASK_MEASURES.margin).view(np.uint8), shrink, (CROP, CROP))
        plane = wide.plane(own == 0)
        return self.plane if plane is None else plane

    def rests(self, size: float) -> bool:
        """Whether an object about this large may stand on `wide_plane`."""
        if (plane := self.wide_plane) is None:
            return False
        if len(self.points) == 0:
            return True
        lowest = np.quantile(self.points @ plane[:3] + plane[3], MASK_MEASURES.lowest_points)
        return bool(lowest < MASK_MEASURES.resting * size)

    @cached_property
    def colours(self) -> tuple[Array, Array]:
        """Sharp and soft log colours, with a spare fourth channel.

        They are blurred by normalised convolution within the mask, so that the background does not stain its edge.
        """
        weighted = np.empty((CROP, CROP, 4), F)
        _weigh(log_colour(self.crop.rgb), self.mask_sdf, weighted)
        sharp = cv2.GaussianBlur(weighted, (3, 3), MASK_MEASURES.sharp_blur)
        soft = cv2.GaussianBlur(weighted, (7, 7), MASK_MEASURES.soft_blur)
        _unweigh(sharp)
        _unweigh(soft)
        return sharp, soft


@kernel
def _weigh(colours: Array, mask_sdf: Array, weighted: Array) -> None:
    for y in range(CROP):
        for x in range(CROP):
            weight = weighted[y, x, 3] = min(max(-mask_sdf[y, x], F(1e-3)), F(1))
            for channel in range(3):
                weighted[y, x, channel] = colours[y, x, channel] * weight


@kernel
def _unweigh(image: Array) -> None:
    for y in range(CROP):
        for x in range(CROP):
            inverse = F(1) / image[y, x, 3]
            for channel in range(3):
                image[y, x, channel] *= inverse


class UnusableMask(InputError):
    """A mask of the right size that shows no object."""


def gather_evidence(frame: Frame, mask: ArrayLike, diameter: float | None = None) -> Evidence:
    """The crop around a mask, with room for an object of this diameter."""
    mask = frame.checked_mask(mask)
    where = survey(frame, mask)
    if where is None:
        raise UnusableMask("the mask is empty; mark the object's pixels with a nonzero value")
    if np.mean(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]) > 0) > MASK_MEASURES.most_border:
        raise UnusableMask("the mask holds the whole border of the image; make the background 0 and the object nonzero")
    crop = Crop.around(frame, where, diameter)
    evidence = Evidence(crop, crop.cut(mask))
    if min(evidence.area, evidence.area / crop.zoom**2) < MASK_MEASURES.least_pixels:
        raise UnusableMask("the mask covers too few pixels to show an object; mark all of it")
    return evidence
