"""Models that are built from camera images alone. `kind` is the class of the model to make."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.errors import InputError, naming
from novapose.core.frame import Frame
from novapose.model.data import AnyModel
from novapose.reconstruction.completion import completed, inflated_solid
from novapose.reconstruction.learning import Learner
from novapose.reconstruction.observe import measured_view, observe_photo
from novapose.registration.register import register_with_result
from novapose.segmentation.evidence import gather_evidence

_GUESSES = {
    "round": "as a round object",
    "flat": "as flat",
    "mirror": "by a mirror symmetry",
    "box": "as a box",
    "revolution": "as a solid of revolution",
}


def model_of_view(kind: type[AnyModel], frame: Frame, mask: ArrayLike, seed: int) -> AnyModel:
    keyframes, mesh, T_cam_obj, guess = completed(measured_view(frame, mask)[1])
    note = f"Built from one view, with the hidden side guessed {_GUESSES[guess]}; {mesh.diameter * 1000:.0f} mm across."
    return kind(mesh, np.eye(4), "view", note, T_cam_obj, keyframes.floor, seed=seed, keyframes=keyframes)


def model_of_photo(kind: type[AnyModel], frame: Frame, mask: ArrayLike, size: float, seed: int) -> AnyModel:
    if not 0 < size < np.inf:
        raise InputError(f"the size must be the object's longest side in metres, above 0; got {size}")
    solid = inflated_solid(observe_photo(gather_evidence(replace(frame, depth=None), mask)))
    note = (
        f"Lifted from the photo's silhouette, with its depth guessed; its longest side is set to {size * 1000:.0f} mm."
    )
    model = kind(solid.mesh, source="view", T_cam_obj=solid.T_cam_obj, seed=seed)
    return replace(model.with_longest_side(size, note), T_obj_source=np.eye(4))


def model_of_views(kind: type[AnyModel], views: Sequence[tuple[Frame, ArrayLike]], seed: int) -> AnyModel:
    """Start from the first view, and add the others as soon as the model so far can place them."""
    if not views:
        raise InputError("no views were given; give at least one frame with its mask")
    with naming("the first view"):
        learner = Learner(model_of_view(kind, *views[0], seed))
    left = list(views[1:])
    while left:
        found = [register_with_result(learner, frame, mask) for frame, mask in left]
        known = [
            -1.0 if result is None else estimate.confidence * (1 - result["guessed"]) for estimate, result in found
        ]
        order = sorted(range(len(left)), key=lambda index: -known[index])
        taken = next((index for index in order if learner.offer(found[index][1])), None)
        if taken is None:
            break
        learner.model = learner.rebuilt(learner.new_keyframes())
        del left[taken]
    return learner.model
