"""What a view says of a mesh's size and shape. Each question is answered once, when it is first asked."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from novapose.core.errors import InputError
from novapose.core.frame import Frame
from novapose.core.thresholds import SENSOR
from novapose.core.units import METRES_PER_UNIT, nearest_unit
from novapose.detection.find import is_findable, likeliest
from novapose.model.cues import absent_from
from novapose.model.prepared import PreparedModel
from novapose.model.recolour import setting_aside
from novapose.reconstruction.fitting.repair import Repair, best_warp, unbent
from novapose.reconstruction.fitting.scale import Sized, best_scale
from novapose.reconstruction.fitting.thresholds import REPAIRING, SIZES
from novapose.reconstruction.observe import Observation, measured_view
from novapose.registration.attempts import best_attempt
from novapose.registration.confidence.features import rests
from novapose.registration.confidence.result import PoseResult
from novapose.registration.score import fits_closely
from novapose.segmentation.evidence import Evidence, UnusableMask, gather_evidence

MoreViews = Iterable[tuple[Frame, ArrayLike | None]]

USUAL_UNITS = ("m", "mm")  # no generator scales its meshes like these, so a size that is near one is meant


@dataclass(frozen=True, eq=False)
class Sizing:
    """A mesh, prepared in its own units, and one masked view of the object."""

    model: PreparedModel
    frame: Frame
    mask: ArrayLike
    _registered: dict[float, PoseResult] = field(default_factory=dict, init=False)

    def at(self, scale: float) -> PoseResult:
        """The mesh registered at so many metres per unit, as `register` would."""
        if scale not in self._registered:
            model = self.model.scaled(scale)
            self._registered[scale] = best_attempt(model, gather_evidence(self.frame, self.mask, model.diameter))
        return self._registered[scale]

    def fit_probability(self, scale: float) -> float:
        """A silhouette fits at any size, so with its depth set aside the mesh must be near that depth or the table."""
        try:
            found = self.at(scale)
        except UnusableMask:  # it is a speck beside so large a mesh
            return 0.0
        anchored = not found["depth_aside"] or found["gap"] < SIZES.seen_into or rests(found.features)
        return found.fit_probability if anchored else 0.0

    def fits(self, scale: float) -> bool:
        return self.fit_probability(scale) >= SIZES.fits

    @cached_property
    def _given(self) -> Evidence:
        return gather_evidence(self.frame, self.mask)

    @property
    def has_depth(self) -> bool:
        """Whether the mask has enough to show a size and a shape."""
        return self._given.has_depth

    @cached_property
    def distances(self) -> tuple[float, float] | None:
        """The least and the most that the object's may be, by its own depth or by that around it."""
        evidence, depth = self._given, self._given.crop.depth
        if self.has_depth:
            return float(np.quantile(evidence.points[:, 2], SIZES.near_side)), float(np.median(evidence.points[:, 2]))
        if not (depth > 0).any():
            return None
        near, far = np.quantile(depth[depth > 0], (SIZES.depth_outliers, 1 - SIZES.depth_outliers)) * SIZES.among
        return float(near), float(far)

    def is_plausible(self, scale: float) -> bool:
        """Whether an object of that size could show as this mask."""
        if self.distances is None:
            return False
        rows, columns = np.nonzero(self._given.mask)
        near, far = np.multiply(self.distances, np.hypot(np.ptp(rows), np.ptp(columns)) / self._given.crop.focal)
        least, most = SIZES.plausible if self.has_depth else SIZES.plausible_whole
        return bool(least * near < self.model.diameter * scale < most * far)

    def fitting_units(self, more_views: MoreViews = ()) -> str | None:
        """The units in which the mesh, as it is, fits this view or else a later one."""
        if self.frame.depth is None:
            raise InputError("a size can only be measured with depth; give a frame with depth, or a mesh and its units")
        units = [name for name, metres in METRES_PER_UNIT.items() if self.is_plausible(metres)]
        fitting = [name for name in units if self.fits(METRES_PER_UNIT[name])]
        if len(fitting) > 1 and not self.has_depth:  # a silhouette fits at any size
            fitting = [name for name in fitting if rests(self.at(METRES_PER_UNIT[name]).features)]
        if fitting:
            return max(fitting, key=lambda name: self.at(METRES_PER_UNIT[name]).fit_probability)
        if self.distances is None:
            units = [name for name, metres in METRES_PER_UNIT.items() if is_findable(self.model.diameter * metres)]
        usual = [name for name in units if name in USUAL_UNITS]
        for frame, mask in more_views if usual else ():
            if _shows(self.model.scaled(METRES_PER_UNIT[usual[0]]), frame, mask):
                return usual[0]
        return None

    @property
    def likeliest_usual_units(self) -> str | None:
        """Those in which the mesh fits fairly well, though not plainly."""
        scales = {name: METRES_PER_UNIT[name] for name in USUAL_UNITS}
        return next(
            (name for name, s in scales.items() if self.is_plausible(s) and self.fit_probability(s) >= SIZES.fair), None
        )

    @cached_property
    def _measured(self) -> tuple[Evidence, Observation]:
        return measured_view(self.frame, self.mask)

    @property
    def evidence(self) -> Evidence:
        return self._measured[0]

    @property
    def observation(self) -> Observation:
        return self._measured[1]

    @cached_property
    def _as_shown(self) -> PreparedModel:
        return setting_aside(self.model, absent_from(self.frame))

    @cached_property
    def best(self) -> Sized:
        """The scale that fits best."""
        return best_scale(self._as_shown, self.evidence, self.observation)

    @property
    def near_units(self) -> str | None:
        """The usual units that the best scale cannot be told from."""
        name = nearest_unit(self.best.scale)
        is_near = abs(np.log(METRES_PER_UNIT[name] / self.best.scale)) < SIZES.same_size
        return name if is_near and name in USUAL_UNITS else None

    @cached_property
    def shape_is_right(self) -> bool:
        """Whether the mesh, at its best scale, fits as a scan of the object would."""
        found = self.at(self.best.scale)
        if found.fit_probability < SIZES.fits or found["depth_aside"]:
            return False
        return fits_closely(found.ranking.measures[0]) or self.bending_gain < REPAIRING.no_gain

    @cached_property
    def by_colour(self) -> PoseResult:
        """The mesh registered with no depth, which tests its shape whatever the depth and the focal length are."""
        return best_attempt(self.model, gather_evidence(replace(self.frame, depth=None), self.mask))

    @property
    def bending_gain(self) -> float:
        """By how much bending the mesh raises its score."""
        return self.bent.score - self.rigid.score

    @cached_property
    def rigid(self) -> Repair:
        return unbent(self._as_shown, self.evidence, self.observation, self.best)

    @cached_property
    def bent(self) -> Repair:
        return best_warp(self._as_shown, self.evidence, self.observation, self.best)


def _shows(model: PreparedModel, frame: Frame, mask: ArrayLike | None) -> bool:
    if mask is None:
        return frame.depth is not None and likeliest(model, frame) is not None
    with suppress(UnusableMask):
        found = best_attempt(model, gather_evidence(frame, mask, model.diameter))
        return found.fit_probability >= SIZES.fits and found["depth_share"] >= SENSOR.enough_depth
    return False
