"""What a view says of a mesh's size and shape. Each question is answered once, when it is first asked."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from novapose.errors import InputError
from novapose.geometry.frame import Frame
from novapose.geometry.units import METRES_PER_UNIT, nearest_unit
from novapose.pose.attempts import best_attempt
from novapose.pose.confidence import Sighting
from novapose.pose.cues import absent_from
from novapose.pose.evidence import Evidence
from novapose.pose.features import rests
from novapose.pose.prepared import Prepared
from novapose.pose.recolour import setting_aside
from novapose.pose.register import UnusableMask, gather_evidence
from novapose.pose.score import fits_closely
from novapose.pose.tighten import tightened_if_loose
from novapose.pose.tuning import ENOUGH_DEPTH
from novapose.shape.observe import Observation, observe
from novapose.shape.scale import Sized, best_scale

if TYPE_CHECKING:
    from novapose.shape.repair import Repair

MoreViews = Iterable[tuple[Frame, ArrayLike | None]]

FITS = 0.5  # the chance from which a mesh at some size is taken for the object
_FAIR = 0.1  # the same, where no repair would fit better
USUAL_UNITS = ("m", "mm")  # no generator scales its meshes like these, so a size that is near one is meant
FINDABLE = (0.03, 1.5)  # metres across an object that a camera could find
_SMALLEST = 1e-3  # metres
_NEAR_UNIT = 0.06  # in log scale; a view cannot tell sizes apart that are closer
_NO_GAIN = 0.07  # of merit; bending gains up to so much by fitting the sensor's errors
_SEEN_INTO = 0.3  # diameters from a clear wall to the depth that is sensed behind it
_PLAUSIBLE = (0.3, 6.0)  # an object's diameter over its mask's width: from a loose box to a glimpse
_WHOLE = (0.7, 1.5)  # the same where only the silhouette tells of it
_AMONG = (0.35, 1.2)  # the distance of an object with no depth, over the nearest and the farthest around it


def measured(frame: Frame, mask: ArrayLike) -> tuple[Evidence, Observation]:
    """A view to build or fit a model to."""
    if frame.depth is None:
        raise InputError("a size can only be measured with depth; give a frame with depth, or a mesh and its units")
    evidence = tightened_if_loose(gather_evidence(frame, mask))
    observation = observe(evidence)
    if observation.width < _SMALLEST:
        raise InputError(f"the depth makes the object {observation.width:.2g} m across; check the depth's units")
    return evidence, observation


@dataclass(frozen=True, eq=False)
class Sizing:
    """A mesh, prepared in its own units, and one masked view of the object."""

    model: Prepared
    frame: Frame
    mask: ArrayLike
    _registered: dict[float, Sighting] = field(default_factory=dict, init=False)

    def at(self, scale: float) -> Sighting:
        """The mesh registered at so many metres per unit, as `register` would."""
        if scale not in self._registered:
            model = self.model.scaled(scale)
            self._registered[scale] = best_attempt(model, gather_evidence(self.frame, self.mask, model.diameter))
        return self._registered[scale]

    def chance(self, scale: float) -> float:
        """A silhouette fits at any size, so with its depth set aside the mesh must be near that depth or the table."""
        try:
            found = self.at(scale)
        except UnusableMask:  # it is a speck beside so large a mesh
            return 0.0
        anchored = not found["depth_aside"] or found["gap"] < _SEEN_INTO or rests(found.features)
        return found.chance if anchored else 0.0

    def fits(self, scale: float) -> bool:
        return self.chance(scale) >= FITS

    def is_findable(self, scale: float) -> bool:
        return bool(FINDABLE[0] < self.model.diameter * scale < FINDABLE[1])

    @cached_property
    def _given(self) -> Evidence:
        return gather_evidence(self.frame, self.mask)

    @property
    def has_depth(self) -> bool:
        """Whether the mask has enough to show a size and a shape."""
        return self._given.depth_share >= ENOUGH_DEPTH

    @cached_property
    def distances(self) -> tuple[float, float] | None:
        """The least and the most that the object's may be, by its own depth or by that around it."""
        evidence, depth = self._given, self._given.crop.depth
        if self.has_depth:
            return float(np.quantile(evidence.points[:, 2], 0.1)), float(np.median(evidence.points[:, 2]))
        if not (depth > 0).any():
            return None
        near, far = np.quantile(depth[depth > 0], (0.02, 0.98)) * _AMONG
        return float(near), float(far)

    def is_plausible(self, scale: float) -> bool:
        """Whether an object of that size could show as this mask."""
        if self.distances is None:
            return False
        rows, columns = np.nonzero(self._given.mask)
        near, far = np.multiply(self.distances, np.hypot(np.ptp(rows), np.ptp(columns)) / self._given.crop.focal)
        least, most = _PLAUSIBLE if self.has_depth else _WHOLE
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
            return max(fitting, key=lambda name: self.at(METRES_PER_UNIT[name]).chance)
        if self.distances is None:
            units = [name for name, metres in METRES_PER_UNIT.items() if self.is_findable(metres)]
        usual = [name for name in units if name in USUAL_UNITS]
        for frame, mask in more_views if usual else ():
            if _shows(self.model.scaled(METRES_PER_UNIT[usual[0]]), frame, mask):
                return usual[0]
        return None

    @property
    def likeliest_usual_units(self) -> str | None:
        """Those in which the mesh has a fair chance, though it does not plainly fit."""
        scales = {name: METRES_PER_UNIT[name] for name in USUAL_UNITS}
        return next((name for name, s in scales.items() if self.is_plausible(s) and self.chance(s) >= _FAIR), None)

    @cached_property
    def _measured(self) -> tuple[Evidence, Observation]:
        return measured(self.frame, self.mask)

    @property
    def evidence(self) -> Evidence:
        return self._measured[0]

    @property
    def observation(self) -> Observation:
        return self._measured[1]

    @cached_property
    def _as_shown(self) -> Prepared:
        return setting_aside(self.model, absent_from(self.frame))

    @cached_property
    def best(self) -> Sized:
        """The scale that fits best."""
        return best_scale(self._as_shown, self.evidence, self.observation)

    @property
    def near_units(self) -> str | None:
        """The usual units that the best scale cannot be told from."""
        name = nearest_unit(self.best.scale)
        return (
            name if name in USUAL_UNITS and abs(np.log(METRES_PER_UNIT[name] / self.best.scale)) < _NEAR_UNIT else None
        )

    @cached_property
    def shape_is_right(self) -> bool:
        """Whether the mesh, at its best scale, fits as a scan of the object would."""
        found = self.at(self.best.scale)
        if found.chance < FITS or found["depth_aside"]:
            return False
        return fits_closely(found.ranking.measures[0]) or self.bending_gain < _NO_GAIN

    @cached_property
    def by_colour(self) -> Sighting:
        """The mesh registered with no depth, which tests its shape whatever the depth and the focal length are."""
        return best_attempt(self.model, gather_evidence(replace(self.frame, depth=None), self.mask))

    @property
    def bending_gain(self) -> float:
        """In merit."""
        return self.bent.merit - self.rigid.merit

    @cached_property
    def rigid(self) -> "Repair":
        from novapose.shape.repair import unbent

        return unbent(self._as_shown, self.observation, self.best)

    @cached_property
    def bent(self) -> "Repair":
        from novapose.shape.repair import best_warp

        return best_warp(self._as_shown, self.evidence, self.observation, self.best)


def _shows(model: Prepared, frame: Frame, mask: ArrayLike | None) -> bool:
    from novapose.perceive.find import likeliest

    if mask is None:
        return frame.depth is not None and likeliest(model, frame) is not None
    with suppress(UnusableMask):
        found = best_attempt(model, gather_evidence(frame, mask, model.diameter))
        return found.chance >= FITS and found["depth_share"] >= ENOUGH_DEPTH
    return False
