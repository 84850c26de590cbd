"""Images of a mesh: depth, colour and normals."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import backproject, intrinsics, rays
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.raster import rasterise
from novapose.core.transforms import apply, invert


@dataclass(frozen=True, eq=False)
class Rendering:
    """A mesh as a camera sees it. All images are zero where there is no surface; colour is worked out on request.

    Attributes:
        depth: H×W float32, along the optical axis.
        face: H×W, the face at each pixel of `mask`.
    """

    mesh: Mesh
    T_cam_obj: Array
    K: Array
    depth: Array
    face: Array

    @cached_property
    def mask(self) -> Array:
        return self.depth > 0

    @cached_property
    def points(self) -> Array:
        """N×3: the surface at the pixels of `mask`, in the camera frame."""
        return backproject(self.depth, self.K, self.mask)

    def at(self, pixels: Array) -> tuple[Array, Array, Array]:
        """At N×2 drawn pixels (column, row): the face, its corners' weights, and the point in the camera frame.

        Each corner's weight is the area of the triangle opposite it.
        """
        columns, rows = pixels.T
        face = self.face[rows, columns]
        points = rays(pixels, self.K) * self.depth[rows, columns, None]
        spokes = self.mesh.vertices[self.mesh.faces[face]] - apply(invert(self.T_cam_obj), points)[:, None]
        opposite = np.cross(spokes[:, [1, 2, 0]], spokes[:, [2, 0, 1]])
        areas = np.maximum(np.einsum("nkj,nj->nk", opposite, self.mesh.face_normals[face]), 1e-30)
        return face, areas / areas.sum(axis=1, keepdims=True), points

    @cached_property
    def _weights(self) -> Array:
        return self.at(np.argwhere(self.mask)[:, ::-1])[1]

    @cached_property
    def rgb(self) -> Array:
        """H×W×3 uint8: the surface's own colour, unlit."""
        return self._image(self.mesh.colours_at(self.face[self.mask], self._weights).round().astype(np.uint8))

    @cached_property
    def normals(self) -> Array:
        """H×W×3: unit face normals in the camera frame, on the side that the camera sees."""
        normals = self.mesh.face_normals[self.face[self.mask]] @ self.T_cam_obj[:3, :3].T
        return self._image(np.where(np.einsum("ij,ij->i", normals, self.points)[:, None] > 0, -normals, normals))

    def attribute(self, values: Array) -> Array:
        """An image of any per-vertex values."""
        return self._image(self.mesh.interpolate(values, self.face[self.mask], self._weights))

    def _image(self, values: Array) -> Array:
        image = np.zeros(self.depth.shape + values.shape[1:], values.dtype)
        image[self.mask] = values
        return image


def render(mesh: Mesh, T_cam_obj: Array, K: Array, shape: tuple[int, int]) -> Rendering:
    """Render both sides of the mesh's faces at a rigid pose, into an image of (height, width)."""
    inverse_depth = np.empty(shape, np.float32)
    face = np.zeros(shape, np.int32)
    projection = np.asarray(K @ T_cam_obj[:3], dtype=float)
    rasterise(mesh.vertices, mesh.faces, projection, np.empty((len(mesh.vertices), 7)), inverse_depth, face)
    return Rendering(mesh, T_cam_obj, K, np.divide(1, inverse_depth, out=inverse_depth, where=inverse_depth > 0), face)


def depth_in(frame: Frame, mesh: Mesh, T_cam_obj: Array) -> Array:
    """The mesh's depth at each pixel of a frame, through its lens; 0 off the mesh."""
    if frame.distortion is None:
        return render(mesh, T_cam_obj, frame.K, frame.shape).depth
    # A lens that shrinks the image shows more than its camera matrix does, so draw a margin around that.
    height, width = frame.shape
    (fx, _, cx), (_, fy, cy) = frame.K[:2]
    K = intrinsics(fx, fy, cx + width // 2, cy + height // 2)
    wide = render(mesh, T_cam_obj, K, (2 * height, 2 * width)).depth
    sources = cv2.initInverseRectificationMap(frame.K, frame.distortion, None, K, (width, height), cv2.CV_32FC1)
    return cv2.remap(wide, *sources, cv2.INTER_NEAREST)
