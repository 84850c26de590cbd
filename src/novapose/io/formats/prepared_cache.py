"""Prepared models, kept on disk by the content of their meshes. Losing the cache costs only time."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from novapose.core.jit import cache_folder, source_stamp
from novapose.core.mesh import Mesh
from novapose.core.symmetry import Symmetry
from novapose.io.files import replacing
from novapose.model.prepared import PreparedModel
from novapose.model.surfels import SurfelGrid
from novapose.model.templates import DecimatedMesh, ViewTemplates

_MOST_BYTES = 512 << 20
_PARTS: dict[str, Any] = {
    "decimated": DecimatedMesh,
    "fine": SurfelGrid,
    "coarse": SurfelGrid,
    "templates": ViewTemplates,
}
_SYMMETRY = ("discrete", "axes", "offsets")


def fingerprint(mesh: Mesh) -> str:
    digest = hashlib.sha256()
    for array in (mesh.vertices, mesh.faces, mesh.colours, mesh.uv, mesh.face_texture, mesh.seen, *mesh.textures):
        digest.update(b"-" if array is None else repr((array.shape, array.dtype)).encode())
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def prepared_path(mesh: Mesh, seed: int) -> Path:
    """The name changes with the code that prepares a model, too."""
    return cache_folder() / "prepared" / f"{source_stamp(PreparedModel.__module__)}-{fingerprint(mesh)}-{seed}.npz"


def read_prepared(path: Path) -> PreparedModel | None:
    # The file may be absent, and a damaged archive raises anything. Its checksums catch damage within the arrays.
    with contextlib.suppress(Exception), path.open("rb") as stream, np.load(stream) as stored:
        parts = {name: kind(*(stored[f"{name}.{f}"][()] for f in kind._fields)) for name, kind in _PARTS.items()}
        symmetry = Symmetry(*(stored[name] for name in _SYMMETRY))
        diameter = float(stored["diameter"])
        coloured = bool(stored["coloured"])
        return PreparedModel(stored["centre"], diameter, coloured=coloured, symmetry=symmetry, **parts)
    return None


def write_prepared(path: Path, model: PreparedModel) -> None:
    """The oldest files make room for it."""
    arrays = {f"{name}.{field}": value for name in _PARTS for field, value in getattr(model, name)._asdict().items()}
    arrays |= {name: getattr(model.symmetry, name) for name in _SYMMETRY}
    with contextlib.suppress(OSError):
        with replacing(path) as temporary, temporary.open("wb") as archive:
            np.savez(archive, centre=model.centre, diameter=model.diameter, coloured=model.coloured, **arrays)
        files = sorted(path.parent.glob(f"{'[0-9a-f]' * 16}-*.npz"), key=lambda file: -file.stat().st_mtime)
        for file, total in zip(files, np.cumsum([file.stat().st_size for file in files]), strict=True):
            if total > _MOST_BYTES:
                file.unlink()
