"""The rasteriser: triangles to inverse depth and face numbers."""

import math

import numpy as np

from novapose.core.arrays import Array, Vector
from novapose.core.jit import helper, kernel

_NEAR = 1e-9
_OVERLAP = 1e-6  # pixels; closes the cracks that rounding would leave between neighbours


@helper
def _cross(corners: Array, a: int, b: int) -> Vector:
    return (
        corners[a, 1] * corners[b, 2] - corners[a, 2] * corners[b, 1],
        corners[a, 2] * corners[b, 0] - corners[a, 0] * corners[b, 2],
        corners[a, 0] * corners[b, 1] - corners[a, 1] * corners[b, 0],
    )


@helper
def _limit(edge: Vector, sign: float) -> Vector:
    """An edge's half plane as (side, slope, offset): side·(x − slope·y − offset) ≥ 0."""
    along_x = edge[0] * sign
    if abs(along_x) < 1e-12 * abs(edge[1]) + 1e-300:
        along_x = 1e-12 * abs(edge[1]) + 1e-300
    inverse = -sign / along_x
    return along_x, edge[1] * inverse, edge[2] * inverse + (_OVERLAP if along_x < 0 else -_OVERLAP)


@helper
def _narrow(first: float, last: float, limit: Vector, y: int) -> tuple[float, float]:
    x = limit[1] * y + limit[2]
    return max(first, x if limit[0] > 0 else first), min(last, last if limit[0] > 0 else x)


@kernel
def rasterise(vertices: Array, faces: Array, P: Array, corners: Array, inverse_depth: Array, face_at: Array) -> None:
    """Draw both sides of all faces, keeping the nearest at each pixel.

    `P` is the 3×4 projection and `corners` V×7 scratch. `inverse_depth` is 0 where nothing is drawn, and `face_at`
    gets the face at each pixel. Edges are tested in homogeneous coordinates (Olano and Greer 1997), so faces that
    pass the camera need no clipping: pixel p = (x, y, 1) shows the triangle (a, b, c) where p·(b×c), p·(c×a) and
    p·(a×b) all have the sign of det(a, b, c), and 1/depth is their sum over that determinant.
    """
    height, width = inverse_depth.shape
    for y in range(height):
        for x in range(width):
            inverse_depth[y, x] = 0
    for v in range(len(vertices)):
        for k in range(3):
            corners[v, k] = P[k, 0] * vertices[v, 0] + P[k, 1] * vertices[v, 1] + P[k, 2] * vertices[v, 2] + P[k, 3]
        ahead = corners[v, 2] > _NEAR
        for k in range(2):  # the first and last column, then row, that a face at this corner can reach
            position = corners[v, k] / corners[v, 2]
            corners[v, 3 + 2 * k] = np.ceil(position - _OVERLAP) if ahead else 0.0
            corners[v, 4 + 2 * k] = np.floor(position + _OVERLAP) if ahead else 1e9
    for f in range(len(faces)):
        a, b, c = np.uint32(faces[f, 0]), np.uint32(faces[f, 1]), np.uint32(faces[f, 2])
        left = max(0.0, min(corners[a, 3], min(corners[b, 3], corners[c, 3])))
        right = min(width - 1.0, max(corners[a, 4], max(corners[b, 4], corners[c, 4])))
        top = max(0.0, min(corners[a, 5], min(corners[b, 5], corners[c, 5])))
        bottom = min(height - 1.0, max(corners[a, 6], max(corners[b, 6], corners[c, 6])))
        if not (left <= right) & (top <= bottom) & (max(corners[a, 2], max(corners[b, 2], corners[c, 2])) > _NEAR):
            continue
        e0, e1, e2 = _cross(corners, b, c), _cross(corners, c, a), _cross(corners, a, b)
        determinant = e0[0] * corners[a, 0] + e0[1] * corners[a, 1] + e0[2] * corners[a, 2]
        if abs(determinant) < 1e-12 * abs(corners[a, 2]) ** 3:  # edge on, or no area
            continue
        sign = math.copysign(1.0, determinant)
        inverse = 1 / determinant
        limits = _limit(e0, sign), _limit(e1, sign), _limit(e2, sign)
        per_x, per_y = (e0[0] + e1[0] + e2[0]) * inverse, (e0[1] + e1[1] + e2[1]) * inverse
        at_origin = (e0[2] + e1[2] + e2[2]) * inverse
        for y in range(int(top), int(bottom) + 1):
            first, last = _narrow(left, right, limits[0], y)
            first, last = _narrow(first, last, limits[1], y)
            first, last = _narrow(first, last, limits[2], y)
            x = np.ceil(first)
            row = np.uint32(y)
            while x <= last:
                value = per_x * x + per_y * y + at_origin
                column = np.uint32(x)
                if value > inverse_depth[row, column]:
                    inverse_depth[row, column], face_at[row, column] = value, f
                x += 1
