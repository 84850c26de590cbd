"""Relative poses of photo files, as JSON, pictures and a video."""

import json
import logging
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from novapose.api.relative import Relator
from novapose.app.jobs.masks import photo_mask
from novapose.app.report.overlay import Drawn, overlay
from novapose.app.report.video import video_file
from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.frame import Frame
from novapose.core.progress import Progress
from novapose.core.transforms import rotation_angle
from novapose.io.datasets.pairs import cameras_for
from novapose.io.files import listing
from novapose.io.formats.cameras import Camera
from novapose.io.formats.images import PICTURE_SUFFIXES, picture_bytes
from novapose.io.formats.photos import read_photo
from novapose.io.outputs.folder import Outputs
from novapose.registration.estimate import Estimate, Status
from novapose.relative.pose import RelativePose
from novapose.segmentation.evidence import gather_evidence

RESULTS, VIDEO = "relpose.json", "overlay.mp4"
_HEIGHT = 480  # of the pictures

_log = logging.getLogger("novapose")


def _photos(sources: Sequence[Path]) -> list[Path]:
    found = []
    for source in sources:
        inside = [
            path for path in listing(source, PICTURE_SUFFIXES) if not re.search("_mask(_|$)", path.stem, re.IGNORECASE)
        ]
        if source.is_dir() and not inside:
            raise InputError(f"{source}: holds no photos")
        found += inside or [source]
    return found


def _named_masks(photo: Path) -> dict[str, Path]:
    """`<stem>_mask_<name>.png`, by the name of their object."""
    prefix = f"{photo.stem}_mask_".lower()
    return {
        path.stem[len(prefix) :]: path
        for path in listing(photo.parent, PICTURE_SUFFIXES)
        if path.stem.lower().startswith(prefix)
    }


def _view(path: Path, camera: Camera | None, mask_file: Path | None) -> tuple[Frame, Array, str]:
    photo = read_photo(path, camera, mask_file)
    mask = photo_mask(photo, path)
    with naming(mask_file or path):
        gather_evidence(photo.frame, mask)
    return photo.frame, mask, photo.camera_from


def _picture(frame: Frame, poses: dict[str, RelativePose], *, moved: bool) -> Array:
    drawn = []
    for name, pose in poses.items():
        T = pose.T_ref_obj if not moved else None if pose.T_query_ref is None else pose.T_query_ref @ pose.T_ref_obj
        status = Status.LOST if T is None else Status.OK if pose.confidence >= 0.5 else Status.AMBIGUOUS
        drawn.append(Drawn(name, pose.bounds, Estimate(T, pose.confidence, status)))
    return overlay(frame, drawn, _HEIGHT / frame.shape[0])


def _entry(pose: RelativePose) -> dict[str, Any]:
    T = pose.T_query_ref
    found = {"T_query_ref": None if T is None else T.tolist(), "confidence": pose.confidence, "method": pose.method}
    return found | {"rotation_deg": None if T is None else float(np.degrees(rotation_angle(T, np.eye(3))))}


def relate(
    references: Sequence[Path],
    sources: Sequence[Path],
    out: Path,
    camera_file: Path | None,
    progress: Progress,
    **options: Any,
) -> list[dict[str, Any]]:
    """An entry for each query and object. Of several queries, one that cannot be used gets its reason."""
    queries = _photos(sources)
    filmed = any(source.is_dir() for source in sources)
    cameras = {} if camera_file is None else cameras_for(camera_file, [*references, *queries])
    distinct = len({query.stem for query in queries}) == len(queries)
    pictures = [
        f"{query.stem if distinct else f'{index}_{query.stem}'}_relpose.jpg" for index, query in enumerate(queries)
    ]
    outputs = Outputs(out, "relpose", [RESULTS, *pictures, *[VIDEO] * filmed], [*references, *queries])
    names = list(_named_masks(references[0]))
    relators, shown = {}, {}
    frames: dict[Path, tuple[Frame, Array, str]] = {}
    for name in names or ["object"]:
        shown[name] = [path for path in references if not names or name in _named_masks(path)]
        views = [_view(path, cameras.get(path), _named_masks(path).get(name)) for path in shown[name]]
        relators[name] = Relator([view[:2] for view in views], **options)
        options["priors"] = relators[name].priors
        frames |= dict(zip(shown[name], views, strict=True))

    entries: list[dict[str, Any]] = []
    with (
        outputs.draft(last=[RESULTS]) as draft,
        draft.staging([*pictures, VIDEO, RESULTS]) as folder,
        ExitStack() as stack,
    ):
        film = stack.enter_context(video_file(folder / VIDEO, 5)) if filmed else None
        for query, picture in progress(zip(queries, pictures, strict=True), "Queries", len(queries)):
            poses = {}
            masks = _named_masks(query) if names else {}
            frame = None
            for name, relator in relators.items():
                entries.append({"query": str(query), "object": name, "T_query_ref": None, "confidence": 0.0})
                try:
                    if names and name not in masks:
                        raise InputError(f"{query}: has no {query.stem}_mask_{name}.png beside it")
                    frame, mask, source = _view(query, cameras.get(query), masks.get(name))
                except InputError as error:
                    entries[-1]["reason"] = str(error)
                    continue
                poses[name] = relator.estimate(frame, mask)
                reference = shown[name][poses[name].reference]
                entries[-1] |= _entry(poses[name]) | {
                    "reference": str(reference),
                    "intrinsics": [frames[reference][2], source],
                }
            if frame is not None:
                used = {name: shown[name][pose.reference] for name, pose in poses.items()}
                first = next(iter(used.values()))
                left = _picture(
                    frames[first][0], {name: poses[name] for name in used if used[name] == first}, moved=False
                )
                both = cv2.hconcat([left, _picture(frame, poses, moved=True)])
                (folder / picture).write_bytes(picture_bytes(both, ".jpg"))
                if film is not None:
                    film(both)
        if all("reason" in entry for entry in entries):
            raise InputError(entries[0]["reason"])
        (folder / RESULTS).write_text(json.dumps(entries, indent=1))
    _log.info("Pictures and %s are in %s", RESULTS, out)
    return entries
