"""The coefficients that `python -m calibration` fits, and the form that they have."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array

FILE = Path(__file__).with_name("coefficients.json")


class Trees(NamedTuple):
    """Gradient-boosted trees (Friedman 2001), complete and of one depth. Node n has the children 2n and 2n + 1."""

    inputs: Array  # trees×leaves: which input each node tests; node 0 is unused
    thresholds: Array  # the same; an input above it goes to the second child
    leaves: Array  # the same: log odds
    bias: Array

    def log_odds(self, values: Array) -> float:
        trees, leaves = self.leaves.shape
        above = (values[self.inputs] > self.thresholds).ravel()
        starts = np.arange(trees) * leaves
        nodes = np.ones(trees, np.intp)
        for _ in range(leaves.bit_length() - 1):
            nodes = 2 * nodes + above[starts + nodes]
        return float(self.bias + self.leaves.take(starts + nodes - leaves).sum())


class Coefficients(NamedTuple):
    fit: Trees  # the log odds that a pose shows the object at all
    pose: Trees  # the log odds that it is then the right pose
    variances: Array  # for each part of the covariance, the weights that give the log of its factor


@cache
def coefficients() -> Coefficients:
    stored = json.loads(FILE.read_bytes())
    fit, pose = (Trees(*(np.array(stored[name][part]) for part in Trees._fields)) for name in ("fit", "pose"))
    return Coefficients(fit, pose, np.array(stored["variances"]))
