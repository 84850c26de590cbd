"""Finding a model in a frame with no mask: by its colours, and among the things that stand out from a plane."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.camera import backproject
from novapose.geometry.frame import Frame
from novapose.geometry.plane import depth_tolerance, dominant_plane
from novapose.geometry.render import render
from novapose.geometry.units import METRES_PER_UNIT
from novapose.io.meshes import read_mesh_and_extras
from novapose.io.model_file import KEY
from novapose.model import Model
from novapose.pose.detect import connected_regions, regions, thinned
from novapose.pose.follow import Sighting, follow_near, sighting
from novapose.pose.palette import Palette, bins
from novapose.pose.register import UnusableMask, gather_evidence
from novapose.pose.score import plausibility
from novapose.pose.tournament import search
from novapose.pose.track import first_palette

_FINDABLE = (0.03, 1.5)  # metres across
_LIGHTS = np.multiply.outer(np.linspace(0.45, 1.25, 9), [[[1.0, 1, 1]], [[1.1, 1, 0.85]], [[0.9, 1, 1.15]]])
_PLANES, _MOST_STANDING = 2, 12
_OCCLUDING = 0.08  # diameters
_LEAST_CHANCE, _CERTAIN = 0.65, 0.99


def sized_models(path: Path, units: str | None, size: float | None) -> list[Model]:
    """A mesh at its stated size, or else in each unit that makes it an object that a camera could find."""
    mesh, extras = read_mesh_and_extras(path)
    if units is not None or size is not None or KEY in extras:
        return [Model.from_mesh(path, units=units, size=size)]
    possible = [
        name for name, metres in METRES_PER_UNIT.items() if _FINDABLE[0] < mesh.diameter * metres < _FINDABLE[1]
    ]
    return [Model.from_mesh(mesh, units=name) for name in possible]


def _standing(frame: Frame) -> Array:
    """The pixels that are well clear of the largest planes."""
    assert frame.depth is not None
    left = np.isfinite(frame.depth) & (frame.depth > 0)
    for _ in range(_PLANES):
        points = backproject(frame.depth, frame.K, left)
        plane = dominant_plane(points, depth_tolerance(float(np.median(points[:, 2]))), 0.15) if len(points) else None
        if plane is not None:
            left[left] = np.abs(points @ plane[:3] + plane[3]) > 1.5 * (0.001 + 0.004 * points[:, 2])
    return cv2.morphologyEx(left.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)) > 0


def _candidates(model: Model, frame: Frame) -> Iterator[Array]:
    if model.prepared.coloured:
        colours = model.mesh.colours_at(*model.mesh.sample(2000, np.random.default_rng(0)))
        own = bins(np.clip(colours * _LIGHTS, 0, 255).astype(np.uint8))
        yield from regions(model.prepared, frame, Palette.of(own, own), most=_MOST_STANDING // 2)
    if frame.depth is not None:
        yield from connected_regions(model.prepared, frame, _standing(frame), _MOST_STANDING)


def _chance(model: Model, found: Sighting, frame: Frame) -> float:
    if frame.depth is not None and found.evidence.depth_share < 0.2:
        return 0.0
    return plausibility(model.prepared, found.evidence, found.ranking.measures[0], searched=True)


def find(model: Model, frame: Frame) -> Array | None:
    """The mask of the model's likeliest place in the frame, or None if it is not there."""
    prepared, small, most, best = model.prepared, thinned(frame)(), _LEAST_CHANCE, None
    for region in _candidates(model, small):
        try:
            evidence = gather_evidence(small, region, prepared.diameter)
        except UnusableMask:
            continue
        rough = sighting(prepared, evidence, search(prepared, evidence)[-1])
        close = follow_near(prepared, frame, first_palette(evidence), [rough.T_cam_obj])
        for found in filter(None, (rough, close)):
            if (chance := _chance(model, found, frame)) > most:
                most, best = chance, found.T_cam_obj
        if most > _CERTAIN:
            break
    if best is None:
        return None
    drawn = render(model.mesh, best, frame.K, frame.shape)
    nearer = np.zeros(frame.shape) if frame.depth is None else frame.depth
    return drawn.mask & ~((nearer > 0) & (nearer < drawn.depth - _OCCLUDING * model.diameter))
