"""The search for a pose: many rough hypotheses, then fewer and finer ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from novapose.geometry.arrays import Array
from novapose.pose.compare import GUESSED, SEEN_FIT, SUNK, UPRIGHT
from novapose.pose.evidence import Evidence, Pixels
from novapose.pose.hypotheses import distinct, on_plane, on_points, on_silhouette, separations, starts
from novapose.pose.prepared import Prepared
from novapose.pose.refine import Stage, refine
from novapose.pose.score import score
from novapose.pose.search import evenly, fit_points
from novapose.pose.tuning import ENOUGH_DEPTH


class Round(NamedTuple):
    most: int  # hypotheses that enter
    behind: float  # how far behind the leader's score one may be and still enter
    stage: Stage


class Ranking(NamedTuple):
    """The hypotheses of one round, best first."""

    entered: Array  # N×3×4, before the round
    poses: Array  # after it
    scores: Array
    measures: Array
    information: Array


GLANCE = Stage(48, 24, (), 0.03, colour=False)
ROUGH = Stage(48, 24, (0.12, 0.08, 0.06), 0.015, colour=False)
MIDDLE = Stage(192, 64, (0.08, 0.06, 0.04, 0.04), 0.006)
CLOSE = Stage(512, 128, (0.04, 0.03, 0.02), 0.0, rendered=True)
FINAL = Stage(1024, 192, (0.02, 0.01, 0.01, 0.01), 0.0, rendered=True)

ROUNDS = (Round(240, np.inf, ROUGH), Round(48, 1.0, MIDDLE), Round(8, 0.5, CLOSE), Round(2, 0.15, FINAL))
_SAME = 0.035  # diameters; hypotheses nearer each other than this enter a round as one
_HARD = 3  # how many times more hypotheses go on when the object is partly hidden or has no depth

_DEPTH_GRID, _SILHOUETTE_GRID = (80, 12), (320, 18)  # viewpoints and rolls
_ICP_POINTS, _ICP_WIDTHS = 32, np.array([0.15, 0.1, 0.07, 0.05, 0.04])
_PLENTY_OF_DEPTH = 0.7  # of the mask, to start from its points alone
_SYMMETRIC_LEADERS, _SYMMETRIC_TURNS, _MOST_SYMMETRIC = 6, 10, 24  # hypotheses; turns about an axis; poses of each
_WORTH_TILTING = 0.02  # the gain in depth fit, as a share of all samples


def play(
    model: Prepared,
    pixels: tuple[Pixels, Pixels],
    poses: Array,
    scores: Array,
    rounds: Sequence[Round],
    effort: int = 1,
) -> list[Ranking]:
    """Refine the best of the scored poses through the rounds."""
    history: list[Ranking] = []
    for most, behind, stage in rounds:
        entering = distinct(poses, scores, most * effort, _SAME)
        entered = poses[entering[scores[entering] >= scores[entering[0]] - behind]]
        poses = entered.copy()
        measures, information = refine(model, pixels, poses, stage)
        scores = score(measures)
        order = np.argsort(-scores, kind="stable")
        history.append(Ranking(entered[order], poses[order], scores[order], measures[order], information[order]))
    return history


def judge(model: Prepared, evidence: Evidence, T_cam_obj: Array) -> Ranking:
    """Score one pose as it is."""
    pixels, poses = evidence.pixels(model), evidence.crop.unit_poses(T_cam_obj[None], model)
    measures = refine(model, pixels, poses, FINAL._replace(widths=())).measures
    information = refine(model, pixels, poses.copy(), FINAL._replace(widths=FINAL.widths[-1:])).information
    return Ranking(poses, poses, score(measures), measures, information)


def search(
    model: Prepared, evidence: Evidence, rounds: Sequence[Round] = ROUNDS, near: Array | None = None
) -> list[Ranking]:
    """Every round's ranking. `near` is a 3×3 rotation; only hypotheses within about 50° of it are tried."""
    pixels = evidence.pixels(model)
    side = evidence.hidden_side(model.diameter)
    effort = _HARD if side is not None or evidence.depth_share < _PLENTY_OF_DEPTH else 1
    entrants = []
    if evidence.depth_share >= ENOUGH_DEPTH:
        entrants.append(_from_points(model, evidence, side, near))
    if evidence.depth_share < _PLENTY_OF_DEPTH:
        entrants.append(_from_silhouette(model, evidence, pixels, near))
    if pixels[0].floor.any():
        point = np.median(evidence.points, axis=0) / model.diameter if evidence.depth_share >= ENOUGH_DEPTH else None
        upright = _within_reach(
            model, on_plane(model, pixels[0].plane, evidence.centroid / evidence.crop.focal, point, side), near
        )
        entrants.append((upright, np.zeros(len(upright))))
    # The kinds of start have scores of their own, so they enter by rank.
    poses = np.concatenate([poses for poses, _ in entrants])
    ranks = np.concatenate([np.argsort(np.argsort(-scores, kind="stable")) for _, scores in entrants])
    history = play(model, pixels, poses, -ranks.astype(float), rounds[:2], effort)
    if len(rounds) <= 2:
        return history
    if model.declared and model.symmetry:
        history[-1] = _best_symmetric(model, pixels, history[-1])
    history += play(model, pixels, history[-1].poses, history[-1].scores, rounds[2:], effort)
    return [*history[:-1], _released(model, pixels, history[-1])] if pixels[0].floor.any() else history


def _best_symmetric(model: Prepared, pixels: tuple[Pixels, Pixels], ranking: Ranking) -> Ranking:
    """A declared symmetry may be only approximate, and pruning has tried just one of each set of its poses."""
    leaders: list[int] = []
    left = np.arange(len(ranking.poses))
    while len(left) and len(leaders) < _SYMMETRIC_LEADERS:
        leaders.append(left[0])
        left = left[separations(model, ranking.poses[left], ranking.poses[left[0]]) > 2 * _SAME]
    turns = model.symmetry.transforms(_SYMMETRIC_TURNS)[:_MOST_SYMMETRIC]
    rounds = [Round(len(turns), np.inf, MIDDLE)]
    tried = [play(model, pixels, ranking.poses[at] @ turns, np.zeros(len(turns)), rounds)[0] for at in leaders]
    rows = [Ranking(*(part[:1] for part in found)) for found in tried] + [Ranking(*(part[left] for part in ranking))]
    joined = Ranking(*map(np.concatenate, zip(*rows, strict=True)))
    return Ranking(*(part[np.argsort(-joined.scores, kind="stable")] for part in joined))


def _released(model: Prepared, pixels: tuple[Pixels, Pixels], ranking: Ranking) -> Ranking:
    """Standing upright only proposes a pose. The winner tilts if its measured surface then fits clearly better."""
    sharp, soft = (part._replace(floor=0 * part.floor) for part in pixels)
    free = play(model, (sharp, soft), ranking.poses[:1], np.zeros(1), ROUNDS[1:])[-1]
    held, measures = ranking.measures[0], free.measures[0]
    measures[[UPRIGHT, SUNK]] = held[[UPRIGHT, SUNK]]
    if (measures[SEEN_FIT] - held[SEEN_FIT]) * (1 - measures[GUESSED]) < _WORTH_TILTING or score(measures) < score(
        held
    ):
        return ranking
    free = free._replace(scores=score(free.measures))
    return Ranking(*(np.concatenate([new, old[1:]]) for new, old in zip(free, ranking, strict=True)))


def _within_reach(model: Prepared, poses: Array, near: Array | None) -> Array:
    if near is None:
        return poses
    traces = np.tensordot(poses[:, :, :3], near @ model.symmetries[:, :3, :3], axes=([1, 2], [1, 2])).max(axis=1)
    return poses[traces >= min(1 + 2 * np.cos(np.radians(50)), traces.max())]


def _from_points(model: Prepared, evidence: Evidence, side: float | None, near: Array | None) -> tuple[Array, Array]:
    points = evenly(evidence.points, 256) / model.diameter
    points = points[np.abs(points[:, 2] - np.sort(points[:, 2])[len(points) // 2]) < 0.6]  # not the background's
    grid, centroid = starts(model, *_DEPTH_GRID), points.mean(axis=0)
    poses = on_points(grid, centroid)
    if side is not None:
        poses = np.concatenate([poses, on_points(grid, centroid, side + np.pi)])
    poses = _within_reach(model, poses, near)
    return poses, fit_points(model.coarse, evenly(points, _ICP_POINTS), poses, _ICP_WIDTHS)


def _from_silhouette(
    model: Prepared, evidence: Evidence, pixels: tuple[Pixels, Pixels], near: Array | None
) -> tuple[Array, Array]:
    focal = evidence.crop.focal
    poses = on_silhouette(starts(model, *_SILHOUETTE_GRID), evidence.centroid / focal, evidence.area / focal**2)
    poses = _within_reach(model, poses, near)
    return poses, score(refine(model, pixels, poses, GLANCE).measures)
