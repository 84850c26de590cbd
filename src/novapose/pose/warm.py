"""The one-off work for a model, done ahead so that the first frame is as fast as the rest."""

import numpy as np

from novapose.geometry.camera import intrinsics
from novapose.geometry.frame import Frame
from novapose.geometry.mesh import Mesh
from novapose.geometry.render import render
from novapose.geometry.transforms import rotation, transform
from novapose.pose.prepared import HasPrepared
from novapose.pose.register import register
from novapose.pose.tuning import CROP


def warm_up(model: HasPrepared) -> None:
    """Prepare the model, load the kernels and lay out the search, by registering a picture of the model."""
    if model.prepared.memo:
        return
    prepared, K = model.prepared, intrinsics(3 * CROP, 3 * CROP, CROP / 2, CROP / 2)
    hull = Mesh(prepared.hull.vertices, prepared.hull.faces)
    drawn = render(hull, transform(rotation((1.0, 0.5, 0.2)), (0, 0, 4)), K, (CROP, CROP))
    register(
        prepared, Frame(np.zeros((CROP, CROP, 3), np.uint8), drawn.depth * min(prepared.diameter, 20), K), drawn.mask
    )
