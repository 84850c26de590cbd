"""Silhouette inflation: the round solid that an outline suggests."""

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import CROP
from novapose.core.images import square
from novapose.reconstruction.thresholds import INFLATION


def ball_heights(outside: Array, front: Array | None = None) -> tuple[Array, Array]:
    """Fill a silhouette with balls on its medial axis, each as large as fits. `outside` is its `edge_distance`.

    Returns how far the balls reach from their middle plane, and from depth 0 when each touches `front` from behind.
    All lengths are in pixels.
    """
    ridge = (outside < 0) & (outside <= cv2.erode(outside, square(1)) + INFLATION.ridge_slack)
    rows, columns = (index[:: 1 + np.count_nonzero(ridge) // INFLATION.most_balls] for index in np.nonzero(ridge))
    radii = 0.5 - outside[rows, columns]
    pixels = np.arange(CROP, dtype=F)
    heights, backs = np.zeros((CROP, CROP), F), np.zeros((CROP, CROP), F)
    for row, column, radius in zip(rows, columns, radii, strict=True):
        window = tuple(slice(max(int(at - radius), 0), int(at + radius) + 2) for at in (row, column))
        squares = radius**2 - (pixels[window[0], None] - row) ** 2 - (pixels[window[1]] - column) ** 2
        reach = np.sqrt(np.maximum(squares, 0))
        np.maximum(heights[window], reach, out=heights[window], casting="unsafe")
        if front is not None:
            back = (front[row, column] + radius + reach) * (squares > 0)
            np.maximum(backs[window], back, out=backs[window], casting="unsafe")
    return heights, backs
