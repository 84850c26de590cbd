"""Poses from generated meshes, from rough ones, and from no mesh."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, Rows, auc, data, error, metrics_by_id, ms, share, timed
from benchmarks.tracking import follow, mustard
from novapose import LearningTracker, Model, Tracker
from novapose.app.jobs.dataset import register_all, results_of
from novapose.app.jobs.dataset_models import ModelSource, meshes_in
from novapose.app.options import ModelOptions
from novapose.app.scoring import score_poses
from novapose.app.studies.config import Study
from novapose.app.studies.study import run_study
from novapose.core.transforms import invert
from novapose.evaluation.mesh_metrics import score_mesh
from novapose.registration.warm import warm_up


def _clutter(work: str, folder: str | None, scenes: list[int] | None = None, **settings: object) -> dict[str, object]:
    chosen, options = data("clutter").only(scenes), ModelOptions(**settings)
    meshes = None if folder is None else meshes_in(DATA / "clutter" / folder, chosen)
    chosen = chosen.only(objects=meshes)
    source = ModelSource(chosen, options, meshes, data("clutter", "reference"))
    built = {number: timed(source.model, number) for number in chosen.objects}
    models = {number: anchored for number, (anchored, _) in built.items()}
    outcomes = register_all(chosen.shots, models, options)
    scored = score_poses(results_of(outcomes, models), chosen, metrics_by_id("clutter"))
    confident = [s.scores.recalls["add_recall"] > 0 for s in scored if s.result is not None and s.result.score >= 0.5]
    return {
        "work": f"clutter, {work}",
        "result": share(s.scores.recalls["add_recall"] > 0 for s in scored),
        "right when confident": share(confident),
        "median ms": ms(outcome.seconds for outcome in outcomes),
        "slowest model s": round(max(seconds for _, seconds in built.values()), 2),
    }


def _mustard() -> Rows:
    video, scan, metrics = mustard()
    model = Model.from_view(video[0].frame, video[0].mask)
    warm_up(model)
    T_obj_scan = invert(model.T_cam_obj) @ video[0].truth
    for name, tracker in (("not learning", Tracker(model)), ("learning", LearningTracker(model))):
        estimates, seconds = follow(tracker, video, T_cam_obj=model.T_cam_obj)
        final, last = timed(tracker.finish) if name == "learning" else (model, 0.0)
        poses = [None if e.T_cam_obj is None else e.T_cam_obj @ T_obj_scan for e in estimates]
        area = auc(error(metrics, T, case.truth) for T, case in zip(poses, video, strict=True))
        scores = score_mesh(final.mesh.transformed(np.linalg.inv(T_obj_scan)), scan.mesh)
        result = f"AUC {area}; {len(video) / (sum(seconds) + last):.0f} frames/s"
        result += f"; Chamfer {scores.chamfer:.5f}, Hausdorff {scores.hausdorff:.3f}"
        yield {"work": f"mustard0, no mesh, {name}", "result": result, "median ms": ms(seconds)}


def rows() -> Rows:
    yield from _mustard()
    for folder in ("generated", "rough"):
        yield _clutter(f"{folder} meshes", folder)
        yield _clutter(f"{folder} meshes, only scaled", folder, fit="scale")
    for name, scenes in (("upright", [1, 3, 5, 7]), ("tumbled", [2, 4, 6, 8])):
        yield _clutter(f"{name} scenes, one view", None, scenes)
        yield _clutter(f"{name} scenes, one view, learning", None, scenes, learn=True)
    with tempfile.TemporaryDirectory() as folder:
        found = run_study(Study(question="rq1", data=str(DATA / "hots")), Path(folder))[0]
    result = (
        f"IoU over 0.7 for {found['iou_over_0.7']:.1%} of {found['in_other_images']}; "
        f"within 10 mm of the table for {found['within_10mm_of_table']:.1%} of {found['resting']}"
    )
    yield {"work": "hots, no meshes", "result": result}
