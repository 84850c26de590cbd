"""What a crop and a mask say about an object, in the form that kernels read."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from novapose._jit import kernel
from novapose.geometry.arrays import Array
from novapose.pose.appearance import appearance
from novapose.pose.crop import Crop
from novapose.pose.prepared import Prepared
from novapose.pose.samples import CENTRE, PIXEL_ORDER
from novapose.pose.solver import F
from novapose.pose.tuning import CROP, MODEL_ERROR, OCCLUDER_GAP

_SHARP_BLUR, _SOFT_BLUR = 0.7, 1.6  # pixels; they match the fine and the coarse field
_NOISE_SPAN = 3  # pixels; a sensor's noise is correlated over less than this
_POOR_DEPTH_SHARE = 0.5  # of the mask; with less depth than this, the supporting plane is looked for
_LEAST_CUT_SHARE = 0.12  # of the mask's edge, for the object to count as partly hidden
_THIN_ERROR = 0.2  # the most that an edge may be off, as a share of the mask's greatest half width
_EDGE_WIDTH = 3.0  # pixels in which a sensor mixes the depths on both sides of an edge
_WIDER = 2.0  # how many times wider than the crop
_RESTING = 0.25  # of its size; an object whose lowest seen point is this near a plane stands on it
_AROUND = np.ones((9, 9), np.uint8)
_FLAT_ORDER = PIXEL_ORDER[:, 1].astype(np.intp) * CROP + PIXEL_ORDER[:, 0]


def edge_distance(mask: Array) -> Array:
    """The signed distance in pixels to a boolean mask's edge, negative within it."""
    within = mask.view(np.uint8)
    inward, outward = (cv2.distanceTransform(image, cv2.DIST_L2, 3) for image in (within, 1 - within))
    # Distances run between pixel centres; the edge is half a pixel short of the nearest one.
    return cv2.GaussianBlur(np.clip(outward - inward, -CROP, CROP) + (within - F(0.5)), (3, 3), 0.55)


@kernel
def _weigh(colours: Array, outside: Array, weighted: Array) -> None:
    for y in range(CROP):
        for x in range(CROP):
            weight = weighted[y, x, 3] = min(max(-outside[y, x], F(1e-3)), F(1))
            for channel in range(3):
                weighted[y, x, channel] = colours[y, x, channel] * weight


@kernel
def _unweigh(image: Array) -> None:
    for y in range(CROP):
        for x in range(CROP):
            inverse = F(1) / image[y, x, 3]
            for channel in range(3):
                image[y, x, channel] *= inverse


class Pixels(NamedTuple):
    """Images of CROP×CROP float32. Lengths are in diameters."""

    depth: Array  # 0 where missing, negative beyond the frame
    outside: Array  # signed distance to the mask's edge in pixels, negative within it
    colour: Array  # three channels of appearance, carried on smoothly past the mask's edge, and a spare one
    plane: Array  # 4 float32: the supporting plane, or zeros
    floor: Array  # the same in the model's frame, for the plane that it was first seen on
    focal: np.float32
    area: np.float32  # of the mask, in pixels
    depth_error: np.float32
    outline_error: np.float32  # pixels
    occluder_gap: np.float32
    guess_error: np.float32


@dataclass(frozen=True, eq=False)
class Evidence:
    crop: Crop
    mask: Array  # CROP×CROP bool
    outline_error: float = 1.0  # of the mask's edge, in pixels of the frame or of the crop, whichever are larger
    occluder_gap: float = OCCLUDER_GAP  # how much nearer than the model something must be to hide it
    given: bool = True  # whether the mask came with the frame; else a tracker made it, and the object may be moving
    tightened: bool = False  # whether it was cut out of a looser mask
    spill: float = 0.0  # pixels by which the mask is known to reach past the model's outline, all round

    def without_depth(self) -> "Evidence":
        """With the depth of the object and of its edge counted as missing. That around it stays."""
        return replace(self, crop=replace(self.crop, distrusted=self.outside < _EDGE_WIDTH * max(self.crop.zoom, 1)))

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
        rows, columns = np.divmod(self._places[self.crop.depth.ravel()[self._places] > 0], CROP)
        return self.crop.points(columns, rows)

    @property
    def depth_share(self) -> float:
        return len(self.points) / max(self.area, 1)

    @cached_property
    def outside(self) -> Array:
        return edge_distance(self.mask) + F(self.spill)

    def hidden_side(self, diameter: float) -> float | None:
        """The angle in the image towards which something nearer, or the frame's edge, cuts the mask off."""
        depth = self.crop.depth
        own = cv2.erode(np.where(self.mask & (depth > 0), depth, F(np.inf)), _AROUND)
        rows, columns = np.nonzero((self.outside > 2) & (self.outside < 3.5))
        beside, own = depth[rows, columns], own[rows, columns]
        cut = (beside < 0) | ((beside > 0) & (own < np.inf) & (beside < own - 2 * OCCLUDER_GAP * diameter))
        if cut.sum() <= _LEAST_CUT_SHARE * len(cut):
            return None
        x, y = np.array([columns[cut].mean(), rows[cut].mean()]) - CENTRE - self.centroid
        return math.atan2(y, x)

    @cached_property
    def noise(self) -> float:
        """The depth's standard deviation in metres, from the median of its second differences."""
        span = min(round(_NOISE_SPAN * max(1, self.crop.zoom)), CROP // 8)
        image = np.where(self.mask, self.crop.depth, 0)[::2]
        left, middle, right = image[:, : -2 * span], image[:, span:-span], image[:, 2 * span :]
        bends = np.abs(left + right - 2 * middle)[(left > 0) & (middle > 0) & (right > 0)]
        return float(np.partition(bends, len(bends) // 2)[len(bends) // 2]) * 1.48 / math.sqrt(6) if len(bends) else 0.0

    @cached_property
    def plane(self) -> Array | None:
        """The plane around the mask, if there is one."""
        return self.crop.plane(self.outside > 2)

    @cached_property
    def wide_plane(self) -> Array | None:
        """The same, looked for further around."""
        wide = Crop(self.crop.frame, self.crop.R_crop_cam, self.crop.focal / _WIDER)
        shrink = np.array([[1, 0, 0], [0, 1, 0]]) / _WIDER + [0, 0, CENTRE * (1 - 1 / _WIDER)]
        plane = wide.plane(cv2.warpAffine((self.outside < 4).view(np.uint8), shrink, (CROP, CROP)) == 0)
        return self.plane if plane is None else plane

    def rests(self, size: float) -> bool:
        """Whether an object about this large may stand on `wide_plane`."""
        if (plane := self.wide_plane) is None:
            return False
        return len(self.points) == 0 or bool(np.quantile(self.points @ plane[:3] + plane[3], 0.01) < _RESTING * size)

    @cached_property
    def _colours(self) -> tuple[Array, Array]:
        """Blurred within the mask only, so that the background does not stain the object's edge."""
        weighted = np.empty((CROP, CROP, 4), F)
        _weigh(appearance(self.crop.rgb), self.outside, weighted)
        blurred = cv2.GaussianBlur(weighted, (3, 3), _SHARP_BLUR), cv2.GaussianBlur(weighted, (7, 7), _SOFT_BLUR)
        for image in blurred:
            _unweigh(image)
        return blurred

    def support(self, model: Prepared) -> Array | None:
        """The plane under the object, where depth or the model is too poor to do without it."""
        if (model.guessed or model.floor is not None) and self.given:
            cut_off = self.hidden_side(model.diameter) is not None  # then its foot may be out of sight
            if self.rests(model.diameter * (3 if cut_off else 1)):
                return self.wide_plane
        return self.plane if self.depth_share < _POOR_DEPTH_SHARE else None

    def pixels(self, model: Prepared) -> tuple[Pixels, Pixels]:
        """With sharp colours, and with soft ones."""
        plane, floor, diameter = np.zeros(4, F), np.zeros(4, F), model.diameter
        if (support := self.support(model)) is not None:
            plane[:], floor[:] = (
                support / (1, 1, 1, diameter),
                0 if model.floor is None or not self.given else model.floor,
            )
        sharp = Pixels(
            self.crop.depth / F(diameter),
            self.outside,
            self._colours[0],
            plane,
            floor,
            F(self.crop.focal),
            F(max(self.area, 1)),
            F(math.hypot(self.noise / diameter, MODEL_ERROR)),
            F(min(self.outline_error * max(self.crop.zoom, 1), max(-_THIN_ERROR * self.outside.min(), 0.7))),
            F(self.occluder_gap),
            F(model.guess_error),
        )
        return sharp, sharp._replace(colour=self._colours[1])
