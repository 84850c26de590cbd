"""A mesh in the form that estimation reads: sampled ahead of time, in its unit frame.

The unit frame has the object frame's axes, the centre of the mesh's box as its origin, and the diameter as its unit.
A variable named `pose` is 3×4, from the unit frame to a crop's camera, in diameters; `T_cam_obj` is 4×4, in metres.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import Crop
from novapose.core.mesh import Mesh
from novapose.core.remesh import simplified
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import scaling, transform
from novapose.model.cues import Cue
from novapose.model.normals import outward
from novapose.model.surfels import COLOUR, COLUMNS, NORMAL, ONE_SIDED, TRUST, SurfelGrid, build_grid, sampled_surfels
from novapose.model.templates import (
    DecimatedMesh,
    ViewTemplates,
    templates_from_all_sides,
)
from novapose.model.thresholds import PREPARATION

_THICKNESS_SIGMAS = 3.5  # the thickness of a solid slab, in standard deviations of its points: √12


@dataclass(frozen=True, eq=False)
class PreparedModel:
    """Everything but `centre` and `diameter` is in the unit frame, so a change of scale changes only those two."""

    centre: Array  # of the mesh's box, in the object frame, metres
    diameter: float  # metres
    decimated: DecimatedMesh
    fine: SurfelGrid
    coarse: SurfelGrid
    templates: ViewTemplates  # of the coarse grid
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
        return bool(self.coarse.surfels[:, TRUST].min() < PREPARATION.fully_seen)

    @cached_property
    def guess_error(self) -> float:
        """How far off its guessed surface may be, in diameters."""
        least_variance = np.linalg.eigvalsh(np.cov(self.coarse.surfels[:, :3].T, bias=True))[0]
        thickness = _THICKNESS_SIGMAS * np.sqrt(max(least_variance, 0))
        return float(min(PREPARATION.guess_error, PREPARATION.guess_error_per_thickness * thickness))

    @cached_property
    def symmetries(self) -> Array:
        """N×4×4, the identity first."""
        return self.symmetry.transforms(PREPARATION.symmetry_steps)

    @cached_property
    def object_symmetry(self) -> Symmetry:
        """In the object frame, in metres."""
        return self.symmetry.in_frame(self.T_obj_unit)

    @property
    def prepared(self) -> "PreparedModel":
        """So that it can stand in for a model."""
        return self

    def centre_at(self, T_cam_obj: Array) -> Array:
        """In the camera frame, in metres."""
        return T_cam_obj[:3, :3] @ self.centre + T_cam_obj[:3, 3]

    def pose_in(self, crop: Crop, T_cam_obj: Array) -> Array:
        """…×3×4, from the unit frame to the crop's camera."""
        R, t = T_cam_obj[..., :3, :3], T_cam_obj[..., :3, 3]
        return crop.R_crop_cam @ transform(R, (R @ self.centre + t) / self.diameter)[..., :3, :]

    def T_cam_obj(self, crop: Crop, pose: Array) -> Array:
        """The inverse of `pose_in`, for one pose."""
        pose = crop.R_crop_cam.T @ pose
        return transform(pose[:, :3], pose[:, 3] * self.diameter - pose[:, :3] @ self.centre)

    def decimated_in_metres(self) -> Mesh:
        """The decimated mesh in the object frame, in metres."""
        return Mesh(self.decimated.vertices * self.diameter + self.centre, self.decimated.faces)

    def with_symmetry(self, symmetry: Symmetry) -> "PreparedModel":
        """With a symmetry of the unit frame."""
        return replace(self, symmetry=symmetry, memo={})

    def standing_on(self, floor: Array | None) -> "PreparedModel":
        """With a plane of the object frame as its floor."""
        return replace(self, floor=None if floor is None else floor @ self.T_obj_unit / self.diameter)

    def trusted(self, trust: float) -> "PreparedModel":
        """As if all its surface had been seen only this well."""
        fine, coarse = (
            part._replace(surfels=np.where(np.arange(COLUMNS) == TRUST, F(trust), part.surfels))
            for part in (self.fine, self.coarse)
        )
        return replace(self, fine=fine, coarse=coarse, memo=_shape_only(self.memo))

    def scaled(self, factor: float) -> "PreparedModel":
        """As if the mesh had been scaled about its origin."""
        return replace(self, centre=self.centre * factor, diameter=self.diameter * factor)


def _shape_only(memo: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in memo.items() if key[0] == "starts"}


class HasPrepared(Protocol):
    """What estimation needs of a model."""

    @property
    def prepared(self) -> PreparedModel: ...


def prepare(mesh: Mesh, seed: int = 0) -> PreparedModel:
    """Prepare a mesh, with no symmetry."""
    centre = mesh.bounds.mean(axis=0)
    diameter = mesh.diameter
    mesh = mesh.transformed(scaling(1 / (diameter or 1)) @ transform(t=-centre))
    wanted = mesh.face_areas.sum() * PREPARATION.fine_cells**2 * PREPARATION.samples_per_cell
    count = int(np.clip(wanted, PREPARATION.least_samples, PREPARATION.most_samples))
    samples = sampled_surfels(mesh, count, np.random.default_rng(seed))

    shape = simplified(mesh, PREPARATION.decimated_faces)
    sign, samples[:, ONE_SIDED] = outward(shape, samples)
    samples[:, NORMAL : NORMAL + 3] *= sign[:, None]
    fine = build_grid(samples, PREPARATION.fine_cells, PREPARATION.fine_margin)
    coarse = build_grid(samples, PREPARATION.coarse_cells, PREPARATION.coarse_margin)

    decimated = DecimatedMesh(shape.vertices, shape.faces, shape.face_normals.astype(F))
    templates = templates_from_all_sides(decimated, coarse)
    coloured = bool(np.ptp(coarse.surfels[:, COLOUR : COLOUR + 3], axis=0).max() > PREPARATION.flat_colour)
    return PreparedModel(centre, diameter, decimated, fine, coarse, templates, coloured, Symmetry())
