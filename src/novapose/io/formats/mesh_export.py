"""Writing mesh files: GLB, OBJ with MTL, PLY and STL."""

import os
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from novapose.core.errors import InputError
from novapose.core.mesh import Mesh
from novapose.core.remesh import with_vertex_colours
from novapose.io.files import write_bytes
from novapose.io.formats.images import picture_bytes
from novapose.io.formats.meshes import SEEN_ATTRIBUTE

EXPORT_SUFFIXES = (".glb", ".obj", ".ply", ".stl")


def _to_scene(mesh: Mesh, name: str = "texture") -> Any:
    """One part for each run of faces that share a texture, named so that they read back in order."""
    index = np.full(len(mesh.faces), -1) if mesh.face_texture is None else mesh.face_texture
    materials = [
        trimesh.visual.material.PBRMaterial(
            f"{name}{number}", baseColorTexture=Image.fromarray(texture), baseColorFactor=[255] * 4, metallicFactor=0.0
        )
        for number, texture in enumerate(mesh.textures)
    ]
    scene = trimesh.Scene()
    for number, faces in enumerate(np.split(np.arange(len(index)), np.flatnonzero(np.diff(index)) + 1)):
        part = mesh.with_faces(faces)
        geometry = trimesh.Trimesh(part.vertices, part.faces, vertex_colors=part.colours, process=False)
        if index[faces[0]] >= 0:
            geometry.visual = trimesh.visual.TextureVisuals(part.uv, materials[index[faces[0]]])
        if part.seen is not None:
            geometry.vertex_attributes[SEEN_ATTRIBUTE] = part.seen.astype(np.float32)
        scene.add_geometry(geometry, node_name=f"part{number:06d}", geom_name=f"part{number:06d}")
    return scene


def glb_bytes(mesh: Mesh, extras: dict[str, Any] | None = None) -> bytes:
    scene = _to_scene(mesh)
    scene.metadata.update(extras or {})
    return scene.export(file_type="glb")


def _prefix(name: str) -> str:
    """For the files beside a mesh: plain enough for any reader, and different for different meshes."""
    stem, _, suffix = name.rpartition(".")
    plain = re.sub(r"[^\w-]", "_", stem, flags=re.ASCII)
    return f"{plain}_{suffix}" + f"_{zlib.crc32(os.fsencode(stem)):08x}" * (plain != stem)


def _obj_files(mesh: Mesh, name: str) -> dict[str, bytes]:
    if mesh.face_texture is not None and mesh.face_texture.min() < 0:  # OBJ cannot mix textures and vertex colours
        mesh = with_vertex_colours(mesh)
    prefix = _prefix(name)
    text, beside = trimesh.exchange.obj.export_obj(
        _to_scene(mesh, f"{prefix}_texture"), return_texture=True, mtl_name=f"{prefix}.mtl", header=None, digits=12
    )
    return {**beside, name: text.encode()}


def _ply_files(mesh: Mesh, name: str) -> dict[str, bytes]:
    """As BOP has them: with normals, and with vertex colours or one texture."""
    textured = len(mesh.textures) == 1 and mesh.face_texture is not None and mesh.face_texture.min() == 0
    mesh = mesh if textured else with_vertex_colours(mesh)
    groups = [("x y z", "<f4", mesh.vertices), ("nx ny nz", "<f4", mesh.vertex_normals)]
    if textured and mesh.uv is not None:
        groups.append(("texture_u texture_v", "<f4", mesh.uv))
    elif mesh.colours is not None:
        groups.append(("red green blue", "u1", mesh.colours))
    fields = [(field, kind) for names, kind, _ in groups for field in names.split()]
    vertices = np.rec.fromarrays([column for *_, values in groups for column in values.T], dtype=np.dtype(fields))
    faces = np.zeros(len(mesh.faces), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"] = 3
    faces["corners"] = mesh.faces
    beside = {f"{_prefix(name)}_texture.png": picture_bytes(mesh.textures[0])} if textured else {}
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment TextureFile {texture}" for texture in beside),
        f"element vertex {len(vertices)}",
        *(f"property {'uchar' if kind == 'u1' else 'float'} {field}" for field, kind in fields),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    return {**beside, name: "\n".join(header).encode() + vertices.tobytes() + faces.tobytes()}


def checked_suffix(path: Path) -> str:
    if path.suffix.lower() not in EXPORT_SUFFIXES:
        raise InputError(f"{path}: cannot write this kind of mesh; use one of {', '.join(EXPORT_SUFFIXES)}")
    return path.suffix.lower()


def mesh_files(mesh: Mesh, name: str) -> dict[str, bytes]:
    """The contents of a mesh file of this name, last, and of the materials and textures that go beside it."""
    suffix = checked_suffix(Path(name))
    if suffix == ".obj":
        return _obj_files(mesh, name)
    if suffix == ".ply":
        return _ply_files(mesh, name)
    if suffix == ".stl":
        return {name: trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(file_type="stl")}
    return {name: glb_bytes(mesh)}


def write_mesh(path: Path, mesh: Mesh) -> None:
    for name, content in mesh_files(mesh, path.name).items():
        write_bytes(path.with_name(name), content)
