"""RQ1: poses on a data set that has no CAD models."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np

from novapose.api.model import Model
from novapose.app.jobs.dataset import Outcome, register_all, results_of, shot_name
from novapose.app.jobs.dataset_models import Anchored, ModelSource, meshes_in
from novapose.app.jobs.evaluate_poses import object_metrics
from novapose.app.report.journal import models_section, overlay_name
from novapose.app.report.overlay import Drawn, overlay
from novapose.app.report.page import Picture, Section, Table
from novapose.app.scoring import score_poses
from novapose.app.studies.context import Context, Findings, Rows, Setting
from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.evaluation.consistency import consistency
from novapose.evaluation.pose_scores import summarise
from novapose.io.formats.images import picture_bytes
from novapose.io.outputs.folder import Outputs
from novapose.io.outputs.results import results_text
from novapose.registration.estimate import Estimate, Status

GOOD_IOU, RESTING_GAP = 0.7, 0.01  # the second in metres
_MOST_PICTURES, _PICTURE_WIDTH = 150, 520  # in the page; all of them are written as files


class _Posed(msgspec.Struct):
    scene: int
    image: int
    target: int
    T_cam_obj: list[list[float]] | None
    confidence: float
    status: Status
    reason: str
    seconds: float
    checks: dict[str, Any]


class _Object(msgspec.Struct):
    """All that is found for one object."""

    model: bytes | None
    T_obj_data: list[list[float]] = []
    posed: list[_Posed] = []
    problem: str = ""
    own_frame: bool = True


def _source(setting: Setting) -> ModelSource:
    folder = setting.study.models
    meshes = None if folder is None else meshes_in(Path(folder), setting.data, setting.sizes)
    # A mesh with no size in the table is the data set's own CAD model.
    objects = {n: info if info.size else replace(info, mesh=None) for n, info in setting.data.objects.items()}
    return ModelSource(
        replace(setting.data, objects=objects), setting.study.options, meshes, setting.reference, setting.study.prompts
    )


def _pose_object(setting: Setting, number: int) -> _Object:
    try:
        models = {number: _source(setting).model(number)}
    except InputError as error:
        if setting.study.generator is not None:  # a prior that cannot be loaded is no finding about an object
            raise
        return _Object(None, problem=str(error))
    shots = {(s.scene, s.number): s for s in setting.data.only(objects=[number]).shots}
    posed = []
    for scene, image, place, _, estimate, seconds in register_all(list(shots.values()), models, setting.study.options):
        shot = shots[scene, image]
        checks = {"own_view": models[number].view == (scene, image)}
        if estimate.status != Status.INVALID:
            frame = shot.frame()
            checks |= consistency(
                models[number].model.mesh, estimate.T_cam_obj, frame, shot.targets[place].read_mask(frame)
            )
        T = None if estimate.T_cam_obj is None else estimate.T_cam_obj.tolist()
        posed.append(
            _Posed(scene, image, place, T, estimate.confidence, estimate.status, estimate.reason, seconds, checks)
        )
    return _Object(
        models[number].model.to_glb(), models[number].T_obj_data.tolist(), posed, "", models[number].own_frame
    )


def _tally(rows: Rows) -> dict[str, Any]:
    """Of the instances outside the images that the models were built from."""
    others = [row for row in rows if not row["own_view"]]
    resting = [row for row in others if row.get("rests")]
    gaps = [abs(row["table_gap_m"]) <= RESTING_GAP for row in resting if row.get("table_gap_m") is not None]
    return {
        "instances": len(rows),
        "with_pose": sum(row["status"] in (Status.OK, Status.AMBIGUOUS) for row in rows),
        "in_other_images": len(others),
        "iou_over_0.7": sum((row.get("iou") or 0) >= GOOD_IOU for row in others) / len(others) if others else None,
        "resting": len(resting),
        "within_10mm_of_table": sum(gaps) / len(resting) if resting else None,
    }


def _small(picture: Array) -> bytes:
    scale = _PICTURE_WIDTH / picture.shape[1]
    return picture_bytes(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), ".jpg")


def _overlays(
    context: Context, outputs: Outputs, models: dict[int, Anchored], outcomes: list[Outcome]
) -> list[Picture]:
    data = context.setting.data
    pictures = []
    drawn: dict[tuple[int, int], list[Drawn]] = {}
    for o in outcomes:
        drawn.setdefault(o[:2], []).append(
            Drawn(data.objects[o.object].name, models[o.object].model.mesh.bounds, o.estimate)
        )
    for index, shot in enumerate(context.progress(data.shots, "Overlays", len(data.shots))):
        try:
            picture = overlay(shot.frame(depth=False), drawn.get((shot.scene, shot.number), []))
        except InputError:
            continue
        outputs.write(overlay_name(shot_name(data, shot)), picture_bytes(picture, ".jpg"))
        if index % -(-len(data.shots) // _MOST_PICTURES) == 0:
            pictures.append(Picture(shot_name(data, shot), _small(picture)))
    return pictures


def study_no_cad(context: Context, outputs: Outputs) -> Findings:
    setting = context.setting
    source = _source(context.setting)
    data = setting.data
    numbers = sorted({i.object for s in data.shots for i in s.targets if source.covers(i.object)})
    work = []
    for number in numbers:
        mesh = source.mesh(number)
        inputs = context.shots_key(data.only(objects=[number]).shots), context.view_key(number)
        key = context.cache.key(
            "rq1",
            number,
            inputs,
            context.mesh_key(mesh if isinstance(mesh, Path) else None),
            source.options,
            source.prompts,
            context.backend_key,
            data.objects[number].size,
        )
        work.append((key, (number,)))
    found = dict(zip(numbers, context.steps("Objects", _Object, _pose_object, work), strict=True))
    if failed := [entry.problem for entry in found.values() if entry.problem]:
        if len(failed) == len(found):
            raise InputError(failed[0])
        logging.getLogger("novapose").warning("Objects with no model: %d; skipped.csv says why.", len(failed))

    names = {(shot.scene, shot.number): shot_name(data, shot) for shot in data.shots}
    models = {}
    outcomes = []
    rows = []
    for number, entry in found.items():
        if entry.model is not None:
            path = outputs.write(f"models/obj_{number:06d}.glb", entry.model)
            models[number] = Anchored(Model.load(path), np.array(entry.T_obj_data))
        for p in entry.posed:
            estimate = Estimate(None if p.T_cam_obj is None else np.array(p.T_cam_obj), p.confidence, p.status)
            outcomes.append(Outcome(p.scene, p.image, p.target, number, estimate, p.seconds))
            row = {"frame": names[p.scene, p.image], "object": data.objects[number].name, "status": str(p.status)}
            rows.append(row | {"confidence": p.confidence, "ms": p.seconds * 1000} | p.checks | {"reason": p.reason})
    results = results_of(outcomes, models)
    outputs.write("results.csv", results_text(results))
    summary = _tally(rows)
    anchored = not any(found[number].own_frame for number in models)
    if anchored and any(i.truth() is not None for s in setting.annotated.shots for i in s.targets):
        scored = setting.annotated.only(objects=numbers)
        summary |= summarise([target.scores for target in score_poses(results, scored, object_metrics(scored))])
    objects = [
        {"object": data.objects[n].name} | _tally([r for r in rows if r["object"] == data.objects[n].name])
        for n in models
    ]
    problems = [{"what": name, "reason": reason} for name, reason in data.skipped.items()]
    problems += [{"what": data.objects[n].name, "reason": entry.problem} for n, entry in found.items() if entry.problem]
    sections = [
        Section(
            "Summary",
            ["Shares are of the instances outside the image that each model was built from.", Table([summary])],
        ),
        Section("Objects", [Table(objects)]),
        *[Section("Left out", [Table(problems)])] * bool(problems),
        Section("Images", _overlays(context, outputs, models, outcomes)),
        models_section({data.objects[number].name: anchored.model for number, anchored in models.items()}),
    ]
    tables = {"summary.csv": [summary], "objects.csv": objects, "instances.csv": rows, "skipped.csv": problems}
    return Findings(tables, sections)
