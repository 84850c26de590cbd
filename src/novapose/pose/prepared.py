"""A mesh in the form that the engine reads: centred, in units of its diameter, and sampled ahead of time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from novapose._threads import share
from novapose.geometry.arrays import Array
from novapose.geometry.mesh import Mesh
from novapose.geometry.remesh import simplified
from novapose.geometry.symmetry import Symmetry
from novapose.geometry.transforms import looking_along, scaling, sphere_directions, transform
from novapose.pose.appearance import appearance
from novapose.pose.cues import Cue
from novapose.pose.field import COLOUR, COLUMNS, NORMAL, ONE_SIDED, TRUST, Field, build_field
from novapose.pose.orient import outward
from novapose.pose.samples import Hull, Views, draw_views, new_canvas, new_views
from novapose.pose.solver import F
from novapose.pose.tuning import GUESS_ERROR

_HULL_FACES = 2000
_FINE, _COARSE = 96, 32  # cells per diameter
_SAMPLES_PER_CELL = 6  # of the fine field's cross-section
_SAMPLE_RANGE = (20_000, 300_000)
_GUESS_PER_THICKNESS = 0.15
_SYMMETRY_STEPS = 48
_VIEWS = 640  # about 8° apart
_VIEW_SURFELS, _VIEW_OUTLINE = 192, 64
_VIEW_DISTANCE = 6.0  # diameters
_VIEW_PIXELS = 80  # per diameter


@dataclass(frozen=True, eq=False)
class Prepared:
    """Everything but `centre` and `diameter` is in the unit frame, so a change of scale changes only those two."""

    centre: Array  # of the mesh's box, in the object frame, metres
    diameter: float  # metres
    hull: Hull
    fine: Field
    coarse: Field
    views: Views  # of the coarse field
    coloured: bool
    symmetry: Symmetry
    floor: Array | None = None  # the plane (n, d) that an inexact model was seen to stand on
    declared: bool = False  # whether the symmetry was stated, and so may be only approximate
    first_pose: Array | None = None  # T_cam_obj in the view that it was built from or fitted to
    set_aside: Cue = Cue.NONE
    memo: dict[Any, Any] = field(default_factory=dict, repr=False)  # what the search derives on first use

    @property
    def T_obj_unit(self) -> Array:
        return transform(np.eye(3) * self.diameter, self.centre)

    @cached_property
    def guessed(self) -> bool:
        """Whether some of its surface was never seen."""
        return bool(self.coarse.surfels[:, TRUST].min() < 0.99)

    @cached_property
    def guess_error(self) -> float:
        """In diameters. The hidden side of a thin object cannot be far off."""
        thickness = 3.5 * np.sqrt(max(np.linalg.eigvalsh(np.cov(self.coarse.surfels[:, :3].T, bias=True))[0], 0))
        return float(min(GUESS_ERROR, _GUESS_PER_THICKNESS * thickness))

    @cached_property
    def symmetries(self) -> Array:
        """N×4×4, the identity first."""
        return self.symmetry.transforms(_SYMMETRY_STEPS)

    @cached_property
    def object_symmetry(self) -> Symmetry:
        """In the object frame, in metres."""
        return self.symmetry.in_frame(self.T_obj_unit)

    @property
    def prepared(self) -> "Prepared":
        """So that it can stand in for a model."""
        return self

    def with_symmetry(self, symmetry: Symmetry) -> "Prepared":
        """With a symmetry of the unit frame."""
        return replace(self, symmetry=symmetry, memo={})

    def standing_on(self, floor: Array | None) -> "Prepared":
        """With a plane of the object frame as its floor."""
        return replace(self, floor=None if floor is None else floor @ self.T_obj_unit / self.diameter)

    def trusted(self, trust: float) -> "Prepared":
        """As if all its surface had been seen only this well."""
        fine, coarse = (
            part._replace(surfels=np.where(np.arange(COLUMNS) == TRUST, F(trust), part.surfels))
            for part in (self.fine, self.coarse)
        )
        return replace(self, fine=fine, coarse=coarse, memo=_shape_only(self.memo))

    def scaled(self, factor: float) -> "Prepared":
        """As if the mesh had been scaled about its origin."""
        return replace(self, centre=self.centre * factor, diameter=self.diameter * factor)


def _shape_only(memo: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in memo.items() if key[0] == "starts"}


class HasPrepared(Protocol):
    """What the engine needs of a model."""

    @property
    def prepared(self) -> Prepared: ...


def prepare(mesh: Mesh, seed: int = 0) -> Prepared:
    """Prepare a mesh, with no symmetry."""
    centre, diameter = mesh.bounds.mean(axis=0), mesh.diameter
    mesh = mesh.transformed(scaling(1 / (diameter or 1)) @ transform(t=-centre))
    samples = _dense_samples(mesh, np.random.default_rng(seed))
    shape = simplified(mesh, _HULL_FACES)
    sign, samples[:, ONE_SIDED] = outward(shape, samples)
    samples[:, NORMAL : NORMAL + 3] *= sign[:, None]
    fine, coarse = build_field(samples, _FINE, 0.03), build_field(samples, _COARSE, 0.2)
    hull = Hull(shape.vertices, shape.faces, shape.face_normals.astype(F))
    # One flat colour is what a CAD program gives a part, whatever the real one looks like.
    coloured = bool(np.ptp(coarse.surfels[:, COLOUR : COLOUR + 3], axis=0).max() > 0.01)
    return Prepared(centre, diameter, hull, fine, coarse, _stored_views(hull, coarse), coloured, Symmetry())


def _dense_samples(mesh: Mesh, rng: np.random.Generator) -> Array:
    count = int(np.clip(mesh.face_areas.sum() * _FINE**2 * _SAMPLES_PER_CELL, *_SAMPLE_RANGE))
    face, weights = mesh.sample(count, rng)
    trust = np.ones(count) if mesh.seen is None else mesh.interpolate(mesh.seen, face, weights)
    points, colours = mesh.interpolate(mesh.vertices, face, weights), appearance(mesh.colours_at(face, weights))
    return np.column_stack([points, mesh.face_normals[face], colours, trust, np.ones(count)]).astype(F)


def _stored_views(hull: Hull, field: Field) -> Views:
    directions = sphere_directions(_VIEWS)
    poses = np.ascontiguousarray(transform(looking_along(-directions), (0, 0, _VIEW_DISTANCE))[:, :3])
    views = new_views(_VIEWS, _VIEW_SURFELS, _VIEW_OUTLINE)
    views.directions[:] = directions.T
    focal = F(_VIEW_PIXELS * _VIEW_DISTANCE)
    share(lambda first, step: draw_views(hull, field, poses, focal, views, first, step, new_canvas(hull)), _VIEWS)
    return views
