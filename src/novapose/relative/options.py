"""The settings of relative pose estimation. The command reads them, so this module imports nothing heavy."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from novapose.core.errors import InputError

DIFFUSION_METHODS = ("two-side", "light", "id-pose", "e2vg")
_Count = Annotated[int, Meta(ge=1, le=1000)]


class RelativeOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/relative-pose.md says what each does. The four switches of the light version follow the method if None."""

    method: Annotated[
        Literal["lifted", "features", "two-side", "light", "id-pose", "e2vg"],
        Meta(description="The last four need Zero123."),
    ] = "lifted"
    mesh: Annotated[str | None, Meta(description="A mesh of the object, at any scale.")] = None
    matcher: Annotated[
        Literal["auto", "loftr", "sift"], Meta(description="Of features; auto is LoFTR where it can be had.")
    ] = "auto"
    view_model: Annotated[str, Meta(description="Zero123, by hub name or folder.")] = "kxic/zero123-105000"
    stable: Annotated[bool, Meta(description="That model is Stable Zero123.")] = False
    device: Annotated[str | None, Meta(description="Such as cuda:0,cuda:1. By default every GPU.")] = None
    full_precision: Annotated[bool, Meta(description="Do not run Zero123 in half precision on a GPU.")] = False
    views: Annotated[_Count, Meta(description="Intermediate views, N.")] = 64
    noises: Annotated[_Count | None, Meta(description="Noise samples, M. By default 2, and 16 for id-pose.")] = None
    sets: Annotated[_Count, Meta(description="Of nearby views, for the elevation.")] = 5
    steps: Annotated[_Count, Meta(description="Of sampling a view.")] = 50
    batch: Annotated[_Count, Meta(description="Images in one call of the network.")] = 16
    elevation: Annotated[
        Annotated[float, Meta(ge=-89, le=89)] | None, Meta(description="The reference's, in degrees, if it is known.")
    ] = None
    in_plane: Annotated[bool, Meta(description="Estimate the in-plane rotation of both photos.")] = False
    below: Annotated[bool, Meta(description="Allow cameras below the object; twice the views.")] = False
    reuse: Annotated[bool | None, Meta(description="Light: reuse encoder features.")] = None
    prune: Annotated[bool | None, Meta(description="Light: prune viewpoints.")] = None
    route: Annotated[bool | None, Meta(description="Light: route easy pairs past the loss.")] = None
    half_noises: Annotated[bool | None, Meta(description="Light: halve M.", extra={"off": "--all-noises"})] = None
    seed: Annotated[int, Meta(ge=0, description="Of all random choices.", extra={"max": 2**31 - 1})] = 0

    def __post_init__(self) -> None:
        if self.mesh is not None and self.method != "lifted":
            raise InputError(f"the method {self.method} takes no mesh; leave out one of them")

    def wants(self, switch: Literal["reuse", "prune", "route", "half_noises"]) -> bool:
        return self.method == "light" if getattr(self, switch) is None else getattr(self, switch)
