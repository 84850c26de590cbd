"""Reading mesh files: OBJ, PLY, glTF, STL and OFF, through trimesh."""

import glob
import io
import logging
import os
import re
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import trimesh

from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.mesh import Mesh, join
from novapose.io.files import checked_size, child, listing

MESH_SUFFIXES = (".obj", ".ply", ".glb", ".gltf", ".stl", ".off")
MAX_MESH_BYTES = 1 << 30
MAX_FACES = 10_000_000
SEEN_ATTRIBUTE = "_SEEN"  # glTF's names for an application's own attributes start with an underscore
_STL_HEADER, _STL_FACE = 84, 50  # bytes of a binary STL file; the header ends with the number of faces
_ESCAPED_BYTE = re.compile(r"\\x[89a-f][0-9a-f]")

_log = logging.getLogger("novapose")


def _utf8(text: bytes) -> bytes:
    """Without a BOM. Bytes of another encoding, in comments and names, become escapes that stay distinct."""
    return text.decode("utf-8-sig", errors="backslashreplace").encode()


def _content(path: Path) -> bytes:
    """A mesh file, or one that it refers to, with the part that is text in UTF-8."""
    data = checked_size(path, MAX_MESH_BYTES).read_bytes()
    suffix = path.suffix.lower()
    if suffix == ".ply":
        header, end, body = data.partition(b"end_header")
        return _utf8(header) + end + body
    if suffix == ".stl":
        faces = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
        return data if len(data) == _STL_HEADER + faces * _STL_FACE else _utf8(data)
    return _utf8(data) if suffix in (".obj", ".mtl", ".off", ".gltf") else data


def _entry(folder: Path, name: str) -> Path:
    """A `?` in the name stands for a letter of another encoding, and matches if only one entry fits."""
    matches = list(folder.glob("?".join(map(glob.escape, name.split("?"))))) if "?" in name else []
    return matches[0] if len(matches) == 1 else child(folder, name)


class _Beside(trimesh.resolvers.FilePathResolver):
    """Finds a mesh's materials and textures, also by Windows paths and in another letter case.

    Only files in the mesh's folder or below it are read: a texture ends up inside the saved model, so a mesh
    must not be able to name any picture on the machine.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.folder = path.parent
        self.missing: list[str] = []

    def get(self, name: str) -> bytes:
        written = PureWindowsPath(_ESCAPED_BYTE.sub("?", name).strip().strip('"'))
        parts = [part for part in written.parts if part not in (written.anchor, "..")]
        for start in range(len(parts)):
            path = self.folder
            for part in parts[start:]:
                path = _entry(path, part)
            if path.is_file():
                return _content(path)
        self.missing.append(name.strip())
        raise FileNotFoundError(name)

    __getitem__ = get


def only_mesh(folder: Path) -> Path | None:
    """The one mesh in a folder; of several, the one with FoundationPose's name for it."""
    found = listing(folder, MESH_SUFFIXES)
    found = [path for path in found if path.name.lower() == "textured_simple.obj"] or found
    if len(found) > 1:
        raise InputError(f"{folder}: holds several meshes ({found[0].name}, {found[1].name}); keep or name just one")
    return found[0] if found else None


def read_mesh(path: Path) -> Mesh:
    """All the triangles of a file as one mesh, in the file's own coordinates and units."""
    return read_mesh_and_extras(path)[0]


def as_mesh(source: Any) -> Mesh:
    """From a path or a trimesh."""
    if isinstance(source, str | os.PathLike):
        return read_mesh(Path(source))
    if not isinstance(source, Mesh | trimesh.Trimesh):
        raise InputError(f"expected a trimesh or the path of a mesh file, not {type(source).__name__}")
    return source if isinstance(source, Mesh) else from_trimesh(source, {})


def read_mesh_and_extras(path: Path) -> tuple[Mesh, dict[str, Any]]:
    """The mesh, and the `extras` of a glTF scene."""
    checked_size(path, MAX_MESH_BYTES)
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path}: not a kind of mesh that can be read; use one of {', '.join(MESH_SUFFIXES)}")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty; export the mesh again")
    resolver = _Beside(path)
    content = _content(path)
    with naming(path):
        try:
            with io.BytesIO(content) as stream:
                scene = trimesh.load_scene(stream, path.suffix.lower()[1:], resolver=resolver, process=False)
            placed = [scene.graph[node] for node in sorted(scene.graph.nodes_geometry, key=str)]
            parts = [(T, scene.geometry[name]) for T, name in placed if len(getattr(scene.geometry[name], "faces", ()))]
            if sum(len(part.faces) for _, part in parts) > MAX_FACES:
                raise InputError(f"the mesh has more than {MAX_FACES:,} faces; simplify it first")
            images: dict[int, Array] = {}
            meshes = [from_trimesh(part, images).transformed(T) for T, part in parts]
        except (InputError, MemoryError):
            raise
        except Exception as error:  # trimesh's parsers raise whatever a damaged file leads them to
            raise InputError(f"cannot be read as a mesh ({type(error).__name__}: {error}); export it again") from error
        if not meshes:
            raise InputError("the mesh has no faces; export it as triangles, not as points or lines")
        mesh = join(meshes)
        if not mesh.face_areas.any():
            raise InputError("the mesh has no area: all its faces are points or lines; export it again")
    for name in dict.fromkeys(resolver.missing):
        _log.warning("%s: %s is not in the mesh's folder, so its colours are not used.", path, name)
    return mesh, scene.metadata


def from_trimesh(part: Any, images: dict[int, Array]) -> Mesh:
    vertices = np.asarray(part.vertices)
    faces = np.asarray(part.faces)
    visual = part.visual
    seen = part.vertex_attributes.get(SEEN_ATTRIBUTE)
    seen = None if seen is None else np.clip(np.nan_to_num(np.ravel(seen).astype(float)), 0, 1)
    if visual.kind == "face":
        colours = np.repeat(visual.face_colors[:, :3], 3, axis=0)
        return Mesh(vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3), colours)
    if visual.kind == "vertex":
        return Mesh(vertices, faces, np.array(visual.vertex_colors[:, :3]), seen=seen)
    if visual.kind != "texture":
        return Mesh(vertices, faces, seen=seen)
    material = visual.material
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    # Where a file has texture coordinates but no picture, trimesh makes up a 2×2 one that has no file format.
    if (
        image is not None
        and (image.format or image.size != (2, 2))
        and visual.uv is not None
        and len(visual.uv) == len(vertices)
    ):
        if id(image) not in images:
            images[id(image)] = np.array(image.convert("RGB"))
        uv = np.nan_to_num(np.array(visual.uv[:, :2], dtype=float), posinf=0, neginf=0)
        return Mesh(vertices, faces, None, uv, (images[id(image)],), np.zeros(len(faces), int), seen)
    if "color" in visual.vertex_attributes:  # glTF's vertex colours beside a material
        return Mesh(vertices, faces, trimesh.visual.to_rgba(visual.vertex_attributes["color"])[:, :3], seen=seen)
    plain = getattr(material, "baseColorFactor", None)
    if plain is None and "kd" in getattr(material, "kwargs", {}):
        plain = material.diffuse
    return Mesh(vertices, faces, None if plain is None else np.tile(np.uint8(plain[:3]), (len(vertices), 1)), seen=seen)
