"""Deciding how a mesh, a view, or both become a model."""

from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError, Misfit
from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.geometry.symmetry import Symmetry
from novapose.geometry.transforms import scaling
from novapose.geometry.units import METRES_PER_UNIT, metres_per
from novapose.io.prepared_cache import prepared_with_symmetry
from novapose.model import Fit, Model
from novapose.pose.register import gather_evidence
from novapose.shape.causes import (
    check_alignment,
    check_camera,
    check_depth_step,
    check_distrusted_depth,
    check_units,
    mask_astray,
)
from novapose.shape.normalise import without_floaters
from novapose.shape.observe import Observation
from novapose.shape.sizing import FITS, MoreViews, Sizing, measured

_SIZES = (1e-3, 100.0)  # metres; a mesh outside these has the wrong units
_SAME_OBJECT = 1.76  # the least merit of a mesh of the object in view, once it is repaired
_PLAINLY_BENT = 0.2  # the least gain in merit for which a mesh of the right size is bent
_GUESSES = {
    "round": "as a round object",
    "flat": "as flat",
    "mirror": "by a mirror symmetry",
    "box": "as a box",
    "revolution": "as a solid of revolution",
}


def model_of_view(frame: Frame, mask: ArrayLike, seed: int) -> Model:
    return _solid(measured(frame, mask)[1], seed)


def model_of_photo(frame: Frame, mask: ArrayLike, size: float, seed: int) -> Model:
    from novapose.shape.lift import lifted
    from novapose.shape.solid import solid_of

    if not 0 < size < np.inf:
        raise InputError(f"the size must be the object's longest side in metres, above 0; got {size}")
    _, mesh, T_cam_obj = solid_of(lifted(gather_evidence(replace(frame, depth=None), mask)))
    note = (
        f"Lifted from the photo's silhouette, with its depth guessed; its longest side is set to {size * 1000:.0f} mm."
    )
    model = Model(mesh, source="view", T_cam_obj=T_cam_obj, seed=seed)
    return replace(model.resized(size / np.ptp(mesh.bounds, axis=0).max(), note), T_obj_source=np.eye(4))


def _solid(observation: Observation, seed: int) -> Model:
    from novapose.shape.solid import from_one_view

    knowledge, mesh, T_cam_obj, guess = from_one_view(observation)
    note = f"Built from one view, with the hidden side guessed {_GUESSES[guess]}; {mesh.diameter * 1000:.0f} mm across."
    return Model(mesh, np.eye(4), "view", note, T_cam_obj, knowledge.floor, seed=seed, knowledge=knowledge)


def model_of_mesh(
    mesh: Mesh,
    units: str | None,
    frame: Frame | None,
    mask: ArrayLike | None,
    fit: Fit | None,
    symmetry: Symmetry | None,
    seed: int,
    more_views: MoreViews = (),
) -> Model:
    if fit not in (None, *get_args(Fit)):
        raise InputError(f"unknown fit {fit!r}; use none, scale or deform")
    if (frame is None) != (mask is None):
        raise InputError("to fit a mesh to a view, give both the frame and its mask")
    if units is not None and fit == "deform":
        raise InputError("a mesh with stated units is never deformed; leave out the units, or the fit")
    if units is not None and fit != "scale":
        model = _with_units(mesh, str(units).lower(), frame, mask, seed)
    elif frame is None or mask is None:
        raise InputError("the mesh's size is unknown; state its units, or give a masked view with depth to fit it to")
    else:
        model = _fitted(mesh, frame, mask, fit, seed, more_views)
    return model if symmetry is None else replace(model, declared_symmetry=symmetry)


def _with_units(mesh: Mesh, units: str, frame: Frame | None, mask: ArrayLike | None, seed: int) -> Model:
    scale = metres_per(units)
    model = Model(
        mesh.transformed(scaling(scale)), scaling(scale), note=f"The mesh is in {units}, as stated.", seed=seed
    )
    if frame is not None and mask is not None and frame.depth is not None:
        check_units(Sizing(model.prepared.scaled(1 / scale), frame, mask), units)
    if not _SIZES[0] < model.diameter < _SIZES[1]:
        raise InputError(
            f"in {units} the mesh is {model.diameter:.3g} m across, which cannot be right; check its units"
        )
    return model


def _exact(mesh: Mesh, sizing: Sizing, units: str, words: str, seed: int) -> Model:
    """The user's mesh, whole."""
    scale = METRES_PER_UNIT[units]
    check_depth_step(sizing, scale)
    check_distrusted_depth(sizing, scale)
    found, T = sizing.at(scale), scaling(scale)
    note = f"{words} {units}: {mesh.diameter * scale * 1000:.0f} mm across."
    return Model(mesh.transformed(T), T, "exact", note, found.T_cam_obj if found.chance >= FITS else None, seed=seed)


def _scaled(mesh: Mesh, sizing: Sizing, seed: int) -> Model:
    scale, support = sizing.best.scale, sizing.observation.support
    T_cam_obj = sizing.evidence.crop.T_cam_obj(sizing.best.ranking.poses[0], sizing.model.scaled(scale))
    mesh = mesh.transformed(scaling(scale))
    note = f"The mesh's scale was fitted to the view: {scale:.5g} m per unit, {mesh.diameter * 1000:.0f} mm across."
    up = None if support is None else support[:3] @ T_cam_obj[:3, :3]
    floor = None if up is None else np.append(up, -(mesh.vertices @ up).min())
    return Model(mesh, scaling(scale), "scaled", note, T_cam_obj, floor, seed=seed)


def _deformed(mesh: Mesh, sizing: Sizing, seed: int) -> Model:
    from novapose.shape.repair import repaired

    knowledge, T_obj_source, T_cam_obj = repaired(mesh, sizing.model, sizing.observation, sizing.bent.warp)
    shape = knowledge.mesh()
    note = f"The mesh was stretched, bent and repainted to fit the view; {shape.diameter * 1000:.0f} mm across."
    return Model(shape, T_obj_source, "deformed", note, T_cam_obj, knowledge.floor, seed=seed, knowledge=knowledge)


def _fitted(mesh: Mesh, frame: Frame, mask: ArrayLike, fit: Fit | None, seed: int, more_views: MoreViews) -> Model:
    """Change the mesh as little as the evidence demands, and never replace it."""
    whole = Sizing(prepared_with_symmetry(mesh, seed), frame, mask) if fit in (None, "none") else None
    if whole is not None and (units := whole.fitting_units(more_views)) is not None:
        return _exact(mesh, whole, units, "The depth shows that the mesh is in", seed)
    clean = mesh if fit == "none" else without_floaters(mesh)
    sizing = whole if whole is not None and clean is mesh else Sizing(prepared_with_symmetry(clean, seed), frame, mask)
    if whole is None:
        return _scaled(clean, sizing, seed) if fit == "scale" else _deformed(clean, sizing, seed)
    if (units := sizing.near_units) is not None and (fit == "none" or not _plainly_rough(sizing)):
        check_alignment(sizing)
        return _exact(mesh, whole, units, "The mesh fits the view only loosely, but its size is that of", seed)
    check_camera(sizing)
    if fit == "none":
        raise InputError(
            f"the view gives {sizing.best.scale:.4g} m per unit, which is not clearly m, cm, mm or inches; "
            "state the units, or allow a fit"
        )
    if sizing.shape_is_right or (not sizing.has_depth and sizing.at(sizing.best.scale).chance >= FITS):
        return _scaled(clean, sizing, seed)
    if sizing.bent.merit < _SAME_OBJECT and (units := whole.likeliest_usual_units) is not None:
        return _exact(mesh, whole, units, "The mesh fits the view only loosely, and best in", seed)
    if (astray := mask_astray(whole)) or sizing.bent.merit < _SAME_OBJECT:
        raise Misfit(
            astray
            or "the mesh does not fit what the mask shows at any size; check that both are of the same object, "
            "state the mesh's units, or force a repair with --fit deform"
        )
    return _deformed(clean, sizing, seed)


def _plainly_rough(sizing: Sizing) -> bool:
    """Whether a good view shows that bending the mesh would help much."""
    if sizing.shape_is_right or not sizing.has_depth or sizing.observation.hidden:
        return False
    return sizing.bent.merit >= _SAME_OBJECT and sizing.bending_gain >= _PLAINLY_BENT
