"""Finding a model in a frame with no mask: by its colours, and among the things that stand out from a plane."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.camera import rays
from novapose.geometry.frame import Frame
from novapose.geometry.masks import resized_mask
from novapose.geometry.plane import depth_tolerance, dominant_plane
from novapose.geometry.render import depth_in
from novapose.geometry.units import METRES_PER_UNIT
from novapose.io.meshes import read_mesh_and_extras
from novapose.io.model_file import KEY
from novapose.model import Model
from novapose.pose.appearance import rgb_of
from novapose.pose.confidence import Sighting
from novapose.pose.cues import absent_from
from novapose.pose.detect import connected_regions, regions, rough_sighting, thinned
from novapose.pose.features import Origin
from novapose.pose.field import COLOUR
from novapose.pose.follow import follow_near
from novapose.pose.palette import Palette, Pixelset, bins
from novapose.pose.prepared import Prepared
from novapose.pose.recolour import setting_aside
from novapose.pose.segment import first_palette
from novapose.shape.sizing import FINDABLE

_LIGHTS = np.multiply.outer(np.linspace(0.45, 1.25, 9), [[[1.0, 1, 1]], [[1.1, 1, 0.85]], [[0.9, 1, 1.15]]])
_PLANES, _MOST_STANDING = 2, 12
_OCCLUDING = 0.08  # diameters
_LEAST_DEPTH = 0.2  # of a region, in a frame with depth
_LEAST_CHANCE, _CERTAIN = 0.65, 0.99


def sized_models(path: Path, units: str | None, size: float | None) -> list[Model]:
    """A mesh at its stated size, or else in each unit that makes it an object that a camera could find."""
    mesh, extras = read_mesh_and_extras(path)
    if units is not None or size is not None or KEY in extras:
        return [Model.from_mesh(path, units=units, size=size)]
    possible = [name for name, metres in METRES_PER_UNIT.items() if FINDABLE[0] < mesh.diameter * metres < FINDABLE[1]]
    return [Model.from_mesh(mesh, units=name) for name in possible]


def _standing(frame: Frame) -> Array:
    """The pixels that are well clear of the largest planes."""
    assert frame.depth is not None
    left = np.isfinite(frame.depth) & (frame.depth > 0)
    for _ in range(_PLANES):
        points = rays(np.argwhere(left)[:, ::-1], frame.K, frame.distortion) * frame.depth[left][:, None]
        plane = dominant_plane(points, depth_tolerance(float(np.median(points[:, 2]))), 0.15) if len(points) else None
        if plane is not None:
            left[left] = np.abs(points @ plane[:3] + plane[3]) > 1.5 * (0.001 + 0.004 * points[:, 2])
    return cv2.morphologyEx(left.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)) > 0


def _regions(model: Prepared, frame: Frame) -> Iterator[Array]:
    if model.coloured:
        colours = rgb_of(model.coarse.surfels[:, COLOUR : COLOUR + 3])
        own = Pixelset(bins(np.clip(colours * _LIGHTS, 0, 255).astype(np.uint8)))
        yield from regions(model, frame, Palette.of(own, own), most=_MOST_STANDING // 2)
    if frame.depth is not None:
        yield from connected_regions(model, frame, _standing(frame), _MOST_STANDING)


def candidates(model: Prepared, frame: Frame) -> Iterator[Sighting]:
    """The best pose in each region that may be the object."""
    small = thinned(frame)()
    for region in _regions(model, small):
        if (rough := rough_sighting(model, small, region)) is not None:
            yield rough
            if (close := follow_near(model, frame, first_palette(rough.evidence), [rough.T_cam_obj])) is not None:
                yield replace(close, origin=Origin.SEARCHED)


def likeliest(model: Prepared, frame: Frame) -> Sighting | None:
    most, best = _LEAST_CHANCE, None
    for found in candidates(setting_aside(model, absent_from(frame)), frame):
        if found.chance > most and (frame.depth is None or found["depth_share"] >= _LEAST_DEPTH):
            most, best = found.chance, found
        if most > _CERTAIN and found.evidence.crop.frame is frame:
            break
    return best


def visible_mask(model: Model, frame: Frame, T_cam_obj: Array) -> Array:
    """The silhouette, less what the depth shows to be before it."""
    drawn = depth_in(frame, model.mesh, T_cam_obj)
    nearer = np.zeros(frame.shape) if frame.depth is None else frame.depth
    return (drawn > 0) & ~((nearer > 0) & (nearer < drawn - _OCCLUDING * model.diameter))


def found_mask(model: Model, frame: Frame) -> Array | None:
    """As `find`, but cut out by colour and depth. A mask that a pose drew would be that pose's own witness."""
    best = likeliest(model.prepared, frame)
    if best is None:
        return None
    mask = best.evidence.crop.pasted(best.evidence.mask)  # perhaps of a thinned copy
    return resized_mask(mask.view(np.uint8), frame.shape) > 0


def find(model: Model, frame: Frame) -> Array | None:
    """The mask of the model's likeliest place in the frame, or None if it is not there."""
    best = likeliest(model.prepared, frame)
    return None if best is None else visible_mask(model, frame, best.T_cam_obj)
