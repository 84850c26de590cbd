"""The 6D pose of any object, with no CAD model and no GPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from novapose.errors import InputError

if TYPE_CHECKING:
    from novapose._threads import set_threads as set_threads
    from novapose.generation import generate as generate
    from novapose.geometry.frame import Frame as Frame
    from novapose.geometry.symmetry import Symmetry as Symmetry
    from novapose.jobs.options import foundationpose as foundationpose
    from novapose.learning import Learner as Learner
    from novapose.learning import LearningTracker as LearningTracker
    from novapose.model import Model as Model
    from novapose.perceive.find import find as find
    from novapose.perceive.pick import pick as pick
    from novapose.pose.estimate import Estimate as Estimate
    from novapose.pose.estimate import Status as Status
    from novapose.pose.register import register as register
    from novapose.pose.track import Tracker as Tracker
    from novapose.relative import RelativePose as RelativePose
    from novapose.relative import Relator as Relator
    from novapose.relative import relative_pose as relative_pose

# Names load on first use, so that the command's help does not wait for NumPy and Numba.
_HOMES = {
    "Estimate": "pose.estimate",
    "Frame": "geometry.frame",
    "Learner": "learning",
    "LearningTracker": "learning",
    "Model": "model",
    "Status": "pose.estimate",
    "Symmetry": "geometry.symmetry",
    "Tracker": "pose.track",
    "find": "perceive.find",
    "foundationpose": "jobs.options",
    "generate": "generation",
    "pick": "perceive.pick",
    "RelativePose": "relative",
    "Relator": "relative",
    "relative_pose": "relative",
    "register": "pose.register",
    "set_threads": "_threads",
}


__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'novapose' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"novapose.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
