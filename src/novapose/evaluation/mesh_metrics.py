"""The thesis's six measures of a mesh against the true one. Lengths are divided by the true box's diagonal."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from novapose.core.arrays import Array
from novapose.core.measures import Samples, diagonal, surface_samples
from novapose.core.mesh import Mesh
from novapose.core.threads import thread_count
from novapose.evaluation.voxels import voxel_iou

POINTS, EMD_POINTS, LOCAL_POINTS = 30_000, 2_000, 5_000
_NEIGHBOURS = 30
LEVELS = ("excellent", "good", "warning", "bad", "critical")
# The least or the most that each of the first four levels allows.
THRESHOLDS = {
    "chamfer": (0.02, 0.05, 0.10, 0.20),
    "emd": (0.01, 0.05, 0.10, 0.20),
    "hausdorff": (0.01, 0.05, 0.10, 0.20),
    "normal_consistency": (0.95, 0.85, 0.70, 0.50),
    "curvature_error": (0.005, 0.010, 0.020, 0.040),
    "iou": (0.90, 0.75, 0.50, 0.30),
}


class MeshScores(NamedTuple):
    chamfer: float
    emd: float
    hausdorff: float
    normal_consistency: float
    curvature_error: float
    iou: float

    def ratings(self) -> dict[str, str]:
        return {name: rating(name, value) for name, value in self._asdict().items()}


def _badness(metric: str, value: float) -> float:
    return value if THRESHOLDS[metric][0] < THRESHOLDS[metric][1] else -value


def rating(metric: str, value: float) -> str:
    return LEVELS[sum(_badness(metric, value) > _badness(metric, limit) for limit in THRESHOLDS[metric])]


def votes(scores: dict[str, MeshScores]) -> Counter[str]:
    """For each mesh, the metrics on which it is best. Those that tie all get the vote."""
    won: Counter[str] = Counter(dict.fromkeys(scores, 0))
    for metric in THRESHOLDS:
        badness = {name: _badness(metric, getattr(entry, metric)) for name, entry in scores.items()}
        won.update(name for name, value in badness.items() if value == min(badness.values()))
    return won


def nearest_gaps(points: Array, others: Array) -> tuple[Array, Array]:
    """For each point, the distance to the nearest of the others, and its index."""
    return KDTree(others, leafsize=32, compact_nodes=False).query(points)


def earth_movers(a: Array, b: Array) -> float:
    costs = cdist(a, b)
    # Taking a constant from a row or a column changes no assignment, and shortens the search for the best.
    reduced = costs - costs.min(axis=1, keepdims=True)
    return float(costs[linear_sum_assignment(reduced - reduced.min(axis=0))].mean())


def surface_variation(points: Array) -> Array:
    """The least eigenvalue over the sum of all three, for the covariance of each point's neighbours."""
    around = points[KDTree(points).query(points, _NEIGHBOURS)[1]]
    around -= around.mean(axis=1, keepdims=True)
    spread = np.linalg.eigvalsh(around.transpose(0, 2, 1) @ around)
    return spread[:, 0] / np.maximum(spread.sum(axis=1), 1e-300)


def score_mesh(mesh: Mesh, truth: Mesh, seed: int = 0) -> MeshScores:
    """Of two meshes that are already in one frame."""
    rng = np.random.default_rng(seed)
    size = diagonal(truth)

    def both(count: int) -> list[Samples]:
        return [surface_samples(part, count, rng) for part in (mesh, truth)]

    dense = [s.points for s in both(POINTS)]
    sparse = [s.points for s in both(EMD_POINTS)]
    own, true = both(LOCAL_POINTS)
    with ThreadPoolExecutor(thread_count()) as pool:
        emd, iou = pool.submit(earth_movers, *sparse), pool.submit(voxel_iou, mesh, truth)
        gaps = [gap / size for gap, _ in pool.map(nearest_gaps, dense, dense[::-1])]
        own_variation, true_variation = pool.map(surface_variation, (own.points, true.points))
        nearest = nearest_gaps(true.points, own.points)[1]
        return MeshScores(
            float(sum(np.mean(gap**2) for gap in gaps)),
            emd.result() / size,
            float(max(gap.max() for gap in gaps)),
            float(np.abs(np.einsum("ij,ij->i", true.normals, own.normals[nearest])).mean()),
            float(np.abs(true_variation - own_variation[nearest]).mean()),
            iou.result(),
        )
