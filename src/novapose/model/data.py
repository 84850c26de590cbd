"""An object as estimation knows it: a metric mesh, and how it came about."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.mesh import Mesh
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import scaling
from novapose.model.choices import Source
from novapose.model.keyframes import KeyframeSet
from novapose.model.prepared import PreparedModel, prepare
from novapose.model.symmetry_search import find_symmetry


@dataclass(frozen=True, eq=False)
class ModelData:
    """It never changes, so threads can share it. The public `Model` adds ways to build, save and load one.

    Attributes:
        mesh: in metres, in the frame that poses refer to. `mesh.seen` says how well each vertex was observed.
        T_obj_source: 4×4, from the coordinates of the mesh file to that frame.
        source: `exact`, `scaled`, `deformed`, `view` or `learned`.
        note: what was chosen, in words.
        T_cam_obj: the pose in the view that the model was built from or fitted to, if any.
        floor: the plane (n, d) that the object stood on in that view, in the object frame.
    """

    mesh: Mesh
    T_obj_source: Array = field(default_factory=lambda: np.eye(4))
    source: Source = "exact"
    note: str = ""
    T_cam_obj: Array | None = None
    floor: Array | None = None
    declared_symmetry: Symmetry | None = None
    seed: int = 0
    keyframes: KeyframeSet | None = field(default=None, repr=False)  # the views behind the mesh, for learning

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more, got {self.seed}")
        # As precise as a file holds it and no more, so that a saved model gives the same poses.
        mesh = self.mesh
        vertices = mesh.vertices.astype(np.float32)
        seen = None if mesh.seen is None else mesh.seen.astype(np.float32)
        uv = None if mesh.uv is None else 1 - (1 - mesh.uv.astype(np.float32))
        object.__setattr__(self, "mesh", replace(mesh, vertices=vertices, uv=uv, seen=seen))

    @staticmethod
    def prepare_whole(mesh: Mesh, seed: int) -> PreparedModel:
        """A mesh with no guessed parts, with the symmetry that it is found to have."""
        model = prepare(mesh, seed)
        return model.with_symmetry(find_symmetry(model))

    @cached_property
    def prepared(self) -> PreparedModel:
        """The form that estimation reads, made on first use."""
        guessed = self.mesh.seen is not None
        model = prepare(self.mesh, self.seed) if guessed else self.prepare_whole(self.mesh, self.seed)
        if self.declared_symmetry is not None:
            model = model.with_symmetry(self.declared_symmetry.in_frame(np.linalg.inv(model.T_obj_unit)))
            model = replace(model, declared=True)
        return replace(model.standing_on(self.floor), first_pose=self.T_cam_obj)

    @property
    def diameter(self) -> float:
        """The largest distance between two of its points, in metres."""
        return self.mesh.diameter

    @property
    def symmetry(self) -> Symmetry:
        return self.prepared.object_symmetry

    def with_longest_side(self, size: float, note: str) -> Self:
        """The object at this size in metres, and farther away by the same factor in the view that it was built from."""
        factor = size / np.ptp(self.mesh.bounds, axis=0).max()
        T = scaling(factor)
        T_cam_obj = None if self.T_cam_obj is None else T @ self.T_cam_obj @ np.linalg.inv(T)
        floor = None if self.floor is None else self.floor * (1, 1, 1, factor)
        mesh = self.mesh.transformed(T)
        return type(self)(mesh, T @ self.T_obj_source, self.source, note, T_cam_obj, floor, seed=self.seed)


AnyModel = TypeVar("AnyModel", bound=ModelData)
