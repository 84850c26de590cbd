"""How reliable a set of coefficients is on samples."""

import numpy as np
from scipy.stats import chi2

from benchmarks.common import Rows, share
from calibration.fit import covariances, probabilities, squared_distances
from calibration.samples import Sample
from novapose.registration.confidence.coefficients import Coefficients
from novapose.registration.confidence.covariance import variance_inputs
from novapose.registration.confidence.result import ok_probability

_BINS = (0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.92, 0.98, 1.001)


def _given(table: Sample) -> Sample:
    return Sample(*(column[table.final] for column in table))


def by_probability(coefficients: Coefficients, table: Sample) -> Rows:
    """The reliability table: how often poses are right, against the probability that they were given."""
    table = _given(table)
    chances = probabilities(coefficients, table)
    bins = np.digitize(chances, _BINS) - 1
    for index in np.unique(bins):
        yield {
            "probability": f"{_BINS[index]:.2f} to {_BINS[index + 1]:.2f}",
            "mean": f"{chances[bins == index].mean():.1%}",
            "right": share(table.right[bins == index]),
        }


def by_kind(coefficients: Coefficients, table: Sample) -> Rows:
    """A row for each word in the samples' kinds: each sort of model, of spoiling and of work."""
    table = _given(table)
    ok, words = (
        probabilities(coefficients, table) >= ok_probability(table.features),
        [kind.split(", ") for kind in table.kind],
    )
    known, covered = ~np.isnan(table.error[:, 0]) & table.right, np.zeros(len(ok), bool)
    covariance = covariances(coefficients.variances, variance_inputs(table.features[known]), table.parts[known])
    covered[known] = squared_distances(table.error[known], covariance) < chi2.ppf(0.95, 6)
    for word in ["all", *sorted({word for own in words for word in own})]:
        rows = np.array([word in ("all", *own) for own in words])
        yield {
            "kind": word,
            "ok and wrong": share((ok & ~table.right)[rows]),
            "right when ok": share(table.right[rows & ok]),
            "ok when right": share(ok[rows & table.right]),
            "in the 95% region": share(covered[rows & known]),
        }
