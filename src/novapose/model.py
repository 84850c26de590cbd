"""An object as the estimator knows it: a metric mesh, and how it came about."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError, naming
from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.geometry.symmetry import Symmetry
from novapose.geometry.transforms import scaling
from novapose.io.files import write_bytes
from novapose.io.model_file import KEY, VERSION, Source, Stored, stored_in
from novapose.io.prepared_cache import prepared_with_symmetry
from novapose.pose.prepared import Prepared, prepare

if TYPE_CHECKING:
    from trimesh import Trimesh

    from novapose.shape.solid import Knowledge

Fit = Literal["none", "scale", "deform"]


@dataclass(frozen=True, eq=False)
class Model:
    """Make one with `from_mesh`, `from_view`, `from_views` or `load`. It never changes, so threads can share it.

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
    knowledge: "Knowledge | None" = field(default=None, repr=False)  # the views behind the mesh, to learn on from

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more, got {self.seed}")
        # As precise as a file holds it and no more, so that a saved model gives the same poses.
        mesh = self.mesh
        vertices, seen = mesh.vertices.astype(np.float32), None if mesh.seen is None else mesh.seen.astype(np.float32)
        uv = None if mesh.uv is None else 1 - (1 - mesh.uv.astype(np.float32))
        object.__setattr__(self, "mesh", replace(mesh, vertices=vertices, uv=uv, seen=seen))

    @classmethod
    def from_mesh(
        cls,
        mesh: "str | os.PathLike[str] | Mesh | Trimesh",
        *,
        units: str | None = None,
        size: float | None = None,
        frame: Frame | None = None,
        mask: ArrayLike | None = None,
        fit: Fit | None = None,
        symmetry: Symmetry | None = None,
        seed: int = 0,
        more_views: "Iterable[tuple[Frame, ArrayLike | None]]" = (),
    ) -> "Model":
        """From a mesh in known `units` (m, cm, mm or in), or of any scale with one masked RGB-D view to fit it to.

        Args:
            size: the longest side of its box, in metres, in place of units.
            fit: how far a mesh of unknown units may be changed: `none` only picks its units, `scale` resizes it,
                and `deform` also repairs its shape and colours. By default it is changed as little as fits.
            symmetry: in the model's frame, in metres. By default it is found from the shape and the colours.
            more_views: other frames, each with its mask or None. They are read if the first leaves the units open.

        Raises:
            InputError: if the mesh cannot be read, its size cannot be known, or the view contradicts it.
        """
        from novapose.io.meshes import as_mesh, read_mesh_and_extras
        from novapose.modelling import model_of_mesh

        if symmetry is not None and not isinstance(symmetry, Symmetry):
            raise InputError("the symmetry must be a novapose.Symmetry")
        if not isinstance(mesh, str | os.PathLike | Mesh):
            mesh = as_mesh(mesh)
        if size is not None:
            if units is not None or fit is not None or not 0 < size < np.inf:
                raise InputError(f"a size is in metres, above 0, and takes the place of units and a fit; got {size}")
            shape = mesh if isinstance(mesh, Mesh) else read_mesh_and_extras(Path(mesh))[0]
            model = cls(shape, seed=seed).resized(
                size / np.ptp(shape.bounds, axis=0).max(), f"The mesh's longest side is set to {size * 1000:.0f} mm."
            )
            return replace(model, declared_symmetry=symmetry)
        if isinstance(mesh, Mesh):
            return model_of_mesh(mesh, units, frame, mask, fit, symmetry, seed, more_views)
        path = Path(mesh)
        shape, extras = read_mesh_and_extras(path)
        stored = stored_in(extras, path)
        if stored is not None and units in (None, "m") and fit in (None, "none"):
            model = replace(cls._restored(shape, stored), T_cam_obj=None)
            return model if symmetry is None else replace(model, declared_symmetry=symmetry)
        with naming(path):
            return model_of_mesh(shape, units, frame, mask, fit, symmetry, seed, more_views)

    @classmethod
    def from_view(cls, frame: Frame, mask: ArrayLike, *, seed: int = 0) -> "Model":
        """From one masked RGB-D view. The origin is the centre of its box, and z is up from the supporting plane."""
        from novapose.modelling import model_of_view

        return model_of_view(frame, mask, seed)

    @classmethod
    def from_photo(cls, frame: Frame, mask: ArrayLike, *, size: float, seed: int = 0) -> "Model":
        """From a masked colour image alone: a rounded solid whose longest side is `size` metres."""
        from novapose.modelling import model_of_photo

        return model_of_photo(frame, mask, size, seed)

    @classmethod
    def from_views(cls, views: Iterable[tuple[Frame, ArrayLike]], *, seed: int = 0) -> "Model":
        """From a few masked RGB-D views with no poses. The first sets the object frame, as in `from_view`."""
        from novapose.learning import model_of_views

        return model_of_views(list(views), seed)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        from novapose.io.meshes import read_mesh_and_extras

        mesh, extras = read_mesh_and_extras(path := Path(path))
        stored = stored_in(extras, path)
        if stored is None:
            raise InputError(f"{path}: this is a plain mesh, not a saved model; use Model.from_mesh")
        return cls._restored(mesh, stored)

    @classmethod
    def _restored(cls, mesh: Mesh, stored: Stored) -> "Model":
        T_cam_obj, floor = (None if value is None else np.array(value) for value in (stored.T_cam_obj, stored.floor))
        symmetry = None
        if (s := stored.symmetry) is not None:
            symmetry = Symmetry(np.reshape(s.discrete, (-1, 4, 4)), *np.reshape([s.axes, s.offsets], (2, -1, 3)))
        return cls(
            mesh, np.array(stored.T_obj_source), stored.source, stored.note, T_cam_obj, floor, symmetry, stored.seed
        )

    def resized(self, factor: float, note: str) -> "Model":
        """The object so many times as large, and so many times as far away in the view that it was built from."""
        T = scaling(factor)
        T_cam_obj = None if self.T_cam_obj is None else T @ self.T_cam_obj @ np.linalg.inv(T)
        floor = None if self.floor is None else self.floor * (1, 1, 1, factor)
        return Model(
            self.mesh.transformed(T), T @ self.T_obj_source, self.source, note, T_cam_obj, floor, seed=self.seed
        )

    def to_glb(self) -> bytes:
        from novapose.io.mesh_export import glb_bytes

        symmetry = self.declared_symmetry
        entry: dict[str, Any] = {name: getattr(self, name, None) for name in Stored.__struct_fields__}
        entry["version"] = VERSION
        entry["symmetry"] = (
            None if symmetry is None else {n: getattr(symmetry, n) for n in ("discrete", "axes", "offsets")}
        )
        return glb_bytes(self.mesh, {KEY: msgspec.to_builtins(entry, enc_hook=lambda array: array.tolist())})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.glb` file that `load` reads, and so does any glTF viewer."""
        if Path(path).suffix.lower() != ".glb":
            raise InputError(f"{path}: a model is saved as .glb; for a plain mesh in another format use Model.export")
        write_bytes(Path(path), self.to_glb())

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the mesh, in metres, as GLB, OBJ with MTL, PLY or STL."""
        from novapose.io.mesh_export import write_mesh

        self.save(path) if Path(path).suffix.lower() == ".glb" else write_mesh(Path(path), self.mesh)

    @cached_property
    def prepared(self) -> Prepared:
        """The form that the engine reads, made on first use."""
        guessed = self.mesh.seen is not None
        model = prepare(self.mesh, self.seed) if guessed else prepared_with_symmetry(self.mesh, self.seed)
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
