"""Who refines and scores: the engine here, or a second implementation of those two stages."""

from typing import Protocol

from numpy.typing import ArrayLike

from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.model.prepared import HasPrepared
from novapose.registration.confidence.result import PoseResult
from novapose.registration.estimate import Estimate
from novapose.registration.register import register_with_result
from novapose.tracking.tracker import Tracker


class HasMesh(HasPrepared, Protocol):
    @property
    def mesh(self) -> Mesh: ...


class Backend:
    """The native one."""

    def register_with_result(self, model: HasMesh, frame: Frame, mask: ArrayLike) -> tuple[Estimate, PoseResult | None]:
        return register_with_result(model, frame, mask)

    def register(self, model: HasMesh, frame: Frame, mask: ArrayLike) -> Estimate:
        return self.register_with_result(model, frame, mask)[0]

    def tracker(self, model: HasMesh) -> Tracker:
        return Tracker(model)


NATIVE = Backend()
