"""The motions that leave an object looking the same."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from novapose.core.arrays import Array
from novapose.core.transforms import rotation_about, transform


@dataclass(frozen=True, eq=False)
class Symmetry:
    """Transforms S of the object frame for which `T_cam_obj @ S` looks the same as `T_cam_obj`.

    It is false for an object that has none.

    Attributes:
        discrete: N×4×4 transforms, without the identity.
        axes: M×3 unit directions about which any turn is a symmetry. A ball has more than one.
        offsets: M×3, a point on each of those axes.
    """

    discrete: Array = field(default_factory=lambda: np.zeros((0, 4, 4)))
    axes: Array = field(default_factory=lambda: np.zeros((0, 3)))
    offsets: Array = field(default_factory=lambda: np.zeros((0, 3)))

    def __bool__(self) -> bool:
        return len(self.discrete) + len(self.axes) > 0

    def __str__(self) -> str:
        if len(self.axes) > 1:
            return "any rotation"
        if len(self.axes) == 1:
            return "any turn about an axis" + (", and a flip" if len(self.discrete) else "")
        return f"{len(self.discrete) + 1} equal poses" if self else "none"

    @cached_property
    def _with_identity(self) -> Array:
        return np.concatenate([np.eye(4)[None], self.discrete])

    def transforms(self, steps: int = 315) -> Array:
        """All symmetries, the identity first, with each axis sampled at `steps` angles. BOP uses 315."""
        angles = np.arange(steps) * 2 * np.pi / steps
        turns = [
            rotation_about(np.outer(angles, axis), offset) for axis, offset in zip(self.axes, self.offsets, strict=True)
        ]
        if not turns:
            return self._with_identity
        return (np.concatenate(turns)[None] @ self._with_identity[:, None]).reshape(-1, 4, 4)

    def in_frame(self, T_new_old: Array) -> "Symmetry":
        """The same symmetry after the object is moved and evenly scaled."""
        linear = T_new_old[:3, :3]
        return Symmetry(
            T_new_old @ self.discrete @ np.linalg.inv(T_new_old),
            self.axes @ linear.T / np.linalg.norm(linear[:, 0]),
            self.offsets @ linear.T + T_new_old[:3, 3],
        )

    def nearest(self, T_cam_obj: Array, T_cam_wanted: Array) -> Array:
        """Of the poses that look like `T_cam_obj`, the one whose rotation is nearest to the wanted one."""
        if len(self.axes) > 1:
            R, centre = T_cam_wanted[:3, :3], self.offsets[0]
            return transform(R, T_cam_obj[:3, 3] + (T_cam_obj[:3, :3] - R) @ centre)
        poses = T_cam_obj @ self._with_identity
        if len(self.axes) == 1:
            # trace(M·Rot(axis, θ)) = const + cos θ·(trace M − aᵀMa) + sin θ·a·(M₁₂ − M₂₁, M₂₀ − M₀₂, M₀₁ − M₁₀)
            M = T_cam_wanted[:3, :3].T @ poses[:, :3, :3]
            axis = self.axes[0]
            sine = (M - M.transpose(0, 2, 1))[:, [1, 2, 0], [2, 0, 1]] @ axis
            angles = np.arctan2(sine, M.trace(0, 1, 2) - M @ axis @ axis)
            poses = poses @ rotation_about(np.outer(angles, axis), self.offsets[0])
        return poses[np.argmax(np.einsum("nij,ij->n", poses[:, :3, :3], T_cam_wanted[:3, :3]))]
