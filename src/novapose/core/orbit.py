"""Upright cameras that look at the origin, with z up. Angles are in radians.

Azimuth 0 is on +x and grows counter-clockwise from above; elevation is positive above the object.
"""

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array


def orbit_rotation(elevation: ArrayLike, azimuth: ArrayLike) -> Array:
    """`R_cam_world`, in OpenCV's axes."""
    e, a = np.broadcast_arrays(elevation, azimuth)
    right = np.stack([-np.sin(a), np.cos(a), np.zeros(a.shape)], axis=-1)
    ahead = -np.stack([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)], axis=-1)
    return np.stack([right, np.cross(ahead, right), ahead], axis=-2)


def orbit_angles(R_cam_world: Array) -> tuple[float, float]:
    """The elevation and the azimuth from which a camera looks."""
    x, y, z = -R_cam_world[2]
    return float(np.arcsin(np.clip(z, -1, 1))), float(np.arctan2(y, x))
