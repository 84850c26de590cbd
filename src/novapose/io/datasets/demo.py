"""FoundationPose's demo folder, and YCBInEOAT's, which adds true poses."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.transforms import as_stored
from novapose.io.datasets.records import DataSet, Instance, MaskFile, ObjectInfo, Shot
from novapose.io.files import by_stem, child, listing, subfolders
from novapose.io.formats.cameras import Camera, read_camera
from novapose.io.formats.images import MAP_SUFFIXES, PICTURE_SUFFIXES, depth_bytes, picture_bytes
from novapose.io.text import matrix_text, read_matrix

OBJECT = 1  # the id of a demo folder's only object
MASK_FOLDERS = ("masks", "gt_mask", "mask")
_DEPTH_FOLDERS = ("depth", "depth_enhanced", "depths")
_CAMERA_FILES = ("cam_K.txt", "camera_info.yaml", "camera.yaml", "intrinsics.json", "scene_camera.json", "camera.json")


def is_demo(root: Path) -> bool:
    return child(root, "rgb", "color").is_dir()


def has_unrelated_views(root: Path) -> bool:
    """Whether these are the reference views of FoundationPose's model-free layout, which are no video."""
    return child(root, "cam_in_ob").is_dir()


def _depth_folder(root: Path) -> Path:
    return child(root, *_DEPTH_FOLDERS)


def unread_depth_folders(root: Path) -> list[Path]:
    """Those that seem to hold depth, under a name that does not say whether it is aligned and metric."""
    return [path for path in subfolders(root) if "depth" in path.name.lower() and path != _depth_folder(root)]


def scene_camera(root: Path, path: Path | None = None) -> Camera:
    path = path or child(root, *_CAMERA_FILES)
    if not path.exists():
        raise InputError(f"{path}: no such file; write the 3×3 camera matrix there, or name a file with --camera")
    return read_camera(path)


def read_demo(root: Path, camera_file: Path | None = None, metres_per_step: float | None = None) -> DataSet:
    """Files of one frame have the same stem."""
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    images = by_stem(child(root, "rgb", "color"), PICTURE_SUFFIXES)
    if not images:
        raise InputError(f"{root}: has no pictures in rgb/; a scene needs rgb/, depth/, masks/ and cam_K.txt")
    camera = scene_camera(root, camera_file)
    camera = camera.with_step(metres_per_step)
    depth_folder = _depth_folder(root)
    depths, masks = frame_files(depth_folder, images), frame_files(child(root, *MASK_FOLDERS), images)
    if depth_folder.is_dir() and not depths:
        raise InputError(f"{depth_folder}: holds no depth images; use {', '.join(MAP_SUFFIXES)}")
    truths = _truths(child(root, "annotated_poses"), list(images))
    moves = frame_files(child(root, "cam_in_world"), images, (".txt",))
    shots = [
        Shot(
            1,
            number,
            stem,
            camera,
            path,
            depths.get(stem, depth_folder / f"{stem}.png") if depths else None,
            [Instance(OBJECT, MaskFile(masks[stem]) if stem in masks else None, partial(truths, stem))],
            camera_pose=moves.get(stem),
        )
        for number, (stem, path) in enumerate(images.items())
    ]
    return DataSet(root, "demo", shots, {OBJECT: ObjectInfo(root.resolve().name or "object", None, 1.0)})


def with_its_mesh(data: DataSet) -> DataSet:
    """A demo folder's data with the mesh in its `mesh/`, if there is one."""
    first = next((shot for shot in data.shots if shot.instances[0].mask is not None), None)
    info = replace(
        data.objects[OBJECT], mesh=scene_mesh(data.root), apparent_size=partial(_glimpse, first) if first else None
    )
    return replace(data, objects={OBJECT: info})


def _glimpse(shot: Shot) -> float | None:
    """The longer side of the mask, in metres at its depth."""
    try:
        frame = shot.frame()
        mask = shot.instances[0].read_mask(frame) > 0
    except InputError:
        return None
    depths = np.zeros(0) if frame.depth is None else frame.depth[mask & (frame.depth > 0)]
    return float(np.ptp(np.argwhere(mask), axis=0).max() * np.median(depths) / frame.K[0, 0]) if len(depths) else None


def scene_mesh(root: Path) -> Path | None:
    from novapose.io.formats.meshes import only_mesh

    return only_mesh(child(root, "mesh"))


def frame_files(folder: Path, frames: Collection[str], suffixes: tuple[str, ...] = MAP_SUFFIXES) -> dict[str, Path]:
    """A folder's files by stem. It is an error if it has some and none is named after a frame."""
    files = by_stem(folder, suffixes)
    if files and not files.keys() & set(frames):
        raise InputError(
            f"{folder}: no file here is named after a colour image ({next(iter(files))} against {next(iter(frames))}); "
            "give the files of one frame the same name"
        )
    return files


def _truths(folder: Path, stems: list[str]) -> "partial[Array | None]":
    files = {path.stem: path for path in listing(folder, (".txt",))}
    # YCBInEOAT numbers its poses and names its images by time, so only their order can pair them.
    if files and not files.keys() & set(stems) and len(files) == len(stems):
        files = dict(zip(stems, files.values(), strict=True))
    return partial(_truth, folder, files, not files or bool(files.keys() & set(stems)))


def _truth(folder: Path, files: dict[str, Path], paired: bool, stem: str) -> Array | None:
    if not paired:
        raise InputError(f"{folder}: its {len(files)} poses match the images in neither name nor number")
    return as_stored(read_matrix(files[stem], 4), str(files[stem])) if stem in files else None


def frame_contents(stem: str, frame: Frame) -> Iterator[tuple[str, bytes]]:
    """The colour and depth files of a frame, in any layout that has rgb/ and depth/."""
    yield f"rgb/{stem}.png", picture_bytes(frame.rgb)
    if frame.depth is not None:
        yield f"depth/{stem}.png", depth_bytes(frame.depth)


def instance_contents(stem: str, mask: Array | None, T_cam_obj: Array | None) -> Iterator[tuple[str, bytes]]:
    if mask is not None:
        yield f"masks/{stem}.png", picture_bytes(mask > 0)
    if T_cam_obj is not None:
        yield f"annotated_poses/{stem}.txt", matrix_text(T_cam_obj).encode()


def scene_contents(K: Array, mesh: Mesh | None) -> Iterator[tuple[str, bytes]]:
    yield "cam_K.txt", matrix_text(K).encode()
    if mesh is not None:
        from novapose.io.formats.mesh_export import mesh_files

        yield from ((f"mesh/{name}", data) for name, data in mesh_files(mesh, "textured_simple.obj").items())
