"""Sets of posed photos, and the pairs that are scored in them: NAVI, GSO, and folders with a `cameras.json`."""

import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from scipy.spatial.transform import Rotation

from novapose.core.arrays import Array
from novapose.core.camera import intrinsics
from novapose.core.errors import InputError, naming
from novapose.core.transforms import checked_pose, transform
from novapose.io.files import checked_size, listing, subfolders
from novapose.io.formats.cameras import Camera, pinhole, read_camera
from novapose.io.formats.distortion import stated_distortion
from novapose.io.text import read_data

_QUERIES = 20


@dataclass(frozen=True, eq=False)
class PosedPhoto:
    image: Path
    mask: Path | None
    camera: Camera
    T_cam_world: Array | None


@dataclass(frozen=True, eq=False)
class PairSet:
    """One reference of one object, with its queries."""

    object: str
    reference: PosedPhoto
    queries: list[PosedPhoto]


class _View(msgspec.Struct):
    image: str
    K: list[list[float]]
    mask: str | None = None
    R: list[list[float]] | None = None
    t: tuple[float, float, float] | None = None


class _Views(msgspec.Struct):
    views: list[_View]


def read_views(path: Path) -> list[PosedPhoto]:
    photos = []
    stated = read_data(path, dict[str, Any])
    for index, view in enumerate(read_data(path, _Views).views):
        with naming(f"{path}, {view.image}"):
            if any([len(row) for row in matrix] != [3, 3, 3] for matrix in (view.K, view.R or view.K)):
                raise InputError("K and R must be 3×3")
            T = None if view.R is None or view.t is None else checked_pose(transform(view.R, view.t), "R")
            camera = pinhole(view.K, stated_distortion(stated | stated["views"][index]))
            photos.append(
                PosedPhoto(path.parent / view.image, path.parent / view.mask if view.mask else None, camera, T)
            )
    return photos


def cameras_for(path: Path, photos: list[Path]) -> dict[Path, Camera]:
    """From a file with one camera for all, or with `views` that name their images."""
    if path.suffix.lower() != ".json" or "views" not in read_data(path, dict[str, Any]):
        return dict.fromkeys(photos, read_camera(path))
    views = read_views(path)
    cameras = {}
    for photo in photos:
        found = [v for v in views if v.image.resolve() == photo.resolve()] or [
            v for v in views if v.image.name == photo.name
        ]
        if len(found) != 1:
            raise InputError(f"{path}: must have one view whose image is {photo.name}, and has {len(found)}")
        cameras[photo] = found[0].camera
    return cameras


def paper_queries(count: int) -> list[int]:
    """The paper's: the first distinct second members of all ordered pairs, shuffled."""
    members = np.repeat(np.arange(count), count - 1)
    np.random.RandomState(0).shuffle(members)
    return list(dict.fromkeys(members.tolist()))[:_QUERIES]


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        plain = {
            "numpy": ("ndarray", "dtype"),
            "numpy._core.multiarray": ("_reconstruct", "scalar"),
            "numpy._core.numeric": ("_frombuffer",),
            "_codecs": ("encode",),
        }
        if name not in plain.get(module := module.replace("numpy.core", "numpy._core"), ()):
            raise pickle.UnpicklingError(f"it holds {module}.{name}")
        return super().find_class(module, name)


def _gso(folder: Path) -> list[PosedPhoto]:
    data = checked_size(path := folder / "meta.pkl", 16 << 20).read_bytes()
    try:
        K, poses = (np.array(part, float) for part in _ArraysOnly(io.BytesIO(data)).load())
        matrices = transform(poses[:, :3, :3], poses[:, :3, 3])
    except Exception as error:  # a damaged pickle raises anything
        raise InputError(f"{path}: expected only the plain arrays K and poses ({error})") from error
    images = [image for image in listing(folder, (".png",)) if image.stem.isdecimal() and int(image.stem) < len(poses)]
    with naming(path):
        return [PosedPhoto(image, None, pinhole(K), matrices[int(image.stem)]) for image in images]


class _NaviCamera(msgspec.Struct):
    q: tuple[float, float, float, float]
    t: tuple[float, float, float]
    focal_length: float


class _NaviView(msgspec.Struct):
    filename: str
    image_size: tuple[int, int]
    camera: _NaviCamera


def _navi(folder: Path) -> list[PosedPhoto]:
    photos = []
    for view in read_data(folder / "annotations.json", list[_NaviView]):
        height, width = view.image_size
        camera = view.camera
        with naming(f"{folder / 'annotations.json'}, {view.filename}"):
            if not any(camera.q):
                raise InputError("q is zero")
            T = transform(Rotation.from_quat(camera.q, scalar_first=True).as_matrix(), camera.t)
            K = pinhole(intrinsics(camera.focal_length, camera.focal_length, width // 2, height // 2))
        photos.append(
            PosedPhoto(folder / "images" / view.filename, folder / "masks" / f"{Path(view.filename).stem}.png", K, T)
        )
    return photos


def read_pairs(root: Path) -> list[PairSet]:
    """Where a folder holds any of the paper's scenes, only those are taken."""
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    folders = [root, *subfolders(root), *(scene for folder in subfolders(root) for scene in subfolders(folder))]
    sets = []
    paper = read_data(Path(__file__).with_name("paper_pairs.toml"), dict[str, int])
    for folder in folders:
        if (folder / "cameras.json").exists():
            photos = read_views(folder / "cameras.json")
            if len(photos) < 2 or any(photo.T_cam_world is None for photo in photos):
                raise InputError(f"{folder / 'cameras.json'}: needs two or more views, each with R and t")
            sets += [PairSet(folder.name, photos[k], photos[:k] + photos[k + 1 :]) for k in (0, len(photos) // 2)]
    scenes = {folder.name: (folder, _gso) for folder in folders if (folder / "meta.pkl").exists()}
    scenes |= {
        f"{f.parent.name}/{f.name}": (f, _navi)
        for f in folders
        if f.name.startswith("multiview") and (f / "annotations.json").exists()
    }
    for name in sorted(scenes.keys() & paper.keys() or scenes):
        folder, read = scenes[name]
        if len(photos := read(folder)) <= max(paper.get(name, 0), 1):
            raise InputError(f"{folder}: has only {len(photos)} images")
        sets.append(PairSet(name, photos[paper.get(name, 0)], [photos[index] for index in paper_queries(len(photos))]))
    if not sets:
        raise InputError(f"{root}: holds no cameras.json, no GSO meta.pkl and no NAVI annotations.json")
    return sets
