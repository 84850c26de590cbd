"""The one confidence function, for registration, tracking and detection. docs/confidence.md has the method."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from novapose.geometry.arrays import Array
from novapose.pose.covariance import covariance_parts, error_covariance, spread
from novapose.pose.evidence import Evidence
from novapose.pose.features import INDEX, Origin, features, is_off_size, rests
from novapose.pose.fitted import Trees, fitted
from novapose.pose.prepared import Prepared
from novapose.pose.score import logistic
from novapose.pose.tournament import Ranking
from novapose.pose.tuning import ENOUGH_DEPTH

# The probability that a confidence of 0.5 stands for. Where depth meets a whole mesh or continuous motion, most poses
# above the first are far above it. Other work has many close to its limit, which must therefore be higher.
_OK_MEASURED, _OK_INFERRED = 0.85, 0.92
# Depth that contradicts a silhouette may show a wrong calibration, which no fit to that frame can rule out.
_OK_CONTRADICTED = 0.999
_OK_ROTATION = 0.8  # a generated mesh has a lower chance than a scan, even in the right pose
_SCORE_NOISE = 0.02  # by about so much the scores of two equally good poses differ
MOST_MARGIN = 0.6  # of score; a hypothesis that is further behind is no competitor


class Margins(NamedTuple):
    """By how much a pose's score leads that of the best competing hypothesis."""

    near: float = MOST_MARGIN  # of any that would be a wrong pose
    far: float = MOST_MARGIN  # of those that are turned or moved quite otherwise


def ok_probability(features: Array) -> Array:
    """Leading axes broadcast."""
    whole, followed = features[..., INDEX["incomplete"]] == 0, features[..., INDEX["followed"]] == 1
    has_depth = features[..., INDEX["depth_share"]] >= ENOUGH_DEPTH
    adrift = (features[..., INDEX["depth_aside"]] == 1) & ~rests(features)
    contradicted = adrift | (has_depth & whole & ~followed & is_off_size(features))
    return np.select([contradicted, has_depth & (whole | followed)], [_OK_CONTRADICTED, _OK_MEASURED], _OK_INFERRED)


def _rescaled(probability: float, limit: float) -> float:
    right, wrong = probability * (1 - limit), (1 - probability) * limit
    return right / (right + wrong)


def pose_inputs(features: Array, margins: Margins, covariance: Array) -> Array:
    return np.concatenate([features, margins, [spread(covariance)]])


def right_pose(trees: Trees, inputs: Array) -> float:
    """From `pose_inputs`. However well a pose fits, it is no likelier than a competitor that fits as well."""
    near_margin = inputs[len(INDEX)]
    return logistic(min(trees.log_odds(inputs), near_margin / _SCORE_NOISE))


@dataclass(frozen=True, eq=False)
class Sighting:
    """The best pose of a ranking, with what it rests on and how far to trust it."""

    model: Prepared  # in the colours that were compared
    evidence: Evidence
    ranking: Ranking
    origin: Origin
    margins: Margins = Margins()  # noqa: RUF009 (immutable)
    ceiling: float = 1.0  # of the probability, from what earlier frames left open

    @property
    def pose(self) -> Array:
        """3×4, as the engine holds it."""
        return self.ranking.poses[0]

    @cached_property
    def T_cam_obj(self) -> Array:
        return self.evidence.crop.T_cam_obj(self.pose, self.model)

    @property
    def score(self) -> float:
        return float(self.ranking.scores[0])

    @cached_property
    def features(self) -> Array:
        return features(self.model, self.evidence, self.ranking, self.origin)

    def __getitem__(self, feature: str) -> float:
        return float(self.features[INDEX[feature]])

    @cached_property
    def chance(self) -> float:
        """That this is the object, in a pose that looks like this one."""
        return logistic(fitted().fit.log_odds(self.features))

    @cached_property
    def covariance_parts(self) -> Array:
        return covariance_parts(self.model, self.pose, self.ranking.information[0], self.features)

    @cached_property
    def covariance(self) -> Array:
        return error_covariance(self.covariance_parts, self.features)

    @cached_property
    def probability(self) -> float:
        """That the pose is within a tenth of the diameter of the true one, up to the model's symmetry."""
        right = right_pose(fitted().pose, pose_inputs(self.features, self.margins, self.covariance))
        return min(self.chance * right, self.ceiling)

    @property
    def confidence(self) -> float:
        """The probability, with its odds divided by those of `ok_probability`."""
        return _rescaled(self.probability, float(ok_probability(self.features)))

    @property
    def rotation_confidence(self) -> float:
        """For work that needs only the rotation, to some tens of degrees, and not the distance."""
        return _rescaled(self.chance * logistic(self.margins.far / _SCORE_NOISE), _OK_ROTATION)

    def against(self, margins: Margins) -> "Sighting":
        """The same pose with these competitors."""
        return self._with(margins=margins)

    def at_most(self, probability: float) -> "Sighting":
        return self._with(ceiling=probability)

    def _with(self, **changes: Any) -> "Sighting":
        """Keeps what was worked out of the fit, which is costly."""
        other = replace(self, **changes)
        vars(other).update({name: value for name, value in vars(self).items() if name not in (*changes, "probability")})
        return other
