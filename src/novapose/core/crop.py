"""The square of a frame that estimation works in.

It is the image of a virtual camera that is turned to look at the object, with square pixels and no
distortion. Its cost does not depend on the size of the frame.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.camera import intrinsics, project, rays
from novapose.core.frame import Frame
from novapose.core.plane import OrganisedCloud
from novapose.core.thresholds import CROPPING

CROP = 112  # pixels along a side. Kernels compile it in
CENTRE = (CROP - 1) / 2
LAST_BILINEAR = CROP - 1.01  # the greatest coordinate at which `bilinear` stays within a crop
OUTSIDE = -1.0  # the depth of a pixel beyond the frame's edge
_PLANE_STEP = 3  # pixels between the points that a plane is fitted to


def _hilbert_order(side: int) -> Array:
    """The (x, y) of a square's inner pixels along a Hilbert curve.

    Neighbours in this order are neighbours in the image, and every k-th pixel makes an even sample.
    """
    curve = np.zeros((1, 2), np.int64)
    size = 1
    while size < side:
        last = [2 * size - 1, size - 1] - curve[:, ::-1]
        curve = np.concatenate([curve[:, ::-1], np.add(curve, [0, size]), curve + size, last])
        size *= 2
    return curve[((curve > 0) & (curve < side - 1)).all(axis=1)].astype(np.uint8)


PIXEL_ORDER = _hilbert_order(CROP)


class Survey(NamedTuple):
    """Where a mask is."""

    direction: Array  # a unit vector through its middle
    spread: float  # the tangent of the angle from there to its edge
    distance: float | None  # metres, where it has depth


def survey(frame: Frame, mask: Array) -> Survey | None:
    """Locate a uint8 mask; None if it is empty."""
    left, top, width, height = cv2.boundingRect(mask)
    if width == 0:
        return None
    step = -(-min(width, height) // CROPPING.survey_side)
    rows, columns = np.nonzero(mask[top : top + height : step, left : left + width : step])
    if len(rows) < CROPPING.survey_side and step > 1:  # a thin or scattered mask
        rows, columns = np.nonzero(mask[top : top + height, left : left + width])
        step = 1
    rows, columns = rows * step + top, columns * step + left
    sights = rays(np.column_stack([columns, rows]), frame.K, frame.distortion)
    offsets = sights - sights.mean(axis=0)
    squares = np.einsum("ij,ij->i", offsets, offsets)
    main = squares <= CROPPING.speck_distance**2 * squares.mean()
    sights, rows, columns = sights[main], rows[main], columns[main]
    x, y = sights[:, 0], sights[:, 1]
    direction = np.array([(x.min() + x.max()) / 2, (y.min() + y.max()) / 2, 1])
    length = math.sqrt(direction @ direction)
    direction /= length
    along = sights @ direction
    spread = math.sqrt(max((np.einsum("ij,ij->i", sights, sights) / along**2).max() - 1, 0)) + step / frame.K[0, 0]
    distance = None
    if frame.depth is not None:
        ranges = frame.depth[rows, columns] * along
        ranges = np.sort(ranges[(ranges > 0) & (ranges < np.inf)])
        if len(ranges) > CROPPING.least_depth * len(rows):
            distance = float(ranges[len(ranges) // 2])
    return Survey(direction, spread, distance)


@dataclass(frozen=True, eq=False)
class Crop:
    """A frame through the virtual camera. Images are made on first use."""

    frame: Frame
    R_crop_cam: Array
    focal: float  # pixels
    distrusted: Array | None = None  # the pixels whose sensed depth counts as missing

    @classmethod
    def towards(cls, frame: Frame, direction: Array, spread: float) -> "Crop":
        """Look along a direction, out to the angle whose tangent is `spread`, by the least rotation of the camera."""
        x, y, z = direction / math.sqrt(direction @ direction)
        k = 1 / (1 + z)
        R = np.array([[1 - k * x * x, -k * x * y, -x], [-k * x * y, 1 - k * y * y, -y], [x, y, z]])
        return cls(frame, R, CROP / 2 / spread)

    @classmethod
    def around(cls, frame: Frame, where: Survey, diameter: float | None) -> "Crop":
        """Hold a mask, and the parts of an object of this diameter that something may hide."""
        if diameter is None or where.distance is None:
            return cls.towards(frame, where.direction, where.spread * CROPPING.mask_margin**2)
        spread = max(where.spread * CROPPING.mask_margin, CROPPING.least_reach * diameter / where.distance)
        return cls.towards(frame, where.direction, spread)

    @cached_property
    def K(self) -> Array:
        return intrinsics(self.focal, self.focal, CENTRE, CENTRE)

    @cached_property
    def zoom(self) -> float:
        """Pixels of the crop per pixel of the frame."""
        return self.focal * self.R_crop_cam[2, 2] / math.sqrt(self.frame.K[0, 0] * self.frame.K[1, 1])

    def _sources(self, side: int) -> tuple[Array, Array]:
        """Where in the frame each pixel lies, for the same square with this many pixels a side."""
        times = side / CROP
        K = intrinsics(self.focal * times, self.focal * times, (side - 1) / 2, (side - 1) / 2)
        frame = self.frame
        return cv2.initUndistortRectifyMap(frame.K, frame.distortion, self.R_crop_cam, K, (side, side), cv2.CV_32FC1)

    @cached_property
    def _map(self) -> tuple[Array, Array]:
        return self._sources(CROP)

    @cached_property
    def rgb(self) -> Array:
        if self.zoom > CROPPING.aliasing_zoom:
            return self.finer_rgb(1)
        return cv2.resize(self.finer_rgb(2), (CROP, CROP), interpolation=cv2.INTER_AREA)  # against aliasing

    def finer_rgb(self, times: int) -> Array:
        sources = self._map if times == 1 else self._sources(CROP * times)
        return cv2.remap(self.frame.rgb, *sources, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def sharpest_rgb(self) -> Array:
        """The colours at about the frame's own resolution."""
        return self.finer_rgb(int(np.clip(np.ceil(1 / self.zoom), 1, CROPPING.most_supersampling)))

    def resampled(self, image: Array, side: int, interpolation: int) -> Array:
        """Any image of the frame's size; 0 beyond it."""
        return cv2.remap(image, *self._sources(side), interpolation)

    @cached_property
    def sensed_cloud(self) -> OrganisedCloud:
        """In the virtual camera's frame. Depth is 0 where it is missing, and OUTSIDE beyond the frame."""
        u, v = self._map
        height, width = self.frame.shape
        depth = np.zeros((CROP, CROP), F)
        cloud = OrganisedCloud.of(depth, self.K)
        if self.frame.depth is not None:
            along_camera = cv2.remap(self.frame.depth, u, v, cv2.INTER_NEAREST)
            np.divide(along_camera, np.maximum(cloud.slopes(self.R_crop_cam[:, 2]), F(1e-3)), out=depth)
            depth[~((depth > 0) & (depth < np.inf))] = 0
        if min(u.min(), v.min()) < 0 or u.max() > width - 1 or v.max() > height - 1:
            depth[(u < -0.5) | (u > width - 0.5) | (v < -0.5) | (v > height - 0.5)] = OUTSIDE
        return cloud

    @property
    def sensed(self) -> Array:
        """The depth as the sensor gave it."""
        return self.sensed_cloud.depth

    @cached_property
    def depth(self) -> Array:
        """The sensed depth, as far as it is trusted."""
        if self.distrusted is None:
            return self.sensed
        return np.where(self.distrusted, self.sensed.clip(max=0), self.sensed)

    def cut(self, mask: Array) -> Array:
        """A uint8 mask of the frame, as a boolean mask of the crop."""
        if self.zoom < 1:
            return cv2.remap(mask, *self._map, cv2.INTER_NEAREST) > 0
        # Enlarged, the mask's stairs are smoothed: interpolate it as 0 and 255 within the window in view.
        u, v = self._map
        left, top = max(int(u.min()), 0), max(int(v.min()), 0)
        window = (mask[top : int(v.max()) + 2, left : int(u.max()) + 2] > 0) * np.uint8(255)
        return cv2.remap(window, u - left, v - top, cv2.INTER_LINEAR) > 127

    def pasted(self, mask: Array) -> Array:
        """A boolean mask of the crop, as one of the frame."""
        frame = self.frame
        u, v = self._map
        left, top = max(int(u[mask].min()) - 1, 0), max(int(v[mask].min()) - 1, 0)
        pasted = np.zeros(frame.shape, bool)
        window = pasted[top : int(v[mask].max()) + 3, left : int(u[mask].max()) + 3]
        pixels = np.indices(window.shape)[::-1].reshape(2, -1).T + np.array([left, top])
        places = project(rays(pixels, frame.K, frame.distortion) @ self.R_crop_cam.T, self.K).astype(F)
        window[:] = cv2.remap(mask * np.uint8(255), places.reshape(*window.shape, 2), None, cv2.INTER_LINEAR) > 127
        return pasted

    @cached_property
    def cloud(self) -> OrganisedCloud:
        """Of the trusted depth, in the virtual camera's frame."""
        return self.sensed_cloud._replace(depth=self.depth)

    def plane(self, where: Array) -> Array | None:
        """The plane that most of these pixels show."""
        return self.cloud.plane(where, _PLANE_STEP)
