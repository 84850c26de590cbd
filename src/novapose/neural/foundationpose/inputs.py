"""What FoundationPose's networks are shown. Poses here are of the mesh centred on its box."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import project, rays
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.render import render

SIDE = 160
_WINDOW = [(du, dv) for du in range(-2, 3) for dv in range(-2, 3)]
_GREY = 128.0


def _shifted(image: Array) -> list[Array]:
    """Each pixel's 5×5 neighbours; NaN beyond the border."""
    padded = np.pad(image, 2, constant_values=np.nan)
    height, width = image.shape
    return [padded[2 + dv : 2 + dv + height, 2 + du : 2 + du + width] for du, dv in _WINDOW]


def filtered_depth(depth: Array) -> Array:
    """Eroded where nearly all neighbours differ, then smoothed over those within a centimetre of their mean."""
    depth = np.where((depth >= 0.001) & (depth < 100), depth, 0).astype(np.float32)
    around = _shifted(depth)
    inside = sum(np.isfinite(other).astype(np.uint8) for other in around)
    good = sum(((other > 0) & (np.abs(other - depth) <= 0.001)).astype(np.uint8) for other in around)
    around = [np.nan_to_num(other) for other in _shifted(np.where(5 * good < inside, 0, depth))]
    mean = sum(around) / np.maximum(sum((other > 0).astype(np.float32) for other in around), 1)
    total, weights = np.zeros_like(depth), np.zeros_like(depth)
    for (du, dv), other in zip(_WINDOW, around, strict=True):
        weight = ((other > 0) & (np.abs(other - mean) < 0.01)) * np.float32(np.exp(-(du * du + dv * dv) / 8))
        total, weights = total + weight * other, weights + weight
    return total / np.maximum(weights, 1e-12)


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame with depth and no distortion, and the centred mesh to find in it."""

    frame: Frame
    mesh: Mesh

    @cached_property
    def depth(self) -> Array:
        assert self.frame.depth is not None
        return filtered_depth(self.frame.depth)

    def pair(self, pose: Array, crop_ratio: float, nearest: float) -> tuple[Array, Array]:
        """The rendered and the observed crop, each SIDE×SIDE×6. Points nearer than `nearest` count as missing."""
        K = self.frame.K
        t = pose[:3, 3]
        radius = self.mesh.diameter / 2
        ahead = np.append(t[:2], max(t[2], 1e-3))
        reach = max(K[0, 0], K[1, 1]) * radius * crop_ratio / ahead[2]
        low = np.rint(project(ahead, K) - reach)
        size = np.maximum(np.rint(project(ahead, K) + reach) - low, 1)

        def normalised(colours: Array, points: Array) -> Array:
            offsets = (points - t) / radius * (points[..., 2:] >= nearest)
            return np.dstack([colours, offsets * (np.abs(offsets) < 2)]).astype(np.float32)

        return normalised(*self._rendered(pose, low, size)), normalised(*self._observed(low, size))

    def _observed(self, low: Array, size: Array) -> tuple[Array, Array]:
        # The networks were trained on crops with this sub-pixel stretch.
        sides = np.array(self.frame.shape[::-1])
        along = (low + np.arange(SIDE)[:, None] * size / SIDE) * sides / (sides - 1) - 0.5
        sources = np.dstack(np.meshgrid(*along.T)).clip(-3e4, 3e4).astype(np.float32)
        nearest = np.rint(sources)
        colours = cv2.remap(self.frame.rgb, sources, None, cv2.INTER_LINEAR) / 255
        depth = cv2.remap(self.depth, nearest, None, cv2.INTER_NEAREST)
        return colours, rays(nearest.reshape(-1, 2), self.frame.K).reshape(SIDE, SIDE, 3) * depth[..., None]

    def _rendered(self, pose: Array, low: Array, size: Array) -> tuple[Array, Array]:
        mesh = self.mesh
        step = (SIDE - 1) * size / SIDE**2  # column j is the ray through low + (j + ½)·step
        K = np.vstack([np.column_stack([np.diag(1 / step), -low / step - 0.5]), (0, 0, 1)]) @ self.frame.K
        drawn = render(mesh, pose, K, (SIDE, SIDE))
        colours = np.zeros((SIDE, SIDE, 3))
        points = np.zeros((SIDE, SIDE, 3))
        if drawn.mask.any():
            face, weights, points[drawn.mask] = drawn.at(np.argwhere(drawn.mask)[:, ::-1])
            albedo = _GREY if mesh.colours is None and not mesh.textures else mesh.colours_at(face, weights)
            facing = mesh.interpolate(np.clip(-mesh.vertex_normals @ pose[2, :3], 0, 1), face, weights)
            colours[drawn.mask] = np.minimum(albedo / 255 * (0.8 + 0.5 * facing[:, None]), 1)
        return colours, points
