"""What a depth camera would record of meshes on a table."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.camera import intrinsics
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.orbit import orbit_rotation
from novapose.core.render import render
from novapose.core.transforms import rotation, transform, unit

_LIGHT = unit(np.array([-0.3, -0.6, -0.75]))  # towards it, in the camera's axes
_AMBIENT = 0.55
_DEPTH_NOISE = 0.0015  # metres at 1 m; it grows with the square of the distance
_COLOUR_NOISE = 2.0  # of 255


def camera(shape: tuple[int, int]) -> Array:
    """Intrinsics that show 56° across an image of (height, width)."""
    return intrinsics(0.94 * shape[1], 0.94 * shape[1], (shape[1] - 1) / 2, (shape[0] - 1) / 2)


def viewpoint(azimuth: float, elevation: float, distance: float, target: ArrayLike = (0, 0, 0)) -> Array:
    """`T_cam_world` of an upright camera that looks at a point. Angles are in degrees."""
    R = orbit_rotation(np.radians(elevation), np.radians(azimuth))
    return transform(R, (0, 0, distance) - R @ np.asarray(target, float))


def standing(mesh: Mesh, x: float = 0.0, y: float = 0.0, yaw: float = 0.0) -> Array:
    """`T_world_obj` of a mesh that rests on the table, turned by so many degrees."""
    return transform(rotation((0, 0, np.radians(yaw))), (x, y, -mesh.bounds[0, 2]))


@cache
def table() -> Mesh:
    """Four metres square, in the plane z = 0, with a grain."""
    grain = cv2.resize(np.random.default_rng(0).normal(size=(160, 12)), (512, 512), interpolation=cv2.INTER_CUBIC)
    texture = np.clip(np.array([150, 140, 128]) + 7 * grain[..., None], 0, 255).astype(np.uint8)
    uv = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    corners = np.column_stack([4 * uv - 2, np.zeros(4)])
    return Mesh(corners, np.array([[0, 1, 2], [0, 2, 3]]), None, uv, (texture,), np.zeros(2, int))


def photograph(
    placed: Sequence[tuple[Mesh, Array]], shape: tuple[int, int] = (480, 640), seed: int = 0
) -> tuple[Frame, list[Array]]:
    """A lit, noisy frame of meshes at their `T_cam_obj`, and the mask of what is visible of each."""
    rng = np.random.default_rng(seed)
    K = camera(shape)
    drawn = [render(mesh, T_cam_obj, K, shape) for mesh, T_cam_obj in placed]
    nearest = np.argmin([np.where(part.mask, part.depth, np.inf) for part in drawn], axis=0)
    masks = [part.mask & (nearest == index) for index, part in enumerate(drawn)]
    rgb = np.full((*shape, 3), 60, np.float32)
    depth = np.zeros(shape, np.float32)
    for part, mask in zip(drawn, masks, strict=True):
        face, weights, _ = part.at(np.argwhere(mask)[:, ::-1])
        facing = np.abs(part.mesh.face_normals[face] @ (_LIGHT @ part.T_cam_obj[:3, :3]))
        rgb[mask] = part.mesh.colours_at(face, weights) * (_AMBIENT + (1 - _AMBIENT) * facing)[:, None]
        depth[mask] = part.depth[mask]
    rgb = cv2.GaussianBlur(rgb, (3, 3), 0.6) + rng.standard_normal(rgb.shape, np.float32) * _COLOUR_NOISE
    depth += rng.standard_normal(shape, np.float32) * _DEPTH_NOISE * depth**2
    return Frame(np.clip(rgb, 0, 255).astype(np.uint8), depth, K), masks


def on_table(
    placed: Sequence[tuple[Mesh, Array]], T_cam_world: Array, shape: tuple[int, int] = (480, 640), seed: int = 0
) -> tuple[Frame, list[Array], list[Array]]:
    """`photograph` of meshes at their `T_world_obj` over the table, with each one's `T_cam_obj`."""
    posed = [(mesh, T_cam_world @ T_world_obj) for mesh, T_world_obj in placed]
    frame, masks = photograph([*posed, (table(), T_cam_world)], shape, seed)
    return frame, masks[:-1], [T_cam_obj for _, T_cam_obj in posed]
