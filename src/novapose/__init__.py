"""The 6D pose of any object, with no CAD model and no GPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from novapose.errors import InputError

if TYPE_CHECKING:
    from novapose._threads import set_threads
    from novapose.geometry.frame import Frame
    from novapose.geometry.symmetry import Symmetry
    from novapose.learning import Learner, LearningTracker
    from novapose.model import Model
    from novapose.pose.estimate import Estimate, Status
    from novapose.pose.register import register
    from novapose.pose.track import Tracker

__all__ = [
    "Estimate",
    "Frame",
    "InputError",
    "Learner",
    "LearningTracker",
    "Model",
    "Status",
    "Symmetry",
    "Tracker",
    "register",
    "set_threads",
]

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
    "register": "pose.register",
    "set_threads": "_threads",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'novapose' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"novapose.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
