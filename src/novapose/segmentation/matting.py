"""Moving a mask's edge to where the image is half object and half background, as in alpha matting.

Colour histograms give the blurred pixels along an edge to whichever side is rarer. One pixel all round makes an object
of 60 pixels 3% nearer, which matters when no depth gives its distance.
"""

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import Crop
from novapose.core.images import edge_distance
from novapose.segmentation.edges import pixel_size
from novapose.segmentation.thresholds import MATTING


def matted(crop: Crop, mask: Array) -> Array:
    """Where the two sides have too little contrast, or one is too thin to have a colour, the mask stays."""
    reach = MATTING.blur_reach * pixel_size(crop)
    outside = edge_distance(mask)
    rgb = crop.rgb.astype(F)
    window = (4 * round(reach) + 3,) * 2

    def colour_near(side: Array) -> tuple[Array, Array]:
        where = ((side > reach) & (side < 2 * reach)).astype(F)
        share = cv2.blur(where, window)
        return cv2.blur(rgb * where[..., None], window) / np.maximum(share, F(1e-6))[..., None], share > 1e-3

    inner, has_inner = colour_near(-outside)
    outer, has_outer = colour_near(outside)
    contrast = inner - outer
    square = np.einsum("ijk,ijk->ij", contrast, contrast)
    nearer_inner = np.einsum("ijk,ijk->ij", rgb - outer, contrast) > square / 2
    mixed = (np.abs(outside) < reach) & has_inner & has_outer & (square > MATTING.least_contrast**2)
    return np.where(mixed, nearer_inner, mask)
