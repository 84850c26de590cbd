"""Verifying a proposal: registering the model in its region, and telling one instance from another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.detection.thresholds import FINDING
from novapose.model.prepared import PreparedModel
from novapose.registration.competitors import best_of_all
from novapose.registration.confidence.features import Origin
from novapose.registration.confidence.result import PoseResult
from novapose.segmentation.evidence import UnusableMask, gather_evidence


def fit_in_region(model: PreparedModel, small: Frame, region: Array, least_depth: float = 0.0) -> PoseResult | None:
    """The best pose in a region of a downsampled frame. `least_depth` is a share of the region's pixels."""
    try:
        evidence = replace(gather_evidence(small, region, model.diameter), resegmented=True)
    except UnusableMask:
        return None
    return best_of_all(model, evidence, Origin.SEARCHED) if evidence.depth_share >= least_depth else None


def is_among(model: PreparedModel, T_cam_obj: Array, others: Sequence[Array]) -> bool:
    """Whether a pose puts the object where one of the others is."""
    gaps = (np.linalg.norm(model.centre_at(T_cam_obj) - model.centre_at(other)) for other in others)
    return any(gap < FINDING.same_instance * model.diameter for gap in gaps)
