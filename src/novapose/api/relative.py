"""The relative pose of two colour photos of one object."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from novapose.api.model import Model
from novapose.core.errors import InputError
from novapose.core.extras import need_neural
from novapose.core.frame import Frame
from novapose.core.pretrained import chosen_device
from novapose.neural.loftr import matcher
from novapose.relative.inflated import FILL, InflatedPhoto
from novapose.relative.lifted import match_inflated
from novapose.relative.options import DIFFUSION_METHODS, RelativeOptions
from novapose.relative.pose import (
    RelativePose,
    RelativeRotation,
    polished_by_features,
    pose_by_features,
    pose_by_mesh,
    pose_of,
)
from novapose.segmentation.cutout import Cutout

if TYPE_CHECKING:
    from novapose.neural.priors.denoiser import ViewPrior
    from novapose.neural.two_side.estimator import TwoSide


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
        self._inflated = [InflatedPhoto.of(cutout) for cutout in self._cutouts]
        self.priors = priors or (loaded_priors(self._options) if self._options.method in DIFFUSION_METHODS else ())
        self._two_side: dict[int, TwoSide] = {}

    @cached_property
    def _model(self) -> Model:
        assert self._options.mesh is not None
        return Model.from_mesh(self._options.mesh, size=0.1, seed=self._options.seed)

    def estimate(self, query: Frame, mask: ArrayLike) -> RelativePose:
        options = self._options
        cutout = Cutout.of(replace(query, depth=None), mask, FILL)
        needs_lifted = len(self._cutouts) > 1 or (options.method == "lifted" and options.mesh is None)
        index, lifted = self._likeliest_reference(cutout) if needs_lifted else (0, None)
        reference = self._cutouts[index]
        if options.method == "features":
            pose = pose_by_features(reference, cutout, matcher(options.matcher, options.device))
        elif options.mesh is not None:
            pose = pose_by_mesh(reference, cutout, self._model)
        elif options.method == "lifted" and lifted is not None:
            pose = pose_of(polished_by_features(lifted))
        else:
            from novapose.neural.two_side.estimator import TwoSide

            if index not in self._two_side:
                self._two_side[index] = TwoSide(
                    reference, self.priors, matcher(options.matcher, options.device), options
                )
            pose = pose_of(self._two_side[index].estimate(cutout))
        return replace(pose, reference=index)

    def _likeliest_reference(self, query: Cutout) -> tuple[int, RelativeRotation]:
        inflated = InflatedPhoto.of(query)
        found = [match_inflated(reference, inflated) for reference in self._inflated]
        index = int(np.argmax([mode.odds for mode, _ in found]))
        mode, confidence = found[index]
        return index, RelativeRotation(self._cutouts[index], query, mode.R, mode.scale, confidence, "lifted")


def loaded_priors(options: RelativeOptions) -> "list[ViewPrior]":
    """Zero123 on the chosen device, or on every GPU."""
    need_neural()
    import torch

    from novapose.neural.priors.zero123 import Zero123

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
