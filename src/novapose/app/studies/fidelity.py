"""RQ2: how near each method's meshes are to the true ones."""

from pathlib import Path

import msgspec
import numpy as np

from novapose.app.jobs.evaluate_mesh import evaluate_mesh
from novapose.app.report.charts import bars
from novapose.app.report.mesh_plots import error_pictures
from novapose.app.report.page import Picture, Section, Table
from novapose.app.studies.config import Source
from novapose.app.studies.context import Context, Findings, Rows, Setting
from novapose.evaluation.mesh_metrics import THRESHOLDS, MeshScores, votes


class _Scored(msgspec.Struct):
    scores: MeshScores
    scaled_by: str
    picture: Picture


def _score(setting: Setting, method: Source, number: int, path: Path | None) -> _Scored:
    study = setting.study
    evaluation = evaluate_mesh(setting.made(method, number, path), setting.truth(number), study.align, study.seed)
    assert evaluation.alignment is not None
    picture = error_pictures(evaluation.aligned, evaluation.truth, 130, 2)[0]
    return _Scored(evaluation.scores, evaluation.alignment.scaled_by, picture)


def study_fidelity(context: Context) -> Findings:
    setting, study = context.setting, context.setting.study
    objects = setting.data.objects
    cases = [(method, number, path) for method in study.sources for number, path in setting.files(method).items()]
    work = []
    for method, number, path in cases:
        inputs = context.made_key(method, number, path), context.mesh_key(objects[number].mesh)
        key = context.cache.key("rq2", number, inputs, study.align, study.seed, objects[number].size)
        work.append((key, (method, number, path)))
    found = {
        (method, number): entry
        for (method, number, _), entry in zip(cases, context.steps("Meshes", _Scored, _score, work), strict=True)
    }

    rows = [
        {"method": method.name, "minutes": method.minutes, "object": objects[number].name}
        | entry.scores._asdict()
        | {f"{metric}_rating": level for metric, level in entry.scores.ratings().items()}
        | {"scaled_by": entry.scaled_by}
        for (method, number), entry in found.items()
    ]
    shared = [number for number in objects if all((method, number) in found for method in study.sources)]
    means: Rows = []
    for scope, numbers in {"all its objects": list(objects), "objects that all have": shared}.items():
        for method in study.sources if scope.startswith("all") or 0 < len(shared) < len(objects) else []:
            values = [found[method, number].scores for number in numbers if (method, number) in found]
            mean = MeshScores(*np.mean(values, axis=0).tolist())
            means.append({"method": method.label, "over": scope, "objects": len(values)} | mean._asdict())
    ballots, pictures = [], []
    for number, info in objects.items():
        entrants = {method.label: found[method, number] for method in study.sources if (method, number) in found}
        if entrants:
            won = votes({label: entry.scores for label, entry in entrants.items()})
            best = " and ".join(label for label in won if won[label] == max(won.values()))
            ballots.append({"object": info.name, "best": best} | {f"votes for {label}": n for label, n in won.items()})
            pictures.append(
                Section(info.name, [Picture(label, entry.picture.data) for label, entry in entrants.items()])
            )
    own = means[: len(study.sources)]
    chart = bars(
        {m: {row["method"]: row[m] for row in own} for m in THRESHOLDS}, {m: t[1::2] for m, t in THRESHOLDS.items()}
    )
    sections = [
        Section("Means", [Table(means), Picture("Dashed lines are the good and the bad thresholds.", chart)]),
        Section("Votes", ["Each metric gives one vote to the method that is best on it.", Table(ballots)]),
        Section("Every mesh", [Table(rows), next(iter(found.values())).picture.caption]),
        *pictures,
    ]
    return Findings({"summary.csv": means, "votes.csv": ballots, "meshes.csv": rows}, sections)
