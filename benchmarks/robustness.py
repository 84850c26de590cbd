"""Registration on harder versions of the data, and what its confidence is worth."""

from dataclasses import replace

import numpy as np

from benchmarks.common import Case, Rows, cases, is_right, metrics_by_id, ms, share, timed, true_model
from novapose import Model, register
from novapose.core.mesh import Mesh
from novapose.evaluation.pose_errors import rotation_error
from novapose.evaluation.simulation.spoil import occluded, relit, without_depth_on


def rows() -> Rows:
    rng, metrics, targets = np.random.default_rng(0), metrics_by_id("clutter"), list(cases("clutter"))
    true = {number: true_model("clutter", number) for number in metrics}
    bare = {n: Model.from_mesh(Mesh(model.mesh.vertices, model.mesh.faces), units="m") for n, model in true.items()}
    versions = {
        "half of each target hidden": (true, lambda case: occluded(case.frame, case.mask, rng)),
        "other light and white balance": (true, lambda case: (relit(case.frame, rng), case.mask)),
        "no depth on the target": (true, lambda case: (without_depth_on(case.frame, case.mask), case.mask)),
        "no depth at all": (true, lambda case: (replace(case.frame, depth=None), case.mask)),
        "meshes without colours": (bare, lambda case: (case.frame, case.mask)),
    }
    for name, (models, spoil) in versions.items():
        runs = [(case, *timed(register, models[case.object], *spoil(case))) for case in targets]
        yield {
            "work": f"clutter, {name}",
            "recall": share(is_right(metrics[c.object], e.T_cam_obj, c.truth) for c, e, _ in runs),
            "within 15 degrees": share(
                e.T_cam_obj is not None and rotation_error(e.T_cam_obj, c.truth) < 15 for c, e, _ in runs
            ),
            "ms": ms(seconds for *_, seconds in runs),
        }
    right, wrong = [], []
    for name in ("clutter", "real"):
        targets = list(cases(name))
        for case in targets:
            estimate = register(true_model(name, case.object), case.frame, case.mask)
            if is_right(metrics_by_id(name)[case.object], estimate.T_cam_obj, case.truth):
                right.append(estimate.confidence >= 0.5)
            other = _other(case, targets, rng)
            wrong.append(register(true_model(name, case.object), other.frame, other.mask).confidence >= 0.5)
    yield {"work": "clutter and real, right poses", "confident": share(right)}
    yield {"work": "clutter and real, another object's mask", "confident": share(wrong)}


def _other(case: Case, targets: list[Case], rng: np.random.Generator) -> Case:
    """Another object, in the same frame if it has one."""
    others = [other for other in targets if other.object != case.object]
    others = [other for other in others if other.frame is case.frame] or others
    return others[rng.integers(len(others))]
