"""A triangle mesh with its colours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.points import diameter
from novapose.core.transforms import apply, unit

GREY = 160  # the colour of a surface that has none


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles, coloured per vertex or by textures.

    Attributes:
        vertices: V×3 floats.
        faces: F×3 vertex indices.
        colours: V×3 uint8 RGB, for faces with no texture.
        uv: V×2 texture coordinates, with v up; they wrap around.
        textures: H×W×3 uint8 RGB images.
        face_texture: for each face, its index in `textures`, or -1.
        seen: for each vertex, how well it was observed, from 0 (guessed) to 1. None means all of it is known.
    """

    vertices: Array
    faces: Array
    colours: Array | None = None
    uv: Array | None = None
    textures: tuple[Array, ...] = ()
    face_texture: Array | None = None
    seen: Array | None = None

    def __post_init__(self) -> None:
        vertices, faces = np.array(self.vertices, dtype=float, order="C"), np.array(self.faces, np.int32, order="C")
        if faces.size == 0:
            raise InputError("the mesh has no faces; export it as triangles, not as points or lines")
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,):
            raise InputError(f"a mesh needs V×3 vertices and F×3 faces, got {vertices.shape} and {faces.shape}")
        if not np.isfinite(vertices).all():
            raise InputError("the mesh has vertices that are not finite numbers; export it again")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise InputError(f"the mesh's faces name vertices beyond the {len(vertices)} that it has; export it again")
        object.__setattr__(self, "vertices", vertices)
        object.__setattr__(self, "faces", faces)

    @cached_property
    def _area_vectors(self) -> Array:
        a, b, c = (self.vertices[self.faces[:, corner]] for corner in range(3))
        return np.cross(b - a, c - a) / 2

    @cached_property
    def face_areas(self) -> Array:
        return np.linalg.norm(self._area_vectors, axis=1)

    @cached_property
    def face_normals(self) -> Array:
        return unit(self._area_vectors)

    @cached_property
    def vertex_normals(self) -> Array:
        corners = self.faces.ravel()
        count = len(self.vertices)
        sums = [np.bincount(corners, np.repeat(axis, 3), count) for axis in self._area_vectors.T]
        return unit(np.column_stack(sums))

    @cached_property
    def _used_vertices(self) -> Array:
        return self.vertices[np.bincount(self.faces.ravel(), minlength=len(self.vertices)) > 0]

    @cached_property
    def bounds(self) -> Array:
        """2×3: the lowest and the highest corner of the box around the faces."""
        return np.stack([self._used_vertices.min(axis=0), self._used_vertices.max(axis=0)])

    @cached_property
    def diameter(self) -> float:
        """The largest distance between two vertices."""
        return diameter(self._used_vertices)

    def transformed(self, T: Array) -> "Mesh":
        """The mesh under any affine 4×4 matrix. A mirror keeps the faces pointing outwards."""
        faces = self.faces if np.linalg.det(T[:3, :3]) > 0 else self.faces[:, ::-1]
        return replace(self, vertices=apply(T, self.vertices), faces=faces)

    def with_faces(self, chosen: Array) -> "Mesh":
        """The part made of the chosen faces (indices or a boolean mask), with only the vertices that it uses."""
        faces = self.faces[chosen]
        used = np.bincount(faces.ravel(), minlength=len(self.vertices)) > 0
        colours, uv, seen = (None if values is None else values[used] for values in (self.colours, self.uv, self.seen))
        face_texture = None if self.face_texture is None else self.face_texture[chosen]
        return Mesh(self.vertices[used], (np.cumsum(used) - 1)[faces], colours, uv, self.textures, face_texture, seen)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Faces and barycentric weights of points spread evenly by area, in face order."""
        cumulative = np.cumsum(self.face_areas)
        if not cumulative[-1] > 0:
            raise InputError("the mesh has no area: all its faces are points or lines; export it again")
        face = np.searchsorted(cumulative, (np.arange(count) + rng.random(count)) / count * cumulative[-1])
        root = np.sqrt(rng.random(count))
        along = rng.random(count)
        return np.minimum(face, len(cumulative) - 1), np.column_stack([1 - root, root * (1 - along), root * along])

    def interpolate(self, values: Array, face: Array, weights: Array) -> Array:
        """Per-vertex values at points given by face and barycentric weights."""
        return np.einsum("nk,nk...->n...", weights, values.take(self.faces.take(face, axis=0), axis=0))

    def colours_at(self, face: Array, weights: Array) -> Array:
        """N×3 RGB in [0, 255] at points given by face and barycentric weights."""
        if self.colours is None:
            colours = np.full((len(face), 3), float(GREY))
        else:
            colours = self.interpolate(self.colours.astype(float), face, weights)
        if self.uv is not None and self.face_texture is not None:
            uv = self.interpolate(self.uv, face, weights)
            index = self.face_texture[face]
            for used in np.unique(index[index >= 0]):
                colours[index == used] = texels(self.textures[used], uv[index == used])
        return colours


def texels(texture: Array, uv: Array) -> Array:
    """Bilinear samples of a repeating texture."""
    height, width = texture.shape[:2]
    wrapped = np.where((uv < 0) | (uv > 1), uv % 1, uv)
    row = 4096  # OpenCV takes the positions as an image of limited width
    xy = np.zeros((-(-len(uv) // row) * row, 2), np.float32)
    xy[: len(uv)] = wrapped * (width, -height) + (-0.5, height - 0.5)
    texels = cv2.remap(texture, xy.reshape(-1, row, 2), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return texels.reshape(-1, 3)[: len(uv)]


def join(parts: Sequence[Mesh]) -> Mesh:
    """One mesh that holds all the parts. Parts that share a texture still do."""
    if len(parts) == 1:
        return parts[0]

    def stacked(name: str, default: Array) -> Array | None:
        values = [getattr(part, name) for part in parts]
        if all(value is None for value in values):
            return None
        filled = (
            np.repeat(default, len(p.vertices), 0) if v is None else v for p, v in zip(parts, values, strict=True)
        )
        return np.concatenate(list(filled))

    textures = {id(texture): texture for part in parts for texture in part.textures}
    place = {key: index for index, key in enumerate(textures)}
    face_texture = [
        np.full(len(part.faces), -1)
        if part.face_texture is None
        else np.array([*(place[id(texture)] for texture in part.textures), -1])[part.face_texture]
        for part in parts
    ]
    starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
    return Mesh(
        np.concatenate([part.vertices for part in parts]),
        np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=True)]),
        stacked("colours", np.full((1, 3), GREY, np.uint8)),
        stacked("uv", np.zeros((1, 2))),
        tuple(textures.values()),
        np.concatenate(face_texture) if textures else None,
        stacked("seen", np.ones(1)),
    )
