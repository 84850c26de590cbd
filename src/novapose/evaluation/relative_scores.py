"""Errors of relative poses, and their accuracy over objects and viewpoint gaps. Angles are in degrees."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from novapose.core.arrays import Array
from novapose.core.orbit import orbit_angles
from novapose.core.transforms import invert, rotation_angle, unit

LIMITS = (1, 5, 10, 15, 30)
_GAP_STEP = 30


class PairError(NamedTuple):
    object: str
    reference: str
    query: str
    gap: float  # the true rotation between the views
    rotation: float
    translation: float  # between the directions
    elevation: float  # of the query's line of sight over the world's xy plane
    confidence: float
    seconds: float


def pair_errors(
    T_query_ref: Array | None, T_ref_world: Array, T_query_world: Array
) -> tuple[float, float, float, float]:
    """The gap and the three errors. A missing pose is 180° off."""
    truth = T_query_world @ invert(T_ref_world)
    gap = float(np.degrees(rotation_angle(truth, np.eye(3))))
    if T_query_ref is None:
        return gap, 180.0, 180.0, 180.0
    moved = np.linalg.norm(truth[:3, 3]) > 1e-9 * np.linalg.norm(T_ref_world[:3, 3])
    between = np.arccos(np.clip(unit(truth[:3, 3]) @ unit(T_query_ref[:3, 3]), -1, 1)) if moved else 0.0
    found, true = (orbit_angles(T[:3, :3])[0] for T in (T_query_ref @ T_ref_world, T_query_world))
    turn, shift, tilt = np.degrees(np.array([rotation_angle(truth, T_query_ref), between, abs(found - true)])).tolist()
    return gap, turn, shift, tilt


def accuracy(errors: Sequence[PairError]) -> dict[str, Any]:
    """Accuracies are worked out for each object and then averaged."""
    names = list(dict.fromkeys(error.object for error in errors))

    def by_object(measure: str, limit: float) -> list[float]:
        return [float(np.mean([getattr(e, measure) < limit for e in errors if e.object == name])) for name in names]

    def right(chosen: Sequence[PairError]) -> dict[str, int]:
        return {"count": len(chosen), "within_30": sum(error.rotation < 30 for error in chosen)}

    scores: dict[str, Any] = right(errors)
    for measure in ("rotation", "translation", "elevation"):
        scores |= {f"{measure}_acc_{limit}": float(np.mean(by_object(measure, limit))) for limit in LIMITS}
    each = by_object("rotation", 30)
    scores |= {"rotation_acc_30_min": min(each), "rotation_acc_30_variance": float(np.var(each))}
    scores |= {"seconds_median": float(np.median([error.seconds for error in errors]))}
    scores["confident"] = right([error for error in errors if error.confidence >= 0.5])
    scores["by_object"] = dict(zip(names, each, strict=True))
    bands = {
        start: [e for e in errors if start <= min(e.gap, 179) < start + _GAP_STEP] for start in range(0, 180, _GAP_STEP)
    }
    scores["by_gap"] = {f"{start}-{start + _GAP_STEP}": right(band) for start, band in bands.items()}
    return scores
