"""Scores of a set of results against a data set's truth. Results are paired with targets by their ids."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.evaluation.pose_errors import ObjectMetrics
from novapose.evaluation.pose_scores import ERRORS, TargetScores, score_instances
from novapose.io.datasets.records import DataSet, Shot
from novapose.io.outputs.results import Result


@dataclass(frozen=True, eq=False)
class ScoredTarget:
    """One target, with the estimate that was paired with it."""

    shot: Shot
    object: int
    T_truth: Array
    result: Result | None
    scores: TargetScores

    def row(self) -> dict[str, Any]:
        ids = {"scene": self.shot.scene, "image": self.shot.number, "object": self.object}
        score = None if self.result is None else self.result.score
        return ids | {"score": score} | {name: self.scores.errors.get(name) for name in ERRORS}


def score_poses(
    results: Iterable[Result], data: DataSet, metrics_by_id: dict[int, ObjectMetrics]
) -> list[ScoredTarget]:
    """Every target that has a true pose. VSD is scored only if every image has its depth."""
    estimates = defaultdict(list)
    for result in results:
        estimates[result.scene, result.image, result.object].append(result)
    with_depth = bool(metrics_by_id) and all(shot.depth is not None and shot.depth.exists() for shot in data.shots)
    scored: list[ScoredTarget] = []
    for shot in data.shots:
        truths = defaultdict(list)
        for instance in shot.targets:
            if (truth := instance.truth()) is not None:
                truths[instance.object].append(truth)
        depth = _depth(shot) if with_depth and truths else None
        width = shot.width() if depth is None else depth.shape[1]
        for number, poses in truths.items():
            found = sorted(estimates[shot.scene, shot.number, number], key=lambda result: -result.score)
            pairs = score_instances(
                poses, [r.T_cam_obj for r in found], metrics_by_id.get(number), shot.camera.K, depth, width
            )
            for truth, (index, scores) in zip(poses, pairs, strict=True):
                scored.append(ScoredTarget(shot, number, truth, None if index is None else found[index], scores))
    if not scored:
        raise InputError(f"{data.root}: has no true poses to score against (placeholder poses do not count)")
    return scored


def _depth(shot: Shot) -> Array | None:
    try:
        return shot.read_depth()
    except InputError:
        return None


def per_object(scored: Sequence[ScoredTarget]) -> dict[int, list[ScoredTarget]]:
    groups = defaultdict(list)
    for target in sorted(scored, key=lambda target: target.object):
        groups[target.object].append(target)
    return dict(groups)
