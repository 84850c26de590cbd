"""The entries that BOP and LINEMOD share: cameras, poses and `models_info`. Files hold millimetres."""

import re
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.mesh import Mesh
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import as_stored, scaling, transform, unit
from novapose.core.units import MM
from novapose.io.datasets.records import ObjectInfo
from novapose.io.files import child, listing, subfolders
from novapose.io.formats.meshes import MESH_SUFFIXES, only_mesh
from novapose.io.text import read_data


class PoseEntry(msgspec.Struct):
    obj_id: int
    cam_R_m2c: Any = None
    cam_t_m2c: Any = None

    def truth(self, source: Path) -> Array | None:
        if self.cam_R_m2c is None or self.cam_t_m2c is None:
            return None
        try:
            R, t = np.array(self.cam_R_m2c, float).reshape(3, 3), np.array(self.cam_t_m2c, float).reshape(3)
        except (ValueError, TypeError):
            raise InputError(f"{source}: cam_R_m2c needs 9 numbers and cam_t_m2c 3, for object {self.obj_id}") from None
        placeholder = np.array_equal(R, np.eye(3)) and np.array_equal(t, (0, 0, 100))  # of the thesis's converter
        return None if placeholder else as_stored(transform(R, t * MM), f"{source}: a pose of object {self.obj_id}")


def pose_entry(object_id: int, T_cam_obj: Array | None) -> dict[str, Any]:
    """An unknown pose is left out, so that nothing can be scored against it."""
    if T_cam_obj is None:
        return {"obj_id": object_id}
    return {
        "cam_R_m2c": T_cam_obj[:3, :3].ravel().tolist(),
        "cam_t_m2c": (T_cam_obj[:3, 3] / MM).tolist(),
        "obj_id": object_id,
    }


def camera_entry(K: Array) -> dict[str, Any]:
    return {"cam_K": K.ravel().tolist(), "depth_scale": 1.0}


class _Axis(msgspec.Struct):
    axis: tuple[float, float, float]
    offset: tuple[float, float, float]


class _Info(msgspec.Struct):
    name: str | None = None
    diameter: float | None = None
    adds: bool = False
    symmetries_discrete: list[list[float]] = []
    symmetries_continuous: list[_Axis] = []


def _symmetry(info: _Info) -> Symmetry:
    if any(len(numbers) != 16 for numbers in info.symmetries_discrete):
        raise InputError("each of symmetries_discrete needs 16 numbers")
    axes = np.reshape([(entry.axis, entry.offset) for entry in info.symmetries_continuous], (-1, 2, 3))
    return Symmetry(np.reshape(info.symmetries_discrete, (-1, 4, 4)), unit(axes[:, 0]), axes[:, 1]).in_frame(
        scaling(MM)
    )


def object_meshes(folder: Path) -> dict[int, Path]:
    """Meshes by object id: files such as `obj_000001.ply`, or the one mesh in a folder such as `obj_000001`."""
    found: dict[int, Path] = {}
    for path in [*listing(folder, MESH_SUFFIXES), *subfolders(folder)]:
        match = re.fullmatch(r"obj_0*(\d{1,9})", path.name if path.is_dir() else path.stem, re.IGNORECASE)
        mesh = match and (only_mesh(path) if path.is_dir() else path)
        if match and mesh:
            other = found.setdefault(int(match[1]), mesh)
            if other != mesh and ".ply" not in (other.suffix.lower(), mesh.suffix.lower()):
                raise InputError(f"{folder}: {other.name} and {mesh.name} are both object {match[1]}; keep one")
            if mesh.suffix.lower() == ".ply":  # the format of the data sets themselves
                found[int(match[1])] = mesh
    return found


def read_objects(root: Path, ids: set[int]) -> dict[int, ObjectInfo]:
    """The objects of a data set's `models` and `models_eval`, and those of `ids` that have no mesh."""
    folders = child(root, "models", "models_cad", "models_reconst"), child(root, "models_eval")
    meshes, eval_meshes = map(object_meshes, folders)
    files = [child(folder, "models_info.json", "models_info.yml") for folder in folders[::-1]]
    source = next((path for path in files if path.exists()), None)
    infos = read_data(source, dict[int, _Info]) if source else {}
    objects = {}
    for number in sorted(ids | meshes.keys() | eval_meshes.keys()):
        info = infos.get(number, _Info())
        with naming(source):
            symmetry = _symmetry(info)
        mesh, diameter = meshes.get(number) or eval_meshes.get(number), info.diameter and info.diameter * MM
        name = info.name or f"obj_{number:06d}"
        objects[number] = ObjectInfo(name, mesh, MM, None, eval_meshes.get(number), diameter, symmetry, info.adds)
    return objects


def info_entry(info: ObjectInfo, mesh: Mesh | None) -> dict[str, Any]:
    """An object's entry in `models_info`, from its metric mesh."""
    entry: dict[str, Any] = {"name": info.name} | ({"adds": True} if info.adds else {})
    if mesh is not None:
        low, high = mesh.bounds / MM
        entry["diameter"] = mesh.diameter / MM
        entry |= {f"min_{axis}": float(value) for axis, value in zip("xyz", low, strict=True)}
        entry |= {f"size_{axis}": float(value) for axis, value in zip("xyz", high - low, strict=True)}
    symmetry = info.symmetry.in_frame(scaling(1 / MM))
    if len(symmetry.discrete):
        entry["symmetries_discrete"] = symmetry.discrete.reshape(-1, 16).tolist()
    if len(symmetry.axes):
        pairs = zip(symmetry.axes.tolist(), symmetry.offsets.tolist(), strict=True)
        entry["symmetries_continuous"] = [{"axis": axis, "offset": offset} for axis, offset in pairs]
    return entry


def numbered(folder: Path, suffixes: tuple[str, ...]) -> dict[int, Path]:
    """A folder's files whose stems are numbers."""
    return {int(path.stem): path for path in listing(folder, suffixes) if path.stem.isdecimal()}
