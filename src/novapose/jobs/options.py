"""The model options that all jobs share."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from novapose.distil.recipe import Effort
from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.geometry.units import metres_per
from novapose.model import Fit, Model
from novapose.pose.backend import NATIVE, Backend
from novapose.progress import Progress, silently


@cache
def foundationpose(networks: str | None = None, schedule: Literal["fast", "original"] = "fast") -> Backend:
    """A backend with `register(model, frame, mask)` and `tracker(model)`. `networks` is a hub model or a folder."""
    from novapose.networks.estimator import NetworkBackend
    from novapose.networks.sessions import HUB_NAME, Networks

    if schedule not in ("fast", "original"):
        raise InputError(f"unknown schedule {schedule!r}; use fast or original")
    return NetworkBackend(Networks(networks or HUB_NAME), schedule)


class ModelOptions(Effort, frozen=True, kw_only=True):
    """None leaves the choice to the job. The fields of `Effort` are for the generator."""

    mesh_units: str | None = None
    fit: Fit | None = None
    learn: bool | None = None
    generator: str | None = None
    prompt: str | None = None
    backend: Literal["native", "foundationpose"] = "native"
    networks: str | None = None
    schedule: Literal["fast", "original"] = "fast"
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.mesh_units is not None:
            metres_per(self.mesh_units)
        if self.backend == "native" and (self.networks is not None or self.schedule != "fast"):
            raise InputError("the networks and the schedule belong to the foundationpose backend; choose that backend")

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Any:
        try:
            return msgspec.convert(settings, cls)
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from error

    def only(self, kind: Any, **changes: Any) -> Any:
        """The fields of one of its base classes."""
        return kind(**{name: getattr(self, name) for name in kind.__struct_fields__} | changes)

    @property
    def engine(self) -> Backend:
        return NATIVE if self.backend == "native" else foundationpose(self.networks, self.schedule)

    @property
    def generated_fit(self) -> Fit:
        """A generated mesh has no units, so it is at least scaled."""
        return "scale" if self.fit == "none" else self.fit or "deform"

    def generated(self, frame: Frame, mask: Array, progress: Progress = silently) -> Path:
        from novapose.jobs.generated import generated_mesh

        assert self.generator is not None
        return generated_mesh(self.generator, frame, mask, self.prompt, self.only(Effort), self.seed, progress)

    def build(
        self,
        mesh: Path | Mesh | None,
        frame: Frame,
        mask: Array,
        progress: Progress = silently,
        more_views: Iterable[tuple[Frame, Array | None]] = (),
    ) -> Model:
        """The model of the object in a view. A ready mesh bypasses the generator."""
        if mesh is not None:
            return Model.from_mesh(
                mesh, units=self.mesh_units, frame=frame, mask=mask, fit=self.fit, seed=self.seed, more_views=more_views
            )
        if self.generator is not None:
            made = self.generated(frame, mask, progress)
            return Model.from_mesh(made, frame=frame, mask=mask, fit=self.generated_fit, seed=self.seed)
        if self.mesh_units is not None:
            raise InputError("mesh units are given but no mesh; name the mesh, or leave the units out")
        return Model.from_view(frame, mask, seed=self.seed)
