"""What the values of a mask mean: one object, with a sharp or a soft edge, or several instances.

An instance's id fills a flat region. The values of a soft edge, of probabilities and of compression noise do not.
"""

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError

_COLOUR = 1 << 24  # added to 0xRRGGBB, so that the id of a colour is told from a number
_LEAST_FLAT_PIXELS = 4  # of an id, with eight equal neighbours; a region of 4×4 pixels has as many
_LEAST_FLAT_SHARE = 0.2  # of an id's pixels; a strip three pixels wide has a third
_LEAST_GREY_RANGE = 128  # grey levels; shades use most of their range, while ids count up from 1
_MANY_SHADES = 64  # distinct values that reach up to white; enlarged probabilities are flat in blocks, but this many
_NEAR_WHITE = range(250, 256)
_SAME_SHADE = 1 / 8  # of the range; shades this close differ by noise, and those this dark are haze
_LEAST_LEVEL_SHARE = 0.05  # of a shaded image's marked pixels, for a flat level to be an instance
_LEAST_LEVELS_SHARE = 0.8  # the same for all such levels together; with less it is a picture of one object
_MOST_NAMED = 8  # ids in a message


def colour_ids(rgb: Array) -> Array:
    """An id for each pixel of an H×W×3 image: 0 for black, and the grey level if the image has no colour."""
    red, green, blue = (rgb[..., channel] for channel in range(3))
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return np.ascontiguousarray(red)
    packed = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    return np.where(packed > 0, packed + _COLOUR, 0)


def id_name(instance: int) -> int | str:
    """The number, or a colour's six hexadecimal digits."""
    return f"{instance - _COLOUR:06x}" if instance // _COLOUR == 1 else instance


def named_id(name: int | str) -> int:
    """The inverse of `id_name`."""
    return int(name, 16) + _COLOUR if isinstance(name, str) else name


def listed_ids(ids: list[int]) -> str:
    return ", ".join(str(id_name(instance)) for instance in ids[:_MOST_NAMED]) + ", …" * (len(ids) > _MOST_NAMED)


def _is_binary(values: Array) -> bool:
    if values.dtype == bool:
        return True
    marked = np.count_nonzero(values)
    return marked == 0 or marked == np.count_nonzero(values == values.max())


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and not np.array_equal(values, np.rint(values), equal_nan=True)


def _levels(values: Array) -> tuple[Array, Array, Array]:
    """The distinct values above 0, their numbers of pixels, and whether each fills a flat region."""
    marked = values > 0
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(marked).view(np.uint8))
    window = np.s_[top : top + height, left : left + width]
    padded = np.pad(values[window], 1)
    centre = padded[1:-1, 1:-1]
    flat = marked[window].copy()
    for row, column in np.ndindex(3, 3):
        flat &= padded[row : row + height, column : column + width] == centre
    levels, pixels = np.unique(centre[marked[window]], return_counts=True)
    flat_pixels = np.bincount(np.searchsorted(levels, centre[flat]), minlength=len(levels))
    return levels, pixels, flat_pixels >= np.maximum(_LEAST_FLAT_PIXELS, _LEAST_FLAT_SHARE * pixels)


def _channels(levels: Array) -> Array:
    """N×3 for the ids of colours, else N×1."""
    column = levels.astype(np.int64)[:, None]
    return column >> np.array([16, 8, 0]) & 255 if (column // _COLOUR == 1).all() else column


def _is_shaded(levels: Array, flat: Array) -> bool:
    if len(levels) == 0 or (brightest := _channels(levels).max()) < _LEAST_GREY_RANGE:
        return False
    return bool(flat.mean() < 0.5 or (len(levels) > _MANY_SHADES and brightest in _NEAR_WHITE))


def instance_ids(values: Array) -> list[int]:
    """The ids of an H×W label image, in rising order. Empty for the mask of one object."""
    if _is_binary(values) or _has_fractions(values):
        return []
    levels, pixels, flat = _levels(values)
    ids = _distinct_shades(levels, pixels, flat) if _is_shaded(levels, flat) else levels[flat]
    return sorted(map(int, ids)) if len(ids) > 1 else []


def _distinct_shades(levels: Array, pixels: Array, flat: Array) -> Array:
    """The instances among shades: large flat levels that differ clearly from the background and from each other."""
    channels = _channels(levels)
    noise = _SAME_SHADE * channels.max()
    shares = pixels * (channels.max(axis=1) > noise)
    shares = shares / shares.sum()
    large = np.flatnonzero(flat & (shares >= _LEAST_LEVEL_SHARE))
    kept: list[int] = []
    for index in large[np.argsort(-shares[large], kind="stable")]:
        if all(np.abs(channels[index] - channels[other]).max() > noise for other in kept):
            kept.append(index)
    return levels[kept] if shares[large].sum() >= _LEAST_LEVELS_SHARE else levels[:0]


def marked(values: Array) -> Array:
    """Which values of one object's mask are the object: those above 0, or the upper half of a soft mask's range."""
    if _is_binary(values):
        return values > 0
    top = np.nanmax(values, initial=0)
    if values.dtype.kind == "f":
        return values > (top / 2 if top <= 1 and not (values < 0).any() else 0)
    levels, pixels, flat = _levels(values)
    # A soft mask is mostly white. A picture of the object on black is not, and its dark parts belong to it.
    white, grey = pixels[levels > (1 - _SAME_SHADE) * top].sum(), pixels[levels > _SAME_SHADE * top].sum()
    return values > (top // 2 if top < _COLOUR and _is_shaded(levels, flat) and white > grey / 2 else 0)


def interpreted(values: Array) -> Array:
    """Booleans for one object. For several instances, their ids, with 0 elsewhere."""
    ids = instance_ids(values)
    return np.where(np.isin(values, ids), values, 0).astype(np.int64) if ids else marked(values)


def one_object(values: Array) -> Array:
    """H×W uint8, nonzero on the object. An ordinary mask is shared, not copied."""
    if values.dtype not in (np.bool_, np.uint8) or not _is_binary(values):
        if ids := instance_ids(values):
            raise InputError(
                f"the mask is a label image of {len(ids)} instances (ids {listed_ids(ids)}), and one object is needed "
                f"here; give a mask of just that one, such as the pixels that equal {id_name(ids[0])}"
            )
        values = marked(values)
    return np.ascontiguousarray(values).view(np.uint8)


def resized_mask(mask: Array, shape: tuple[int, int]) -> Array:
    """Of uint8 masks. The outline stays where it is between pixel centres."""
    method = cv2.INTER_AREA if shape[0] < mask.shape[0] else cv2.INTER_LINEAR
    return (cv2.resize((mask > 0) * np.uint8(255), shape[::-1], interpolation=method) > 127).view(np.uint8)


def share_of(part: Array, whole: Array) -> float:
    """Of the true pixels of `whole`, the share that are true in `part`; 0 if there are none."""
    return int(np.count_nonzero(part & whole)) / max(int(np.count_nonzero(whole)), 1)
