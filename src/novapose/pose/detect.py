"""Finding a known object anywhere in a frame, by its colours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.camera import intrinsics
from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.geometry.render import depth_in
from novapose.pose.competitors import best_of_all
from novapose.pose.confidence import Sighting
from novapose.pose.features import Origin
from novapose.pose.follow import centre, follow_near, palette_at
from novapose.pose.palette import Palette, bins
from novapose.pose.prepared import Prepared
from novapose.pose.register import UnusableMask, gather_evidence
from novapose.pose.segment import Expected, explained

_WIDTH = 320  # pixels, about, of the image that is searched
_LEAST_ODDS = 1.0
_DEPTH_STEP = 0.15  # diameters between neighbouring pixels that split two regions
_SIZE_RANGE = (0.2, 2.5)  # a region's area over the model's smallest and largest silhouettes
_LEAST_PIXELS = 30
_MOST_REGIONS = 3
_WORTH_FOLLOWING = 0.01  # the chance of a pose in the small copy


def thinned(frame: Frame) -> Callable[[], Frame]:
    """A small copy, which outlives a caller's reuse of the frame's buffers. It becomes a frame on request."""
    step = max(1, min(max(frame.shape) // _WIDTH, min(frame.shape)))
    (fx, _, cx), (_, fy, cy) = frame.K[:2] / step

    def small(image: Array) -> Array:
        return cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST)

    depth = None if frame.depth is None else small(frame.depth)
    return partial(replace, frame, rgb=small(frame.rgb), depth=depth, K=intrinsics(fx, fy, cx, cy))


def _shown_at(model: Prepared, frame: Frame, T_cam_obj: Array) -> Array:
    """The pixels of the frame that show the model at a pose."""
    hull = Mesh(model.hull.vertices * model.diameter + model.centre, model.hull.faces)
    drawn = depth_in(frame, hull, T_cam_obj)
    return explained(
        Expected(np.divide(1, drawn, out=drawn, where=drawn > 0), 0.0), _known_depth(frame), model.diameter
    )


def regions(
    model: Prepared, frame: Frame, palette: Palette, others: Sequence[Array] = (), most: int = _MOST_REGIONS
) -> Iterator[Array]:
    """Masks with the object's colours and about its size, the likeliest first."""
    colours = bins(frame.rgb)
    odds = cv2.blur(
        palette.against(colours[::2, ::2]).odds.take(colours) + palette.hole_odds(_known_depth(frame)), (3, 3)
    )
    likely = cv2.morphologyEx((odds > _LEAST_ODDS).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > 0
    if np.count_nonzero(likely) < _LEAST_PIXELS:
        return
    for T_cam_obj in others:
        own = _shown_at(model, frame, T_cam_obj)
        likely &= cv2.dilate(own.view(np.uint8), None) == 0
    yield from connected_regions(model, frame, likely, most)


def _known_depth(frame: Frame) -> Array:
    return np.zeros(frame.shape, np.float32) if frame.depth is None else np.nan_to_num(frame.depth, posinf=0)


def connected_regions(model: Prepared, frame: Frame, likely: Array, most: int) -> Iterator[Array]:
    """The largest parts of a mask that no step in depth divides, and that are about the model's size."""
    depth = _known_depth(frame)
    nearest = cv2.erode(np.where(likely & (depth > 0), depth, np.float32(np.inf)), None)
    likely &= depth - nearest < _DEPTH_STEP * model.diameter
    _, labels, stats, _ = cv2.connectedComponentsWithStats(likely.view(np.uint8), connectivity=4)
    areas = stats[1:, cv2.CC_STAT_AREA]
    found = 0
    for label in 1 + np.argsort(-areas, kind="stable")[: np.count_nonzero(areas >= _LEAST_PIXELS)]:
        region = labels == label
        depths = depth[region & (depth > 0)]
        if len(depths):
            area = areas[label - 1] * (np.median(depths) / model.diameter) ** 2 / (frame.K[0, 0] * frame.K[1, 1])
            if not _SIZE_RANGE[0] * model.views.areas.min() < area < _SIZE_RANGE[1] * model.views.areas.max():
                continue
        yield region
        found += 1
        if found == most:
            return


def rough_sighting(model: Prepared, small: Frame, region: Array, least_depth: float = 0.0) -> Sighting | None:
    """The best pose in a region of a thinned frame. `least_depth` is a share of its pixels."""
    try:
        evidence = replace(gather_evidence(small, region, model.diameter), tightened=True)
    except UnusableMask:
        return None
    return best_of_all(model, evidence, Origin.SEARCHED) if evidence.depth_share >= least_depth else None


def detect(
    model: Prepared, frame: Frame, palette: Palette, others: Sequence[Array] = (), least_depth: float = 0.0
) -> list[Sighting]:
    """What may be the object, apart from those at the poses `others`, each as if it had been followed there.

    `least_depth` is a share of its pixels.
    """
    small, found = thinned(frame)(), []
    for region in regions(model, small, palette, others):
        rough = rough_sighting(model, small, region, least_depth)
        if rough is not None and rough.chance > _WORTH_FOLLOWING:
            here = palette_at(model, frame, palette, rough.T_cam_obj)
            close = follow_near(model, frame, here, [rough.T_cam_obj], others)
            if close is not None and not is_among(model, close.T_cam_obj, others):
                found.append(close)
    return found


def is_among(model: Prepared, T_cam_obj: Array, others: Sequence[Array]) -> bool:
    """Whether a pose puts the object where one of the others is."""
    place = centre(model, T_cam_obj)
    return any(np.linalg.norm(place - centre(model, other)) < 0.15 * model.diameter for other in others)
