"""Whether an outline lies on edges of the frame. No mask is asked, so none can vouch for itself."""

from typing import NamedTuple

import cv2
import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.crop import CROP, Crop
from novapose.core.images import gradients
from novapose.segmentation.thresholds import EDGES


class Outline(NamedTuple):
    """Points on the edge of a silhouette in a crop, away from the borders of the crop and of the frame."""

    rows: Array
    columns: Array
    normals: Array  # 2×N: outwards, along u and v

    def across(self, image: Array, offsets: Array, interpolation: int) -> Array:
        """An image's values at these offsets along each normal, in pixels: a row for each offset."""
        u = self.columns.astype(F) + offsets[:, None] * self.normals[0]
        v = self.rows.astype(F) + offsets[:, None] * self.normals[1]
        return cv2.remap(image, u, v, interpolation, borderMode=cv2.BORDER_REPLICATE)


def outline_of(crop: Crop, silhouette: Array) -> Outline | None:
    """None if the frame shows no edge of this boolean image."""
    image = silhouette.view(np.uint8)
    in_frame = cv2.erode((crop.sensed >= 0).view(np.uint8), None)
    places = np.flatnonzero(((image - cv2.erode(image, None)) & in_frame).view(bool))
    if len(places) == 0:
        return None
    places = places[:: -(-len(places) // EDGES.samples)]
    normals = -np.array([slope.take(places) for slope in gradients(image, 5)])
    return Outline(*np.divmod(places, CROP), normals / (np.hypot(*normals) + F(1e-6)))


def pixel_size(crop: Crop) -> float:
    """Of the frame's pixels or the crop's, whichever are larger, in pixels of the crop."""
    return min(max(crop.zoom, 1.0), EDGES.largest_pixel)


def colour_edge(crop: Crop, outline: Outline) -> float:
    """The mean share of the change of colour across the outline that happens at it: a third or less by chance."""
    profile = outline.across(
        crop.rgb, np.array(EDGES.profile, F) * F(pixel_size(crop)) + F(0.5), cv2.INTER_LINEAR
    ).astype(F)
    changes = profile[1:] - profile[:-1]
    changes = np.sqrt(np.einsum("ijk,ijk->ij", changes, changes))
    return float(np.mean(changes[1] / (changes.sum(axis=0) + F(3 * EDGES.faint))))


def depth_beyond(crop: Crop, outline: Outline) -> Array:
    """The sensed depth just outside each point, past the blur of an edge. 0 or less where there is none."""
    return outline.across(crop.sensed, np.array([EDGES.beyond * pixel_size(crop)], F), cv2.INTER_NEAREST)[0]
