"""Ordinary photos: turned as their EXIF says, with their focal length and their mask."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from novapose.core.arrays import Array
from novapose.core.camera import intrinsics
from novapose.core.errors import naming
from novapose.core.frame import Frame, same_view
from novapose.core.masks import interpreted
from novapose.io.files import child
from novapose.io.formats.cameras import Camera
from novapose.io.formats.images import PICTURE_SUFFIXES, alpha_mask, as_labels, as_rgb, open_picture, read_mask

DEFAULT_FOCAL = 1.2  # of the longer side, which then spans 45°
_FILM_DIAGONAL = math.hypot(36, 24)  # millimetres


class Photo(NamedTuple):
    frame: Frame
    mask: Array | None
    camera_from: str  # `file`, `EXIF` or `default`


def mask_beside(path: Path) -> Path:
    return child(path.parent, *(f"{path.stem}_mask{suffix}" for suffix in PICTURE_SUFFIXES))


def _exif_focal(image: Image.Image) -> float | None:
    tags = {**image.getexif(), **image.getexif().get_ifd(ExifTags.IFD.Exif)}
    millimetres = tags.get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not isinstance(millimetres, int) or not 5 <= millimetres <= 5000:
        return None
    return millimetres / _FILM_DIAGONAL * math.hypot(*image.size)


def read_photo_mask(path: Path, photo: Path, shape: tuple[int, int]) -> Array:
    """A mask that has the size of the photo as it is stored, and not as it is shown, is turned like it."""
    mask = read_mask(path) if path.suffix.lower() == ".npy" else interpreted(as_labels(_upright(open_picture(path))))
    if not same_view(mask.shape, shape) and same_view(mask.shape[::-1], shape):
        turned = Image.fromarray(mask.astype(np.int32))
        turned.getexif()[ExifTags.Base.Orientation] = (
            open_picture(photo, decode=False).getexif().get(ExifTags.Base.Orientation, 1)
        )
        mask = np.asarray(_upright(turned)).astype(mask.dtype)
    return mask


def _upright(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    return image


def read_photo(
    path: Path, camera: Camera | None = None, mask_file: Path | None = None, *, labels: bool = False
) -> Photo:
    """The mask is the given file, else `<stem>_mask.png`, else the photo's transparency.

    With `labels`, a label image of several instances is passed on as it is, and not refused.
    """
    image = _upright(open_picture(path))
    width, height = image.size
    focal = _exif_focal(image)
    source = "file" if camera else "EXIF" if focal else "default"
    focal = focal or DEFAULT_FOCAL * max(image.size)
    camera = camera or Camera(intrinsics(focal, focal, (width - 1) / 2, (height - 1) / 2))
    with naming(path):
        camera.check_size((height, width))
        frame = Frame(as_rgb(image), None, camera.K, distortion=camera.distortion)
    mask_file = mask_file or (beside if (beside := mask_beside(path)).exists() else None)
    if mask_file is None:
        return Photo(frame, alpha_mask(image), source)
    mask = read_photo_mask(mask_file, path, frame.shape)
    if labels and mask.dtype != bool:
        return Photo(frame, mask, source)
    with naming(mask_file):
        return Photo(frame, frame.checked_mask(mask), source)
