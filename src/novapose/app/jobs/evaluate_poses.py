"""Scoring a result file, or the folder of a run, against a data set."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from novapose.app.scoring import ScoredTarget, per_object, score_poses
from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.mesh import Mesh
from novapose.evaluation.pose_errors import ObjectMetrics
from novapose.evaluation.pose_scores import summarise
from novapose.io.datasets.layouts import read_dataset
from novapose.io.datasets.records import DataSet
from novapose.io.files import child
from novapose.io.formats.meshes import read_mesh
from novapose.io.outputs.folder import Outputs
from novapose.io.outputs.results import Result, read_results
from novapose.io.text import table_text


@dataclass(frozen=True, eq=False)
class Evaluation:
    data: DataSet
    metrics_by_id: dict[int, ObjectMetrics]
    scored: Sequence[ScoredTarget]

    @property
    def summary(self) -> dict[str, Any]:
        return summarise([target.scores for target in self.scored])

    @property
    def object_rows(self) -> list[dict[str, Any]]:
        groups = per_object(self.scored).items()
        return [
            {"object": n, "name": self.data.objects[n].name} | summarise([t.scores for t in targets])
            for n, targets in groups
        ]


def object_metrics(data: DataSet, meshes: dict[int, Mesh] | None = None) -> dict[int, ObjectMetrics]:
    """For the objects that are targets and have a mesh. `meshes` stand in for those that the data set lacks."""
    metrics_by_id = {}
    for number in {instance.object for shot in data.shots for instance in shot.targets}:
        info = data.objects[number]
        mesh = info.metric_mesh(for_errors=True) or (meshes or {}).get(number)
        if mesh is not None:
            by_adds = bool(info.symmetry) or info.adds
            metrics_by_id[number] = ObjectMetrics(mesh, info.diameter or mesh.diameter, info.symmetry, by_adds)
    return metrics_by_id


def anchors(results: Sequence[Result], data: DataSet) -> dict[tuple[int, int], Array]:
    """By scene and object: the change of object frame that makes the first estimate true."""
    shots = {(shot.scene, shot.number): shot for shot in data.shots}
    found = {}
    for result in sorted(results, key=lambda result: result[:2]):
        shot = shots.get((result.scene, result.image))
        if shot is not None and (result.scene, result.object) not in found:
            truths = [i.truth() for i in shot.targets if i.object == result.object]
            if len(truths) > 1:
                raise InputError(
                    f"{data.root}: shows object {result.object} twice in one image, so it cannot be anchored"
                )
            if truths and truths[0] is not None:
                found[result.scene, result.object] = np.linalg.inv(result.T_cam_obj) @ truths[0]
    return found


def evaluate_poses(
    path: Path,
    root: Path,
    *,
    split: str = "test",
    anchor: bool = False,
    scenes: Collection[int] | None = None,
    objects: Collection[int] | None = None,
    mesh: Path | None = None,
    mesh_units: str | None = None,
) -> Evaluation:
    """`mesh` is the true mesh of a demo folder. Where there is none, a run's own model gives the points."""
    data = read_dataset(root, split, with_images=False)
    results = read_results(path, data)
    known = {(shot.scene, shot.number, instance.object) for shot in data.shots for instance in shot.instances}
    if results and known and not {result[:3] for result in results} & known:
        raise InputError(
            f"{path}: none of its poses has the ids of a target of {root}; check the data set and the split"
        )
    data = data.only(scenes, objects)
    if mesh is not None:
        if len(data.objects) != 1:
            raise InputError(
                f"{root}: has several objects, so one mesh cannot stand for them; choose one with --object-ids"
            )
        given = {n: replace(info, mesh=mesh, eval_mesh=None, metres_per_unit=1.0) for n, info in data.objects.items()}
        data = replace(data, objects=given)
    data = replace(data, objects={n: replace(info, units=mesh_units) for n, info in data.objects.items()})
    changes = anchors(results, data) if anchor else {}
    results = [r._replace(T_cam_obj=r.T_cam_obj @ changes.get((r.scene, r.object), np.eye(4))) for r in results]
    own = {}
    model = child(path.parent if path.name.lower() == "ob_in_cam" else path, "model.glb")
    if path.is_dir() and model.is_file():
        own = {n: read_mesh(model).transformed(np.linalg.inv(changes.get((1, n), np.eye(4)))) for n in data.objects}
    metrics_by_id = object_metrics(data, own)
    return Evaluation(data, metrics_by_id, score_poses(results, data, metrics_by_id))


def write_evaluation(folder: Path, evaluation: Evaluation, title: str) -> Path:
    """CSV tables, `summary.json` and a report. Returns the report's path."""
    from novapose.app.report.page import Section, Table, page
    from novapose.app.report.pose_plots import pose_pictures

    groups = per_object(evaluation.scored)
    files = {f"obj_{number:06d}.csv": table_text([s.row() for s in targets]) for number, targets in groups.items()}
    files |= {
        "objects.csv": table_text(evaluation.object_rows),
        "summary.json": json.dumps(evaluation.summary, indent=1),
    }
    outputs = Outputs(folder, "eval-poses", [*files, "evaluation.html"])
    sections = [
        Section("Summary", [Table([{"measure": name, "value": value} for name, value in evaluation.summary.items()])]),
        Section("Objects", [Table(evaluation.object_rows)]),
    ]
    for number, targets in groups.items():
        sections.append(
            Section(evaluation.data.objects[number].name, pose_pictures(targets, evaluation.metrics_by_id.get(number)))
        )
    outputs.write_all(files | {"evaluation.html": page(title, sections)})
    return folder / "evaluation.html"
