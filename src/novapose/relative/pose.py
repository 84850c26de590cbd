"""A relative pose, from a rotation between two cutouts, from their features, or from a mesh."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.transforms import invert, transform
from novapose.model.data import ModelData
from novapose.registration.competitors import best_of_all
from novapose.relative.matches import Matcher, essential_pose, polished, sift
from novapose.relative.thresholds import FEATURES, RELATIVE_CONFIDENCE
from novapose.segmentation.cutout import Cutout
from novapose.segmentation.evidence import gather_evidence

_BOX_SIDE = 64  # pixels of the cutout in which the box for drawing is measured


@dataclass(frozen=True, eq=False)
class RelativePose:
    """Lengths are in units of the object's distance from the reference camera.

    Attributes:
        T_query_ref: 4×4, from the reference camera's frame to the query camera's. None if nothing was found.
        confidence: from 0 to 1; low where the views share too little.
        method: the one that gave the pose.
        reference: the index of the reference that it is relative to.
        T_ref_obj, bounds: the pose and the 2×3 corners of a box around the object, for drawing.
    """

    T_query_ref: Array | None
    confidence: float
    method: str
    T_ref_obj: Array
    bounds: Array
    reference: int = 0


class RelativeRotation(NamedTuple):
    """The rotation between the cameras of two cutouts, and the object's size in the second against the first."""

    reference: Cutout
    query: Cutout
    R: Array
    scale: float
    confidence: float
    method: str


def pose_of(found: RelativeRotation) -> RelativePose:
    T_query_obj = _at_depth(found.query, _distance(found)) @ transform(found.R)
    return _with_box(
        found.reference, T_query_obj @ invert(_at_depth(found.reference, 1)), found.confidence, found.method
    )


def polished_by_features(found: RelativeRotation) -> RelativeRotation:
    if found.R[2, 2] < np.cos(FEATURES.near):
        return found
    R, distance = polished(found.R, _distance(found), *_matches(found.reference, found.query, sift))
    return found._replace(R=R, scale=found.scale * _distance(found) / distance)


def pose_by_features(reference: Cutout, query: Cutout, match: Matcher) -> RelativePose:
    found = essential_pose(*_matches(reference, query, match))
    if found is None:
        return _with_box(reference, None, 0.0, "features")
    T, agreeing = found
    ahead = np.array([0, 0, query.focal / reference.focal])
    T[:3, 3] *= np.linalg.norm(ahead - T[:3, 2])  # the length that the boxes imply
    T_query_ref = _at_depth(query, 0) @ T @ invert(_at_depth(reference, 0))
    return _with_box(reference, T_query_ref, agreeing / (agreeing + RELATIVE_CONFIDENCE.even_matches), "features")


def pose_by_mesh(reference: Cutout, query: Cutout, model: ModelData) -> RelativePose:
    """Register the mesh in both photos, from colour and mask, however poorly it fits."""
    found = [best_of_all(model.prepared, gather_evidence(view.crop.frame, view.mask)) for view in (reference, query)]
    distance = float(np.linalg.norm(model.prepared.centre_at(found[0].T_cam_obj)))
    T_ref_obj, T_query_obj = (transform(one.T_cam_obj[:3, :3], one.T_cam_obj[:3, 3] / distance) for one in found)
    confidence = min(one.rotation_confidence for one in found)
    return RelativePose(T_query_obj @ invert(T_ref_obj), confidence, "mesh", T_ref_obj, model.mesh.bounds / distance)


def _at_depth(cutout: Cutout, distance: float) -> Array:
    """The pose of the cutout camera's axes, moved out to the object."""
    return transform(cutout.crop.R_crop_cam.T) @ transform(t=(0, 0, distance))


def _distance(found: RelativeRotation) -> float:
    """Of the object from the query's camera."""
    return found.query.focal / found.reference.focal / found.scale


def _matches(reference: Cutout, query: Cutout, match: Matcher) -> tuple[Array, Array, float]:
    """At depth 1, with the size of a pixel there."""
    a, b = match(reference.rgba(FEATURES.side), query.rgba(FEATURES.side))
    return a / reference.focal, b / query.focal, 2 / FEATURES.side / query.focal


def _with_box(reference: Cutout, T_query_ref: Array | None, confidence: float, method: str) -> RelativePose:
    alpha = np.ascontiguousarray(reference.rgba(_BOX_SIDE)[..., 3])
    sides = np.array(cv2.boundingRect(alpha)[2:]) / _BOX_SIDE / reference.focal
    bounds = np.outer([-1, 1], [*sides, sides.min()])
    return RelativePose(T_query_ref, confidence, method, _at_depth(reference, 1), bounds)
