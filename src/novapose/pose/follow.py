"""One step of tracking: from a guess of the pose to the pose in this frame."""

from collections.abc import Sequence

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.transforms import transform
from novapose.pose.confidence import Sighting
from novapose.pose.crop import Crop
from novapose.pose.evidence import Evidence
from novapose.pose.features import Origin
from novapose.pose.palette import Palette
from novapose.pose.prepared import Prepared
from novapose.pose.refine import Stage
from novapose.pose.segment import expect, explained, segment, surroundings
from novapose.pose.tournament import MIDDLE, ROUGH, Round, play, search
from novapose.pose.tuning import CROP

NEAR, FAR = 0.12, 0.6  # diameters from the guess within which the object is looked for
_LEAST_SHARE = 0.08  # of the expected silhouette that must be found
_RING = 2 * NEAR * np.array([(np.cos(angle), np.sin(angle), 0) for angle in np.arange(6) * np.pi / 3])
_APPROACH = Round(4, np.inf, MIDDLE._replace(widths=(0.1, 0.08, 0.06, 0.04)))
_SETTLE = Round(1, 0.0, Stage(768, 160, (0.04, 0.025, 0.02, 0.02), 0.0, rendered=True))


def centre(model: Prepared, T_cam_obj: Array) -> Array:
    return T_cam_obj[:3, :3] @ model.centre + T_cam_obj[:3, 3]


def crop_at(model: Prepared, frame: Frame, T_cam_obj: Array, reach: float) -> Crop | None:
    """A crop that holds the object and `reach` diameters around it; None if that is not before the camera."""
    middle = centre(model, T_cam_obj)
    distance = float(np.linalg.norm(middle))
    if not middle[2] > 0.1 * distance:
        return None
    return Crop.towards(frame, middle, min((0.52 + reach) * model.diameter / distance, 1.5))


def evidence_at(
    model: Prepared, frame: Frame, palette: Palette, guess: Array, reach: float, others: Sequence[Array]
) -> Evidence | None:
    crop = crop_at(model, frame, guess, reach)
    if crop is None:
        return None
    taken = np.zeros((CROP, CROP), bool)
    for other in others:
        taken |= explained(expect(model, crop, crop.unit_poses(other, model)), crop.depth, model.diameter)
    expected = expect(model, crop, crop.unit_poses(guess, model))
    evidence = segment(model, crop, expected, palette, reach, taken)
    return evidence if evidence.area > max(_LEAST_SHARE * np.count_nonzero(expected.nearness), 16) else None


def palette_at(model: Prepared, frame: Frame, palette: Palette, T_cam_obj: Array, reach: float = NEAR) -> Palette:
    """The object's colours against what is now within `reach` diameters of this pose."""
    crop = crop_at(model, frame, T_cam_obj, reach)
    if crop is None:
        return palette
    return palette.against(surroundings(crop, expect(model, crop, crop.unit_poses(T_cam_obj, model)), NEAR / 3))


def follow_near(
    model: Prepared, frame: Frame, palette: Palette, guesses: Sequence[Array], others: Sequence[Array] = ()
) -> Sighting | None:
    """Refine from the guesses, looking around the first. `others` are the poses of objects that look the same."""
    evidence = evidence_at(model, frame, palette, guesses[0], NEAR, others)
    if evidence is None:
        return None
    poses = evidence.crop.unit_poses(np.array(guesses), model)
    history = play(model, evidence.pixels(model), poses, np.zeros(len(poses)), (_APPROACH, _SETTLE))
    return Sighting(model, evidence, history[-1], Origin.FOLLOWED)


def follow_far(
    model: Prepared, frame: Frame, palette: Palette, guess: Array, others: Sequence[Array] = ()
) -> Sighting | None:
    """After a jump: search the rotations near the guess's, wherever around it the object's colours are."""
    evidence = evidence_at(model, frame, palette, guess, FAR, others)
    if evidence is None:
        return None
    crop = evidence.crop
    rough = search(
        model, evidence, near=crop.unit_poses(guess, model)[:, :3], rounds=(Round(48, np.inf, ROUGH), _APPROACH)
    )
    return follow_near(model, frame, palette, [crop.T_cam_obj(rough[-1].poses[0], model)], others)


def follow_around(
    model: Prepared, frame: Frame, palette: Palette, guess: Array, others: Sequence[Array] = ()
) -> Sighting | None:
    """After a jump, where colours mask the object poorly: refine from a ring of places around the guess."""
    starts = transform(t=_RING * model.diameter) @ guess
    found = filter(None, (follow_near(model, frame, palette, [start], others) for start in starts))
    best = max(found, key=lambda sighting: sighting.score, default=None)
    return best and follow_near(model, frame, palette, [best.T_cam_obj], others)
