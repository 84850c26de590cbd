"""Whether moved points agree with a keyframe.

Its support is the share of them that land on its surface, and its conflict the share in space that it saw to be empty.
"""

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import CENTRE, CROP
from novapose.core.jit import kernel
from novapose.core.solver import dot, robust_weight, to_camera
from novapose.core.threads import share
from novapose.model.keyframes import DEPTH_TRUST, FACING, FRONT, POSSIBLE, SILHOUETTE, Keyframe
from novapose.reconstruction.thresholds import REGULARITIES

_POSES_PER_THREAD = 200


def support_and_conflict(
    keyframe: Keyframe, transforms: Array, points: Array, normals: Array, tolerance: float
) -> Array:
    """…×2, for oriented points under each of …×4×4 transforms of the object frame."""
    poses = np.ascontiguousarray((keyframe.T_key_obj @ transforms).reshape(-1, 4, 4)[:, :3])
    oriented = np.hstack([points, normals]).astype(F)
    result = np.empty((len(poses), 2))
    arguments = keyframe.maps, F(keyframe.focal), poses, oriented, F(tolerance), result
    share(lambda first, step: _support_and_conflict(*arguments, first, step), len(poses), least=_POSES_PER_THREAD)
    return result.reshape(*transforms.shape[:-2], 2)


@kernel
def _support_and_conflict(
    maps: Array, focal: float, poses: Array, points: Array, tolerance: float, result: Array, first: int, step: int
) -> None:
    for index in range(first, len(poses), step):
        pose = poses[index]
        support = conflict = F(0)
        for i in range(len(points)):
            x, y, z = to_camera(pose, points[i, 0], points[i, 1], points[i, 2])
            z = max(z, F(1e-6))
            column = np.int32(min(max(focal * x / z + F(CENTRE + 0.5), F(0)), F(CROP - 1)))
            row = np.int32(min(max(focal * y / z + F(CENTRE + 0.5), F(0)), F(CROP - 1)))
            at = maps[np.uint32(row), np.uint32(column)]
            ahead = (at[FRONT] - z) * max(at[FACING], F(REGULARITIES.least_facing)) if at[SILHOUETTE] < 0 else F(-1e3)
            free = max(max(at[POSSIBLE] * z / focal, ahead * at[DEPTH_TRUST] * at[DEPTH_TRUST]), F(0))
            conflict += F(1) - robust_weight(free * free * free * free, F(2) * tolerance * tolerance)
            facing = -dot((points[i, 3], points[i, 4], points[i, 5]), (F(pose[2, 0]), F(pose[2, 1]), F(pose[2, 2])))
            support += (
                robust_weight(ahead * ahead, tolerance)
                * min(max(facing * F(1 / REGULARITIES.grazing), F(0)), F(1))
                * at[DEPTH_TRUST]
            )
        result[index, 0] = support / len(points)
        result[index, 1] = conflict / len(points)
