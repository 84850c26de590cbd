"""The public model: built from files and views, saved and loaded."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from novapose.core.errors import InputError, naming
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.symmetry import Symmetry
from novapose.io.files import write_bytes
from novapose.io.formats.model_file import KEY, VERSION, Stored, stored_in
from novapose.io.formats.prepared_cache import prepared_path, read_prepared, write_prepared
from novapose.model.choices import MeshFit
from novapose.model.data import ModelData
from novapose.model.prepared import PreparedModel

if TYPE_CHECKING:
    from trimesh import Trimesh


@dataclass(frozen=True, eq=False)
class Model(ModelData):
    """Make one with `from_mesh`, `from_view`, `from_views`, `from_photo` or `load`. `ModelData` has its attributes."""

    @staticmethod
    def prepare_whole(mesh: Mesh, seed: int) -> PreparedModel:
        """Through the cache on disk."""
        path = prepared_path(mesh, seed)
        if (model := read_prepared(path)) is None:
            model = ModelData.prepare_whole(mesh, seed)
            write_prepared(path, model)
        return model

    @classmethod
    def from_mesh(
        cls,
        mesh: "str | os.PathLike[str] | Mesh | Trimesh",
        *,
        units: str | None = None,
        size: float | None = None,
        frame: Frame | None = None,
        mask: ArrayLike | None = None,
        fit: MeshFit | None = None,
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
        from novapose.io.formats.meshes import as_mesh, read_mesh_and_extras
        from novapose.reconstruction.fitting.choice import model_of_mesh

        if symmetry is not None and not isinstance(symmetry, Symmetry):
            raise InputError("the symmetry must be a novapose.Symmetry")
        if not isinstance(mesh, str | os.PathLike | Mesh):
            mesh = as_mesh(mesh)
        if size is not None:
            if units is not None or fit is not None or not 0 < size < np.inf:
                raise InputError(f"a size is in metres, above 0, and takes the place of units and a fit; got {size}")
            shape = mesh if isinstance(mesh, Mesh) else read_mesh_and_extras(Path(mesh))[0]
            note = f"The mesh's longest side is set to {size * 1000:.0f} mm."
            return replace(cls(shape, seed=seed).with_longest_side(size, note), declared_symmetry=symmetry)
        if isinstance(mesh, Mesh):
            return model_of_mesh(cls, mesh, units, frame, mask, fit, symmetry, seed, more_views)
        path = Path(mesh)
        shape, extras = read_mesh_and_extras(path)
        stored = stored_in(extras, path)
        if stored is not None and units in (None, "m") and fit in (None, "none"):
            model = replace(cls._restored(shape, stored), T_cam_obj=None)
            return model if symmetry is None else replace(model, declared_symmetry=symmetry)
        with naming(path):
            return model_of_mesh(cls, shape, units, frame, mask, fit, symmetry, seed, more_views)

    @classmethod
    def from_view(cls, frame: Frame, mask: ArrayLike, *, seed: int = 0) -> "Model":
        """From one masked RGB-D view. The origin is the centre of its box, and z is up from the supporting plane."""
        from novapose.reconstruction.from_views import model_of_view

        return model_of_view(cls, frame, mask, seed)

    @classmethod
    def from_photo(cls, frame: Frame, mask: ArrayLike, *, size: float, seed: int = 0) -> "Model":
        """From a masked colour image alone: a rounded solid whose longest side is `size` metres."""
        from novapose.reconstruction.from_views import model_of_photo

        return model_of_photo(cls, frame, mask, size, seed)

    @classmethod
    def from_views(cls, views: Iterable[tuple[Frame, ArrayLike]], *, seed: int = 0) -> "Model":
        """From a few masked RGB-D views with no poses. The first sets the object frame, as in `from_view`."""
        from novapose.reconstruction.from_views import model_of_views

        return model_of_views(cls, list(views), seed)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        from novapose.io.formats.meshes import read_mesh_and_extras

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

    def to_glb(self) -> bytes:
        from novapose.io.formats.mesh_export import glb_bytes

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
        from novapose.io.formats.mesh_export import write_mesh

        if Path(path).suffix.lower() == ".glb":
            self.save(path)
        else:
            write_mesh(Path(path), self.mesh)
