"""Scoring a mesh against the true one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from novapose.core.mesh import Mesh
from novapose.evaluation.align import Alignment, Method, align
from novapose.evaluation.mesh_metrics import MeshScores, score_mesh
from novapose.io.outputs.folder import Outputs
from novapose.io.text import table_text


@dataclass(frozen=True, eq=False)
class MeshEvaluation:
    mesh: Mesh
    truth: Mesh
    alignment: Alignment | None
    scores: MeshScores

    @property
    def aligned(self) -> Mesh:
        return self.mesh if self.alignment is None else self.mesh.transformed(self.alignment.T_truth_mesh)

    @property
    def summary(self) -> dict[str, Any]:
        moved = {"T_truth_mesh": np.eye(4).tolist()} if self.alignment is None else self.alignment.summary()
        return self.scores._asdict() | {"ratings": self.scores.ratings()} | moved

    @property
    def rows(self) -> list[dict[str, Any]]:
        ratings = self.scores.ratings()
        return [
            {"metric": name, "value": value, "rating": ratings[name]} for name, value in self.scores._asdict().items()
        ]


def evaluate_mesh(mesh: Mesh, truth: Mesh, method: Method | None = "multistart", seed: int = 0) -> MeshEvaluation:
    """With no method the meshes are scored where they are."""
    alignment = None if method is None else align(mesh, truth, method, seed)
    aligned = mesh if alignment is None else mesh.transformed(alignment.T_truth_mesh)
    return MeshEvaluation(mesh, truth, alignment, score_mesh(aligned, truth, seed))


def write_mesh_evaluation(folder: Path, evaluation: MeshEvaluation, title: str) -> Path:
    """`metrics.csv` and a report. Returns the report's path."""
    from novapose.app.report.mesh_plots import error_pictures, stage_pictures
    from novapose.app.report.page import Section, Table, page

    outputs = Outputs(folder, "eval-mesh", ["metrics.csv", "evaluation.html"])
    sections = [Section("Metrics", [Table(evaluation.rows)])]
    if (alignment := evaluation.alignment) is not None:
        before, after = (", ".join(f"{angle:.1f}°" for angle in angles) for angles in alignment.axis_degrees)
        text = (
            f"Scaled by {alignment.scale:.5g}, from the {alignment.scaled_by}. The principal axes, longest first, were "
            f"{before} apart and are now {after} apart. The truth is green, and the mesh red."
        )
        sections.append(Section("Alignment", [text, *stage_pictures(evaluation.mesh, evaluation.truth, alignment)]))
    sections.append(Section("Errors", error_pictures(evaluation.aligned, evaluation.truth)))
    outputs.write_all({"metrics.csv": table_text(evaluation.rows), "evaluation.html": page(title, sections)})
    return folder / "evaluation.html"
