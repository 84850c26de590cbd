"""Scores of a set of poses against a data set's truth. Poses are paired with targets by their ids."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from novapose.errors import InputError
from novapose.evaluate.pose_errors import STEPS, Yardstick, frobenius_error, rotation_error, translation_error
from novapose.geometry.arrays import Array
from novapose.io.records import DataSet, Shot
from novapose.io.results import Result

ERRORS = ("rotation_deg", "translation_m", "pose_error", "add_m", "adds_m", "mssd_m", "mspd_px", "vsd")
RECALLS = ("add_recall", "add_auc", "adds_auc", "ar_mssd", "ar_mspd", "ar_vsd")
_ADD_LIMIT = 0.1  # diameters
_AUC_LIMIT = 0.1  # metres


@dataclass
class Marks:
    """How well one target was estimated.

    Attributes:
        errors: of the estimate that was paired with it; empty if there is none.
        recalls: its share in each recall, from 0 to 1; a key is absent where the data lacks what it needs.
    """

    errors: dict[str, float] = field(default_factory=dict)
    recalls: dict[str, float] = field(default_factory=dict)


@dataclass(eq=False)
class Scored:
    """One target, with the estimate that was paired with it."""

    shot: Shot
    object: int
    T_truth: Array
    result: Result | None = None
    marks: Marks = field(default_factory=Marks)

    def row(self) -> dict[str, Any]:
        ids = {"scene": self.shot.scene, "image": self.shot.number, "object": self.object}
        score = None if self.result is None else self.result.score
        return ids | {"score": score} | {name: self.marks.errors.get(name) for name in ERRORS}


def _paired(errors: Array, limit: float) -> dict[int, int]:
    """Truth to estimate. In order of score, each estimate takes the free truth with its least error under the limit."""
    pairs: dict[int, int] = {}
    for estimate, row in enumerate(errors.tolist()):
        free = [(error, truth) for truth, error in enumerate(row) if truth not in pairs and error < limit]
        if free:
            pairs[min(free)[1]] = estimate
    return pairs


def _recall(errors: Array, limits: Iterable[float]) -> Array:
    """For each truth, the share of the limits under which it is found."""
    if errors.shape == (1, 1):
        return (errors[0] < np.array(list(limits))).mean(keepdims=True)
    found = [_paired(errors, limit) for limit in limits]
    return np.array([np.mean([truth in pairs for pairs in found]) for truth in range(errors.shape[1])])


def _score_group(
    targets: Sequence[Scored], results: Sequence[Result], stick: Yardstick | None, depth: Array | None, width: int
) -> None:
    """The instances of one object in one image."""
    results = sorted(results, key=lambda result: -result.score)[: len(targets)]
    K = targets[0].shot.camera.K

    def table(error: Callable[[Array, Array], Any], *shape: int) -> Array:
        values = [[error(result.T_cam_obj, target.T_truth) for target in targets] for result in results]
        return np.reshape(values, (len(results), len(targets), *shape))

    errors, recalls = {"translation_m": table(translation_error)}, {}
    if stick is not None:
        errors |= {"adds_m": table(stick.adds), "mssd_m": table(stick.mssd)}
        errors["add_m"] = errors["adds_m"] if stick.by_adds else table(stick.add)
        errors["mspd_px"] = table(partial(stick.mspd, K=K, width=width))
        recalls["add_recall"] = _recall(errors["add_m"], [_ADD_LIMIT * stick.diameter])
        recalls["ar_mssd"] = _recall(errors["mssd_m"], STEPS * stick.diameter)
        recalls["ar_mspd"] = _recall(errors["mspd_px"], STEPS * 100)
        if depth is not None:
            vsd = table(partial(stick.vsd, K=K, depth=depth), len(STEPS))
            errors["vsd"] = vsd.mean(axis=2)
            recalls["ar_vsd"] = np.mean([_recall(vsd[..., step], STEPS) for step in range(len(STEPS))], axis=0)
    pairs = _paired(errors.get("add_m", errors["translation_m"]), np.inf)
    for index, target in enumerate(targets):
        marks = target.marks
        marks.recalls = {name: float(values[index]) for name, values in recalls.items()}
        if index in pairs:
            target.result = results[pairs[index]]
            marks.errors = {name: float(values[pairs[index], index]) for name, values in errors.items()}
            T = target.result.T_cam_obj
            truth = stick.symmetry.nearest(target.T_truth, T) if stick and stick.symmetry else target.T_truth
            marks.errors["rotation_deg"], marks.errors["pose_error"] = (
                rotation_error(T, truth),
                frobenius_error(T, truth),
            )
            marks.errors["translation_m"] = translation_error(T, truth)
        for name in ("add", "adds") if stick is not None else ():
            marks.recalls[f"{name}_auc"] = max(1 - marks.errors.get(f"{name}_m", np.inf) / _AUC_LIMIT, 0)


def score_poses(results: Iterable[Result], data: DataSet, sticks: dict[int, Yardstick]) -> list[Scored]:
    """Every target that has a true pose. VSD is scored only if every image has its depth."""
    estimates = defaultdict(list)
    for result in results:
        estimates[result.scene, result.image, result.object].append(result)
    with_depth = bool(sticks) and all(shot.depth is not None and shot.depth.exists() for shot in data.shots)
    scored: list[Scored] = []
    for shot in data.shots:
        groups = defaultdict(list)
        for instance in shot.targets:
            if (truth := instance.truth()) is not None:
                groups[instance.object].append(Scored(shot, instance.object, truth))
        depth = _depth(shot) if with_depth and groups else None
        width = shot.width() if depth is None else depth.shape[1]
        for number, targets in groups.items():
            _score_group(targets, estimates[shot.scene, shot.number, number], sticks.get(number), depth, width)
            scored += targets
    if not scored:
        raise InputError(f"{data.root}: has no true poses to score against (placeholder poses do not count)")
    return scored


def _depth(shot: Shot) -> Array | None:
    try:
        return shot.read_depth()
    except InputError:
        return None


def summarise(scored: Sequence[Marks]) -> dict[str, Any]:
    """Recalls count a missing pose as a miss. Means and medians are over the poses that there are."""
    summary: dict[str, Any] = {"count": len(scored), "estimated": sum(bool(s.errors) for s in scored)}
    for name in RECALLS:
        whole = all(name in s.recalls for s in scored)
        summary[name] = float(np.mean([s.recalls[name] for s in scored])) if whole else None
    parts = [summary[name] for name in ("ar_mssd", "ar_mspd", "ar_vsd")]
    summary["ar"] = None if None in parts else sum(parts) / 3
    for name in ERRORS[:5]:
        values = [s.errors[name] for s in scored if name in s.errors]
        summary[f"{name}_mean"] = float(np.mean(values)) if values else None
        summary[f"{name}_median"] = float(np.median(values)) if values else None
    return summary


def per_object(scored: Sequence[Scored]) -> dict[int, list[Scored]]:
    groups = defaultdict(list)
    for target in sorted(scored, key=lambda target: target.object):
        groups[target.object].append(target)
    return dict(groups)
