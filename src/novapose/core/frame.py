"""One image from the camera."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array, F
from novapose.core.camera import check_field_of_view, checked_distortion, checked_intrinsics
from novapose.core.depth import reaches_far, resampled_depth, typical_depth, without_far_background
from novapose.core.errors import InputError
from novapose.core.masks import one_object, resized_mask
from novapose.core.transforms import checked_pose

MAX_SIDE = 16384  # pixels
_MAX_MEDIAN_DEPTH = 100.0  # metres; more than this is millimetres by mistake
_SAME_ASPECT = 0.02  # how far rounding may move the aspect ratio of a very small image


@dataclass(frozen=True, eq=False)
class Frame:
    """A colour image with its depth and camera. Arrays of the right type are shared, not copied.

    Attributes:
        rgb: H×W×3 uint8, in RGB order.
        depth: H×W floats, metres along the optical axis, aligned to `rgb`. 0, NaN, infinity and a renderer's far
            background mean missing. Depth of the same view at another resolution is resampled.
        K: the 3×3 camera matrix, in pixels.
        distortion: OpenCV's 4, 5, 8, 12 or 14 coefficients, for images that are not rectified.
        timestamp: seconds on any clock; lets a tracker allow for uneven steps.
        T_world_cam: the 4×4 pose of a moving camera, in metres.
    """

    rgb: Array
    depth: Array | None
    K: Array
    _: KW_ONLY
    distortion: Array | None = None
    timestamp: float | None = None
    T_world_cam: Array | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {"rgb": _checked_rgb(self.rgb), "K": checked_intrinsics(self.K)}
        height, width = checked["rgb"].shape[:2]
        check_field_of_view(checked["K"], (height, width))
        cx, cy = checked["K"][:2, 2]
        if not (-width <= cx <= 2 * width and -height <= cy <= 2 * height):
            raise InputError(
                f"the principal point ({cx:g}, {cy:g}) is far outside the {width}×{height} image; "
                "give the camera matrix for this resolution"
            )
        if self.depth is not None:
            checked["depth"] = checked_depth(self.depth, (height, width), checked["K"])
        if self.distortion is not None:
            checked["distortion"] = checked_distortion(self.distortion)
        if self.T_world_cam is not None:
            checked["T_world_cam"] = checked_pose(self.T_world_cam, "T_world_cam")
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.rgb.shape[0], self.rgb.shape[1]

    def known_depth(self) -> Array:
        """A copy of the depth with 0 for all that is missing, even if the frame has none."""
        return np.zeros(self.shape, F) if self.depth is None else np.nan_to_num(self.depth, posinf=0)

    def checked_mask(self, mask: ArrayLike) -> Array:
        """A user's mask of one object, in which nonzero means object, as H×W uint8.

        A mask of the same view at another resolution is resampled. A label image of several instances is refused.
        """
        values = np.asarray(mask)
        if not same_view(values.shape, self.shape):
            raise InputError(
                f"{_sizes('mask', values.shape, self.shape)}; give a one-channel mask of "
                f"{self.shape[1]}×{self.shape[0]}, or of the same aspect ratio"
            )
        values = one_object(values)
        return values if values.shape == self.shape else resized_mask(values, self.shape)


def same_view(shape: tuple[int, ...], other: tuple[int, int]) -> bool:
    """Whether one height and width is the other scaled, to within a pixel."""
    if shape == other:
        return True
    if len(shape) != 2 or 0 in shape or shape[0] == other[0] or shape[1] == other[1]:
        return False
    small, large = sorted((shape, other))
    mismatch = abs(small[0] * large[1] / (small[1] * large[0]) - 1)
    return mismatch < min(1 / min(small), _SAME_ASPECT)


def _sizes(name: str, got: tuple[int, ...], expected: tuple[int, int]) -> str:
    size = f"is {got[1]}×{got[0]}" if len(got) == 2 else f"has shape {got}"
    return f"the {name} {size} but the colour image is {expected[1]}×{expected[0]}"


def _checked_rgb(value: ArrayLike) -> Array:
    rgb = np.asarray(value)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or rgb.size == 0:
        raise InputError(f"the colour image must be H×W×3 uint8, got shape {rgb.shape} of {rgb.dtype}")
    if max(rgb.shape) > MAX_SIDE:
        raise InputError(f"the image is {rgb.shape[1]}×{rgb.shape[0]}; scale it to at most {MAX_SIDE} pixels a side")
    return np.ascontiguousarray(rgb)


def checked_depth(value: ArrayLike, shape: tuple[int, int], K: Array) -> Array:
    """Float32 metres for a colour image of this height and width, and this camera matrix."""
    depth = np.asarray(value)
    if not same_view(depth.shape, shape):
        raise InputError(
            f"{_sizes('depth image', depth.shape, shape)}; depth must be one channel that is aligned to the colour "
            "image, with its aspect ratio"
        )
    if depth.dtype.kind != "f":
        raise InputError(f"depth must be floats in metres, got {depth.dtype}; divide millimetres by 1000")
    if reaches_far(depth):
        if (median := typical_depth(depth) or 0) > _MAX_MEDIAN_DEPTH:
            raise InputError(f"depth must be in metres, but its median is {median:g}; divide millimetres by 1000")
        depth = without_far_background(depth)
    if depth.shape != shape:
        return resampled_depth(depth, shape, K[0, 0])
    return np.ascontiguousarray(depth, dtype=np.float32)
