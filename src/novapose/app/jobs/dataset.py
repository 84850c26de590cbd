"""Registering every target of a data set."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from novapose.api.model import Model
from novapose.app.jobs.dataset_models import Anchored, ModelSource
from novapose.app.jobs.models import backend_of
from novapose.app.jobs.workers import HERE, Task, Workers
from novapose.app.options import ModelOptions
from novapose.app.report.journal import REPORT, TABLE, Entry, keeping_journal, overlay_name
from novapose.app.report.page import Section, Table, page
from novapose.core.errors import InputError, Misfit
from novapose.core.progress import Progress, silently
from novapose.io.datasets.records import DataSet, Shot
from novapose.io.outputs.folder import Outputs
from novapose.io.outputs.results import Result
from novapose.reconstruction.learning import Learner
from novapose.registration.estimate import Estimate, Status, no_pose
from novapose.registration.warm import warm_up

_CHUNK = 4  # images in one task

_log = logging.getLogger("novapose")


class Outcome(NamedTuple):
    """Of one target. The estimate is of the model's own frame."""

    scene: int
    image: int
    target: int  # its place among the image's targets
    object: int
    estimate: Estimate
    seconds: float


def _model_or_misfit(source: ModelSource, number: int) -> Anchored | Misfit:
    try:
        return source.model(number)
    except Misfit as error:
        return error


def build_models(source: ModelSource, workers: Workers = HERE, progress: Progress = silently) -> dict[int, Anchored]:
    """An object whose mesh does not fit its view is left out, unless none is left."""
    numbers = sorted({instance.object for shot in source.data.shots for instance in shot.targets})
    if not numbers:
        raise InputError(f"{source.data.root}: has no targets among the chosen scenes and objects")
    shared = workers.shared(source)
    models = {}
    misfits = {}
    built = workers.each(_model_or_misfit, [(shared, n) for n in numbers], gpu=source.options.generator is not None)
    for index, anchored in progress(built, "Models", len(numbers)):
        if isinstance(anchored, Misfit):
            misfits[index] = anchored
            continue
        models[numbers[index]] = anchored
        if source.meshes is not None or anchored.model.source != "exact":
            _log.info("%s: %s", source.data.objects[numbers[index]].name, anchored.model.note)
    if not models:
        raise misfits[0]
    for index in sorted(misfits):
        _log.warning("Object %d gets no poses, and the others go on: %s", numbers[index], misfits[index])
    if own := [source.data.objects[number].name for number in sorted(models) if models[number].own_frame]:
        words = "No reference pose anchors %s, so those poses are of the model's own frame."
        _log.warning(words, own[0] if len(own) == 1 else f"{len(own)} objects")
    return dict(sorted(models.items()))


def _register_shots(
    shots: Sequence[Shot], models: dict[int, Anchored], options: ModelOptions, depth: bool
) -> tuple[list[Outcome], dict[int, Model]]:
    """The outcomes of the targets that have a model, and the models that learned from them."""
    backend = backend_of(options)
    outcomes = []
    learners = {number: Learner(anchored.model, backend) for number, anchored in models.items()}
    for shot in shots:
        try:
            frame = shot.frame(depth=depth)
            problem = ""
        except InputError as error:
            frame = None
            problem = str(error)
        for place, instance in enumerate(shot.targets):
            if (learner := learners.get(instance.object)) is None:
                continue
            estimate = no_pose(None, Status.INVALID, problem)
            seconds = 0.0
            try:
                if frame is not None:
                    mask = instance.read_mask(frame)
                    warm_up(learner)
                    began = time.perf_counter()
                    estimate = (
                        learner.register(frame, mask) if options.learn else backend.register(learner, frame, mask)
                    )
                    seconds = time.perf_counter() - began
            except InputError as error:
                estimate = no_pose(None, Status.INVALID, str(error))
            outcomes.append(Outcome(shot.scene, shot.number, place, instance.object, estimate, seconds))
    return outcomes, {n: learner.model for n, learner in learners.items() if learner.model is not models[n].model}


def register_all(
    shots: Sequence[Shot],
    models: dict[int, Anchored],
    options: ModelOptions,
    *,
    depth: bool = True,
    workers: Workers = HERE,
    progress: Progress = silently,
    so_far: list[Outcome] | None = None,
) -> list[Outcome]:
    """In the order of the images. A model that learns takes its images in order, and is replaced in `models`.

    Outcomes are added to `so_far` as they come, so that a caller who is interrupted has them.
    """
    tasks: list[Task]
    if options.learn:
        shown = {n: [shot for shot in shots if any(i.object == n for i in shot.targets)] for n in models}
        tasks = [(shown[number], {number: anchored}, options, depth) for number, anchored in models.items()]
    else:
        shared = workers.shared(models)
        tasks = [(shots[at : at + _CHUNK], shared, options, depth) for at in range(0, len(shots), _CHUNK)]
    outcomes = [] if so_far is None else so_far
    done = workers.each(_register_shots, tasks, gpu=options.backend != "native")
    for _, (found, learned) in progress(done, "Poses", len(tasks)):
        outcomes += found
        models.update({number: models[number]._replace(model=model) for number, model in learned.items()})
    return sorted(outcomes, key=lambda outcome: outcome[:3])


def by_image(outcomes: Iterable[Outcome]) -> dict[tuple[int, int], list[Outcome]]:
    images: dict[tuple[int, int], list[Outcome]] = {}
    for outcome in sorted(outcomes, key=lambda outcome: outcome[:3]):
        images.setdefault((outcome.scene, outcome.image), []).append(outcome)
    return images


def results_of(outcomes: Iterable[Outcome], models: dict[int, Anchored]) -> list[Result]:
    """Those with a pose, in the data set's object frames, each with the time of its whole image."""
    results = []
    for image in by_image(outcomes).values():
        seconds = sum(outcome.seconds for outcome in image)
        for scene, number, _, object_id, estimate, _ in image:
            if estimate.T_cam_obj is not None:
                T_cam_data = estimate.T_cam_obj @ models[object_id].T_obj_data
                results.append(Result(scene, number, object_id, T_cam_data, estimate.confidence, seconds))
    return results


def shot_name(data: DataSet, shot: Shot) -> str:
    return f"{shot.scene:06d}_{shot.name}" if data.layout in ("bop", "linemod") else shot.name


def report_outputs(folder: Path, source: ModelSource, results: Path) -> Outputs:
    data = source.data
    names = [overlay_name(shot_name(data, shot)) for shot in data.shots]
    names += [TABLE, REPORT, *(f"models/obj_{number:06d}.glb" for number in data.objects)]
    if results.resolve() == (folder / TABLE).resolve():
        raise InputError(f"{results}: the report has a file of this name; name the results otherwise")
    return Outputs(folder, "dataset", names, [mesh for n in data.objects if isinstance(mesh := source.mesh(n), Path)])


def write_overlays(
    outputs: Outputs, data: DataSet, models: dict[int, Anchored], outcomes: Sequence[Outcome], progress: Progress
) -> list[Section]:
    """Write `poses.csv`, the overlays and the models. Returns the sections of their report."""
    images = by_image(outcomes)
    with keeping_journal(outputs) as journal:
        for shot in progress(data.shots, "Overlays", len(data.shots)):
            try:
                frame = replace(shot, camera_pose=None).frame(depth=False)
            except InputError:
                frame = None
            found = images.get((shot.scene, shot.number), [])
            entries = [Entry(data.objects[o.object].name, models[o.object].model, o.estimate, o.seconds) for o in found]
            journal.add(shot_name(data, shot), frame, entries)
    for number, anchored in models.items():
        outputs.write(f"models/obj_{number:06d}.glb", anchored.model.to_glb())
    sections = journal.sections({data.objects[n].name: anchored.model for n, anchored in models.items()}, video=False)
    skipped = [{"image": name, "reason": reason} for name, reason in data.skipped.items()]
    return [*sections, *[Section("Images that cannot be used", [Table(skipped)])] * bool(skipped)]


def write_report(
    outputs: Outputs, source: ModelSource, models: dict[int, Anchored], outcomes: Sequence[Outcome], progress: Progress
) -> None:
    with outputs.draft(last=(TABLE, REPORT)) as draft:
        sections = write_overlays(draft, source.data, models, outcomes, progress)
        draft.write(REPORT, page(f"Poses in {source.data.root.resolve().name}", sections))
