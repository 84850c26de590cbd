"""The 6D pose of any object, with no CAD model and no GPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from novapose.core.errors import InputError

if TYPE_CHECKING:
    from novapose.api.backends import foundationpose as foundationpose
    from novapose.api.generation import generate as generate
    from novapose.api.model import Model as Model
    from novapose.api.relative import Relator as Relator
    from novapose.api.relative import relative_pose as relative_pose
    from novapose.core.frame import Frame as Frame
    from novapose.core.symmetry import Symmetry as Symmetry
    from novapose.core.threads import set_threads as set_threads
    from novapose.detection.find import find as find
    from novapose.reconstruction.learning import Learner as Learner
    from novapose.reconstruction.learning import LearningTracker as LearningTracker
    from novapose.registration.estimate import Estimate as Estimate
    from novapose.registration.estimate import Status as Status
    from novapose.registration.register import register as register
    from novapose.relative.pose import RelativePose as RelativePose
    from novapose.segmentation.pick import pick as pick
    from novapose.tracking.tracker import Tracker as Tracker

# Names load on first use, so that the command's help does not wait for NumPy and Numba.
_HOMES = {
    "Estimate": "registration.estimate",
    "Frame": "core.frame",
    "Learner": "reconstruction.learning",
    "LearningTracker": "reconstruction.learning",
    "Model": "api.model",
    "Status": "registration.estimate",
    "Symmetry": "core.symmetry",
    "Tracker": "tracking.tracker",
    "find": "detection.find",
    "foundationpose": "api.backends",
    "generate": "api.generation",
    "pick": "segmentation.pick",
    "RelativePose": "relative.pose",
    "Relator": "api.relative",
    "relative_pose": "api.relative",
    "register": "registration.register",
    "set_threads": "core.threads",
}


__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'novapose' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"novapose.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
