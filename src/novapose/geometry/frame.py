"""One image from the camera."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.camera import checked_intrinsics
from novapose.geometry.transforms import checked_pose

MAX_SIDE = 16384  # pixels
_MAX_MEDIAN_DEPTH = 100.0  # metres; more than this is millimetres by mistake


@dataclass(frozen=True, eq=False)
class Frame:
    """A colour image with its depth and camera. Arrays of the right type are shared, not copied.

    Attributes:
        rgb: H×W×3 uint8, in RGB order.
        depth: H×W floats, metres along the optical axis, aligned to `rgb`. 0, NaN and infinity mean missing.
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
        cx, cy = checked["K"][:2, 2]
        if not (-width <= cx <= 2 * width and -height <= cy <= 2 * height):
            raise InputError(
                f"the principal point ({cx:g}, {cy:g}) is far outside the {width}×{height} image; "
                "give the camera matrix for this resolution"
            )
        if self.depth is not None:
            checked["depth"] = _checked_depth(self.depth, (height, width))
        if self.distortion is not None:
            checked["distortion"] = _checked_distortion(self.distortion)
        if self.T_world_cam is not None:
            checked["T_world_cam"] = checked_pose(self.T_world_cam, "T_world_cam")
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.rgb.shape[0], self.rgb.shape[1]

    def checked_mask(self, mask: ArrayLike) -> Array:
        """A user's mask, in which nonzero means object, as H×W uint8."""
        mask = np.asarray(mask)
        if mask.shape != self.shape:
            raise InputError(_size_message("mask", mask.shape, self.shape))
        return np.ascontiguousarray(mask if mask.dtype in (np.bool_, np.uint8) else marked(mask)).view(np.uint8)


def marked(values: Array) -> Array:
    """Which of a mask's values are the object: those above 0, or of probabilities the upper half."""
    top = np.nanmax(values, initial=0)
    return values > (top / 2 if values.dtype.kind == "f" and top <= 1 and not (values < 0).any() else 0)


def _size_message(name: str, got: tuple[int, ...], expected: tuple[int, int]) -> str:
    size = f"is {got[1]}×{got[0]}" if len(got) == 2 else f"has shape {got}"
    return (
        f"the {name} {size} but the colour image is {expected[1]}×{expected[0]}; "
        f"give a one-channel {name} aligned to the colour image, at the same size"
    )


def _checked_rgb(value: ArrayLike) -> Array:
    rgb = np.asarray(value)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or rgb.size == 0:
        raise InputError(f"the colour image must be H×W×3 uint8, got shape {rgb.shape} of {rgb.dtype}")
    if max(rgb.shape) > MAX_SIDE:
        raise InputError(f"the image is {rgb.shape[1]}×{rgb.shape[0]}; scale it to at most {MAX_SIDE} pixels a side")
    return np.ascontiguousarray(rgb)


def _checked_depth(value: ArrayLike, shape: tuple[int, int]) -> Array:
    depth = np.asarray(value)
    if depth.shape != shape:
        raise InputError(_size_message("depth image", depth.shape, shape))
    if depth.dtype.kind != "f":
        raise InputError(f"depth must be floats in metres, got {depth.dtype}; divide millimetres by 1000")
    sample = depth[:: max(1, shape[0] // 32), :: max(1, shape[1] // 32)]
    sample = sample[np.isfinite(sample) & (sample > 0)]
    if sample.size and np.median(sample) > _MAX_MEDIAN_DEPTH:
        raise InputError(
            f"depth must be in metres, but its median is {np.median(sample):g}; divide millimetres by 1000"
        )
    return np.ascontiguousarray(depth, dtype=np.float32)


def _checked_distortion(value: ArrayLike) -> Array | None:
    coefficients = np.array(value, dtype=float).ravel()
    if len(coefficients) not in (0, 4, 5, 8, 12, 14) or not np.isfinite(coefficients).all():
        raise InputError(f"distortion must be OpenCV's 4, 5, 8, 12 or 14 finite numbers, got {coefficients.tolist()}")
    return coefficients if coefficients.any() else None
