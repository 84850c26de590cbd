"""The relative pose of two colour photos of one object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cv2
import msgspec
import numpy as np
from numpy.typing import ArrayLike

from novapose._extras import need_neural
from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.transforms import invert, transform
from novapose.model import Model
from novapose.perceive.cutout import Cutout
from novapose.pose.competitors import best_of_all
from novapose.pose.register import gather_evidence
from novapose.twoview.balloon import FILL, Balloon
from novapose.twoview.lifted import match_balloons
from novapose.twoview.matches import essential_pose, matcher, polished, sift
from novapose.twoview.options import DIFFUSION_METHODS, RelativeOptions, Turn

if TYPE_CHECKING:
    from novapose.priors.denoiser import ViewPrior
    from novapose.twoview.two_side import TwoSide

_MATCH_SIDE = 448  # pixels
_NEAR = np.radians(45)  # views nearer than this may share features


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


def _at_depth(cutout: Cutout, distance: float) -> Array:
    """The pose of the cutout camera's axes, moved out to the object."""
    return transform(cutout.crop.R_crop_cam.T) @ transform(t=(0, 0, distance))


def _distance(turn: Turn) -> float:
    return turn.query.focal / turn.reference.focal / turn.scale


def _matches(turn_from: Cutout, turn_to: Cutout, match: Any) -> tuple[Array, Array, float]:
    """At depth 1, with the size of a pixel there."""
    a, b = match(turn_from.rgba(_MATCH_SIDE), turn_to.rgba(_MATCH_SIDE))
    return a / turn_from.focal, b / turn_to.focal, 2 / _MATCH_SIDE / turn_to.focal


def _placed(cutout: Cutout, T_query_ref: Array | None, confidence: float, method: str) -> RelativePose:
    sides = np.array(cv2.boundingRect(np.ascontiguousarray(cutout.rgba(64)[..., 3]))[2:]) / 64 / cutout.focal
    return RelativePose(T_query_ref, confidence, method, _at_depth(cutout, 1), np.outer([-1, 1], [*sides, sides.min()]))


def _pose_of(turn: Turn) -> RelativePose:
    T_query_ref = _at_depth(turn.query, _distance(turn)) @ transform(turn.R) @ invert(_at_depth(turn.reference, 1))
    return _placed(turn.reference, T_query_ref, turn.confidence, turn.method)


class Relator:
    """References, prepared once for any number of queries. Of several, the one most like the query is used.

    `options` are the fields of `RelativeOptions`. `priors`, one for each device, take the place of Zero123.
    """

    def __init__(
        self,
        references: Sequence[tuple[Frame, ArrayLike]],
        *,
        priors: "Sequence[ViewPrior] | None" = None,
        **options: Any,
    ) -> None:
        if not references:
            raise InputError("give at least one reference")
        try:
            self._options = msgspec.convert(
                {k: str(v) if k == "mesh" and v else v for k, v in options.items()}, RelativeOptions
            )
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from error
        self._cutouts = [Cutout.of(replace(frame, depth=None), mask, FILL) for frame, mask in references]
        self._balloons = [Balloon.of(cutout) for cutout in self._cutouts]
        self.priors = priors or (loaded_priors(self._options) if self._options.method in DIFFUSION_METHODS else ())
        self._imagined: dict[int, TwoSide] = {}

    @cached_property
    def _model(self) -> Model:
        assert self._options.mesh is not None
        return Model.from_mesh(self._options.mesh, size=0.1, seed=self._options.seed)

    def estimate(self, query: Frame, mask: ArrayLike) -> RelativePose:
        cutout, options = Cutout.of(replace(query, depth=None), mask, FILL), self._options
        index, lifted = 0, None
        if len(self._cutouts) > 1 or (options.method == "lifted" and options.mesh is None):
            balloon = Balloon.of(cutout)
            found = [match_balloons(reference, balloon) for reference in self._balloons]
            index = int(np.argmax([mode.odds for mode, _ in found]))
            lifted = Turn(
                self._cutouts[index], cutout, found[index][0].R, found[index][0].scale, found[index][1], "lifted"
            )
        if options.method == "features":
            pose = self._by_features(self._cutouts[index], cutout)
        elif options.mesh is not None:
            pose = self._by_mesh(self._cutouts[index], cutout)
        elif options.method == "lifted" and lifted is not None:
            pose = _pose_of(_with_features(lifted))
        else:
            from novapose.twoview.two_side import TwoSide

            if index not in self._imagined:
                self._imagined[index] = TwoSide(
                    self._cutouts[index], self.priors, matcher(options.matcher, options.device), options
                )
            pose = _pose_of(self._imagined[index].estimate(cutout))
        return replace(pose, reference=index)

    def _by_features(self, reference: Cutout, query: Cutout) -> RelativePose:
        found = essential_pose(*_matches(reference, query, matcher(self._options.matcher, self._options.device)))
        if found is None:
            return _placed(reference, None, 0.0, "features")
        (T, agreeing), ahead = found, np.array([0, 0, query.focal / reference.focal])
        T[:3, 3] *= np.linalg.norm(ahead - T[:3, 2])  # the length that the boxes imply
        T_query_ref = _at_depth(query, 0) @ T @ invert(_at_depth(reference, 0))
        return _placed(reference, T_query_ref, agreeing / (agreeing + 100), "features")

    def _by_mesh(self, reference: Cutout, query: Cutout) -> RelativePose:
        model = self._model
        (T_ref_obj, trust), (T_query_obj, chance) = (_posed_in(model, cutout) for cutout in (reference, query))
        unit = float(np.linalg.norm(T_ref_obj[:3] @ np.append(model.prepared.centre, 1)))
        T_ref_obj, T_query_obj = (transform(T[:3, :3], T[:3, 3] / unit) for T in (T_ref_obj, T_query_obj))
        return RelativePose(
            T_query_obj @ invert(T_ref_obj), min(trust, chance), "mesh", T_ref_obj, model.mesh.bounds / unit
        )


def _posed_in(model: Model, cutout: Cutout) -> tuple[Array, float]:
    """`T_cam_obj` from colour and mask, however poor, and its confidence."""
    prepared, evidence = model.prepared, gather_evidence(cutout.crop.frame, cutout.mask)
    found = best_of_all(prepared, evidence)
    return found.T_cam_obj, found.rotation_confidence


def _with_features(turn: Turn) -> Turn:
    if turn.R[2, 2] < np.cos(_NEAR):
        return turn
    R, distance = polished(turn.R, _distance(turn), *_matches(turn.reference, turn.query, sift))
    return turn._replace(R=R, scale=turn.scale * _distance(turn) / distance)


def loaded_priors(options: RelativeOptions) -> "list[ViewPrior]":
    """Zero123 on the chosen device, or on every GPU."""
    need_neural()
    import torch

    from novapose.priors.denoiser import chosen_device
    from novapose.priors.zero123 import Zero123

    names = options.device.split(",") if options.device else [f"cuda:{n}" for n in range(torch.cuda.device_count())]
    devices = [chosen_device(name) for name in names] or [chosen_device(None)]
    return [
        Zero123(options.view_model, device, stable=options.stable, half=not options.full_precision)
        for device in devices
    ]


def relative_pose(
    reference: Frame, reference_mask: ArrayLike, query: Frame, query_mask: ArrayLike, **options: Any
) -> RelativePose:
    """From two masked photos. Depth is not used. For several references or many queries, see `Relator`."""
    return Relator([(reference, reference_mask)], **options).estimate(query, query_mask)
