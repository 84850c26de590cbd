"""The random views of score distillation."""

from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array
from novapose.core.orbit import orbit_rotation
from novapose.core.transforms import transform, unit
from novapose.neural.distillation.recipe import Cameras

VIEW_WORDS = ("side", "front", "back", "overhead")


class Views(NamedTuple):
    orbits: Array  # B×3: elevation, azimuth and distance
    T_world_cam: Array
    focals: Array  # in half widths of the image


def views_at(orbits: Array, focals: Array) -> Views:
    R = orbit_rotation(orbits[:, 0], orbits[:, 1])
    return Views(orbits, transform(R.transpose(0, 2, 1), -R[:, 2] * orbits[:, 2:]), focals)


def random_views(cameras: Cameras, count: int, rng: np.random.Generator, *, sides: bool = True) -> Views:
    """Without `sides`, only from the front and the back."""
    limits = np.radians(cameras.elevation)
    by_angle, by_area = rng.uniform(limits[0], limits[1], count), np.arcsin(rng.uniform(*np.sin(limits), count))  # type: ignore[call-overload]
    azimuths = (np.arange(count) + rng.random(count)) / count * 2 * np.pi - np.pi
    if not sides:
        azimuths = (azimuths + np.round(azimuths / np.pi) * np.pi) / 2
    orbits = np.column_stack(
        [by_angle if rng.random() < 0.5 else by_area, azimuths, rng.uniform(*cameras.distance, count)]
    )
    views = views_at(orbits, 1 / np.tan(np.radians(rng.uniform(*cameras.fov, count)) / 2))
    if not cameras.jitter:
        return views
    eyes = views.T_world_cam[:, :3, 3] + rng.uniform(-0.1, 0.1, (count, 3))
    ahead = unit(rng.normal(0, 0.2, (count, 3)) - eyes)
    right = unit(np.cross(ahead, rng.normal(0, 0.02, (count, 3)) + np.array([0, 0, 1])))
    return views._replace(T_world_cam=transform(np.stack([right, np.cross(ahead, right), ahead], axis=-1), eyes))


def view_word(elevation: float, azimuth: float) -> str:
    """For an azimuth within ±π."""
    if elevation > np.radians(60):
        return "overhead"
    return "front" if abs(azimuth) < np.pi / 4 else "back" if abs(azimuth) > 3 * np.pi / 4 else "side"
