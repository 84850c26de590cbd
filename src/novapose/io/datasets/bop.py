"""Reading the BOP layout."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from novapose.core.errors import InputError
from novapose.io.datasets.annotations import PoseEntry, numbered, read_objects
from novapose.io.datasets.records import DataSet, Instance, MaskFile, Shot
from novapose.io.files import child, listing, subfolders
from novapose.io.formats.cameras import camera_of
from novapose.io.formats.images import MAP_SUFFIXES, PICTURE_SUFFIXES
from novapose.io.text import read_data

LEAST_VISIBLE = 0.1  # BOP's rule for what is a target
TARGETS = "test_targets_bop19.json"


class _Target(msgspec.Struct):
    scene_id: int
    im_id: int
    obj_id: int
    inst_count: int = 1


class _Info(msgspec.Struct):
    visib_fract: float = 1.0


def _scenes(split: Path) -> list[Path]:
    return [path for path in subfolders(split) if path.name.isdecimal() and child(path, "scene_camera.json").exists()]


def splits(root: Path) -> list[Path]:
    return [path for path in subfolders(root) if _scenes(path)]


def read_bop(root: Path, split: str = "test") -> DataSet:
    known = splits(root)
    chosen = [path for path in known if path.name.lower() == split.lower()]
    chosen = chosen or [path for path in known if path.name.lower().startswith(f"{split.lower()}_")]
    if len(chosen) != 1:
        raise InputError(f"{root}: has no single split named {split}; choose from {', '.join(p.name for p in known)}")
    wanted: dict[tuple[int, int], dict[int, int]] | None = None
    if chosen[0].name.lower().startswith("test") and child(root, TARGETS).exists():
        wanted = defaultdict(dict)
        for target in read_data(child(root, TARGETS), list[_Target]):
            wanted[target.scene_id, target.im_id][target.obj_id] = target.inst_count
    shots = [shot for scene in _scenes(chosen[0]) for shot in _read_scene(scene, wanted)]
    return DataSet(root, "bop", shots, read_objects(root, {i.object for shot in shots for i in shot.instances}))


def _read_scene(folder: Path, wanted: dict[tuple[int, int], dict[int, int]] | None) -> Iterator[Shot]:
    scene = int(folder.name)
    camera_file, truth_file, info_file = (child(folder, f"scene_{name}.json") for name in ("camera", "gt", "gt_info"))
    truths = read_data(truth_file, dict[int, list[PoseEntry]]) if truth_file.exists() else {}
    infos = read_data(info_file, dict[int, list[_Info]]) if info_file.exists() else {}
    rgb_folder, depth_folder = child(folder, "rgb", "gray"), child(folder, "depth")
    mask_folder = child(folder, "mask_visib", "mask")
    images, depths = numbered(rgb_folder, PICTURE_SUFFIXES), numbered(depth_folder, MAP_SUFFIXES)
    masks = {path.stem: path for path in listing(mask_folder, MAP_SUFFIXES)}
    for number, entry in sorted(read_data(camera_file, dict[int, dict[str, Any]]).items()):
        if wanted is not None and (scene, number) not in wanted:
            continue
        stem = f"{number:06d}"
        instances = []
        shares = infos.get(number, [])
        for index, pose in enumerate(truths.get(number, [])):
            mask = MaskFile(masks.get(name := f"{stem}_{index:06d}") or mask_folder / f"{name}.png")
            visible = shares[index].visib_fract if index < len(shares) else 1.0
            instances.append(Instance(pose.obj_id, mask, partial(pose.truth, truth_file), visible))
        counts = wanted[scene, number] if wanted else Counter(i.object for i in instances if i.visible >= LEAST_VISIBLE)
        rgb = images.get(number, rgb_folder / f"{stem}.png")
        depth = depths.get(number, depth_folder / f"{stem}.png") if depths else None
        yield Shot(scene, number, stem, camera_of(entry, camera_file), rgb, depth, instances, dict(counts))
