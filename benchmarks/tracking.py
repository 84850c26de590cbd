"""Tracking the mustard bottle with its mesh, through gaps, and five rendered objects that cross."""

from dataclasses import replace

import numpy as np

from benchmarks.common import DATA, Case, Rows, auc, cases, data, error, is_right, ms, share, timed
from novapose import Estimate, Model, Tracker
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import apply, nearest_rotation, transform
from novapose.evaluation.pose_errors import ObjectMetrics, rotation_error, translation_error
from novapose.evaluation.simulation.videos import crossing, crowd
from novapose.registration.warm import warm_up

_STILL = slice(0, 10)  # the frames in which the bottle lies on the table


def mustard() -> tuple[list[Case], Model, ObjectMetrics]:
    video, model = list(cases("mustard0")), Model.from_mesh(DATA / "mustard0-mesh" / "textured.obj", units="m")
    warm_up(model)
    return video, model, ObjectMetrics(model.mesh, model.diameter, Symmetry())


def follow(tracker: Tracker, video: list[Case], **start: object) -> tuple[list[Estimate], list[float]]:
    runs = [timed(tracker.start, video[0].frame, video[0].mask, **start)]
    runs += [timed(tracker.update, case.frame) for case in video[1:]]
    return [estimate for estimate, _ in runs], [seconds for _, seconds in runs]


def _jitter(poses: np.ndarray) -> str:
    """Root mean square, about the mean pose."""
    mean = transform(nearest_rotation(poses[:, :3, :3].mean(axis=0)), poses[:, :3, 3].mean(axis=0))
    shift, turn = (
        np.sqrt(np.mean([measure(T, mean) ** 2 for T in poses])) for measure in (translation_error, rotation_error)
    )
    return f"{shift * 1000:.2f} mm, {turn:.2f} degrees"


def rows() -> Rows:
    video, model, metrics = mustard()
    estimates, seconds = follow(Tracker(model), video)
    errors = [error(metrics, estimate.T_cam_obj, case.truth) for estimate, case in zip(estimates, video, strict=True)]
    yield {
        "work": "mustard0",
        "result": f"ADD AUC {auc(errors)}; ok in {share(estimate.status == 'ok' for estimate in estimates)}",
        "median ms": ms(seconds),
        "99% ms": ms(seconds, 0.99),
    }
    yield {"work": "jitter while it lies still", "result": _jitter(np.array([e.T_cam_obj for e in estimates[_STILL]]))}
    first, other = video[0].frame, data("clutter").shots[0].frame()
    stand_ins = {
        "black": replace(first, rgb=0 * first.rgb, depth=0 * first.depth),
        "another scene": replace(other, K=first.K),
    }
    for gap in (range(17, 32), range(137, 152)):
        for name, frame in stand_ins.items():
            broken = [case._replace(frame=frame) if index in gap else case for index, case in enumerate(video)]
            estimates, seconds = follow(Tracker(model), broken)
            lost = sum(estimates[index].status == "lost" for index in gap)
            after = [is_right(metrics, estimates[i].T_cam_obj, video[i].truth) for i in range(gap.stop, len(video))]
            result = f"{lost} of {len(gap)} lost; {after.count(False)} later frames not right"
            yield {
                "work": f"frames {gap[0]}-{gap[-1]} {name}",
                "result": result,
                "median ms": ms(seconds[gap.start : gap.stop]),
            }
    yield from _crossing()


def _crossing() -> Rows:
    meshes = crowd()
    models = {id(mesh): Model.from_mesh(mesh, units="m") for mesh in meshes}
    trackers = [Tracker(models[id(mesh)]) for mesh in meshes]
    swaps = missed = posed = 0
    spins, first = [], None
    for frame, masks, truths in crossing(meshes, 90, (480, 640)):
        found = [
            t.update(frame) if first is not None else t.start(frame, m) for t, m in zip(trackers, masks, strict=True)
        ]
        first = found[2].T_cam_obj if first is None else first
        for estimate, truth, mesh in zip(found, truths, meshes, strict=True):
            missed += estimate.T_cam_obj is None
            if estimate.T_cam_obj is not None:
                middle = mesh.bounds.mean(axis=0)
                swaps += np.linalg.norm(apply(estimate.T_cam_obj, middle) - apply(truth, middle)) > 0.25 * mesh.diameter
                posed += 1
        spins += [] if found[2].T_cam_obj is None else [rotation_error(found[2].T_cam_obj, first)]
    result = f"{swaps} of {posed} poses off their object; {missed} lost"
    result += f"; the cylinder turns by at most {max(spins):.1f} degrees"
    yield {"work": "five objects crossing", "result": result}
