"""Pictures of a mesh against the true one: each stage of their alignment, and maps of the error."""

import numpy as np

from novapose.app.report.charts import heat
from novapose.app.report.page import Picture
from novapose.app.report.portrait import portrait, tinted, together
from novapose.core.measures import diagonal, surface_samples
from novapose.core.mesh import Mesh
from novapose.core.remesh import with_at_least
from novapose.evaluation.align import Alignment
from novapose.evaluation.mesh_metrics import POINTS, nearest_gaps
from novapose.io.formats.images import picture_bytes

_STAGES = {
    "input": "As given",
    "centroid": "Centroids together",
    "scale": "Scaled",
    "global": "After global registration",
    "icp": "After ICP",
}
_WORST = 0.05  # of the true box's diagonal


def stage_pictures(mesh: Mesh, truth: Mesh, alignment: Alignment) -> list[Picture]:
    return [
        Picture(_STAGES[name], picture_bytes(together(truth, mesh.transformed(T), views=1), ".jpg"))
        for name, T in alignment.stages.items()
    ]


def _error_map(mesh: Mesh, other: Mesh, worst: float) -> Mesh:
    mesh = with_at_least(Mesh(mesh.vertices, mesh.faces), 10_000)
    gaps = nearest_gaps(mesh.vertices, surface_samples(other, POINTS, np.random.default_rng(0)).points)[0]
    return tinted(mesh, heat(gaps / worst))


def error_pictures(aligned: Mesh, truth: Mesh, side: int = 200, views: int = 4) -> list[Picture]:
    worst = _WORST * diagonal(truth)
    maps = [portrait(_error_map(a, b, worst), side, views) for a, b in ((aligned, truth), (truth, aligned))]
    caption = (
        "Top: the truth in green and the mesh in red. Middle: the mesh, by its distance to the truth. "
        f"Bottom: the truth, by its distance to the mesh. Blue is 0, and red {_WORST:.0%} of the diagonal."
    )
    return [Picture(caption, picture_bytes(np.vstack([together(truth, aligned, side, views), *maps]), ".jpg"))]
