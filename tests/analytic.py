"""Inputs for the parts of estimation that are worked out by formula, so that they owe nothing to our renderer."""

import numpy as np

from novapose.core.arrays import F
from novapose.core.crop import CENTRE, CROP
from novapose.core.images import filled
from novapose.core.transforms import invert, looking_along, transform, unit
from novapose.model.keyframes import Keyframe, layered
from novapose.model.surfels import NORMAL, TRUST
from novapose.registration.images import Images
from novapose.registration.samples import WEIGHT, new_buffers

FOCAL = 400.0
ROWS, COLUMNS = np.indices((CROP, CROP)).astype(F)


def images_with(**given):
    """By default everything is in the mask, with no depth, colour or plane."""
    blank = {"depth": 0 * ROWS, "mask_sdf": 0 * ROWS - 5, "colour": np.zeros((CROP, CROP, 4)), "plane": np.zeros(4)}
    blank |= {"floor": np.zeros(4), "focal": FOCAL, "area": 1000, "depth_error": 0.01, "outline_error": 1}
    blank |= {"occluder_gap": 0.03, "guess_error": 0.04}
    return Images(**{name: F(value) for name, value in (blank | given).items()})


def samples_at(pose, u, v, depth, normals):
    """Samples of known surface that this pose puts at these pixels and depths. The normals are in the camera's axes."""
    samples = new_buffers(len(u), 1).surface
    points = np.column_stack([(u - CENTRE) / FOCAL, (v - CENTRE) / FOCAL, np.ones(len(u))]) * depth[:, None]
    samples[:3] = ((points - pose[:, 3]) @ pose[:, :3]).T
    samples[NORMAL : NORMAL + 3] = (unit(normals) @ pose[:, :3]).T
    samples[TRUST] = samples[WEIGHT] = 1
    return samples


def ellipsoid_view(radii, direction, rgb=(200, 80, 60), distance=0.5):
    """The keyframe of an ellipsoid at the origin, by intersecting each pixel's ray with it."""
    T_key_obj = transform(looking_along(unit(np.array(direction, float))), (0, 0, distance))
    sights = np.dstack([(COLUMNS - CENTRE) / FOCAL, (ROWS - CENTRE) / FOCAL, np.ones((CROP, CROP))])
    along, eye = sights @ T_key_obj[:3, :3] / radii, invert(T_key_obj)[:3, 3] / radii
    a, b, c = (along**2).sum(axis=2), along @ eye, eye @ eye - 1
    mask = b * b > a * c
    front = filled((-b - np.sqrt(np.maximum(b * b - a * c, 0))) / a, mask)
    maps = layered(front, front + 0.1 * min(radii), mask, mask, np.ones((CROP, CROP)), FOCAL)
    return Keyframe(T_key_obj, FOCAL, maps, np.full((CROP, CROP, 3), rgb, np.uint8))
