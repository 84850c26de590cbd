"""What `ok` is worth: on real recordings, for absent and mirrored models, and against the covariance."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.stats import chi2

from benchmarks.common import DATA, Case, Rows, cases, data, metrics_by_id, ms, share, timed, true_model
from novapose import Estimate, InputError, Model, register
from novapose.app.jobs.dataset_models import Anchored, ModelSource, meshes_in
from novapose.app.options import ModelOptions
from novapose.core.arrays import Array
from novapose.core.mesh import Mesh
from novapose.core.render import render
from novapose.core.transforms import scaling

_REGION = chi2.ppf(0.95, 6)


class Work(NamedTuple):
    """A data set, and what its models are made from."""

    data: str
    depth: bool = True
    meshes: str | None = None  # a folder of meshes to repair
    references: tuple[str, ...] = ()  # splits with one view of each object


WORKS = {
    "ape": Work("wild/ape"),
    "ape, no depth": Work("wild/ape", depth=False),
    "ape, five references": Work("wild/ape", references=tuple(f"reference{n}" for n in range(1, 6))),
    "canister": Work("wild/canister"),
    "canister, no depth": Work("wild/canister", depth=False),
    "tray": Work("wild/tray"),
    "real": Work("real"),
    "clutter, rough meshes": Work("clutter", meshes="rough", references=("reference",)),
    "clutter": Work("clutter"),
    "bins": Work("bins"),
}


class Judged(NamedTuple):
    estimate: Estimate
    right: bool
    covered: bool | None  # whether a right pose's error lies in the covariance's 95% region
    seconds: float


def trials(work: Work) -> Iterator[tuple[Anchored, Case]]:
    chosen = data(work.data)
    meshes = None if work.meshes is None else meshes_in(DATA / work.data / work.meshes, chosen)
    for split in work.references or [None]:
        source = ModelSource(chosen, ModelOptions(), meshes, split and data(work.data, split))
        models: dict[int, Anchored] = {}
        for case in filter(lambda case: source.covers(case.object), cases(work.data)):
            if case.object not in models:
                models[case.object] = source.model(case.object)
            yield models[case.object], case if work.depth else case._replace(frame=replace(case.frame, depth=None))


def judged(work: Work, anchored: Anchored, case: Case, estimate: Estimate, seconds: float = 0.0) -> Judged:
    """Right is a mean point error under a tenth of the diameter, at the best declared symmetry."""
    if estimate.T_cam_obj is None:
        return Judged(estimate, False, None, seconds)
    metrics, T_found = metrics_by_id(work.data)[case.object], estimate.T_cam_obj @ anchored.T_obj_data
    truth = metrics.symmetry.nearest(case.truth, T_found)
    right = metrics.add(T_found, truth) < 0.1 * metrics.diameter
    covered = _is_covered(estimate, truth @ np.linalg.inv(anchored.T_obj_data)) if right else None
    return Judged(estimate, right, covered, seconds)


def _is_covered(estimate: Estimate, truth: Array) -> bool:
    T_found = estimate.T_cam_obj
    error = np.append(T_found[:3, 3] - truth[:3, 3], cv2.Rodrigues(T_found[:3, :3] @ truth[:3, :3].T)[0])
    return bool(error @ np.linalg.solve(estimate.covariance, error) < _REGION)


def results(work: Work) -> list[Judged]:
    return [judged(work, a, case, *timed(register, a.model, case.frame, case.mask)) for a, case in trials(work)]


def summary(found: list[Judged]) -> dict[str, object]:
    return {
        "right": share(one.right for one in found),
        "right when ok": share(one.right for one in found if one.estimate.status == "ok"),
        "ok when right": share(one.estimate.status == "ok" for one in found if one.right),
        "in the 95% region": share(one.covered for one in found if one.right),
        "ms": ms(one.seconds for one in found),
    }


def tells_apart(mirror: Mesh, T_cam_mirror: Array, mesh: Mesh, truth: Array, K: Array, mask: Array) -> bool:
    """Whether over 2% of the visible surfaces of the two meshes lie 4% of the diameter apart."""
    K, mask = K / [[2], [2], [1]], mask[::2, ::2] > 0
    true, other = render(mesh, truth, K, mask.shape), render(mirror, T_cam_mirror, K, mask.shape)
    seen = mask[true.mask]
    if not (seen.any() and other.mask.any()):
        return True
    gaps = [KDTree(other.points).query(true.points[seen])[0], KDTree(true.points).query(other.points)[0]]
    return bool(np.mean(np.concatenate(gaps) > 0.04 * mesh.diameter) > 0.02)


def _impostors(name: str) -> Rows:
    """Each mask with the model of another object, and with its own model's mirror image."""
    rng, targets = np.random.default_rng(0), list(cases(name))
    models = {number: true_model(name, number) for number in sorted({case.object for case in targets})}
    mirrors = {number: Model(model.mesh.transformed(scaling((1, -1, 1)))) for number, model in models.items()}
    absent, mirrored = [], []
    for case in targets:
        own, mirror = models[case.object], mirrors[case.object]
        others = [model for model in models.values() if abs(model.diameter - own.diameter) > 1e-4]  # not its twin id
        absent.append(register(others[rng.integers(len(others))], case.frame, case.mask).status == "ok")
        found = register(mirror, case.frame, case.mask)
        view = case.truth, case.frame.K, case.mask
        mirrored.append(found.status == "ok" and tells_apart(mirror.mesh, found.T_cam_obj, own.mesh, *view))
    yield {"work": f"{name}, another object's model", "ok": share(absent)}
    yield {"work": f"{name}, the mirrored model, though the view tells", "ok": share(mirrored)}


def is_kept(name: str, case: Case) -> bool:
    """Whether the true mesh, in millimetres but with no units stated, is used exactly as it is."""
    mesh = true_model(name, case.object).mesh
    try:
        model = Model.from_mesh(mesh.transformed(scaling(1000)), frame=case.frame, mask=case.mask)
    except InputError:
        return False
    return model.source == "exact" and bool(np.isclose(model.diameter, mesh.diameter))


def rows() -> Rows:
    for name, work in WORKS.items():
        yield {"work": name} | summary(results(work))
    for name in ("clutter", "bins", "real"):
        yield from _impostors(name)
    for name in ("real", "wild/ape", "wild/tray", "wild/canister"):
        yield {"work": f"{name}, no units", "kept": share(is_kept(name, case) for case in cases(name))}
