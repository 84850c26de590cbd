"""Fitting the coefficients of `novapose.registration.confidence.coefficients` to samples."""

import json

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import chi2
from sklearn.ensemble import HistGradientBoostingClassifier

from calibration.samples import Sample
from novapose.core.arrays import Array
from novapose.registration.confidence.coefficients import Coefficients, Trees
from novapose.registration.confidence.covariance import variance_inputs
from novapose.registration.confidence.features import INDEX, NAMES
from novapose.registration.confidence.result import pose_inputs, right_pose

# Each tree may only rise or only fall with these, which keeps it from learning the simulator's quirks.
_BETTER = {
    *(
        "depth_fit",
        "outline_fit",
        "colour_fit",
        "texture_fit",
        "upright",
        "known_surface_fit",
        "colour_edge",
        "depth_edge",
    ),
    *("outline_seen", "near", "far", "depth_share", "followed"),
}
_WORSE = {
    *("depth_miss", "uncovered", "stray", "hidden", "hue_shift", "free_space", "in_front", "gap_spread"),
    *("unexplained", "unseen", "outline_gap", "continues", "sunk", "lifted", "searched", "spread", "turned"),
}
# Whether the pose is the right one is learned from these alone. With more, the trees learn to know the objects.
_OF_POSE = (
    *("near", "far", "spread", "depth_fit", "known_surface_fit", "outline_fit", "outline_gap", "hidden", "depth_share"),
    *("guessed", "incomplete", "turned", "followed", "own_mask"),
)
_DEPTH, _TREES = 4, 160
_FREEDOM = 5.0  # of the Student's t that the errors are taken to follow
_COVERAGE = 0.95
_CLEAR_MARGIN = 0.15  # of score; the covariance is scaled to right poses that have no close competitor
_IMPOSTOR_WEIGHT = 0.3  # users offer another object or a wrong calibration far less often than the trials do


def _boosted(inputs: Array, names: tuple[str, ...], labels: Array, weights: Array | None = None) -> Trees:
    signs = [(name in _BETTER) - (name in _WORSE) for name in names]
    options = {"learning_rate": 0.08, "min_samples_leaf": 40, "l2_regularization": 3.0, "max_features": 0.3}
    booster = HistGradientBoostingClassifier(
        max_iter=_TREES, max_depth=_DEPTH, monotonic_cst=signs, early_stopping=False, random_state=0, **options
    ).fit(inputs, labels, weights)
    shape = (_TREES, 2**_DEPTH)
    trees = Trees(np.zeros(shape, int), np.zeros(shape), np.zeros(shape), np.array(booster._baseline_prediction.item()))
    for index, (predictor,) in enumerate(booster._predictors):
        sources = {1: predictor.nodes[0]}
        for at in range(1, 2**_DEPTH):  # under an early leaf, both children are that leaf
            node = sources[at]
            trees.inputs[index, at], trees.thresholds[index, at] = node["feature_idx"], node["num_threshold"]
            for child, side in enumerate(("left", "right"), 2 * at):
                sources[child] = node if node["is_leaf"] else predictor.nodes[node[side]]
        trees.leaves[index] = [sources[at]["value"] for at in range(2**_DEPTH, 2 ** (_DEPTH + 1))]
    assert abs(trees.log_odds(inputs[0]) - booster.decision_function(inputs[:1])[0]) < 1e-6
    return trees


def covariances(weights: Array, inputs: Array, parts: Array) -> Array:
    return np.einsum("np,npij->nij", np.exp(inputs @ weights.T), parts)


def squared_distances(errors: Array, covariance: Array) -> Array:
    return np.einsum("ni,ni->n", errors, np.linalg.solve(covariance, errors[..., None])[..., 0])


def _variances(inputs: Array, parts: Array, errors: Array, clear: Array) -> Array:
    """By maximum likelihood, then scaled so that a normal distribution's 95% region holds 95% of the `clear` errors."""
    start = np.zeros((parts.shape[1], inputs.shape[1]))
    start[:, 0] = np.log([5, 0.5, 0.003**2, 0.01**2])

    def cost(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(start.shape)
        covariance = covariances(weights, inputs, parts)
        inverse = np.linalg.inv(covariance)
        pulls = np.einsum("nij,nj->ni", inverse, errors)
        squares = np.einsum("ni,ni->n", pulls, errors)
        value = np.linalg.slogdet(covariance)[1] + (_FREEDOM + 6) * np.log1p(squares / _FREEDOM)
        slopes = inverse - ((_FREEDOM + 6) / (_FREEDOM + squares))[:, None, None] * pulls[:, :, None] * pulls[:, None]
        gradient = (np.einsum("nij,npij->np", slopes, parts) * np.exp(inputs @ weights.T)).T @ inputs / len(inputs)
        ridge = 0.003 * (weights - start)
        return value.mean() + (ridge * (weights - start)).sum() / 2, (gradient + ridge).ravel()

    weights = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 150}).x.reshape(
        start.shape
    )
    reach = np.quantile(squared_distances(errors, covariances(weights, inputs, parts))[clear], _COVERAGE)
    weights[:, 0] += np.log(reach / chi2.ppf(_COVERAGE, 6))
    return weights


def _pose_inputs(table: Sample, variances: Array) -> Array:
    covariance = covariances(variances, variance_inputs(table.features), table.parts)
    return np.array([pose_inputs(*row) for row in zip(table.features, table.margins, covariance, strict=True)])


def _chances(trees: Trees, inputs: Array) -> Array:
    return expit([trees.log_odds(row) for row in inputs])


def probabilities(coefficients: Coefficients, table: Sample) -> Array:
    """`PoseResult.probability` of each row."""
    right = [right_pose(coefficients.pose, row) for row in _pose_inputs(table, coefficients.variances)]
    return np.minimum(_chances(coefficients.fit, table.features) * right, table.ceiling)


def fit(table: Sample) -> Coefficients:
    """From a sample whose fields are columns."""
    taught = ~np.isnan(table.fits)
    masked = ~table.features[:, [INDEX["followed"], INDEX["searched"]]].any(axis=1)
    weights = np.where(masked & (table.fits == 0) & ~np.char.startswith(table.kind, "mirrored"), _IMPOSTOR_WEIGHT, 1)
    fits = _boosted(table.features[taught], NAMES, table.fits[taught], weights[taught])
    chances = _chances(fits, table.features)
    near = ~np.isnan(table.error[:, 0]) & (chances > 0.5)
    clear = (table.right & (table.margins[:, 0] > _CLEAR_MARGIN))[near]
    variances = _variances(variance_inputs(table.features[near]), table.parts[near], table.error[near], clear)
    rows = table.present & (table.ceiling == 1)  # a tracker in doubt relies on an earlier frame's search
    names = (*NAMES, "near", "far", "spread")
    inputs = _pose_inputs(table, variances) * np.isin(names, _OF_POSE)
    return Coefficients(fits, _boosted(inputs[rows], names, table.right[rows], chances[rows]), variances)


def as_json(coefficients: Coefficients) -> str:
    def rounded(array: Array) -> list:
        return (
            np.vectorize(lambda value: float(f"{value:.4g}"))(array).tolist()
            if array.dtype.kind == "f"
            else array.tolist()
        )

    stored = {
        name: {part: rounded(array) for part, array in getattr(coefficients, name)._asdict().items()}
        for name in ("fit", "pose")
    }
    return (
        json.dumps({"features": NAMES, **stored, "variances": rounded(coefficients.variances)}, separators=(",", ":"))
        + "\n"
    )
