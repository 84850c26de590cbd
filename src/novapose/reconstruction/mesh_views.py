"""A mesh as keyframes, so that it can be fused with what a camera measures."""

import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import intrinsics
from novapose.core.crop import CENTRE, CROP
from novapose.core.images import filled
from novapose.core.mesh import Mesh
from novapose.core.render import Rendering, render
from novapose.core.transforms import looking_along, sphere_directions, transform
from novapose.model.keyframes import Keyframe, layered
from novapose.reconstruction.thresholds import MESH_VIEWS

_HALF_TURN = np.diag([-1.0, 1, -1])


def views_of(mesh: Mesh, trust: float) -> list[Keyframe]:
    """From all around it. `trust` is for surface whose `seen` is not recorded."""
    centre = mesh.bounds.mean(axis=0)
    distance = MESH_VIEWS.distance * mesh.diameter
    radius = np.linalg.norm(mesh.vertices[mesh.faces[:, 0]] - centre, axis=1).max()
    focal = MESH_VIEWS.fill / 2 * CROP * distance / max(radius, mesh.diameter / 2)

    def rendered(R: Array) -> Rendering:
        T_key_obj = transform(R, (0, 0, distance) - R @ centre)
        return render(mesh, T_key_obj, intrinsics(focal, focal, CENTRE, CENTRE), (CROP, CROP))

    keyframes = []
    for R in looking_along(sphere_directions(MESH_VIEWS.views)):
        drawn = rendered(R)
        if drawn.mask.any():
            front = filled(drawn.depth, drawn.mask)
            from_behind = rendered(_HALF_TURN @ R).depth[:, ::-1]
            back = np.maximum(2 * distance - filled(from_behind, from_behind > 0), front)
            back += MESH_VIEWS.extra_thickness * mesh.diameter
            seen = np.full((CROP, CROP), trust) if mesh.seen is None else filled(drawn.attribute(mesh.seen), drawn.mask)
            rgb = np.dstack([filled(channel, drawn.mask) for channel in drawn.rgb.transpose(2, 0, 1)]).astype(np.uint8)
            maps = layered(front, back, drawn.mask, drawn.mask, seen, focal)
            keyframes.append(Keyframe(drawn.T_cam_obj, focal, maps, rgb))
    return keyframes
