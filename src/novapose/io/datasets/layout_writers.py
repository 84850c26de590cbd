"""The files of the demo, LINEMOD and BOP layouts, from a data set's images."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.transforms import scaling
from novapose.core.units import MM
from novapose.io.datasets.annotations import camera_entry, info_entry, pose_entry
from novapose.io.datasets.bop import TARGETS
from novapose.io.datasets.demo import frame_contents, instance_contents, scene_contents
from novapose.io.datasets.records import DataSet, Instance, Shot
from novapose.io.formats.images import picture_bytes
from novapose.io.formats.mesh_export import mesh_files
from novapose.io.text import table_text, yaml_text

Files = Iterator[tuple[str, bytes | str]]


class Loaded(NamedTuple):
    """An image with the masks of its instances; None where one has none."""

    shot: Shot
    frame: Frame
    masks: dict[Instance, Array | None]

    def targets(self) -> Iterator[tuple[Instance, Array | None]]:
        return ((instance, self.masks[instance]) for instance in self.shot.targets)


def _under(folder: str, files: Iterable[tuple[str, bytes]]) -> Files:
    return ((f"{folder}/{name}", content) for name, content in files)


def _box(mask: Array | None) -> list[int]:
    return [-1] * 4 if mask is None or not mask.any() else list(cv2.boundingRect(mask))


def _models(data: DataSet, digits: int) -> Iterator[tuple[int, dict[str, Any], dict[str, bytes]]]:
    for number, info in data.objects.items():
        mesh = info.metric_mesh()
        files = {} if mesh is None else mesh_files(mesh.transformed(scaling(1 / MM)), f"obj_{number:0{digits}d}.ply")
        yield number, info_entry(info, mesh), files


def _folder(data: DataSet, number: int) -> str:
    return re.sub(r"[^\w -]", "_", data.objects[number].name).strip()[:60] or f"obj_{number:06d}"


def demo_files(data: DataSet, images: Iterable[Loaded]) -> Files:
    """A folder for each object. A second instance in one image gets a frame of its own."""
    cameras: dict[int, Array] = {}
    several = len({shot.scene for shot in data.shots}) > 1
    for image in images:
        shot = image.shot
        counts = Counter[int]()
        shared = list(frame_contents("{}", image.frame))
        for instance, mask in image.targets():
            counts[instance.object] += 1
            folder = _folder(data, instance.object)
            stem = (
                f"{shot.scene:06d}_" * several
                + shot.name
                + f"_{counts[instance.object]}" * (counts[instance.object] > 1)
            )
            if not np.allclose(cameras.setdefault(instance.object, image.frame.K), image.frame.K):
                raise InputError(
                    f"{shot.rgb}: its camera differs from earlier images', and a demo folder has one; use --scenes"
                )
            yield from _under(folder, ((name.format(stem), content) for name, content in shared))
            yield from _under(folder, instance_contents(stem, mask, instance.truth()))
    for number, K in cameras.items():
        yield from _under(_folder(data, number), scene_contents(K, data.objects[number].metric_mesh()))


def linemod_files(data: DataSet, images: Iterable[Loaded]) -> Files:
    """A sequence for each object, with a frame for each of its instances. `frames.csv` says where each came from."""
    truths: dict[int, dict[int, Any]] = defaultdict(dict)
    cameras: dict[int, dict[int, Any]] = defaultdict(dict)
    origins = []
    for image in images:
        shared = list(frame_contents("{}", image.frame))
        for instance, mask in image.targets():
            number, shot = instance.object, image.shot
            index = shot.number if data.layout == "linemod" else len(cameras[number])
            folder, stem = f"data/{number:02d}", f"{index:04d}"
            yield from _under(folder, ((name.format(stem), content) for name, content in shared))
            if mask is not None:
                yield f"{folder}/mask/{stem}.png", picture_bytes(np.dstack([(mask > 0) * np.uint8(255)] * 3))
            truths[number][index] = [pose_entry(number, instance.truth()) | {"obj_bb": _box(mask)}]
            cameras[number][index] = camera_entry(image.frame.K)
            origins.append({"object": number, "frame": index, "source_scene": shot.scene, "source_image": shot.name})
    for number in cameras:
        yield f"data/{number:02d}/gt.yml", yaml_text(truths[number])
        yield f"data/{number:02d}/test.txt", "".join(f"{index:04d}\n" for index in cameras[number])
        yield f"data/{number:02d}/train.txt", ""
        yield f"data/{number:02d}/info.yml", yaml_text(cameras[number])
    infos = {}
    for number, info, files in _models(data, 2):
        infos[number] = info
        yield from _under("models", files.items())
    yield "models/models_info.yml", yaml_text(infos)
    yield "frames.csv", table_text(origins)


def bop_files(data: DataSet, images: Iterable[Loaded]) -> Files:
    """All images go in the split `test`. `frames.csv` says where each came from."""
    tables: dict[str, dict[int, Any]] = defaultdict(dict)
    targets, origins = [], []
    for shot, frame, masks in images:
        folder, stem = f"test/{shot.scene:06d}", f"{shot.number:06d}"
        yield from _under(folder, frame_contents(stem, frame))
        for index, mask in enumerate(masks.values()):
            if mask is not None:
                yield f"{folder}/mask_visib/{stem}_{index:06d}.png", picture_bytes(mask > 0)
        tables[f"{folder}/scene_gt.json"][shot.number] = [pose_entry(i.object, i.truth()) for i in masks]
        tables[f"{folder}/scene_gt_info.json"][shot.number] = [
            {
                "bbox_visib": _box(m),
                "px_count_visib": 0 if m is None else int(np.count_nonzero(m)),
                "visib_fract": i.visible,
            }
            for i, m in masks.items()
        ]
        tables[f"{folder}/scene_camera.json"][shot.number] = camera_entry(frame.K)
        for number, count in Counter(instance.object for instance in shot.targets).items():
            targets.append({"scene_id": shot.scene, "im_id": shot.number, "obj_id": number, "inst_count": count})
        origins.append({"scene": shot.scene, "image": shot.number, "source_image": shot.name})
    for number, info, files in _models(data, 6):
        tables["models/models_info.json"][number] = info
        yield from _under("models", files.items())
    yield TARGETS, json.dumps(targets)
    yield "frames.csv", table_text(origins)
    for name, table in tables.items():
        yield name, json.dumps(table)


WRITERS = {"demo": demo_files, "linemod": linemod_files, "bop": bop_files}
