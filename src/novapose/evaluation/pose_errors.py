"""The error of one pose against another. Lengths are in metres; docs/evaluation.md has the definitions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import project, rays
from novapose.core.jit import kernel
from novapose.core.mesh import Mesh
from novapose.core.render import render
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import apply

STEPS = np.arange(1, 11) * 0.05  # BOP's thresholds, and VSD's tolerances, as shares of the diameter
_VISIBILITY = 0.015  # metres by which a surface may lie behind the measured one and count as visible
_REFERENCE_WIDTH = 640  # pixels
_FEW = 400  # vertices, where ADD-S is for information only


def rotation_error(T_estimate: Array, T_truth: Array) -> float:
    """In degrees."""
    trace = np.trace(T_estimate[:3, :3] @ np.linalg.inv(T_truth[:3, :3]))
    return math.degrees(math.acos(min(max((trace - 1) / 2, -1), 1)))


def translation_error(T_estimate: Array, T_truth: Array) -> float:
    return float(np.linalg.norm(T_estimate[:3, 3] - T_truth[:3, 3]))


def frobenius_error(T_estimate: Array, T_truth: Array) -> float:
    return float(np.linalg.norm(T_estimate - T_truth))


@kernel
def _least_greatest_gap(points: Array, estimate: Array, truths: Array, projected: bool) -> float:
    """Over 3×4 `truths`, the least of the greatest distance between a point's two images."""
    least = math.inf
    for truth in truths:
        greatest = 0.0
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            a = b = 1.0
            if projected:
                a = 1 / (estimate[2, 0] * x + estimate[2, 1] * y + estimate[2, 2] * z + estimate[2, 3])
                b = 1 / (truth[2, 0] * x + truth[2, 1] * y + truth[2, 2] * z + truth[2, 3])
            square = 0.0
            for k in range(3):
                first = estimate[k, 0] * x + estimate[k, 1] * y + estimate[k, 2] * z + estimate[k, 3]
                square += (a * first - b * (truth[k, 0] * x + truth[k, 1] * y + truth[k, 2] * z + truth[k, 3])) ** 2
            greatest = max(greatest, square)
            if greatest >= least:
                break
        least = min(least, greatest)
    return math.sqrt(least)


@dataclass(frozen=True, eq=False)
class ObjectMetrics:
    """An object's mesh, for measuring errors on.

    Attributes:
        by_adds: whether recall and AUC take ADD-S in place of ADD.
    """

    mesh: Mesh
    diameter: float
    symmetry: Symmetry
    by_adds: bool = False

    @cached_property
    def _symmetries(self) -> Array:
        return self.symmetry.transforms()

    @cached_property
    def _columns(self) -> Array:
        return np.vstack([self.mesh.vertices.T, np.ones(len(self.mesh.vertices))])

    @cached_property
    def _shuffled(self) -> Array:
        return np.random.default_rng(0).permutation(self.mesh.vertices)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.mesh.vertices, leafsize=32, compact_nodes=False)

    def add(self, T_estimate: Array, T_truth: Array) -> float:
        gaps = (T_estimate - T_truth)[:3] @ self._columns
        return float(np.sqrt(np.einsum("ij,ij->j", gaps, gaps)).mean())

    def adds(self, T_estimate: Array, T_truth: Array) -> float:
        points = self.mesh.vertices if self.by_adds else self._shuffled[:_FEW]
        moved = apply(np.linalg.inv(T_estimate) @ T_truth, points)
        return float(self._tree.query(moved, workers=-1 if len(points) > 2 * _FEW else 1)[0].mean())

    def mssd(self, T_estimate: Array, T_truth: Array) -> float:
        truths = np.ascontiguousarray((T_truth @ self._symmetries)[:, :3])
        return _least_greatest_gap(self._shuffled, np.ascontiguousarray(T_estimate[:3]), truths, False)

    def mspd(self, T_estimate: Array, T_truth: Array, K: Array, width: int) -> float:
        """In pixels of an image 640 wide."""
        truths = K @ (T_truth @ self._symmetries)[:, :3]
        return _least_greatest_gap(self._shuffled, K @ T_estimate[:3], truths, True) * _REFERENCE_WIDTH / width

    def vsd(self, T_estimate: Array, T_truth: Array, K: Array, depth: Array) -> Array:
        """One error for each tolerance in STEPS."""
        points = np.concatenate([apply(T, self.mesh.vertices) for T in (T_estimate, T_truth)])
        low = np.zeros(2, int)
        high = np.array(depth.shape[::-1])
        if points[:, 2].min() > 0:  # only the window that holds both is drawn
            pixels = project(points, K)
            low, high = (np.clip(end, low, high).astype(int) for end in (pixels.min(axis=0), pixels.max(axis=0) + 2))
        measured = depth[low[1] : high[1], low[0] : high[0]]
        K = K - np.outer([*low, 0], (0, 0, 1))
        if measured.size == 0:
            return np.ones(len(STEPS))
        estimated, true = (render(self.mesh, T, K, measured.shape).depth for T in (T_estimate, T_truth))
        drawn = (estimated > 0) | (true > 0)
        lengths = np.linalg.norm(rays(np.argwhere(drawn)[:, ::-1], K), axis=1)
        measured, estimated, true = (image[drawn] * lengths for image in (measured, estimated, true))
        missing = ~((measured > 0) & (measured < np.inf))
        truly_visible = (true > 0) & ((true - measured <= _VISIBILITY) | missing)
        visible = (estimated > 0) & ((estimated - measured <= _VISIBILITY) | missing | truly_visible)
        union = np.count_nonzero(visible | truly_visible)
        gaps = np.abs(estimated - true)[visible & truly_visible] / self.diameter
        return 1 - (gaps < STEPS[:, None]).sum(axis=1) / max(union, 1)
