"""Camera intrinsics: a 3×3 text file, or the files of BOP, Open3D, RealSense and ROS."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import check_field_of_view, checked_intrinsics, intrinsics
from novapose.core.errors import InputError, naming
from novapose.core.units import MM
from novapose.io.files import read_text
from novapose.io.formats.distortion import opencv_distortion, plain_key, stated_distortion
from novapose.io.formats.images import depth_in_metres
from novapose.io.text import SMALL, read_data, read_matrix

_RESOLUTIONS = [(4 * k, 3 * k) for k in (80, 160, 256, 320, 512)] + [
    (16 * k, 9 * k) for k in (40, 60, 80, 120, 160, 240)
]
_RESOLUTIONS += [(424, 240), (848, 480), (512, 424), (640, 576), (1280, 800), (1280, 1024), (1920, 1440)]
_OFF_CENTRE, _CENTRED = 0.2, 0.06  # of half the width or height
# Programs mean three things by `depth_scale`. Sensors' steps are 0.02 to 2 mm, so the value tells which.
_STEP_RANGE = (0.02 * MM, 2 * MM)
_DISTORTION_LINE = re.compile(
    r"^[^#\n]*\b(dist(?!ance)\w*|coeffs|k1|d)\b[^#\n]*\d\.\d*[1-9]", re.IGNORECASE | re.MULTILINE
)


class Camera(NamedTuple):
    K: Array
    distortion: Array | None = None
    metres_per_step: float | None = None  # of depth images
    shape: tuple[int, int] | None = None  # the height and width that K is for
    depth_scale: float | None = None  # as its file states it; `metres_per_step` is None if that is ambiguous
    source: Path | None = None

    def with_step(self, metres_per_step: float | None) -> "Camera":
        """With the user's scale, if there is one, in place of the file's."""
        return self if metres_per_step is None else self._replace(metres_per_step=metres_per_step, depth_scale=None)

    def depth_in_metres(self, values: Array) -> Array:
        """A file's scale is that of the sensor's steps, so it does not apply to floats that are metres already."""
        if self.depth_scale is None:
            return depth_in_metres(values, self.metres_per_step)
        if self.metres_per_step is None:
            raise InputError(
                f"the depth_scale of {self.depth_scale:g} in {self.source} may be millimetres per step, metres per "
                "step or steps per metre; give the metres per step with --depth-scale"
            )
        return depth_in_metres(values, usual_step=self.metres_per_step)

    def check_size(self, shape: tuple[int, ...]) -> None:
        """Where no size is stated, a principal point in the middle of another common resolution gives it away."""
        with naming(self.source):
            check_field_of_view(self.K, shape)
        size = np.array(shape[::-1])
        middle = 2 * self.K[:2, 2]
        other = None if self.shape is None else self.shape[::-1]
        if other is None and tuple(size) in _RESOLUTIONS and np.abs(middle / size - 1).max() > _OFF_CENTRE:
            other = next((common for common in _RESOLUTIONS if np.abs(middle / common - 1).max() < _CENTRED), None)
        if other is not None and other != tuple(size):
            raise InputError(
                f"the image is {size[0]}×{size[1]} but the intrinsics are for {other[0]}×{other[1]}; give those for "
                "this resolution" + ", or if it is a crop, a camera file that states its size" * (self.shape is None)
            )


class _File(msgspec.Struct, rename=plain_key):
    """The union of the formats, with keys in the spelling of `plain_key`."""

    cam_k: list[float] | None = None  # BOP's scene_camera.json
    fx: float | None = None  # BOP's camera.json
    fy: float | None = None
    cx: float | None = None
    cy: float | None = None
    ppx: float | None = None  # RealSense
    ppy: float | None = None
    depth_scale: float | None = None
    intrinsic_matrix: list[float] | None = None  # Open3D, by columns
    camera_matrix: list[float] | None = None  # ROS calibration
    k: list[float] | None = None  # ROS CameraInfo
    width: int | None = None
    height: int | None = None
    image_width: int | None = None
    image_height: int | None = None


def pinhole(K: Any, distortion: Any = None, model: str = "") -> Camera:
    """From nine numbers in row order, and a ROS distortion model with its coefficients."""
    if np.size(K) != 9:
        raise InputError(f"the camera matrix must have 9 numbers, got {np.size(K)}")
    return Camera(checked_intrinsics(np.reshape(K, (3, 3))), opencv_distortion(distortion, model))


def read_camera(path: Path) -> Camera:
    if path.suffix.lower() not in (".json", ".yml", ".yaml"):
        if _DISTORTION_LINE.search(read_text(path, SMALL)):
            raise InputError(f"{path}: a matrix file cannot hold distortion; use JSON with `K` and `distortion`")
        K = read_matrix(path, 3)
        with naming(path):
            return pinhole(K)._replace(source=path)
    entries = read_data(path, dict[str, Any])
    if entries and all(key.isdigit() for key in entries):  # one entry for each image
        first, *rest = entries.values()
        if not isinstance(first, dict) or any(
            not isinstance(e, dict) or any(e.get(key) != first.get(key) for key in ("cam_K", "depth_scale"))
            for e in rest
        ):
            raise InputError(f"{path}: its images have different cameras; use `novapose dataset` or `convert`")
        entries = first
    return camera_of(entries, path)


def camera_of(entries: dict[str, Any], source: Path) -> Camera:
    """From the entries that a file has for one camera."""
    with naming(source):
        try:
            file = msgspec.convert(
                {plain_key(key): _flat(value) for key, value in entries.items()}, _File, strict=False
            )
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from error
        K = pinhole(_matrix(file)).K
        distortion = stated_distortion(entries)
    height, width = file.height or file.image_height, file.width or file.image_width
    scale = file.depth_scale or None
    step = None if scale is None else _metres_per_step(scale, bop=file.cam_k is not None)
    return Camera(K, distortion, step, (height, width) if height and width else None, scale, source)


def _flat(value: Any) -> Any:
    """A matrix as one list, whether it is given by rows or under `data`."""
    value = value.get("data", value) if isinstance(value, dict) else value
    by_rows = isinstance(value, list) and all(isinstance(row, list) for row in value)
    return [number for row in value for number in row] if by_rows else value


def _matrix(file: _File) -> Any:
    cx, cy = (file.ppx, file.ppy) if file.cx is None else (file.cx, file.cy)
    if file.fx is not None and file.fy is not None and cx is not None and cy is not None:
        return intrinsics(file.fx, file.fy, cx, cy)
    if file.intrinsic_matrix and len(file.intrinsic_matrix) == 9:
        return np.reshape(file.intrinsic_matrix, (3, 3)).T
    if K := file.cam_k or file.k or file.camera_matrix:
        return K
    raise InputError("no camera matrix; expected cam_K, K, camera_matrix, intrinsic_matrix, or fx, fy, cx and cy")


def _metres_per_step(depth_scale: float, *, bop: bool) -> float | None:
    """From BOP's millimetres per step, RealSense's metres per step or Open3D's steps per metre. None if unclear."""
    for step in (depth_scale * MM, depth_scale, 1 / depth_scale):
        if _STEP_RANGE[0] <= step <= _STEP_RANGE[1]:
            return step
    return depth_scale * MM if bop and depth_scale > 0 else None
