"""Who refines and scores: the engine here, or a second implementation of those two stages."""

from typing import Protocol

from numpy.typing import ArrayLike

from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.pose.confidence import Sighting
from novapose.pose.estimate import Estimate
from novapose.pose.prepared import HasPrepared
from novapose.pose.register import register_and_sight
from novapose.pose.track import Tracker


class HasMesh(HasPrepared, Protocol):
    @property
    def mesh(self) -> Mesh: ...


class Backend:
    """The native one."""

    def register_and_sight(self, model: HasMesh, frame: Frame, mask: ArrayLike) -> tuple[Estimate, Sighting | None]:
        return register_and_sight(model, frame, mask)

    def register(self, model: HasMesh, frame: Frame, mask: ArrayLike) -> Estimate:
        return self.register_and_sight(model, frame, mask)[0]

    def tracker(self, model: HasMesh) -> Tracker:
        return Tracker(model)


NATIVE = Backend()
