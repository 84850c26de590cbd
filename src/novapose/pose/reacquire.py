"""Where a tracked object is in a new frame: near its prediction, further off, or anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.geometry.transforms import rotation_angle
from novapose.pose.confidence import Sighting
from novapose.pose.detect import detect, is_among
from novapose.pose.features import Origin, height
from novapose.pose.follow import FAR, NEAR, centre, follow_around, follow_far, follow_near, palette_at
from novapose.pose.motion import Motion
from novapose.pose.palette import Palette
from novapose.pose.prepared import Prepared
from novapose.pose.segment import expect, own_and_around
from novapose.pose.tuning import ENOUGH_DEPTH

_FOUND = 0.3  # the least chance at which a followed object counts as there
_HELD, _DEPTH_AGREES = 0.08, 0.6  # the same, if so much of it fits the depth; its own mask may have spilled over
_FOUND_AGAIN = 0.4  # the same for one found anew, anywhere in the frame
_PLAINLY_THERE = 0.8  # or the least that it would have if it had been followed there
_ENOUGH = 0.65  # from this chance on, the rest of the frame is not searched
_SURE = 0.9  # from this chance on, a frame teaches the tracker
_MOST_HIDDEN = 0.8  # of the object; with less of it in view its pose is a guess
_USUAL_DROP = 0.25  # a score this far under the usual one sends the tracker looking further
_DEPTH_KEPT, _STRAY_DEPTH = 0.45, 0.1  # of its usual share of pixels with depth; and of all its pixels
_LESSON_FRAMES = 3  # while all goes well, only one in so many frames teaches the palette
_MOST_TURN = np.radians(60)  # from the prediction; a box turned further may be taken for itself a quarter turn on
_USUAL_RATE = 0.2
_SPILL_RATE, _MOST_SPILL = 0.5, 0.015  # the second in diameters
_TOUCHING = 0.03  # diameters from the table


@dataclass
class Memory:
    """What a tracker has learned of how its object moves and looks."""

    motion: Motion
    palette: Palette
    last_seen: tuple[Callable[[], Frame], Array]  # a small copy of the last frame with a pose, and that pose
    depth_share: float
    usual_score: float | None = None
    untaught: int = _LESSON_FRAMES  # frames since the palette last learned
    twins: list[Motion] | None = None  # other instances, followed while this one is in doubt

    @property
    def least_depth(self) -> float:
        """The share of pixels with depth that something must have to be the object. A few stray ones demand nothing."""
        return max(_DEPTH_KEPT * self.depth_share - _STRAY_DEPTH, 0.0)

    def learn(self, found: Sighting, step: float) -> None:
        """From a pose that is so many diameters from the last."""
        if found.chance < _SURE:
            return
        usual = found.score if self.usual_score is None else self.usual_score
        self.usual_score = usual + _USUAL_RATE * (found.score - usual)
        self.depth_share += _USUAL_RATE * (found.evidence.depth_share - self.depth_share)
        self.untaught += 1
        excess = _excess_of_mask(found)
        if excess or self.untaught >= _LESSON_FRAMES or step > NEAR or found.score < usual - _USUAL_DROP / 3:
            expected = expect(found.model, found.evidence.crop, found.pose)
            pixels = own_and_around(found.evidence, expected, found.model.diameter)
            spill = np.clip(self.palette.spill + _SPILL_RATE * excess, -_MOST_SPILL, _MOST_SPILL)
            self.palette = self.palette.learned(*pixels, float(spill))
            self.untaught = 0


def _excess_of_mask(found: Sighting) -> float:
    """By how many diameters the mask exceeds the model, if a table fixes the distance of an object with no depth."""
    if found["depth_share"] >= ENOUGH_DEPTH or abs(height(found.model, found.evidence, found.pose)) > _TOUCHING:
        return 0.0
    return -found["oversize"]


def locate(model: Prepared, frame: Frame, memory: Memory, *, lost: bool, clear: bool) -> Sighting | None:
    """Look near the prediction; if that does not convince, further; and then everywhere."""
    motion, palette = memory.motion, memory.palette
    guess, usual = motion.predicted(frame), memory.usual_score
    least_depth = 0.0 if frame.depth is None else memory.least_depth

    def there(found: Sighting | None, twins: Sequence[Array], *, anew: bool = False) -> list[Sighting]:
        if found is None or is_among(model, found.T_cam_obj, twins):
            return []
        if anew or lost:
            searched = replace(found, origin=Origin.SEARCHED)
            fits = found.chance >= _PLAINLY_THERE or searched.chance >= _FOUND_AGAIN
            return [searched] if fits and found["depth_share"] >= least_depth else []
        least = _HELD if found["seen_fit"] >= _DEPTH_AGREES and found["depth_share"] > least_depth else _FOUND
        return [found] if found.chance >= least and found["hidden"] <= _MOST_HIDDEN else []

    def near(palette: Palette, twins: Sequence[Array]) -> list[Sighting]:
        found = follow_near(model, frame, palette, [guess, motion.T_cam_obj], twins)
        if found and distance(model, found.T_cam_obj, guess) > NEAR / 2 and found.chance >= _FOUND:
            found = follow_near(model, frame, palette, [found.T_cam_obj], twins)  # the mask may have missed a part
        return there(found, twins)

    def convincing(found: Sequence[Sighting]) -> bool:
        return any(f.chance >= _SURE and (usual is None or f.score > usual - _USUAL_DROP) for f in found)

    twins = _follow_twins(model, frame, memory) if memory.twins else []
    found = near(palette, twins)
    if not convincing(found):  # the background may be a new one
        palette = palette_at(model, frame, palette, found[0].T_cam_obj if found else guess)
        if convincing(again := near(palette, twins)):
            memory.palette, found = palette, []
        found += again
    if convincing(found):
        memory.twins = None
        return found[0]
    if model.guessed and clear and any(f.chance >= _PLAINLY_THERE for f in found):
        return max(found, key=lambda f: f.score)  # its seen side would win any search, whichever side is in view
    if memory.twins is None:
        memory.twins = _find_twins(model, memory)
        twins = _follow_twins(model, frame, memory)
        found = [f for f in found if there(f, twins)]
    far = follow_far(model, frame, palette_at(model, frame, memory.palette, guess, FAR), guess, twins)
    found += there(far, twins, anew=far is not None and _is_jump(model, far.T_cam_obj, guess))
    if not (lost or model.guessed) and not any(f.chance >= _ENOUGH for f in found):
        found += there(follow_around(model, frame, palette, guess, twins), twins)
    if not any(f.chance >= _ENOUGH for f in found):
        for candidate in detect(model, frame, memory.palette, twins, least_depth):
            found += there(candidate, twins, anew=True)

    def merit(candidate: Sighting) -> float:
        """Of poses that fit about as well, the one that needs the least motion."""
        nearest = model.object_symmetry.nearest(candidate.T_cam_obj, guess)
        return candidate.score - 0.1 * min(distance(model, nearest, guess), 2 * FAR)

    return max(found, key=merit, default=None)


def _is_jump(model: Prepared, T_cam_obj: Array, guess: Array) -> bool:
    """Whether a pose is too far from the prediction for continuous motion to vouch for it."""
    nearest = model.object_symmetry.nearest(T_cam_obj, guess)
    return distance(model, nearest, guess) > FAR or bool(rotation_angle(nearest, guess) > _MOST_TURN)


def distance(model: Prepared, T_a: Array, T_b: Array) -> float:
    """About how far the object's points are apart, in diameters."""
    shift = np.linalg.norm(centre(model, T_a) - centre(model, T_b)) / model.diameter
    return float(shift + 0.3 * rotation_angle(T_a, T_b))


def _find_twins(model: Prepared, memory: Memory) -> list[Motion]:
    """Whatever else looked like the object when it was last seen is not the object."""
    frame, T_cam_obj = memory.last_seen[0](), memory.last_seen[1]
    found = detect(model, frame, memory.palette, [T_cam_obj], memory.least_depth)
    return [Motion(f.T_cam_obj, model.centre, frame.T_world_cam, frame.timestamp) for f in found if f.chance > _ENOUGH]


def _follow_twins(model: Prepared, frame: Frame, memory: Memory) -> list[Array]:
    """Their poses in this frame. One that cannot be seen is taken to be where it was."""
    moved = []
    for twin in memory.twins or ():
        twin = twin.seen_from(frame)
        found = follow_near(model, frame, memory.palette, [twin.predicted(frame), twin.T_cam_obj])
        if found is None or found.chance < _SURE:
            found = follow_far(model, frame, memory.palette, twin.predicted(frame))
        moved.append(twin.moved_to(found.T_cam_obj, frame) if found and found.chance > _FOUND else twin.stopped())
    memory.twins = moved
    return [twin.T_cam_obj for twin in moved]
