"""Which way a surface faces, from where it can be seen. Files often have faces wound the wrong way."""

import numpy as np

from novapose._jit import kernel
from novapose.geometry.arrays import Array
from novapose.geometry.camera import intrinsics
from novapose.geometry.mesh import Mesh
from novapose.geometry.render import render
from novapose.geometry.transforms import looking_along, sphere_directions, transform
from novapose.pose.solver import F, dot, to_camera, unrotate

_VIEWS = 20
_SIDE = 96  # pixels
_DISTANCE = 20.0  # diameters
_FOCAL = _DISTANCE * _SIDE / 1.3
_DEPTH_TOLERANCE = 0.015  # diameters
_LEAST_COSINE = 0.3  # a view that only grazes a surface says nothing of its side


def outward(shape: Mesh, samples: Array) -> tuple[Array, Array]:
    """For surfels on a centred shape of diameter 1: the sign that turns each outwards, and if it is one-sided."""
    votes = np.zeros((len(samples), 2), np.uint8)
    K = intrinsics(_FOCAL, _FOCAL, _SIDE / 2 - 0.5, _SIDE / 2 - 0.5)
    for T in transform(looking_along(sphere_directions(_VIEWS)), (0, 0, _DISTANCE)):
        _vote(samples, T[:3], render(shape, T, K, (_SIDE, _SIDE)).depth, votes)
    front, back = votes.T
    overall = 1 if front.sum() >= back.sum() else -1
    sign = np.where((front > 0) == (back > 0), overall, np.where(front > 0, 1, -1))
    return sign, (front == 0) | (back == 0)


@kernel
def _vote(samples: Array, pose: Array, depth: Array, votes: Array) -> None:
    """Count, for each sample, one view of its front or of its back if it is visible."""
    toward = unrotate(pose, F(0), F(0), F(-1))
    for i in range(len(samples)):
        x, y, z = to_camera(pose, samples[i, 0], samples[i, 1], samples[i, 2])
        u, v = min(max(_FOCAL * x / z + _SIDE / 2, 0), _SIDE - 1), min(max(_FOCAL * y / z + _SIDE / 2, 0), _SIDE - 1)
        cosine = dot((samples[i, 3], samples[i, 4], samples[i, 5]), toward)
        visible = (abs(depth[int(v), int(u)] - z) < _DEPTH_TOLERANCE) & (abs(cosine) > _LEAST_COSINE)
        votes[i, int(cosine < 0)] += visible
