"""Colour images, depth images and masks."""

import warnings
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from novapose.core.arrays import Array
from novapose.core.depth import SATURATED, typical_depth, without_far_background
from novapose.core.errors import InputError, naming
from novapose.core.frame import MAX_SIDE
from novapose.core.masks import colour_ids, instance_ids, interpreted
from novapose.core.units import MM
from novapose.io.files import checked_size

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm")
MAP_SUFFIXES = (*PICTURE_SUFFIXES, ".npy", ".exr")  # of depth images and masks
MAX_PIXELS = 80_000_000
_MAX_BYTES = 1 << 30
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "PPM")
_MOST_METRES = 50.0  # floats whose median is above this are millimetres
_FARTHEST_MEDIAN = 100.0  # metres; a stated scale that puts the scene beyond this is wrong


def _check_shape(path: object, height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise InputError(
            f"{path}: the image is {width}×{height}; scale it to at most {MAX_SIDE} pixels a side "
            f"and {MAX_PIXELS // 10**6} million in all"
        )


def open_picture(path: Path, *, decode: bool = True) -> Image.Image:
    """A decoded picture. Its size is checked from the header first."""
    return decoded_picture(checked_size(path, _MAX_BYTES), path, decode=decode)


def decoded_picture(source: Path | BinaryIO, path: object, *, decode: bool = True) -> Image.Image:
    """`path` names it in errors."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(source, formats=_FORMATS)
        with image:
            _check_shape(path, image.height, image.width)
            if decode:
                image.load()
    except Image.DecompressionBombError:
        raise InputError(f"{path}: the image has over {MAX_PIXELS // 10**6} million pixels; scale it down") from None
    except (InputError, PermissionError):
        raise
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: not a picture that can be read, or a damaged one; save it again") from error
    return image


def picture_width(path: Path) -> int:
    return open_picture(path, decode=False).width


def _read_exr(path: Path) -> Array:
    """The channel named Z, or else the only one or the first of equal ones."""
    import OpenEXR

    checked_size(path, _MAX_BYTES)
    try:
        for part in OpenEXR.File(str(path), header_only=True).parts:
            low, high = np.array(part.header["dataWindow"], int)
            _check_shape(path, *(high - low + 1)[::-1])
        channels = {
            name: c.pixels
            for name, c in OpenEXR.File(str(path), separate_channels=True).channels().items()
            if name != "A"
        }
    except (RuntimeError, IndexError) as error:
        raise InputError(f"{path}: not an EXR file that can be read, or a damaged one; save it again") from error
    depths = [pixels for name, pixels in channels.items() if name.rpartition(".")[2] == "Z"] or list(channels.values())
    if not depths or not all(np.array_equal(other, depths[0], equal_nan=True) for other in depths):
        raise InputError(f"{path}: has the channels {', '.join(channels)}; save depth as one channel, or name it Z")
    return depths[0]


def read_array(path: Path) -> Array:
    """The numbers of a picture, an EXR file or a `.npy` file, as they are stored."""
    if path.suffix.lower() == ".exr":
        return _read_exr(path)
    if path.suffix.lower() != ".npy":
        return np.asarray(open_picture(path))
    checked_size(path, _MAX_BYTES)
    try:
        array: Array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: not a plain NumPy array, or a damaged one; save it with numpy.save") from error
    array = array.squeeze()
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(f"{path}: expected H×W numbers, got shape {array.shape} of {array.dtype}")
    _check_shape(path, *array.shape)
    return np.array(array)


def as_rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        grey = np.asarray(image)
        image = Image.fromarray((grey >> max(int(grey.max()).bit_length() - 8, 0)).astype(np.uint8))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def read_rgb(path: Path) -> Array:
    return as_rgb(open_picture(path))


def read_depth(path: Path, metres_per_step: float | None = None) -> Array:
    values = read_array(path)
    with naming(path):
        return depth_in_metres(values, metres_per_step)


def depth_in_metres(values: Array, metres_per_step: float | None = None, *, usual_step: float = MM) -> Array:
    """Float32, with 0 for a far background.

    By default whole numbers count steps of `usual_step` metres, and so do floats that are too large to be metres.
    """
    if values.dtype.itemsize == 1 or values.ndim != 2:
        raise InputError(
            "this is an 8-bit or a colour picture, not depth; save one channel of 16-bit millimetres or float metres"
        )
    with np.errstate(over="ignore"):  # the largest double, as a background, becomes infinity
        steps = values.astype(np.float32)
    steps[steps == SATURATED] = 0
    typical = typical_depth(steps)
    if metres_per_step is None:
        metres_per_step = 1.0 if values.dtype.kind == "f" and (typical or 0) <= _MOST_METRES else usual_step
    if typical is not None and typical * metres_per_step > _FARTHEST_MEDIAN:
        raise InputError(
            f"at {metres_per_step:g} m a step, the median depth is {typical * metres_per_step:g} m; "
            "give the metres per step with --depth-scale, such as 0.001 for millimetres"
        )
    return without_far_background(steps * np.float32(metres_per_step))


def read_labels(path: Path) -> Array:
    """The H×W values of a mask file. Those of a label image are its ids."""
    return read_array(path) if path.suffix.lower() in (".npy", ".exr") else as_labels(open_picture(path))


def read_mask(path: Path) -> Array:
    """True for the object. A label image of several instances gives their ids, which `Frame.checked_mask` refuses."""
    return interpreted(read_labels(path))


def alpha_mask(image: Image.Image) -> Array | None:
    """The opaque part of a picture that is partly transparent."""
    if not image.has_transparency_data:
        return None
    opaque = np.asarray(image.convert("RGBA").getchannel("A")) > 127
    return None if opaque.all() or not opaque.any() else opaque


def as_labels(image: Image.Image) -> Array:
    """0 for the background, which is what is transparent, else black, else a palette's first entry."""
    if image.format == "JPEG":  # compression leaves no ids, and a haze around the edge
        brightness = np.asarray(image.convert("RGB")).max(axis=2)
        return brightness > brightness.max() // 2
    opaque = alpha_mask(image)
    if image.mode == "P":
        black = np.flatnonzero(~np.reshape(image.getpalette() or [], (-1, 3)).any(axis=1))
        if len(black) and black[0] != 0 and (np.asarray(image) == black[0]).any():
            image = image.convert("RGB")
    values = np.asarray(image) if len(image.getbands()) == 1 else colour_ids(np.asarray(image.convert("RGB")))
    if opaque is None:
        return values
    values = values * opaque
    return values if instance_ids(values) else opaque


def picture_bytes(image: Array, suffix: str = ".png") -> bytes:
    """An RGB image, a 16-bit image or a boolean mask, encoded."""
    if image.dtype == bool:
        image = image * np.uint8(255)
    image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, image, [cv2.IMWRITE_JPEG_QUALITY, 85] if suffix == ".jpg" else [])[1].tobytes()


def depth_bytes(depth: Array) -> bytes:
    """A PNG of whole millimetres. What 16 bits cannot hold counts as missing."""
    steps = np.rint(depth / MM)
    return picture_bytes(np.where((steps > 0) & (steps < 2**16), steps, 0).astype(np.uint16))
