"""Running a study from its settings to its tables and report."""

from pathlib import Path

import msgspec

from novapose.app.jobs.workers import HERE, Workers
from novapose.app.studies.cache import FOLDER, Cache
from novapose.app.studies.config import MODELS, Study
from novapose.core.progress import Progress, silently
from novapose.io.files import files_under
from novapose.io.outputs.folder import Outputs
from novapose.io.text import table_text

_TITLES = {"rq1": "Poses without CAD models", "rq2": "Meshes against the truth", "rq3": "Poses from faulty meshes"}
_NAMES = (
    "report.html",
    "summary.csv",
    "objects.csv",
    "instances.csv",
    "results.csv",
    "votes.csv",
    "meshes.csv",
    "poses.csv",
)


class _Finished(msgspec.Struct):
    summary: list[dict[str, str | int | float | None]]
    files: list[str]
    content: str


def run_study(
    study: Study, out: Path, progress: Progress = silently, workers: Workers = HERE
) -> list[dict[str, str | int | float | None]]:
    """Returns the summary table. With nothing changed, in the inputs or in the outputs, nothing is done."""
    sources = [study.data, study.models, study.sizes, study.detections, *(method.models for method in study.methods)]
    sources += [name for key in MODELS if (name := getattr(study, key)) and Path(name).is_dir()]
    paths = [Path(source) for source in sources if source is not None]
    inputs = [file for path in paths if path.resolve().is_relative_to(out.resolve()) for file in files_under(path)]
    outputs = Outputs(out, "study", _NAMES, inputs)
    cache = Cache(outputs)
    key = cache.key(study, cache.content(paths)) if all(path.exists() for path in paths) else ""
    finished = cache.get(key, _Finished) if key else None
    if finished is not None and finished.content == cache.content(out / name for name in finished.files):
        return finished.summary

    from novapose.app.report.page import page
    from novapose.app.studies.context import Context, Setting
    from novapose.app.studies.fidelity import study_fidelity
    from novapose.app.studies.no_cad import study_no_cad
    from novapose.app.studies.robustness import study_robustness

    context = Context(Setting(study), cache, progress, workers)
    with outputs.draft(last=("summary.csv", "report.html"), keep_under=FOLDER) as draft:
        if study.question == "rq1":
            findings = study_no_cad(context, draft)
        else:
            findings = study_fidelity(context) if study.question == "rq2" else study_robustness(context)
        for name, rows in findings.tables.items():
            if rows:
                draft.write(name, table_text(rows))
        draft.write("report.html", page(study.title or _TITLES[study.question], findings.sections))
    files = sorted(name for name in outputs.written if not name.startswith(f"{FOLDER}/"))
    summary = next(iter(findings.tables.values()))
    cache.put(key, _Finished(summary, files, cache.content(out / name for name in files)))
    return summary
