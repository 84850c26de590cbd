"""Registration and tracking with FoundationPose's networks. Confidence still comes from comparing with the frame."""

from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.camera import rays
from novapose.core.coarse_to_fine import distinct, pose_coordinates
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import rotation, rotation_angle, transform, unit
from novapose.neural.foundationpose.inputs import Scene
from novapose.neural.foundationpose.sessions import Networks
from novapose.registration.competitors import result_of_given_pose, score_margins
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import PoseResult
from novapose.registration.estimate import Estimate, Status, estimate_of, no_pose
from novapose.registration.local import evidence_at_pose
from novapose.registration.search import score_pose, search_all
from novapose.segmentation.evidence import UnusableMask, gather_evidence
from novapose.tracking.backend import Backend, HasMesh
from novapose.tracking.tracker import Tracker

Schedule = Literal["fast", "original"]
_FEW, _APART = 6, 0.08  # the fast schedule's hypotheses, and the diameters between them
_ITERATIONS = {"fast": (2, 1), "original": (5, 2)}  # of registration, and of tracking
_PRUNED = np.radians(30)


def original_rotations(symmetry: Symmetry) -> Array:
    """42 viewpoints at 6 rolls, less those that a symmetry brings within 30° of an earlier one."""
    z = -np.asarray(trimesh.creation.icosphere(1).vertices)
    x = np.where(np.abs(z[:, 2:]) > 0.9999, [1.0, 0, 0], unit(np.cross([0, 0, 1], z)))
    rolls = rotation(np.outer(np.arange(6) * np.pi / 3, (0, 0, 1)))
    kept: list[Array] = []
    for R in (np.stack([x, np.cross(z, x), z], axis=-1)[:, None] @ rolls).reshape(-1, 3, 3).transpose(0, 2, 1):
        if (
            not kept
            or rotation_angle((R @ symmetry.transforms(36)[:, :3, :3])[:, None], np.array(kept)).min() >= _PRUNED
        ):
            kept.append(R)
    return np.array(kept)


_centred: WeakKeyDictionary[Mesh, Mesh] = WeakKeyDictionary()


def _scene(model: HasMesh, frame: Frame) -> Scene:
    if frame.depth is None or frame.distortion is not None:
        raise InputError("FoundationPose's networks need depth and rectified images; use the native backend")
    if model.mesh not in _centred:
        _centred[model.mesh] = model.mesh.transformed(transform(t=-model.prepared.centre))
    return Scene(frame, _centred[model.mesh])


@dataclass(frozen=True, eq=False)
class NetworkBackend(Backend):
    networks: Networks
    schedule: Schedule = "fast"

    def register_with_result(self, model: HasMesh, frame: Frame, mask: ArrayLike) -> tuple[Estimate, PoseResult | None]:
        prepared = model.prepared
        scene = _scene(model, frame)
        try:
            evidence = gather_evidence(frame, mask, prepared.diameter)
        except UnusableMask as error:
            return no_pose(prepared, Status.INVALID, str(error)), None
        history = search_all(prepared, evidence)  # with either schedule, it gives the competing poses
        if self.schedule == "fast":
            ranked = np.concatenate([ranking.poses for ranking in history[:0:-1]])
            best = ranked[distinct(pose_coordinates(ranked), -np.arange(len(ranked)), _FEW, _APART)]
            poses = np.array([prepared.T_cam_obj(evidence.crop, pose) for pose in best]) @ transform(t=prepared.centre)
        else:
            rows, columns = np.nonzero(frame.checked_mask(mask))
            depths = scene.depth[rows, columns]
            if np.count_nonzero(depths) < 4:
                return no_pose(prepared, Status.INVALID, "the mask has no depth to start from"), None
            middle = np.array([[columns.min() + columns.max(), rows.min() + rows.max()]]) / 2
            poses = transform(
                original_rotations(prepared.object_symmetry), rays(middle, frame.K)[0] * np.median(depths[depths > 0])
            )
        poses = self.networks.refine(scene, poses, _ITERATIONS[self.schedule][0])
        ranking = score_pose(
            prepared, evidence, poses[np.argmax(self.networks.score(scene, poses))] @ transform(t=-prepared.centre)
        )
        found = PoseResult(prepared, evidence, ranking, Origin.MASK, score_margins(prepared, history, ranking.poses[0]))
        return estimate_of(found), found

    def tracker(self, model: HasMesh) -> Tracker:
        return _NetworkTracker(model, self)

    def followed(self, model: HasMesh, frame: Frame, T_cam_obj: Array) -> Array:
        T_obj_centred = transform(t=model.prepared.centre)
        poses = self.networks.refine(
            _scene(model, frame), (T_cam_obj @ T_obj_centred)[None], _ITERATIONS[self.schedule][1]
        )
        return poses[0] @ transform(t=-model.prepared.centre)


class _NetworkTracker(Tracker):
    """The fast schedule refines the native tracker's pose. The original one refines the last frame's."""

    def __init__(self, model: HasMesh, backend: NetworkBackend) -> None:
        super().__init__(model)
        self._model = model
        self._backend = backend
        self._last: Array | None = None

    def start(self, frame: Frame, mask: ArrayLike | None = None, *, T_cam_obj: ArrayLike | None = None) -> Estimate:
        found = None
        if T_cam_obj is None and mask is not None:
            found = self._backend.register_with_result(self._model, frame, mask)[0]
            self._started = True
            if (T_cam_obj := found.T_cam_obj) is None:
                return found
        estimate = super().start(frame, mask, T_cam_obj=T_cam_obj)
        self._last = self._last if estimate.T_cam_obj is None else estimate.T_cam_obj
        return found or estimate

    def update(self, frame: Frame) -> Estimate:
        self.result = None
        prepared, guess = self._model.prepared, self._last
        if self._backend.schedule == "fast" or guess is None:
            native = super().update(frame)
            if (guess := native.T_cam_obj) is None:
                return native
        self._last = self._backend.followed(self._model, frame, guess)
        if (followed := self.result) is not None:
            self.result = result_of_given_pose(followed.model, followed.evidence, self._last).at_most(
                followed.probability
            )
            return estimate_of(self.result)
        try:
            self.result = result_of_given_pose(prepared, evidence_at_pose(prepared, frame, self._last), self._last)
        except UnusableMask:
            return no_pose(prepared, Status.LOST, "the frame does not show the object where the networks put it")
        return estimate_of(self.result)
