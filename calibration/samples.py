"""One fitted pose with its true error: what the confidence and the covariance are fitted to."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.mesh import Mesh
from novapose.core.transforms import apply, unit
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import PoseResult

RIGHT = 0.1  # diameters of mean point error
_ASTRAY = 0.3  # diameters; a followed or searched pose that is further off is not on the object


class Target(NamedTuple):
    """An object's true mesh, and how a model's poses become poses of it: `T_cam_obj @ T_obj_mesh`."""

    mesh: Mesh
    T_obj_mesh: Array


class Sample(NamedTuple):
    kind: str  # of work
    features: Array
    margins: Array
    parts: Array  # of the covariance
    error: Array  # as the covariance has it; NaN where the pose is not the right one
    right: bool
    fits: float  # 1 if it shows the object, 0 if it does not, NaN if it teaches neither
    present: bool  # whether the mask shows the object to a sound camera
    final: bool  # whether the engine gave this pose, rather than another attempt's
    ceiling: float


def sample(
    found: PoseResult,
    target: Target,
    truth: Array | None,
    kind: str,
    *,
    sound: bool = True,
    apt: bool = True,
    final: bool = True,
) -> Sample:
    """`truth` is None for an absent object. `sound` says that the camera is calibrated, and `apt` that the cues
    that lie were set aside."""
    model, crop = found.model, found.evidence.crop
    error, off, sideways = np.full(6, np.nan), np.inf, np.inf
    if truth is not None:
        T_found = found.T_cam_obj
        T_true = model.object_symmetry.nearest(truth @ np.linalg.inv(target.T_obj_mesh), T_found)
        points = apply(target.T_obj_mesh, target.mesh.vertices[:: 1 + len(target.mesh.vertices) // 300])
        gaps = (apply(T_found, points) - apply(T_true, points)) / target.mesh.diameter
        sight = unit(model.centre_at(T_true))
        off, sideways = (np.linalg.norm(g, axis=1).mean() for g in (gaps, gaps - (gaps.mean(axis=0) @ sight) * sight))
        if min(off, sideways) < 2 * RIGHT and sound and not len(model.symmetry.axes):
            shift = (model.centre_at(T_found) - model.centre_at(T_true)) / model.diameter
            turn = cv2.Rodrigues(T_found[:3, :3] @ T_true[:3, :3].T)[0].ravel()
            error = np.concatenate([crop.R_crop_cam @ shift, crop.R_crop_cam @ turn])
    right, near = off < RIGHT, (sideways if found["depth_share"] < 0.05 and sound else off) < RIGHT
    astray = truth is None or (not sound and not right) or (found.origin is not Origin.MASK and sideways > _ASTRAY)
    fits = 0.0 if astray else 1.0 if near and apt and sound else np.nan
    present = truth is not None and sound
    margins, parts = np.array(found.margins), found.covariance_parts
    return Sample(kind, found.features, margins, parts, error, right, fits, present, final, found.ceiling)
