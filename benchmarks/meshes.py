"""Aligning and scoring meshes."""

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.common import DATA, Rows, data, share, timed
from novapose.app.jobs.dataset_models import meshes_in
from novapose.app.jobs.evaluate_mesh import evaluate_mesh
from novapose.core.measures import surface_samples
from novapose.core.mesh import Mesh
from novapose.core.transforms import apply, scaling, transform
from novapose.evaluation.align import align
from novapose.evaluation.mesh_metrics import nearest_gaps
from novapose.io.formats.meshes import read_mesh


def _trial(truth: Mesh, method: str, rng: np.random.Generator) -> tuple[float, float]:
    """The mean surface distance after alignment, in diameters, and the time."""
    T = scaling(10 ** rng.uniform(-3, 3)) @ transform(Rotation.random(rng=rng).as_matrix(), rng.normal(size=3))
    alignment, seconds = timed(align, truth.transformed(T), truth, method)
    points = surface_samples(truth, 200_000, rng).points
    return nearest_gaps(apply(alignment.T_truth_mesh @ T, points[::100]), points)[0].mean() / truth.diameter, seconds


def rows() -> Rows:
    truths = {number: info.metric_mesh() for number, info in data("clutter").objects.items()}
    align(truths[1], truths[1])
    for method, repeats in (("multistart", 10), ("fpfh", 1)):
        rng = np.random.default_rng(0)
        gaps, seconds = np.transpose([_trial(truth, method, rng) for truth in truths.values() for _ in range(repeats)])
        result = f"within 0.5% of the diameter: {share(gaps <= 0.005)}"
        yield {"work": f"align, {method}", "result": result, "median s": round(np.median(seconds), 2)}
    for number, path in meshes_in(DATA / "clutter" / "generated", data("clutter")).items():
        evaluation, seconds = timed(evaluate_mesh, read_mesh(path), truths[number])
        result = f"Chamfer {evaluation.scores.chamfer:.5f}, IoU {evaluation.scores.iou:.2f}"
        yield {"work": f"eval mesh, generated {number}", "result": result, "median s": round(seconds, 2)}
