"""The one-off work for a model, done ahead so that the first frame is as fast as the rest."""

import numpy as np

from novapose.core.camera import intrinsics
from novapose.core.crop import CROP
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.render import render
from novapose.core.transforms import rotation, transform
from novapose.model.prepared import HasPrepared
from novapose.registration.register import register


def warm_up(model: HasPrepared) -> None:
    """Prepare the model, load the kernels and lay out the search, by registering a picture of the model."""
    if model.prepared.memo:
        return
    prepared = model.prepared
    K = intrinsics(3 * CROP, 3 * CROP, CROP / 2, CROP / 2)
    shape = Mesh(prepared.decimated.vertices, prepared.decimated.faces)
    drawn = render(shape, transform(rotation((1.0, 0.5, 0.2)), (0, 0, 4)), K, (CROP, CROP))
    register(
        prepared, Frame(np.zeros((CROP, CROP, 3), np.uint8), drawn.depth * min(prepared.diameter, 20), K), drawn.mask
    )
