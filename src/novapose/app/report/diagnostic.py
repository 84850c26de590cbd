"""A picture of one search: hypotheses before and after refinement, and the best with their agreement maps."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.api.model import Model
from novapose.app.report.overlay import label
from novapose.app.report.portrait import GREEN, RED, shaded
from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import Round, distinct, pose_coordinates
from novapose.core.crop import CROP
from novapose.core.frame import Frame
from novapose.core.render import render
from novapose.core.transforms import transform
from novapose.registration.images import images_of
from novapose.registration.search import FINAL, refine_rounds, search_all, unscored
from novapose.segmentation.evidence import Evidence, gather_evidence

_COLUMNS = 8
_FAR_OFF = 0.05  # diameters
_UNCOVERED, _STRAY, _NO_DEPTH = (60, 110, 240), (250, 170, 30), (170, 170, 170)


def _agreement(model: Model, evidence: Evidence, T_crop_obj: Array) -> Array:
    drawn = render(model.mesh, T_crop_obj, evidence.crop.K, (CROP, CROP))
    depth = evidence.crop.depth
    off = np.minimum(np.abs(drawn.depth - depth) / (_FAR_OFF * model.diameter), 1)[..., None]
    image = np.where(depth[..., None] > 0, off * RED + (1 - off) * GREEN, _NO_DEPTH)
    image[~drawn.mask] = 255
    image[evidence.mask & ~drawn.mask], image[drawn.mask & ~evidence.mask] = _UNCOVERED, _STRAY
    return image.astype(np.uint8)


def _row(title: str, first: Array, tiles: Sequence[Array]) -> Array:
    row = np.full((CROP + 20, CROP * (_COLUMNS + 1), 3), 255, np.uint8)
    row[20:, : CROP * (len(tiles) + 1)] = np.hstack([first, *tiles])
    label(row, title, (2, 14))
    return row


def diagnostic(model: Model, frame: Frame, mask: ArrayLike) -> Array:
    """An RGB picture of how `register` chooses its pose. The first column shows what the camera saw."""
    prepared = model.prepared
    evidence = gather_evidence(frame, mask, prepared.diameter)
    crop = evidence.crop
    history = search_all(prepared, evidence)
    first, middle = history[0], history[1]
    spread = np.unique(np.geomspace(1, len(first.poses), _COLUMNS).round().astype(int)) - 1
    finalists = np.concatenate([history[-1].poses, middle.poses])
    rounds = [Round(2 * _COLUMNS, np.inf, FINAL)]
    best = refine_rounds(prepared, images_of(prepared, evidence), unscored(finalists), rounds)[0]
    shown = distinct(pose_coordinates(best.poses), best.scores, _COLUMNS, 0.05)

    def in_crop(poses: Array) -> list[Array]:
        return [transform(crop.R_crop_cam) @ prepared.T_cam_obj(crop, pose) for pose in poses]

    def drawn(poses: Array) -> list[Array]:
        return [shaded(model.mesh, T_crop_obj, crop.K, CROP) for T_crop_obj in in_crop(poses)]

    winners = drawn(best.poses[shown])
    for tile, score in zip(winners, best.scores[shown], strict=True):
        label(tile, f"{score:.2f}", (2, 12))
    masked = np.where(evidence.mask[..., None], crop.rgb, crop.rgb // 3)
    relief = cv2.normalize(crop.depth, None, 255, 40, cv2.NORM_MINMAX, cv2.CV_8U, (crop.depth > 0).view(np.uint8))
    key = "Agreement: green at the measured depth, red off it, blue not covered, orange outside the mask"
    maps = [_agreement(model, evidence, T_crop_obj) for T_crop_obj in in_crop(best.poses[shown])]
    return np.vstack(
        [
            _row(
                f"{len(spread)} of {len(first.poses)} hypotheses before refinement",
                crop.rgb,
                drawn(first.starts[spread]),
            ),
            _row("The same after the first round", masked, drawn(first.poses[spread])),
            _row("The best at the end, with their scores", crop.rgb, winners),
            _row(key, np.dstack([relief] * 3), maps),
        ]
    )
