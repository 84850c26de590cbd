"""Checks of a pose that need no truth: its silhouette against the mask, and its height over the table."""

from typing import Any

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.core.render import render
from novapose.core.transforms import apply
from novapose.reconstruction.observe import observe
from novapose.segmentation.evidence import gather_evidence


def consistency(mesh: Mesh, T_cam_obj: Array | None, frame: Frame, mask: Array) -> dict[str, Any]:
    """`iou` of the whole rendered silhouette and the mask; whether the masked object `rests` on a plane; and
    `table_gap_m`, the height of the model's lowest point over that plane. A check that cannot be made is None."""
    try:
        support = observe(gather_evidence(frame, mask)).support
    except InputError:
        support = None
    checks: dict[str, Any] = {"iou": None, "rests": support is not None, "table_gap_m": None}
    if T_cam_obj is not None:
        drawn = render(mesh, T_cam_obj, frame.K, frame.shape).mask
        checks["iou"] = np.count_nonzero(drawn & (mask > 0)) / np.count_nonzero(drawn | (mask > 0))
        if support is not None:
            checks["table_gap_m"] = float((apply(T_cam_obj, mesh.vertices) @ support[:3]).min() + support[3])
    return checks
