"""Deciding how a mesh, a view, or both become a model."""

from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError
from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.geometry.symmetry import Symmetry
from novapose.geometry.transforms import scaling
from novapose.geometry.units import metres_per
from novapose.io.prepared_cache import prepared_with_symmetry
from novapose.model import Fit, Model
from novapose.pose.evidence import Evidence
from novapose.pose.prepared import Prepared
from novapose.pose.register import gather_evidence
from novapose.pose.score import fits_closely
from novapose.shape.normalise import without_floaters
from novapose.shape.observe import Observation, observe
from novapose.shape.scale import LEAST_DEPTH, Sized, best_scale, check_units, recognised_unit

_SIZES = (1e-3, 100.0)  # metres; a mesh outside these has the wrong units
_SAME_OBJECT = 1.68  # the least merit of a mesh of the object in view, once it is repaired
_WORTH_BENDING = 0.08  # the least gain in merit
_GUESSES = {
    "round": "as a round object",
    "flat": "as flat",
    "mirror": "by a mirror symmetry",
    "box": "as a box",
    "revolution": "as a solid of revolution",
}


class _View(NamedTuple):
    evidence: Evidence
    observation: Observation


def _observed(frame: Frame, mask: ArrayLike) -> _View:
    if frame.depth is None:
        raise InputError("a size can only be measured with depth; give a frame with depth, or a mesh and its units")
    evidence = gather_evidence(frame, mask)
    view = _View(evidence, observe(evidence))
    if view.observation.width < _SIZES[0]:
        raise InputError(f"the depth makes the object {view.observation.width:.2g} m across; check the depth's units")
    return view


def model_of_view(frame: Frame, mask: ArrayLike, seed: int) -> Model:
    return _solid(_observed(frame, mask)[1], seed)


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
        model = _fitted(mesh, frame, mask, fit, seed)
    return model if symmetry is None else replace(model, declared_symmetry=symmetry)


def _with_units(mesh: Mesh, units: str, frame: Frame | None, mask: ArrayLike | None, seed: int) -> Model:
    scale = metres_per(units)
    model = Model(
        mesh.transformed(scaling(scale)), scaling(scale), note=f"The mesh is in {units}, as stated.", seed=seed
    )
    if frame is not None and mask is not None and frame.depth is not None:
        evidence = gather_evidence(frame, mask)
        if evidence.depth_share > LEAST_DEPTH:
            check_units(model.prepared.scaled(1 / scale), evidence, observe(evidence), units)
    if not _SIZES[0] < model.diameter < _SIZES[1]:
        raise InputError(
            f"in {units} the mesh is {model.diameter:.3g} m across, which cannot be right; check its units"
        )
    return model


def _rigid(mesh: Mesh, prepared: Prepared, view: _View, sized: Sized, units: str | None, seed: int) -> Model:
    T, across = scaling(sized.scale), f"{prepared.diameter * sized.scale * 1000:.0f} mm across"
    mesh, support = mesh.transformed(T), view.observation.support
    T_cam_obj = view.evidence.crop.T_cam_obj(sized.ranking.poses[0], prepared.scaled(sized.scale))
    if units is not None:
        return Model(mesh, T, "exact", f"The depth shows that the mesh is in {units}: {across}.", T_cam_obj, seed=seed)
    note = f"The mesh's scale was fitted to the view: {sized.scale:.5g} m per unit, {across}."
    up = None if support is None else support[:3] @ T_cam_obj[:3, :3]
    floor = None if up is None else np.append(up, -(mesh.vertices @ up).min())
    return Model(mesh, T, "scaled", note, T_cam_obj, floor, seed=seed)


def _fitted(mesh: Mesh, frame: Frame, mask: ArrayLike, fit: Fit | None, seed: int) -> Model:
    from novapose.shape.repair import best_warp, repaired, unbent

    evidence, observation = view = _observed(frame, mask)
    clean = mesh if fit == "none" else without_floaters(mesh)
    prepared = prepared_with_symmetry(clean, seed)
    best = best_scale(prepared, evidence, observation)
    if fit in (None, "none") and (exact := recognised_unit(prepared, evidence, best)) is not None:
        return _rigid(mesh, prepared, view, exact[1], exact[0], seed)  # its small parts are real
    if fit == "none":
        raise InputError(
            f"the view gives {best.scale:.4g} m per unit, which is not clearly m, cm, mm or inches; "
            "state the units, or allow a fit"
        )
    if fit == "scale" or (fit is None and evidence.depth_share < LEAST_DEPTH and best.chance >= 0.5):
        return _rigid(clean, prepared, view, best, None, seed)
    rigid, bent = unbent(prepared, observation, best), best_warp(prepared, evidence, observation, best)
    if max(rigid.merit, bent.merit) < _SAME_OBJECT:
        model = _solid(observation, seed)
        return replace(model, note=f"The mesh seems to be of another object, and is not used. {model.note}")
    if fit is None and bent.merit - rigid.merit < _WORTH_BENDING and fits_closely(best.ranking.measures[0]):
        return _rigid(clean, prepared, view, best, None, seed)
    knowledge, T_obj_source, T_cam_obj = repaired(clean, prepared, observation, bent.warp)
    shape = knowledge.mesh()
    note = f"The mesh was stretched, bent and repainted to fit the view; {shape.diameter * 1000:.0f} mm across."
    return Model(shape, T_obj_source, "deformed", note, T_cam_obj, knowledge.floor, seed=seed, knowledge=knowledge)
