"""Operations on images of any content."""

import cv2
import numpy as np

from novapose.core.arrays import Array, F, Vector
from novapose.core.jit import helper

_EDGE_BLUR = 0.55  # pixels; smooths the stairs of a distance transform, so that its gradient is usable
_FULL_SUPPORT = 1 / 8  # with this share of known pixels around it, a pixel takes nothing from the coarser level


def edge_distance(mask: Array) -> Array:
    """The signed distance in pixels to a boolean mask's edge, negative within it."""
    within = mask.view(np.uint8)
    farthest = max(mask.shape)
    inward, outward = (cv2.distanceTransform(image, cv2.DIST_L2, 3) for image in (within, 1 - within))
    # Distances run between pixel centres; the edge is half a pixel short of the nearest one.
    return cv2.GaussianBlur(np.clip(outward - inward, -farthest, farthest) + (within - F(0.5)), (3, 3), _EDGE_BLUR)


def filled(values: Array, known: Array) -> Array:
    """A float32 image, carried on smoothly from its known pixels to all others, by push-pull (Gortler et al. 1996)."""
    levels = [(np.where(known, values, 0).astype(F), known.astype(F))]
    while min(levels[-1][0].shape) > 1:
        levels.append((cv2.pyrDown(levels[-1][0]), cv2.pyrDown(levels[-1][1])))
    result = levels[-1][0] / np.maximum(levels[-1][1], F(1e-12))
    for sums, weights in levels[-2::-1]:
        share = np.minimum(weights / _FULL_SUPPORT, 1)
        coarse = cv2.resize(result, sums.shape[::-1], interpolation=cv2.INTER_LINEAR)
        result = share * sums / np.maximum(weights, F(1e-12)) + (1 - share) * coarse
    return result


def gradients(image: Array, size: int = 3, scale: float = 1.0) -> tuple[Array, Array]:
    """Sobel's float32 derivatives along u and along v."""
    image = np.ascontiguousarray(image, F)
    along_u = cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=size, scale=scale)
    along_v = cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=size, scale=scale)
    return along_u, along_v


def square(radius: int) -> Array:
    """The structuring element that reaches so many pixels from its middle."""
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)


@helper
def bilinear(image: Array, u: float, v: float) -> Vector:
    """The value at a position, and its slopes along u and v."""
    left, top = np.uint32(np.int32(u)), np.uint32(np.int32(v))
    right, bottom = np.uint32(left + 1), np.uint32(top + 1)
    du, dv = u - F(left), v - F(top)
    upper_slope, lower_slope = image[top, right] - image[top, left], image[bottom, right] - image[bottom, left]
    upper, lower = image[top, left] + du * upper_slope, image[bottom, left] + du * lower_slope
    return upper + dv * (lower - upper), upper_slope + dv * (lower_slope - upper_slope), lower - upper
