"""Reading HOTS: separate arrangements of household objects, with no poses."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.io.datasets.demo import scene_camera
from novapose.io.datasets.records import DataSet, Instance, ObjectInfo, Shot
from novapose.io.files import by_stem, child, listing, safe_name
from novapose.io.formats.cameras import Camera
from novapose.io.formats.images import MAP_SUFFIXES, PICTURE_SUFFIXES, read_array, read_depth
from novapose.io.formats.meshes import MESH_SUFFIXES, only_mesh
from novapose.io.formats.sizes import Sizes, read_sizes
from novapose.io.text import read_table, whole


@dataclass(frozen=True)
class _Label:
    path: Path
    value: int

    def __call__(self) -> Array:
        return read_array(self.path) == self.value

    def __str__(self) -> str:
        return str(self.path)


def is_hots(root: Path) -> bool:
    return child(child(root, "HOTS_v1"), "scene").is_dir()


def named_mesh(folder: Path, name: str, sizes: Sizes) -> Path | None:
    """The mesh of a class or of its shared category: a file of that name, or the one in a folder of that name."""
    files = {path.stem.lower(): path for path in listing(folder, MESH_SUFFIXES)}
    found = (files.get(choice.lower()) or only_mesh(child(folder, choice)) for choice in sizes.mesh_names(name))
    return next(filter(None, found), None)


def read_hots(root: Path, sizes: Sizes | None = None) -> DataSet:
    """Each scene is an image of scene 1, numbered in the order of the names. Those without usable depth are skipped."""
    base = child(root, "HOTS_v1")
    sizes = sizes or read_sizes()
    scenes = child(base, "scene")
    camera = scene_camera(root)
    names = _class_names(child(base, "label_mapping.csv"))
    classes = _label_files(child(scenes, "SemanticSegmentation"), "SegmentationClass")
    instances = _label_files(child(scenes, "InstanceSegmentation"), "SegmentationObject")
    # A scene may have a useless picture beside its array of depths.
    depths = {p.stem: p for p in sorted(listing(child(root, "depth"), MAP_SUFFIXES), key=lambda p: p.suffix == ".npy")}
    shots = []
    skipped = {}
    for number, (stem, rgb) in enumerate(by_stem(child(scenes, "RGB"), PICTURE_SUFFIXES).items()):
        try:
            if stem not in classes or stem not in instances:
                raise InputError("it has no class mask or no instance mask")
            shots.append(_shot(number, rgb, camera, depths.get(stem), classes[stem], instances[stem]))
        except InputError as error:
            skipped[stem] = str(error)
    objects = {}
    for number in sorted({instance.object for shot in shots for instance in shot.instances}):
        name = names.get(number, f"class_{number}")
        mesh = named_mesh(child(root, "3D_models"), name, sizes)
        shared = sizes.mesh_names(name)[1:]
        objects[number] = ObjectInfo(name, mesh, size=sizes.size(name), category=next(iter(shared), None))
    return DataSet(root, "hots", shots, objects, skipped)


def _class_names(path: Path) -> dict[int, str]:
    names = {}
    for line, (number, name) in read_table(path, ("ID", "Instance")):
        with naming(f"{path}, line {line}"):
            try:
                key = whole(number)
            except ValueError:
                raise InputError(f"the ID must be a whole number, got {number!r}") from None
            names[key] = safe_name(name)
    return names


def _label_files(folder: Path, name: str) -> dict[str, Path]:
    return by_stem(child(folder, f"{name}PNG"), (".png",)) | by_stem(child(folder, name), (".npy",))


def _shot(number: int, rgb: Path, camera: Camera, depth: Path | None, class_file: Path, instance_file: Path) -> Shot:
    if depth is None:
        raise InputError("it has no depth file")
    if not (read_depth(depth) > 0).any():
        raise InputError(f"{depth}: no pixel has depth")
    classes, labels = read_array(class_file), read_array(instance_file)
    if classes.shape != labels.shape:
        raise InputError("its class mask and its instance mask differ in size")
    both = (labels > 0) & (classes > 0)
    pairs, counts = np.unique(labels[both].astype(np.int64) << 32 | classes[both].astype(np.int64), return_counts=True)
    class_of = {int(pair >> 32): int(pair & 0xFFFFFFFF) for pair in pairs[np.argsort(counts)]}  # the commonest wins
    instances = [Instance(class_of[label], _Label(instance_file, label)) for label in sorted(class_of)]
    return Shot(1, number, rgb.stem, camera, rgb, depth, instances)
