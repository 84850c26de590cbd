"""The search for a pose: starts at every rotation, then rounds of coarse-to-fine refinement."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import Round, Scored, best_first, coarse_to_fine, pose_coordinates, rows_of
from novapose.core.points import evenly
from novapose.model.icp import icp
from novapose.model.prepared import PreparedModel
from novapose.registration.compare import GUESSED, KNOWN_SURFACE_FIT, PENETRATION, UPRIGHT
from novapose.registration.hypotheses import on_plane, on_points, on_silhouette, separations, starts
from novapose.registration.images import Images, images_of
from novapose.registration.refine import Ranking, Stage, refine
from novapose.registration.score import score
from novapose.registration.thresholds import SEARCH
from novapose.segmentation.evidence import Evidence

GLANCE = Stage(surface=48, outline=24, widths=(), slack=0.03, colour=False)
ROUGH = Stage(surface=48, outline=24, widths=(0.12, 0.08, 0.06), slack=0.015, colour=False)
MIDDLE = Stage(surface=192, outline=64, widths=(0.08, 0.06, 0.04, 0.04), slack=0.006)
CLOSE = Stage(surface=512, outline=128, widths=(0.04, 0.03, 0.02), slack=0.0, rendered=True)
FINAL = Stage(surface=1024, outline=192, widths=(0.02, 0.01, 0.01, 0.01), slack=0.0, rendered=True)

COARSE_ROUNDS = (Round(most=240, margin=np.inf, stage=ROUGH), Round(most=48, margin=1.0, stage=MIDDLE))
FINE_ROUNDS = (Round(most=8, margin=0.5, stage=CLOSE), Round(most=2, margin=0.15, stage=FINAL))
NEARBY_ROUNDS = (COARSE_ROUNDS[-1], *FINE_ROUNDS)  # for a pose that is roughly right


def search_all(model: PreparedModel, evidence: Evidence) -> list[Ranking]:
    """Search all poses. Returns the ranking of every round."""
    images = images_of(model, evidence)
    effort = _effort(model, evidence)
    history = refine_rounds(model, images, _starts(model, evidence, images), COARSE_ROUNDS, effort)
    if model.declared and model.symmetry:
        history[-1] = _best_symmetric(model, images, history[-1])
    history += refine_rounds(model, images, history[-1], FINE_ROUNDS, effort)
    if images[0].floor.any():
        history[-1] = _free_to_tilt(model, images, history[-1])
    return history


def search_coarsely(
    model: PreparedModel, evidence: Evidence, rounds: Sequence[Round] = COARSE_ROUNDS, near: Array | None = None
) -> list[Ranking]:
    """Its first rounds alone. With `near`, a 3×3 rotation, only the starts around that are tried."""
    images = images_of(model, evidence)
    return refine_rounds(model, images, _starts(model, evidence, images, near), rounds, _effort(model, evidence))


def refine_rounds(
    model: PreparedModel,
    images: tuple[Images, Images],
    start: Scored | Ranking,
    rounds: Sequence[Round],
    effort: int = 1,
) -> list[Ranking]:
    """Refine the best of the scored poses through the rounds, of which each takes `effort` times its usual number."""
    rounds = [Round(most * effort, margin, stage) for most, margin, stage in rounds]
    return coarse_to_fine(start, rounds, partial(refine, model, images), pose_coordinates, SEARCH.same_pose)


def unscored(poses: Array) -> Scored:
    """Poses to refine, of which the earlier ones come first."""
    return Scored(poses, np.zeros(len(poses)))


def score_pose(model: PreparedModel, evidence: Evidence, T_cam_obj: Array) -> Ranking:
    """Score one pose as it is."""
    images = images_of(model, evidence)
    poses = model.pose_in(evidence.crop, T_cam_obj[None])
    one_step = refine(model, images, poses, FINAL._replace(widths=FINAL.widths[-1:]))
    return refine(model, images, poses, FINAL._replace(widths=()))._replace(information=one_step.information)


def _effort(model: PreparedModel, evidence: Evidence) -> int:
    is_hard = evidence.depth_share < SEARCH.plenty_of_depth or evidence.hidden_side(model.diameter) is not None
    return SEARCH.hard_effort if is_hard else 1


def _starts(
    model: PreparedModel, evidence: Evidence, images: tuple[Images, Images], near: Array | None = None
) -> Scored:
    """Each kind of start has scores of its own, so they are merged by rank."""
    side = evidence.hidden_side(model.diameter)
    kinds = []
    if evidence.has_depth:
        kinds.append(_from_points(model, evidence, side, near))
    if evidence.depth_share < SEARCH.plenty_of_depth:
        kinds.append(_from_silhouette(model, evidence, images, near))
    if images[0].floor.any():
        point = np.median(evidence.points, axis=0) / model.diameter if evidence.has_depth else None
        upright = on_plane(model, images[0].plane, evidence.centroid / evidence.crop.focal, point, side)
        kinds.append(unscored(_around(model, upright, near)))
    ranks = [np.argsort(np.argsort(-scores, kind="stable")) for _, scores in kinds]
    return Scored(np.concatenate([poses for poses, _ in kinds]), -np.concatenate(ranks).astype(float))


def _from_points(model: PreparedModel, evidence: Evidence, side: float | None, near: Array | None) -> Scored:
    points = evenly(evidence.points, SEARCH.sampled_points) / model.diameter
    middle = np.sort(points[:, 2])[len(points) // 2]
    points = points[np.abs(points[:, 2] - middle) < SEARCH.background_gap]
    grid = starts(model, *SEARCH.depth_grid)
    centroid = points.mean(axis=0)
    poses = on_points(grid, centroid)
    if side is not None:
        poses = np.concatenate([poses, on_points(grid, centroid, side + np.pi)])
    poses = _around(model, poses, near)
    return Scored(poses, icp(model.coarse, evenly(points, SEARCH.icp_points), poses, SEARCH.icp_widths))


def _from_silhouette(
    model: PreparedModel, evidence: Evidence, images: tuple[Images, Images], near: Array | None
) -> Scored:
    focal = evidence.crop.focal
    poses = on_silhouette(starts(model, *SEARCH.silhouette_grid), evidence.centroid / focal, evidence.area / focal**2)
    poses = _around(model, poses, near)
    return Scored(poses, refine(model, images, poses, GLANCE).scores)


def _around(model: PreparedModel, poses: Array, near: Array | None) -> Array:
    """Those near a rotation or its symmetries, and at least the nearest one."""
    if near is None:
        return poses
    traces = np.tensordot(poses[:, :, :3], near @ model.symmetries[:, :3, :3], axes=([1, 2], [1, 2])).max(axis=1)
    return poses[traces >= min(1 + 2 * np.cos(SEARCH.near_guess), traces.max())]


def _joined(*rankings: Ranking) -> Ranking:
    return Ranking(*map(np.concatenate, zip(*rankings, strict=True)))


def _best_symmetric(model: PreparedModel, images: tuple[Images, Images], ranking: Ranking) -> Ranking:
    """A declared symmetry may be only approximate, and pruning has tried just one of each set of its poses."""
    symmetries = model.symmetry.transforms(SEARCH.symmetric_steps)[: SEARCH.most_symmetric]
    rounds = [Round(len(symmetries), np.inf, MIDDLE)]
    winners: list[Ranking] = []
    while len(ranking.poses) and len(winners) < SEARCH.symmetric_leaders:
        leader = ranking.poses[0]
        winners.append(rows_of(refine_rounds(model, images, unscored(leader @ symmetries), rounds)[0], np.s_[:1]))
        ranking = rows_of(ranking, separations(model, ranking.poses, leader) > 2 * SEARCH.same_pose)
    return best_first(_joined(*winners, ranking))


def _free_to_tilt(model: PreparedModel, images: tuple[Images, Images], ranking: Ranking) -> Ranking:
    """Standing upright only proposes a pose. The best one tilts if its measured surface then fits clearly better."""
    sharp, soft = (part._replace(floor=0 * part.floor) for part in images)
    free = refine_rounds(model, (sharp, soft), unscored(ranking.poses[:1]), NEARBY_ROUNDS)[-1]
    upright, tilted = ranking.measures[0], free.measures[0]
    tilted[[UPRIGHT, PENETRATION]] = upright[[UPRIGHT, PENETRATION]]
    gain = (tilted[KNOWN_SURFACE_FIT] - upright[KNOWN_SURFACE_FIT]) * (1 - tilted[GUESSED])
    if gain < SEARCH.worth_tilting or score(tilted) < score(upright):
        return ranking
    return _joined(free._replace(scores=score(free.measures)), rows_of(ranking, np.s_[1:]))
