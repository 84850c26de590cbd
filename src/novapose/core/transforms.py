"""Rigid transforms as 4×4 matrices. `T_a_b` maps points of frame b to frame a."""

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.errors import InputError

# Annotated rotations are often a few thousandths from orthonormal.
_ORTHONORMAL_TOLERANCE = 0.02


def transform(R: ArrayLike | None = None, t: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
    """The 4×4 matrices of x → R·x + t. Leading axes broadcast."""
    R = np.eye(3) if R is None else np.asarray(R)
    t = np.asarray(t)
    T = np.zeros((*np.broadcast_shapes(R.shape[:-2], t.shape[:-1]), 4, 4))
    T[..., :3, :3] = R
    T[..., :3, 3] = t
    T[..., 3, 3] = 1.0
    return T


def scaling(factor: ArrayLike) -> Array:
    """The 4×4 matrix that scales by one factor, or by one per axis."""
    return transform(np.eye(3) * np.asarray(factor))


def invert(T_a_b: Array) -> Array:
    """`T_b_a` of a rigid transform."""
    R_b_a = np.swapaxes(T_a_b[..., :3, :3], -1, -2)
    return transform(R_b_a, -(R_b_a @ T_a_b[..., :3, 3:])[..., 0])


def apply(T_a_b: Array, points_b: Array) -> Array:
    """N×3 points of frame b, in frame a."""
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def unit(vectors: Array) -> Array:
    """Vectors scaled to length 1 along the last axis. Zero stays zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None], 1e-30)


def rotation(vectors: ArrayLike) -> Array:
    """Rotation matrices of rotation vectors (axis × angle in radians), by Rodrigues' formula."""
    vectors = np.asarray(vectors, dtype=float)
    angle = np.linalg.norm(vectors, axis=-1)[..., None, None]
    W = cross_matrix(unit(vectors))
    return np.eye(3) + np.sin(angle) * W + (1 - np.cos(angle)) * W @ W


def rotation_about(vectors: ArrayLike, point: Array) -> Array:
    """The 4×4 rotations by these rotation vectors that leave a point where it is."""
    R = rotation(vectors)
    return transform(R, point - R @ point)


def rolls_about_z(count: int, span: float = 2 * np.pi) -> Array:
    """count×3×3 rotations about z, in equal steps from 0 to just short of `span` radians."""
    return rotation(np.outer(np.arange(count) * span / count, (0, 0, 1)))


def cross_matrix(vectors: Array) -> Array:
    """The matrices W with W·x = vector × x."""
    W = np.zeros((*vectors.shape, 3))
    W[..., [2, 0, 1], [1, 2, 0]] = vectors
    W[..., [1, 2, 0], [2, 0, 1]] = -vectors
    return W


def rotation_angle(R_a: Array, R_b: Array) -> Array:
    """The angle in radians between rotations, given as 3×3 or 4×4. Leading axes broadcast."""
    trace = np.einsum("...ij,...ij", R_a[..., :3, :3], R_b[..., :3, :3])
    return np.arccos(np.clip((trace - 1) / 2, -1, 1))


def nearest_rotation(matrix: Array) -> Array:
    U, _, Vt = np.linalg.svd(matrix)
    if np.linalg.det(U @ Vt) < 0:
        U[:, 2] *= -1
    return U @ Vt


def looking_along(directions: Array) -> Array:
    """`R_cam_obj` of cameras that look along the unit directions, with the object's z up in the image."""
    up = np.where(np.abs(directions[..., 2:]) < 0.999, [0.0, 0.0, 1.0], [0.0, 1.0, 0.0])
    right = unit(np.cross(directions, up))
    return np.stack([right, np.cross(directions, right), directions], axis=-2)


def sphere_directions(count: int) -> Array:
    """Unit vectors spread evenly over the sphere, on a Fibonacci spiral."""
    index = np.arange(count) + 0.5
    z = 1 - 2 * index / count
    azimuth = np.pi * (1 + np.sqrt(5)) * index
    radius = np.sqrt(1 - z * z)
    return np.stack([radius * np.cos(azimuth), radius * np.sin(azimuth), z], axis=1)


def rotation_grid(viewpoints: int, rolls: int) -> Array:
    """viewpoints×rolls×3×3 rotations that cover all orientations: each viewpoint, turned about the optical axis."""
    return rolls_about_z(rolls)[None] @ looking_along(sphere_directions(viewpoints))[:, None]


def checked_pose(value: ArrayLike, name: str) -> Array:
    """A user's 4×4 rigid transform, with its rotation made exactly orthonormal."""
    T = np.asarray(value, dtype=float)
    if T.shape != (4, 4) or not np.isfinite(T).all():
        raise InputError(f"{name} must be a 4×4 matrix of finite numbers, got shape {T.shape}")
    R = nearest_rotation(T[:3, :3])
    if np.abs(R - T[:3, :3]).max() > _ORTHONORMAL_TOLERANCE or np.abs(T[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError(f"{name} must be rigid: a rotation with no scale or mirror, and a last row of 0 0 0 1")
    return transform(R, T[:3, 3])


def as_stored(T: Array, name: str) -> Array:
    """A pose from a file, checked but kept as it is: published scores are of the stored numbers."""
    checked_pose(T, name)
    return T
