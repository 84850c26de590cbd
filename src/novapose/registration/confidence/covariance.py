"""The covariance of a pose: the solver's, and the errors that it cannot see, each scaled by how well the pose fits.

Errors here are a shift of the model's centre in diameters, then a rotation vector, in the axes of the crop, whose z
is the line of sight.
"""

import math

import numpy as np

from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import POINT_SPREAD
from novapose.core.thresholds import SENSOR
from novapose.core.transforms import cross_matrix
from novapose.model.prepared import PreparedModel
from novapose.registration.confidence.coefficients import coefficients
from novapose.registration.confidence.features import INDEX

_FREE_RADIANS, _FREE_LENGTH = np.pi / np.sqrt(3), 1.0  # standard deviations of what the data leaves open
_FREE = np.diag([_FREE_RADIANS**-2] * 3 + [_FREE_LENGTH**-2] * 3)
_PINNED = 1e8  # the information that holds still a rotation about an axis of symmetry
_SHIFTS = np.array([np.diag(d) for d in ([1, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1])], float)
_POINT_WEIGHTS = np.array([1, 1, 1, *[2 * POINT_SPREAD**2] * 3])
# Features whose logs, after adding so much, scale the parts.
_LOGGED = {"gap_spread": 0.003, "outline_gap": 0.1, "noise": 0.002, "depth_miss": 0.02}
_PLAIN = ("resolution", "guessed", "incomplete", "hidden", "own_mask", "outline_fit", "depth_fit", "followed")
_LOGGED_AT, _FLOORS = [INDEX[name] for name in _LOGGED], np.array(list(_LOGGED.values()))
_PLAIN_AT = [INDEX[name] for name in _PLAIN]


def _free_rotations(model: PreparedModel) -> list[Array]:
    """The steps (ω, v) that rotate the model about its axes of symmetry."""
    pairs = zip(model.symmetry.axes, model.symmetry.offsets, strict=True)
    return [np.concatenate([axis, np.cross(offset, axis)]) for axis, offset in pairs]


def _of_steps(pose: Array) -> Array:
    """The matrix from the solver's step (ω, v), in the unit frame, to an error."""
    J = np.zeros((6, 6))
    J[:3, 3:] = J[3:, :3] = pose[:, :3]
    return J


def covariance_parts(model: PreparedModel, pose: Array, upper: Array, features: Array) -> Array:
    """4×6×6, from the upper triangle of JᵀJ.

    The parts are the solver's own covariance, a shift of the image by a pixel, a bias in distance by its whole
    length, and a rotation by a radian.
    """
    information = upper + np.triu(upper, 1).T + _FREE
    for spin in _free_rotations(model):
        information += _PINNED * np.outer(spin, spin)
    J = _of_steps(pose)
    sizes = np.exp([-2 * features[INDEX["resolution"]], 2 * features[INDEX["distance"]], 0])
    return np.concatenate([(J @ np.linalg.solve(information, J.T))[None], _SHIFTS * sizes[:, None, None]])


def variance_inputs(features: Array) -> Array:
    """What the log of each part's factor is linear in. Leading axes broadcast."""
    depth = np.minimum(features[..., INDEX["depth_share"], None] / SENSOR.enough_depth, 1)
    logs = np.log(features[..., _LOGGED_AT] + _FLOORS)
    return np.concatenate(
        [np.ones_like(depth), depth, depth * logs, (1 - depth) * logs[..., 1:2], features[..., _PLAIN_AT]], -1
    )


def error_covariance(parts: Array, features: Array) -> Array:
    return np.einsum("p,pij->ij", np.exp(coefficients().variances @ variance_inputs(features)), parts)


def spread(covariance: Array) -> float:
    """The root mean square of how far the model's points may be off, in diameters."""
    return math.sqrt(covariance.diagonal() @ _POINT_WEIGHTS)


def in_camera(model: PreparedModel, covariance: Array, pose: Array, R_crop_cam: Array, T_cam_obj: Array) -> Array:
    """For the origin of `T_cam_obj`, in metres and the camera's axes, and wide about each axis of symmetry."""
    for spin in _free_rotations(model):
        error = _of_steps(pose) @ spin * _FREE_RADIANS
        covariance = covariance + np.outer(error, error)
    J = np.zeros((6, 6))
    J[:3, :3] = R_crop_cam.T * model.diameter
    J[3:, 3:] = R_crop_cam.T
    J[:3, 3:] = cross_matrix(T_cam_obj[:3, :3] @ model.centre) @ R_crop_cam.T
    moved = J @ covariance @ J.T
    return (moved + moved.T) / 2
