"""The one rigid solver: damped Gauss-Newton on rows that every kind of residual fills in with `put_row`.

A pose is a 3×4 array [R | t]. A step (ω, v) rotates and moves the object in its own frame. Robust weights are
recomputed before each step, which makes it iteratively reweighted least squares.
"""

import math
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F, Vector
from novapose.core.jit import helper
from novapose.core.thresholds import STEP_PRIOR


class Solver(NamedTuple):
    """Scratch space of one thread."""

    rows: Array  # 7×N float32: six derivatives and the residual, each times the root of its weight
    normal_equations: Array  # 6×7: the upper triangle of JᵀJ, then Jᵀr
    factor: Array  # 6×7: after `solve`, the last column is the solution


def new_solver(rows: int) -> Solver:
    return Solver(np.empty((7, rows), F), np.zeros((6, 7)), np.zeros((6, 7)))


@helper
def to_camera(pose: Array, x: float, y: float, z: float) -> Vector:
    return (
        F(pose[0, 0]) * x + F(pose[0, 1]) * y + F(pose[0, 2]) * z + F(pose[0, 3]),
        F(pose[1, 0]) * x + F(pose[1, 1]) * y + F(pose[1, 2]) * z + F(pose[1, 3]),
        F(pose[2, 0]) * x + F(pose[2, 1]) * y + F(pose[2, 2]) * z + F(pose[2, 3]),
    )


@helper
def unrotate(pose: Array, x: float, y: float, z: float) -> Vector:
    """A direction of the camera frame, in the object frame."""
    return (
        F(pose[0, 0]) * x + F(pose[1, 0]) * y + F(pose[2, 0]) * z,
        F(pose[0, 1]) * x + F(pose[1, 1]) * y + F(pose[2, 1]) * z,
        F(pose[0, 2]) * x + F(pose[1, 2]) * y + F(pose[2, 2]) * z,
    )


@helper
def camera_position(pose: Array) -> Vector:
    """The camera's centre in the object frame."""
    return unrotate(pose, F(-pose[0, 3]), F(-pose[1, 3]), F(-pose[2, 3]))


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def robust_weight(square: float, width: float) -> float:
    """1/(1 + r²/width²): the root of the Geman-McClure weight of a residual r. Scores use it as a soft inlier test."""
    return width * width / (width * width + square)


@helper
def put_row(rows: Array, index: int, p: Vector, g: Vector, residual: float, sqrt_weight: float) -> None:
    """Ask that the object's point p move by `residual` along g: g·(ω×p + v) = residual."""
    gx, gy, gz = g[0] * sqrt_weight, g[1] * sqrt_weight, g[2] * sqrt_weight
    rows[0, index] = p[1] * gz - p[2] * gy
    rows[1, index] = p[2] * gx - p[0] * gz
    rows[2, index] = p[0] * gy - p[1] * gx
    rows[3, index], rows[4, index], rows[5, index] = gx, gy, gz
    rows[6, index] = residual * sqrt_weight


@helper
def accumulate(rows: Array, count: int, normal_equations: Array) -> None:
    """Sum the normal equations. Each loop keeps its sums in vector registers, of which there are 16."""
    aa = ab = ac = ad = ae = af = ar = bb = bc = bd = be = bf = br = F(0)
    for i in range(count):
        a, b, c, d, e, f, r = rows[0, i], rows[1, i], rows[2, i], rows[3, i], rows[4, i], rows[5, i], rows[6, i]
        aa, ab, ac, ad, ae, af, ar = aa + a * a, ab + a * b, ac + a * c, ad + a * d, ae + a * e, af + a * f, ar + a * r
        bb, bc, bd, be, bf, br = bb + b * b, bc + b * c, bd + b * d, be + b * e, bf + b * f, br + b * r
    cc = cd = ce = cf = cr = dd = de = df = dr = ee = ef = er = ff = fr = F(0)
    for i in range(count):
        c, d, e, f, r = rows[2, i], rows[3, i], rows[4, i], rows[5, i], rows[6, i]
        cc, cd, ce, cf, cr = cc + c * c, cd + c * d, ce + c * e, cf + c * f, cr + c * r
        dd, de, df, dr = dd + d * d, de + d * e, df + d * f, dr + d * r
        ee, ef, er, ff, fr = ee + e * e, ef + e * f, er + e * r, ff + f * f, fr + f * r
    n = normal_equations
    n[0, 0], n[0, 1], n[0, 2], n[0, 3], n[0, 4], n[0, 5], n[0, 6] = aa, ab, ac, ad, ae, af, ar
    n[1, 1], n[1, 2], n[1, 3], n[1, 4], n[1, 5], n[1, 6] = bb, bc, bd, be, bf, br
    n[2, 2], n[2, 3], n[2, 4], n[2, 5], n[2, 6] = cc, cd, ce, cf, cr
    n[3, 3], n[3, 4], n[3, 5], n[3, 6] = dd, de, df, dr
    n[4, 4], n[4, 5], n[4, 6], n[5, 5], n[5, 6] = ee, ef, er, ff, fr


@helper
def solve(normal_equations: Array, factor: Array, damp_first: float, damp_last: float) -> None:
    """Solve (JᵀJ + damping)·x = Jᵀr by elimination. The first and the last three unknowns have their own damping."""
    for i in range(6):
        for j in range(7):
            factor[i, j] = normal_equations[i, j]
        factor[i, i] = factor[i, i] * 1.00001 + (damp_first if i < 3 else damp_last)  # above float32's rounding
    for k in range(6):
        inverse = factor[k, k] = 1 / factor[k, k]
        for i in range(k + 1, 6):
            ratio = factor[k, i] * inverse
            for j in range(i, 7):
                factor[i, j] -= ratio * factor[k, j]
    for i in range(5, -1, -1):
        total = factor[i, 6]
        for j in range(i + 1, 6):
            total -= factor[i, j] * factor[j, 6]
        factor[i, 6] = total * factor[i, i]


@helper
def take_step(solver: Solver, count: int, pose: Array) -> float:
    """Move the pose by one Gauss-Newton step on the first `count` rows. Returns about how far its points moved."""
    accumulate(solver.rows, count, solver.normal_equations)
    solve(solver.normal_equations, solver.factor, STEP_PRIOR.rotation**-2, STEP_PRIOR.translation**-2)
    step = solver.factor
    # Cayley's formula with h = ω/2: R' = R·(I + 2/(1 + |h|²)·([h] + [h]²)), applied to each row of R.
    x, y, z = step[0, 6] / 2, step[1, 6] / 2, step[2, 6] / 2
    square = x * x + y * y + z * z
    gain = 2 / (1 + square)
    for k in range(3):
        a, b, c = pose[k, 0], pose[k, 1], pose[k, 2]
        pose[k, 3] += a * step[3, 6] + b * step[4, 6] + c * step[5, 6]
        d, e, f = b * z - c * y, c * x - a * z, a * y - b * x
        pose[k, 0] = a + gain * (d + e * z - f * y)
        pose[k, 1] = b + gain * (e + f * x - d * z)
        pose[k, 2] = c + gain * (f + d * y - e * x)
    return math.sqrt(square + step[3, 6] ** 2 + step[4, 6] ** 2 + step[5, 6] ** 2)
