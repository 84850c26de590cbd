"""The settings of relative pose estimation, and what each method finds."""

from typing import Annotated, Literal, NamedTuple

import msgspec

from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.perceive.cutout import Cutout

DIFFUSION_METHODS = ("two-side", "light", "id-pose", "e2vg")
Count = Annotated[int, msgspec.Meta(ge=1, le=1000)]


class RelativeOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/relative-pose.md says what each does. The four switches of the light version follow the method if None."""

    method: Literal["lifted", "features", "two-side", "light", "id-pose", "e2vg"] = "lifted"
    mesh: str | None = None
    matcher: Literal["auto", "loftr", "sift"] = "auto"
    view_model: str = "kxic/zero123-105000"
    stable: bool = False
    device: str | None = None
    full_precision: bool = False
    views: Count = 64
    noises: Count | None = None
    sets: Count = 5
    steps: Count = 50
    batch: Count = 16
    elevation: Annotated[float, msgspec.Meta(ge=-89, le=89)] | None = None
    in_plane: bool = False
    below: bool = False
    reuse: bool | None = None
    prune: bool | None = None
    route: bool | None = None
    half_noises: bool | None = None
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.mesh is not None and self.method != "lifted":
            raise InputError(f"the method {self.method} takes no mesh; leave out one of them")

    def wants(self, switch: Literal["reuse", "prune", "route", "half_noises"]) -> bool:
        return self.method == "light" if getattr(self, switch) is None else getattr(self, switch)


class Turn(NamedTuple):
    """The rotation between the cameras of two cutouts, and the object's size in the second against the first."""

    reference: Cutout
    query: Cutout
    R: Array
    scale: float
    confidence: float
    method: str
