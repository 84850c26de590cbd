"""Deciding how a user's mesh becomes a model: as it is, scaled, or repaired."""

from dataclasses import dataclass, replace
from typing import Generic, get_args

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.errors import InputError, Misfit
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.normalise import without_floaters
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import scaling
from novapose.core.units import METRES_PER_UNIT, metres_per
from novapose.model.choices import MeshFit
from novapose.model.data import AnyModel
from novapose.reconstruction.fitting.causes import (
    check_alignment,
    check_camera,
    check_depth_step,
    check_distrusted_depth,
    check_units,
    mask_astray,
)
from novapose.reconstruction.fitting.repair import repaired
from novapose.reconstruction.fitting.sizing import MoreViews, Sizing
from novapose.reconstruction.fitting.thresholds import REPAIRING, SIZES
from novapose.reconstruction.fuse import fused_mesh


def model_of_mesh(
    kind: type[AnyModel],
    mesh: Mesh,
    units: str | None,
    frame: Frame | None,
    mask: ArrayLike | None,
    fit: MeshFit | None,
    symmetry: Symmetry | None,
    seed: int,
    more_views: MoreViews = (),
) -> AnyModel:
    """`kind` is the class of the model to make. `Model.from_mesh` describes the rest."""
    if fit not in (None, *get_args(MeshFit)):
        raise InputError(f"unknown fit {fit!r}; use none, scale or deform")
    if (frame is None) != (mask is None):
        raise InputError("to fit a mesh to a view, give both the frame and its mask")
    if units is not None and fit == "deform":
        raise InputError("a mesh with stated units is never deformed; leave out the units, or the fit")
    maker = _Maker(kind, seed)
    if units is not None and fit != "scale":
        model = maker.with_units(mesh, str(units).lower(), frame, mask)
    elif frame is None or mask is None:
        raise InputError("the mesh's size is unknown; state its units, or give a masked view with depth to fit it to")
    else:
        model = maker.fitted(mesh, frame, mask, fit, more_views)
    return model if symmetry is None else replace(model, declared_symmetry=symmetry)


@dataclass(frozen=True)
class _Maker(Generic[AnyModel]):
    kind: type[AnyModel]
    seed: int

    def with_units(self, mesh: Mesh, units: str, frame: Frame | None, mask: ArrayLike | None) -> AnyModel:
        scale = metres_per(units)
        note = f"The mesh is in {units}, as stated."
        model = self.kind(mesh.transformed(scaling(scale)), scaling(scale), note=note, seed=self.seed)
        if frame is not None and mask is not None and frame.depth is not None:
            check_units(Sizing(model.prepared.scaled(1 / scale), frame, mask), units)
        if not SIZES.possible[0] < model.diameter < SIZES.possible[1]:
            raise InputError(
                f"in {units} the mesh is {model.diameter:.3g} m across, which cannot be right; check its units"
            )
        return model

    def fitted(self, mesh: Mesh, frame: Frame, mask: ArrayLike, fit: MeshFit | None, more_views: MoreViews) -> AnyModel:
        """Change the mesh as little as the evidence demands, and never replace it."""

        def sizing_of(shape: Mesh) -> Sizing:
            return Sizing(self.kind.prepare_whole(shape, self.seed), frame, mask)

        if fit in ("scale", "deform"):
            clean = without_floaters(mesh)
            return (self._scaled if fit == "scale" else self._deformed)(clean, sizing_of(clean))
        whole = sizing_of(mesh)
        if (units := whole.fitting_units(more_views)) is not None:
            return self._exact(mesh, whole, units, "The depth shows that the mesh is in")
        clean = mesh if fit == "none" else without_floaters(mesh)
        sizing = whole if clean is mesh else sizing_of(clean)
        if (units := sizing.near_units) is not None and (fit == "none" or not _plainly_rough(sizing)):
            check_alignment(sizing)
            return self._exact(mesh, whole, units, "The mesh fits the view only loosely, but its size is that of")
        check_camera(sizing)
        if fit == "none":
            raise InputError(
                f"the view gives {sizing.best.scale:.4g} m per unit, which is not clearly m, cm, mm or inches; "
                "state the units, or allow a fit"
            )
        if sizing.shape_is_right or (
            not sizing.has_depth and sizing.at(sizing.best.scale).fit_probability >= SIZES.fits
        ):
            return self._scaled(clean, sizing)
        repairable = sizing.bent.score >= REPAIRING.same_object
        if not repairable and (units := whole.likeliest_usual_units) is not None:
            return self._exact(mesh, whole, units, "The mesh fits the view only loosely, and best in")
        if astray := mask_astray(whole):
            raise Misfit(astray)
        if not repairable:
            raise Misfit(
                "the mesh does not fit what the mask shows at any size; check that both are of the same object, "
                "state the mesh's units, or force a repair with --fit deform"
            )
        return self._deformed(clean, sizing)

    def _exact(self, mesh: Mesh, sizing: Sizing, units: str, words: str) -> AnyModel:
        """The user's mesh, whole."""
        scale = METRES_PER_UNIT[units]
        check_depth_step(sizing, scale)
        check_distrusted_depth(sizing, scale)
        found = sizing.at(scale)
        T_cam_obj = found.T_cam_obj if found.fit_probability >= SIZES.fits else None
        note = f"{words} {units}: {mesh.diameter * scale * 1000:.0f} mm across."
        return self.kind(mesh.transformed(scaling(scale)), scaling(scale), "exact", note, T_cam_obj, seed=self.seed)

    def _scaled(self, mesh: Mesh, sizing: Sizing) -> AnyModel:
        scale, support = sizing.best.scale, sizing.observation.support
        T_cam_obj = sizing.model.scaled(scale).T_cam_obj(sizing.evidence.crop, sizing.best.ranking.poses[0])
        mesh = mesh.transformed(scaling(scale))
        note = f"The mesh's scale was fitted to the view: {scale:.5g} m per unit, {mesh.diameter * 1000:.0f} mm across."
        up = None if support is None else support[:3] @ T_cam_obj[:3, :3]
        floor = None if up is None else np.append(up, -(mesh.vertices @ up).min())
        return self.kind(mesh, scaling(scale), "scaled", note, T_cam_obj, floor, seed=self.seed)

    def _deformed(self, mesh: Mesh, sizing: Sizing) -> AnyModel:
        keyframes, T_obj_source, T_cam_obj = repaired(mesh, sizing.model, sizing.observation, sizing.bent.warp)
        shape = fused_mesh(keyframes)
        note = f"The mesh was stretched, bent and repainted to fit the view; {shape.diameter * 1000:.0f} mm across."
        return self.kind(
            shape, T_obj_source, "deformed", note, T_cam_obj, keyframes.floor, seed=self.seed, keyframes=keyframes
        )


def _plainly_rough(sizing: Sizing) -> bool:
    """Whether a good view shows that bending the mesh would help much."""
    if sizing.shape_is_right or not sizing.has_depth or sizing.observation.hidden:
        return False
    return sizing.bent.score >= REPAIRING.same_object and sizing.bending_gain >= REPAIRING.plainly_bent
