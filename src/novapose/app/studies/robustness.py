"""RQ3: how pose errors grow with the faults of the mesh, and what repairing it wins back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from novapose.api.model import Model
from novapose.app.jobs.dataset import register_all, results_of
from novapose.app.jobs.dataset_models import Anchored, ModelSource
from novapose.app.jobs.evaluate_poses import object_metrics
from novapose.app.options import ModelOptions
from novapose.app.report.charts import bars
from novapose.app.report.page import Picture, Section, Table
from novapose.app.report.pose_plots import TRENDS, snapshots, trend_chart
from novapose.app.scoring import score_poses
from novapose.app.studies.config import Fault, Source
from novapose.app.studies.context import Context, Findings, Setting
from novapose.core.errors import InputError
from novapose.core.units import metres_per
from novapose.evaluation.align import align
from novapose.evaluation.perturb import IN_LENGTHS, perturbed
from novapose.evaluation.pose_scores import ERRORS, TargetScores, summarise

_SHOWN = ("count", "estimated", "add_recall", "add_auc", "ar", *(f"{name}_mean" for name in TRENDS))


@dataclass(frozen=True)
class _Variant:
    """One object's mesh: the true one, that with a fault, or a method's."""

    label: str
    object: int
    repaired: bool = False
    fault: Fault | None = None
    made: Source | None = None
    path: Path | None = None

    @property
    def row(self) -> dict[str, Any]:
        return {"mesh": self.label, "repaired": "yes" if self.repaired else "no"}


class _Trial(msgspec.Struct):
    images: list[tuple[int, int]]
    scores: list[TargetScores]
    snapshot: Picture | None
    note: str


def _model(setting: Setting, variant: _Variant) -> Anchored:
    study, number = setting.study, variant.object
    if variant.made and variant.repaired and variant.path is None and variant.made.generator is None:
        return ModelSource(setting.data, ModelOptions(seed=study.seed), reference=setting.reference).model(number)
    mesh = setting.made(variant.made, number, variant.path) if variant.made else setting.truth(number)
    if (fault := variant.fault) is not None:
        mesh = perturbed(
            mesh, fault.noise, fault.sigma * (metres_per(fault.units) if fault.noise in IN_LENGTHS else 1), study.seed
        )
    if variant.repaired:
        options = ModelOptions(fit=study.fit, seed=study.seed)
        return ModelSource(setting.data, options, {number: mesh}, setting.reference).model(number)
    if variant.made:
        mesh = mesh.transformed(align(mesh, setting.truth(number), study.align, study.seed).T_truth_mesh)
    return Anchored(Model.from_mesh(mesh, units="m", seed=study.seed), np.eye(4))


def _try(setting: Setting, variant: _Variant) -> _Trial:
    data, annotated = (part.only(objects=[variant.object]) for part in (setting.data, setting.annotated))
    try:
        models = {variant.object: _model(setting, variant)}
        if models[variant.object].own_frame:
            raise InputError("its reference view has no true pose, so its poses cannot be compared with the truth")
        note = models[variant.object].model.note if variant.repaired else ""
        options = setting.study.only(ModelOptions, learn=variant.repaired and setting.study.learn)
        results = results_of(register_all(data.shots, models, options), models)
    except InputError as error:
        if not variant.repaired:
            raise
        results = []
        note = str(error)
    metrics_by_id = object_metrics(annotated)
    scored = score_poses(results, annotated, metrics_by_id)
    posed = [target for target in scored if target.result is not None]
    snapshot = snapshots(posed, metrics_by_id[variant.object]) if posed else None
    return _Trial([(s.shot.scene, s.shot.number) for s in scored], [s.scores for s in scored], snapshot, note)


def _variants(setting: Setting) -> list[_Variant]:
    study = setting.study
    numbers = sorted({i.object for shot in setting.annotated.shots for i in shot.targets})
    repairs = [False, True] if study.repair and setting.reference is not None else [False]
    variants = [_Variant("true", number) for number in numbers]
    for fault in study.faults:
        label = f"{fault.noise} {fault.sigma:g}" + f" {fault.units}" * (fault.noise in IN_LENGTHS)
        variants += [_Variant(label, number, repaired, fault) for repaired in repairs for number in numbers]
    for method in study.sources:
        files = [(number, path) for number, path in setting.files(method).items() if number in numbers]
        variants += [
            _Variant(method.label, n, repaired, None, method, path) for repaired in repairs for n, path in files
        ]
    return variants


def _means(scores: list[TargetScores]) -> dict[str, Any]:
    summary = summarise(scores)
    return {name: summary[name] for name in _SHOWN}


def study_robustness(context: Context) -> Findings:
    setting, study = context.setting, context.setting.study
    variants = _variants(setting)
    objects = setting.data.objects
    work = []
    inputs = {}
    for number in {variant.object for variant in variants}:
        shots = [context.shots_key(part.only(objects=[number]).shots) for part in (setting.data, setting.annotated)]
        info = objects[number]
        meshes = [context.mesh_key(path) for path in (info.mesh, info.eval_mesh)]
        inputs[number] = [shots, meshes, context.view_key(number), info.diameter, info.symmetry.transforms(4).tolist()]
    for v in variants:
        made = v.made and [context.made_key(v.made, v.object, v.path), study.align]
        key = context.cache.key(
            "rq3",
            inputs[v.object],
            v.object,
            v.fault,
            made,
            v.repaired and [study.fit, study.learn],
            study.seed,
            context.backend_key,
        )
        work.append((key, (v,)))
    trials = dict(zip(variants, context.steps("Meshes", _Trial, _try, work), strict=True))

    groups: dict[tuple[str, bool], list[_Variant]] = {}
    for variant in variants:
        groups.setdefault((variant.label, variant.repaired), []).append(variant)
    summary, details = [], []
    for (label, repaired), members in groups.items():
        scores = [mark for variant in members for mark in trials[variant].scores]
        summary.append(members[0].row | {"objects": len(members)} | _means(scores))
        worst = trials[min(members, key=lambda variant: _means(trials[variant].scores)["add_auc"] or 0)].snapshot
        blocks: list[str | Picture] = [trend_chart([mark.errors for mark in scores])]
        blocks += [Picture(f"Its worst object. {worst.caption}", worst.data)] if worst else []
        details.append(Section(label + ", repaired" * repaired, blocks))
    by_object = [
        v.row | {"object": objects[v.object].name} | _means(t.scores) | {"note": t.note} for v, t in trials.items()
    ]
    poses = [
        v.row
        | {"object": objects[v.object].name, "scene": scene, "image": image}
        | {n: mark.errors.get(n) for n in ERRORS}
        for v, trial in trials.items()
        for (scene, image), mark in zip(trial.images, trial.scores, strict=True)
    ]
    names = [label + ", repaired" * repaired for label, repaired in groups]
    chart = bars(
        {
            m: {name: row[m] for name, row in zip(names, summary, strict=True)}
            for m in ("add_recall", "rotation_deg_mean", "add_m_mean")
        }
    )
    text = (
        "A mesh that is not repaired is only aligned and scaled to the true one, so that its faults are measured. "
        "A repaired one is fitted to the object's reference view, with no use of the true mesh."
    )
    if study.repair and setting.reference is None:
        text += " This study names no reference split, so nothing is repaired."
    sections = [
        Section("Summary", [text, Table(summary), Picture("Means.", chart)]),
        *details,
        Section("Objects", [Table(by_object)]),
    ]
    return Findings({"summary.csv": summary, "objects.csv": by_object, "poses.csv": poses}, sections)
