"""Files of estimated poses: BOP's CSV, FoundationPose's `linemod_res.yml`, and `ob_in_cam/`."""

import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.transforms import as_stored, transform
from novapose.core.units import MM
from novapose.io.datasets.demo import OBJECT
from novapose.io.datasets.records import DataSet
from novapose.io.files import child, listing, write_text
from novapose.io.text import number, read_data, read_matrix, read_table, whole, yaml_text

_COLUMNS = ("scene_id", "im_id", "obj_id", "score", "R", "t", "time")
_YAML = (".yml", ".yaml")


class Result(NamedTuple):
    scene: int
    image: int
    object: int
    T_cam_obj: Array  # metres
    score: float = 1.0
    seconds: float = -1.0  # for the whole image


def checked_results_path(path: Path, data: DataSet | None = None) -> Path:
    """With `data`, the format must be able to hold a pose for each of its targets."""
    if path.suffix.lower() not in (".csv", *_YAML) or path.is_dir():
        raise InputError(f"{path}: name a .csv file for BOP's format, or a .yml file for FoundationPose's")
    shots = data.shots if data is not None and path.suffix.lower() in _YAML else ()
    if any(len({target.object for target in shot.targets}) < len(shot.targets) for shot in shots):
        raise InputError(f"{path}: a .yml result holds one pose of an object in an image, and there are more; use .csv")
    return path


def results_text(results: Iterable[Result], suffix: str = ".csv") -> str:
    if suffix.lower() in _YAML:
        nested: dict[int, dict[str, dict[int, list[list[float]]]]] = {}
        for result in results:
            poses = nested.setdefault(result.scene, {}).setdefault(f"{result.image:04d}", {})
            poses[result.object] = result.T_cam_obj.tolist()
        return yaml_text(nested)
    lines = [",".join(_COLUMNS)]
    for scene, image, object_id, T, score, seconds in results:
        R, t = (" ".join(f"{value:.9g}" for value in part.ravel()) for part in (T[:3, :3], T[:3, 3] / MM))
        lines.append(f"{scene},{image},{object_id},{score:.9g},{R},{t},{seconds:.6g}")
    return "\n".join(lines) + "\n"


def write_results(path: Path, results: Iterable[Result]) -> None:
    write_text(checked_results_path(path), results_text(results, path.suffix))


def write_interrupted_results(path: Path, results: Iterable[Result]) -> Path:
    """Beside `path`, under a name that is free: a file that lacks targets must not pass for a complete one."""
    names = (f"{path.stem}-interrupted{f'-{n}' * (n > 1)}{path.suffix}" for n in itertools.count(1))
    free = next(path.with_name(name) for name in names if not path.with_name(name).exists())
    write_results(free, results)
    return free


def read_results(path: Path, data: DataSet) -> list[Result]:
    """Poses from a file or from the folder of a run, whose frames are found in the data set by name."""
    if path.is_dir():
        return _read_matrices(path, data)
    return _read_yaml(path) if checked_results_path(path).suffix.lower() in _YAML else _read_csv(path)


def _read_csv(path: Path) -> list[Result]:
    results = []
    for line, (*ids, score, R, t, seconds) in read_table(path, _COLUMNS):
        with naming(f"{path}, line {line}"):
            try:
                scene, image, object_id = map(whole, ids)
                rotation, shift = (np.array([number(word) for word in cell.split()]) for cell in (R, t))
                T = transform(rotation.reshape(3, 3), shift.reshape(3) * MM)
                rank = number(score)
                if not math.isfinite(rank):
                    raise ValueError(score)
                result = Result(scene, image, object_id, T, rank, number(seconds or "-1"))
            except ValueError:
                raise InputError("expected three ids, a score, 9 numbers for R, 3 for t, and a time") from None
            results.append(result._replace(T_cam_obj=as_stored(T, "the pose")))
    return results


def _read_yaml(path: Path) -> list[Result]:
    results = []
    for scene, frames in read_data(
        path, dict[str, dict[str, dict[str, list[tuple[float, float, float, float]]]]]
    ).items():
        for frame, poses in frames.items():
            for object_id, matrix in poses.items():
                with naming(f"{path}, frame {frame}"):
                    if not (scene + frame + object_id).isdecimal():
                        raise InputError("expected scene, frame and object ids as keys")
                    if not np.array_equal(matrix, np.eye(4)):  # what FoundationPose writes for a missing mask
                        results.append(
                            Result(int(scene), int(frame), int(object_id), as_stored(np.array(matrix), "the pose"))
                        )
    return results


def _read_matrices(folder: Path, data: DataSet) -> list[Result]:
    folder = child(folder, "ob_in_cam") if child(folder, "ob_in_cam").is_dir() else folder
    if data.layout != "demo":
        raise InputError(f"{folder}: a folder of matrices belongs to a demo or YCBInEOAT folder, not to {data.root}")
    shots = {shot.name: shot for shot in data.shots}
    results = []
    for path in listing(folder, (".txt",)):
        if path.stem in shots:
            T = read_matrix(path, 4)
            with naming(path):
                results.append(
                    Result(shots[path.stem].scene, shots[path.stem].number, OBJECT, as_stored(T, "the pose"))
                )
    if not results:
        raise InputError(f"{folder}: has no matrix named after a frame of {data.root}; name the folder of one object")
    return results
