"""Scoring a method of relative pose on sets of posed photos."""

import time
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from novapose.api.relative import Relator
from novapose.app.jobs.masks import photo_mask
from novapose.core.arrays import Array
from novapose.core.camera import intrinsics
from novapose.core.errors import naming
from novapose.core.frame import Frame
from novapose.core.orbit import orbit_angles
from novapose.core.progress import Progress, silently
from novapose.core.transforms import rotation, transform
from novapose.evaluation.relative_scores import PairError, pair_errors
from novapose.io.datasets.pairs import PosedPhoto, read_pairs
from novapose.io.formats.photos import read_photo
from novapose.segmentation.cutout import Cutout


def _opened(photo: PosedPhoto, rotated: bool) -> tuple[Frame, Array, Array]:
    """With `rotated`, turned in its plane by a fixed angle within ±45°, on a canvas that holds all of it."""
    assert photo.T_cam_world is not None
    read = read_photo(photo.image, photo.camera, photo.mask)
    frame = read.frame
    mask = photo_mask(read, photo.image)
    if not rotated:
        return frame, mask, photo.T_cam_world
    name = f"{photo.image.parent.name}/{photo.image.name}".encode(errors="replace")
    R = rotation((0, 0, (zlib.crc32(name) / 2**32 - 0.5) * np.pi / 2))
    side = int(np.hypot(*frame.shape))
    K = intrinsics(frame.K[0, 0], frame.K[0, 0], side / 2, side / 2)
    rgb, mask = (
        cv2.warpPerspective(image, K @ R @ np.linalg.inv(frame.K), (side, side))
        for image in (frame.rgb, (mask > 0) * np.uint8(255))
    )
    return replace(frame, rgb=rgb, K=K), mask > 127, transform(R) @ photo.T_cam_world


def evaluate_relative(
    root: Path,
    *,
    rotated: bool = False,
    true_elevation: bool = False,
    axial: Collection[str] = (),
    progress: Progress = silently,
    **options: Any,
) -> list[PairError]:
    """`true_elevation` gives the reference's, for ablation. `axial` objects are scored on elevation alone."""
    errors = []
    sets = read_pairs(root)
    for pairs in progress(sets, "References", len(sets)):
        frame, mask, T_ref_world = _opened(pairs.reference, rotated)
        with naming(pairs.reference.image):
            sight = Cutout.of(frame, mask, 1).crop.R_crop_cam @ T_ref_world[:3, :3]
        given: dict[str, Any] = (
            {"elevation": float(np.clip(np.degrees(orbit_angles(sight)[0]), -89, 89))} if true_elevation else {}
        )
        relator = Relator([(frame, mask)], **options | given)
        options["priors"] = relator.priors
        for query in pairs.queries:
            frame, mask, T_query_world = _opened(query, rotated)
            began = time.perf_counter()
            with naming(query.image):
                pose = relator.estimate(frame, mask)
            seconds = time.perf_counter() - began
            gap, turn, shift, tilt = pair_errors(pose.T_query_ref, T_ref_world, T_query_world)
            turn = tilt if {pairs.object, pairs.object.partition("/")[0]} & set(axial) else turn
            errors.append(
                PairError(
                    pairs.object,
                    pairs.reference.image.name,
                    query.image.name,
                    gap,
                    turn,
                    shift,
                    tilt,
                    pose.confidence,
                    seconds,
                )
            )
    return errors
