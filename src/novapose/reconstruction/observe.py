"""From a masked frame to a keyframe: clean the mask and the depth, and find what the object stands on."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from novapose.core.arrays import Array, F
from novapose.core.crop import CROP, OUTSIDE
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.images import edge_distance, filled, square
from novapose.core.plane import depth_tolerance
from novapose.core.points import outside_hull
from novapose.core.transforms import looking_along, transform
from novapose.model.keyframes import Keyframe, layered
from novapose.reconstruction.inflate import ball_heights
from novapose.reconstruction.thresholds import INFLATION, OBSERVING
from novapose.segmentation.evidence import Evidence, gather_evidence
from novapose.segmentation.regions import nearest_depth
from novapose.segmentation.tighten import tightened_if_loose


class Observation(NamedTuple):
    """A view whose object frame is still the camera's."""

    keyframe: Keyframe
    support: Array | None  # the plane (n, d) that the object stands on; n·x + d is the height
    width: float  # metres across the mask
    hidden: bool  # whether something, or the frame's edge, cuts the mask off
    flat: bool  # whether it hardly stands out from the plane in depth


class _Scene(NamedTuple):
    """The scale of a view, and its supporting plane. Lengths are in metres."""

    pixel: float  # across one pixel of the crop, at the object
    width: float
    tolerance: float  # of the depth there
    heights: Array  # of each pixel above the plane; infinite if there is none
    floor: Array | None  # the depth at which each pixel's ray meets the plane

    @property
    def raised(self) -> Array:
        return self.heights > OBSERVING.raised * self.tolerance


def observe(evidence: Evidence) -> Observation:
    """Raises InputError if neither the object nor a plane under it has depth."""
    crop, plane = evidence.crop, evidence.wide_plane
    scene, measured = _measure(evidence)
    flat = np.count_nonzero(measured & scene.raised) < OBSERVING.least_raised * np.count_nonzero(measured) + 1
    if flat and plane is not None and scene.floor is not None:
        front = scene.floor - _flat_relief(evidence, plane, scene.heights[measured], scene.pixel)
        mask = evidence.mask
        measured = np.zeros_like(measured)
    else:
        mask, measured = _without_background(evidence, measured, scene)
        front = _smooth_front(evidence, mask, measured, scene)
    support = None
    if plane is not None and scene.floor is not None and (flat or evidence.rests(scene.width)):
        front = np.minimum(front, scene.floor * F(1 - OBSERVING.least_height * scene.width / plane[3]))
        support = np.append(plane[:3] @ crop.R_crop_cam, plane[3])
    front = filled(front, mask)

    trust = np.maximum(measured, cv2.blur(measured.astype(F), (5, 5)) * 2)  # small holes are as good as seen
    trust = np.clip(trust, OBSERVING.flat_trust if flat else OBSERVING.filled_trust, 1)
    thickness = np.minimum(OBSERVING.thin * scene.width, (2 - edge_distance(mask)) * F(scene.pixel))
    back = front + np.maximum(thickness, OBSERVING.thinnest * scene.width)
    maps = layered(front, back, mask, _may_be_object(evidence, mask, front, scene), trust, crop.focal)
    noise = float(np.hypot(evidence.noise, scene.pixel * crop.zoom))
    keyframe = Keyframe(transform(crop.R_crop_cam), crop.focal, maps, crop.sharpest_rgb(), noise)
    return Observation(keyframe, support, scene.width, evidence.hidden_side(scene.width) is not None, bool(flat))


def measured_view(frame: Frame, mask: ArrayLike) -> tuple[Evidence, Observation]:
    """A view to build or fit a model to."""
    if frame.depth is None:
        raise InputError("a size can only be measured with depth; give a frame with depth, or a mesh and its units")
    evidence = tightened_if_loose(gather_evidence(frame, mask))
    observation = observe(evidence)
    if observation.width < OBSERVING.smallest:
        raise InputError(f"the depth makes the object {observation.width:.2g} m across; check the depth's units")
    return evidence, observation


def observe_photo(evidence: Evidence) -> Observation:
    """From colour alone: the silhouette inflated, at the distance where the crop is 1 m across."""
    crop, mask = evidence.crop, evidence.mask
    distance = crop.focal / CROP
    pixels = cv2.GaussianBlur(ball_heights(evidence.mask_sdf)[0], (5, 5), 0) + F(0.5)
    relief = np.minimum(pixels / CROP, F(INFLATION.most_relief * distance))
    cut_off = (crop.depth == OUTSIDE) & ~mask
    trust = np.full((CROP, CROP), INFLATION.trust)
    maps = layered(distance - relief, distance + relief, mask, mask | cut_off, trust, crop.focal)
    keyframe = Keyframe(transform(crop.R_crop_cam), crop.focal, maps, crop.sharpest_rgb())
    width = max(cv2.boundingRect(mask.view(np.uint8))[2:]) / CROP
    return Observation(keyframe, None, width, hidden=bool(cut_off.any()), flat=False)


def _measure(evidence: Evidence) -> tuple[_Scene, Array]:
    """The scene, and the masked pixels whose depth may be the object's."""
    crop, mask, plane = evidence.crop, evidence.mask, evidence.wide_plane
    measured = mask & (crop.depth > 0)
    floor = None if plane is None else F(plane[3]) / np.maximum(-crop.cloud.slopes(plane), F(1e-3))
    if measured.sum() >= OBSERVING.least_depth * mask.sum():
        distance = float(np.median(crop.depth[measured]))
    elif floor is not None:
        distance = float(np.median(floor[mask]))
        measured[:] = False
    else:
        raise InputError("neither the object nor a surface under it has depth in this view; use another view or a mesh")
    pixel = distance / crop.focal
    tolerance = depth_tolerance(distance)
    width = 2 * cv2.minEnclosingCircle(np.argwhere(mask)[:, ::-1].astype(F))[1] * pixel
    heights = np.full((CROP, CROP), np.inf, F) if plane is None else crop.cloud.heights(plane)
    measured &= np.abs(crop.depth - distance) < OBSERVING.deepest * width
    measured &= heights > -OBSERVING.sunk * tolerance
    return _Scene(pixel, width, tolerance, heights, floor), measured


def _without_background(evidence: Evidence, measured: Array, scene: _Scene) -> tuple[Array, Array]:
    """The mask and the measured pixels, less those whose depth is that of the table or of something farther away."""
    crop, plane, depth = evidence.crop, evidence.wide_plane, evidence.crop.depth
    reach = min(OBSERVING.edge_reach * max(crop.zoom, 1), OBSERVING.most_edge_reach)
    step = depth - nearest_depth(depth, measured, round(reach) + 1)
    most_step = OBSERVING.jump * scene.width + OBSERVING.steepest * reach * depth / crop.focal
    behind = measured & (evidence.mask_sdf > -reach) & (step > most_step)
    if plane is not None and (low := measured & (scene.heights < scene.tolerance)).any():
        # The bottom of a hollow object is as low as the table, but lies within the footprint of the rest of it.
        along_plane = looking_along(plane[:3])[:2].T
        raised, places = (
            crop.cloud.points(*np.nonzero(where)) @ along_plane for where in (measured & scene.raised, low)
        )
        behind[low] |= outside_hull(raised, places) > scene.tolerance
    behind = measured & (cv2.dilate(behind.view(np.uint8), None) > 0)  # their neighbours mix both depths
    if behind.sum() >= OBSERVING.most_background * measured.sum():
        return evidence.mask, measured
    too_wide = behind & (evidence.mask_sdf > -max(crop.zoom, 1))  # a mask is often a pixel too wide
    return evidence.mask & ~too_wide, measured & ~behind


def _smooth_front(evidence: Evidence, mask: Array, measured: Array, scene: _Scene) -> Array:
    """The depth with its holes filled and its noise reduced."""
    if not measured.any():
        raise InputError("the depth in the mask shows no single object; use another view or a mesh")
    depth_range = max(OBSERVING.smoothing_noise * evidence.noise, OBSERVING.least_smoothing * scene.width)
    depth = _filled_depth(evidence.crop.depth, measured)
    front = cv2.bilateralFilter(depth, OBSERVING.smoothing_side, depth_range, max(1.0, evidence.crop.zoom))
    return front + _rim_drop(mask, measured) * F(scene.pixel)


def _filled_depth(depth: Array, measured: Array) -> Array:
    """Past its far edge, a surface keeps the slope that it has on the whole."""
    rows, columns = np.nonzero(measured)
    down, across, _ = np.linalg.lstsq(
        np.column_stack([rows, columns, np.ones(len(rows))]), depth[measured], rcond=None
    )[0]
    ramp = (np.arange(CROP)[:, None] * down + np.arange(CROP) * across).astype(F)
    return np.maximum(filled(depth, measured), filled(depth - ramp, measured) + ramp)


def _rim_drop(mask: Array, measured: Array) -> Array:
    """Where depth is missing at the silhouette, the surface is taken to curve away. In pixels."""
    from_measured = cv2.distanceTransform((~measured).view(np.uint8), cv2.DIST_L2, 3)
    from_edge = np.maximum(-edge_distance(mask), 0)
    return np.minimum(from_measured, OBSERVING.rim_reach) * from_measured / (from_measured + from_edge + F(1e-3))


def _flat_relief(evidence: Evidence, plane: Array, heights: Array, pixel: float) -> Array:
    """How far before the plane an object lies that hardly shows in depth: a rod or a ball, flattened to the heights."""
    balls = ball_heights(evidence.mask_sdf)[0] * F(pixel)
    radii = cv2.GaussianBlur(cv2.dilate(balls, square(3)), (7, 7), 0)
    ahead = radii / F(max(-plane[2], OBSERVING.grazing)) + balls
    if len(heights) == 0:
        return ahead
    flattening = np.quantile(heights, OBSERVING.flat_top) / (2 * radii[evidence.mask].mean())
    return ahead * F(np.clip(flattening, OBSERVING.flattest, 1))


def _may_be_object(evidence: Evidence, mask: Array, front: Array, scene: _Scene) -> Array:
    """The mask, with whatever may hide more of the object."""
    depth = evidence.crop.depth
    near = depth < front + OBSERVING.beside * scene.width
    hiding = (depth == OUTSIDE) | ((depth > 0) & near & scene.raised)
    hiding = cv2.morphologyEx((hiding & ~mask).view(np.uint8), cv2.MORPH_OPEN, square(1))
    return cv2.morphologyEx(hiding | mask, cv2.MORPH_CLOSE, square(1)) > 0
