"""Camera intrinsics: a 3×3 text file, or the files of BOP, Open3D and ROS."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from novapose.errors import InputError, naming
from novapose.geometry.arrays import Array
from novapose.geometry.camera import checked_intrinsics, intrinsics
from novapose.io.text import read_data, read_matrix

_PINHOLE_MODELS = ("", "plumb_bob", "rational_polynomial")
_RESOLUTIONS = [(4 * k, 3 * k) for k in (80, 160, 256, 320, 512)] + [
    (16 * k, 9 * k) for k in (40, 60, 80, 120, 160, 240)
]
_RESOLUTIONS += [(424, 240), (848, 480), (512, 424), (640, 576), (1280, 800), (1280, 1024), (1920, 1440)]
_OFF_CENTRE, _CENTRED = 0.2, 0.06  # of half the width or height


class Camera(NamedTuple):
    K: Array
    distortion: Array | None = None
    metres_per_step: float | None = None  # of depth images
    shape: tuple[int, int] | None = None  # the height and width that K is for

    def check_size(self, shape: tuple[int, ...]) -> None:
        """Where no size is stated, a principal point in the middle of another common resolution gives it away."""
        size, middle = np.array(shape[::-1]), 2 * self.K[:2, 2]
        other = None if self.shape is None else self.shape[::-1]
        if other is None and tuple(size) in _RESOLUTIONS and np.abs(middle / size - 1).max() > _OFF_CENTRE:
            other = next((common for common in _RESOLUTIONS if np.abs(middle / common - 1).max() < _CENTRED), None)
        if other is not None and other != tuple(size):
            raise InputError(
                f"the image is {size[0]}×{size[1]} but the intrinsics are for {other[0]}×{other[1]}; give those for "
                "this resolution" + ", or if it is a crop, a camera file that states its size" * (self.shape is None)
            )


class _Data(msgspec.Struct):
    data: list[float]


class _File(msgspec.Struct):
    """The union of the formats, with keys in lower case."""

    cam_k: list[float] | None = None  # BOP's scene_camera.json
    fx: float | None = None  # BOP's camera.json
    fy: float | None = None
    cx: float | None = None
    cy: float | None = None
    depth_scale: float | None = None
    intrinsic_matrix: list[float] | None = None  # Open3D, by columns
    camera_matrix: _Data | None = None  # ROS calibration
    distortion_coefficients: _Data | None = None
    k: list[float] | None = None  # ROS CameraInfo
    d: list[float] | None = None
    distortion_model: str = ""
    width: int | None = None
    height: int | None = None
    image_width: int | None = None
    image_height: int | None = None


def pinhole(K: Any, distortion: Any = None, model: str = "") -> Camera:
    """From nine numbers in row order, and a ROS distortion model with its coefficients."""
    if np.size(K) != 9:
        raise InputError(f"the camera matrix must have 9 numbers, got {np.size(K)}")
    distorted = distortion is not None and np.any(distortion)
    if distorted and model not in _PINHOLE_MODELS:
        raise InputError(f"the distortion model {model!r} is not supported; rectify the images first")
    return Camera(checked_intrinsics(np.reshape(K, (3, 3))), np.array(distortion, float) if distorted else None)


def read_camera(path: Path) -> Camera:
    if path.suffix.lower() not in (".json", ".yml", ".yaml"):
        K = read_matrix(path, 3)
        with naming(path):
            return pinhole(K)
    entries = read_data(path, dict[str, Any])
    if entries and all(key.isdigit() for key in entries):  # one entry for each image
        first, *rest = entries.values()
        if not isinstance(first, dict) or any(
            not isinstance(e, dict) or e.get("cam_K") != first.get("cam_K") for e in rest
        ):
            raise InputError(f"{path}: its images have different cameras; use `novapose dataset` or `convert`")
        entries = first
    with naming(path):
        try:
            return _camera({key.lower(): value for key, value in entries.items()})
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from error


def _camera(entries: dict[str, Any]) -> Camera:
    if "k" in entries:
        entries["k"] = np.ravel(np.array(entries["k"], object)).tolist()
    file = msgspec.convert(entries, _File, strict=False)
    K: Any = file.cam_k or file.k or (file.camera_matrix and file.camera_matrix.data)
    if file.intrinsic_matrix and len(file.intrinsic_matrix) == 9:
        K = np.reshape(file.intrinsic_matrix, (3, 3)).T
    if file.fx is not None and file.fy is not None and file.cx is not None and file.cy is not None:
        K = intrinsics(file.fx, file.fy, file.cx, file.cy)
    if K is None:
        raise InputError("no camera matrix; expected cam_K, K, camera_matrix, intrinsic_matrix, or fx, fy, cx and cy")
    distortion = file.distortion_coefficients.data if file.distortion_coefficients else file.d
    height, width = file.height or file.image_height, file.width or file.image_width
    # BOP's scale is millimetres per step; other programs use the same word for other things.
    step = file.depth_scale / 1000 if file.depth_scale and file.cam_k else None
    camera = pinhole(K, distortion, file.distortion_model)
    return camera._replace(metres_per_step=step, shape=(height, width) if height and width else None)
