"""BOP's recalls and the areas under the accuracy curve (Hodaň et al. 2020), from estimated and true poses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from novapose.core.arrays import Array
from novapose.evaluation.pose_errors import STEPS, ObjectMetrics, frobenius_error, rotation_error, translation_error

ERRORS = ("rotation_deg", "translation_m", "pose_error", "add_m", "adds_m", "mssd_m", "mspd_px", "vsd")
RECALLS = ("add_recall", "add_auc", "adds_auc", "ar_mssd", "ar_mspd", "ar_vsd")
_ADD_LIMIT = 0.1  # diameters
_AUC_LIMIT = 0.1  # metres


@dataclass
class TargetScores:
    """How well one target was estimated.

    Attributes:
        errors: of the estimate that was paired with it; empty if there is none.
        recalls: its share in each recall, from 0 to 1; a key is absent where the data lacks what it needs.
    """

    errors: dict[str, float] = field(default_factory=dict)
    recalls: dict[str, float] = field(default_factory=dict)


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


def score_instances(
    truths: Sequence[Array],
    estimates: Sequence[Array],
    metrics: ObjectMetrics | None,
    K: Array,
    depth: Array | None,
    width: int,
) -> list[tuple[int | None, TargetScores]]:
    """For each true pose of one object in one image: the index of the estimate that it is paired with, and its scores.

    The estimates are in order, the most confident first. As in BOP, only as many count as there are instances.
    """
    estimates = estimates[: len(truths)]

    def table(error: Callable[[Array, Array], Any], *shape: int) -> Array:
        values = [[error(estimate, truth) for truth in truths] for estimate in estimates]
        return np.reshape(values, (len(estimates), len(truths), *shape))

    errors = {"translation_m": table(translation_error)}
    recalls = {}
    if metrics is not None:
        errors |= {"adds_m": table(metrics.adds), "mssd_m": table(metrics.mssd)}
        errors["add_m"] = errors["adds_m"] if metrics.by_adds else table(metrics.add)
        errors["mspd_px"] = table(partial(metrics.mspd, K=K, width=width))
        recalls["add_recall"] = _recall(errors["add_m"], [_ADD_LIMIT * metrics.diameter])
        recalls["ar_mssd"] = _recall(errors["mssd_m"], STEPS * metrics.diameter)
        recalls["ar_mspd"] = _recall(errors["mspd_px"], STEPS * 100)
        if depth is not None:
            vsd = table(partial(metrics.vsd, K=K, depth=depth), len(STEPS))
            errors["vsd"] = vsd.mean(axis=2)
            recalls["ar_vsd"] = np.mean([_recall(vsd[..., step], STEPS) for step in range(len(STEPS))], axis=0)
    pairs = _paired(errors.get("add_m", errors["translation_m"]), np.inf)
    scored = []
    for index, truth in enumerate(truths):
        scores = TargetScores(recalls={name: float(values[index]) for name, values in recalls.items()})
        if index in pairs:
            T = estimates[pairs[index]]
            nearest = metrics.symmetry.nearest(truth, T) if metrics and metrics.symmetry else truth
            scores.errors = {name: float(values[pairs[index], index]) for name, values in errors.items()}
            scores.errors["rotation_deg"] = rotation_error(T, nearest)
            scores.errors["pose_error"] = frobenius_error(T, nearest)
            scores.errors["translation_m"] = translation_error(T, nearest)
        for name in ("add", "adds") if metrics is not None else ():
            scores.recalls[f"{name}_auc"] = max(1 - scores.errors.get(f"{name}_m", np.inf) / _AUC_LIMIT, 0)
        scored.append((pairs.get(index), scores))
    return scored


def summarise(scored: Sequence[TargetScores]) -> dict[str, Any]:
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
