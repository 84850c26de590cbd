"""Which way a surface faces, from where it can be seen. Files often have faces wound the wrong way."""

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.camera import intrinsics
from novapose.core.jit import kernel
from novapose.core.mesh import Mesh
from novapose.core.render import render
from novapose.core.solver import dot, to_camera, unrotate
from novapose.core.transforms import looking_along, sphere_directions, transform
from novapose.model.thresholds import ORIENTATION

_FOCAL = ORIENTATION.distance * ORIENTATION.side / ORIENTATION.width


def outward(shape: Mesh, samples: Array) -> tuple[Array, Array]:
    """For surfels on a centred shape of diameter 1: the sign that turns each outwards, and if it is one-sided."""
    votes = np.zeros((len(samples), 2), np.uint8)
    K = intrinsics(_FOCAL, _FOCAL, ORIENTATION.side / 2 - 0.5, ORIENTATION.side / 2 - 0.5)
    for T in transform(looking_along(sphere_directions(ORIENTATION.views)), (0, 0, ORIENTATION.distance)):
        _vote(samples, T[:3], render(shape, T, K, (ORIENTATION.side, ORIENTATION.side)).depth, votes)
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
        u = min(max(_FOCAL * x / z + ORIENTATION.side / 2, 0), ORIENTATION.side - 1)
        v = min(max(_FOCAL * y / z + ORIENTATION.side / 2, 0), ORIENTATION.side - 1)
        cosine = dot((samples[i, 3], samples[i, 4], samples[i, 5]), toward)
        visible = (abs(depth[int(v), int(u)] - z) < ORIENTATION.visible) & (abs(cosine) > ORIENTATION.grazing)
        votes[i, int(cosine < 0)] += visible
