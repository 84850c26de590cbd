"""The one confidence function, for registration, tracking and detection. docs/confidence.md has the method."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from novapose.core.arrays import Array
from novapose.core.quantities import logistic
from novapose.core.thresholds import SENSOR
from novapose.model.prepared import PreparedModel
from novapose.registration.confidence.coefficients import Trees, coefficients
from novapose.registration.confidence.covariance import covariance_parts, error_covariance, spread
from novapose.registration.confidence.features import INDEX, Origin, features, is_off_size, rests
from novapose.registration.confidence.thresholds import OK_LIMITS, STATUSES
from novapose.registration.refine import Ranking
from novapose.registration.thresholds import COMPETITORS
from novapose.segmentation.evidence import Evidence


class Margins(NamedTuple):
    """By how much a pose's score exceeds that of the best competing hypothesis."""

    near: float = COMPETITORS.most_margin  # of any that would be a wrong pose
    far: float = COMPETITORS.most_margin  # of those that are quite another pose


def ok_probability(features: Array) -> Array:
    """Leading axes broadcast."""
    whole, followed = features[..., INDEX["incomplete"]] == 0, features[..., INDEX["followed"]] == 1
    has_depth = features[..., INDEX["depth_share"]] >= SENSOR.enough_depth
    adrift = (features[..., INDEX["depth_aside"]] == 1) & ~rests(features)
    contradicted = adrift | (has_depth & whole & ~followed & is_off_size(features))
    return np.select(
        [contradicted, has_depth & (whole | followed)], [OK_LIMITS.contradicted, OK_LIMITS.measured], OK_LIMITS.inferred
    )


def _rescaled(probability: float, limit: float) -> float:
    right, wrong = probability * (1 - limit), (1 - probability) * limit
    return right / (right + wrong)


def pose_inputs(features: Array, margins: Margins, covariance: Array) -> Array:
    return np.concatenate([features, margins, [spread(covariance)]])


def right_pose(trees: Trees, inputs: Array) -> float:
    """From `pose_inputs`. However well a pose fits, it is no likelier than a competitor that fits as well."""
    near_margin = inputs[len(INDEX)]
    return logistic(min(trees.log_odds(inputs), near_margin / OK_LIMITS.score_noise))


@dataclass(frozen=True, eq=False)
class PoseResult:
    """The best pose of a ranking, with what it rests on and how far to trust it."""

    model: PreparedModel  # in the colours that were compared
    evidence: Evidence
    ranking: Ranking
    origin: Origin
    margins: Margins = Margins()  # noqa: RUF009 (immutable)
    ceiling: float = 1.0  # of the probability, from what earlier frames left open

    @property
    def pose(self) -> Array:
        """3×4, from the model's unit frame to the crop's camera."""
        return self.ranking.poses[0]

    @cached_property
    def T_cam_obj(self) -> Array:
        return self.model.T_cam_obj(self.evidence.crop, self.pose)

    @property
    def score(self) -> float:
        return float(self.ranking.scores[0])

    @cached_property
    def features(self) -> Array:
        return features(self.model, self.evidence, self.ranking, self.origin)

    def __getitem__(self, feature: str) -> float:
        """One of `features.NAMES`."""
        return float(self.features[INDEX[feature]])

    @cached_property
    def fit_probability(self) -> float:
        """That this is the object, in a pose that looks like this one."""
        return logistic(coefficients().fit.log_odds(self.features))

    @cached_property
    def covariance_parts(self) -> Array:
        return covariance_parts(self.model, self.pose, self.ranking.information[0], self.features)

    @cached_property
    def covariance(self) -> Array:
        return error_covariance(self.covariance_parts, self.features)

    @cached_property
    def probability(self) -> float:
        """That the pose is within a tenth of the diameter of the true one, up to the model's symmetry."""
        right = right_pose(coefficients().pose, pose_inputs(self.features, self.margins, self.covariance))
        return min(self.fit_probability * right, self.ceiling)

    @property
    def confidence(self) -> float:
        """The probability, with its odds divided by those of `ok_probability`."""
        return _rescaled(self.probability, float(ok_probability(self.features)))

    @property
    def is_ok(self) -> bool:
        return self.confidence >= STATUSES.ok

    @property
    def rotation_confidence(self) -> float:
        """For work that needs only the rotation, to some tens of degrees, and not the distance."""
        return _rescaled(self.fit_probability * logistic(self.margins.far / OK_LIMITS.score_noise), OK_LIMITS.rotation)

    def against(self, margins: Margins) -> "PoseResult":
        """The same pose with these competitors."""
        return self._with(margins=margins)

    def at_most(self, probability: float) -> "PoseResult":
        """The same pose with this ceiling on its probability."""
        return self._with(ceiling=probability)

    def _with(self, **changes: Any) -> "PoseResult":
        """Keeps what was worked out of the fit, which is costly."""
        other = replace(self, **changes)
        vars(other).update({name: value for name, value in vars(self).items() if name not in (*changes, "probability")})
        return other
