"""Samples from single frames: registration from a mask, one step of following, and a search of the whole frame."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.trust import tells_apart
from calibration import models, spoiling
from calibration.models import Made
from calibration.samples import Sample, sample
from calibration.spoiling import View
from novapose import InputError
from novapose.core.mesh import Mesh
from novapose.core.transforms import rotation, transform, unit
from novapose.detection.find import candidates
from novapose.io.datasets.layouts import read_dataset
from novapose.io.datasets.records import Instance, Shot
from novapose.model.cues import Cue, absent_from
from novapose.model.recolour import setting_aside
from novapose.registration.attempts import attempt_odds, attempts
from novapose.registration.competitors import against_neighbours
from novapose.registration.local import refine_near
from novapose.segmentation.evidence import gather_evidence
from novapose.segmentation.near_pose import histograms_of_mask

# How often each is drawn.
_MODELS = {"true": 34, "bare": 14, "inexact": 7, "display": 4, "mirrored": 7, "view": 22, "repaired": 12}
_SPOILS = {
    None: 42,
    spoiling.half_hidden: 9,
    spoiling.loose_mask: 5,
    spoiling.box_mask: 6,
    spoiling.mask_elsewhere: 4,
    spoiling.no_depth: 11,
    spoiling.no_depth_on_object: 6,
    spoiling.clear_object: 5,
    spoiling.grey_camera: 3,
    spoiling.bgr: 1,
    spoiling.wrong_focal: 3,
    spoiling.wrong_depth_scale: 2,
    spoiling.network_depth: 2,
    spoiling.unaligned_depth: 1,
}
_MISCALIBRATED = (spoiling.wrong_focal, spoiling.wrong_depth_scale, spoiling.network_depth, spoiling.unaligned_depth)
_LOOSE = (spoiling.loose_mask, spoiling.box_mask)
_FOLLOWABLE = (None, spoiling.half_hidden, spoiling.no_depth, spoiling.no_depth_on_object, spoiling.grey_camera)
_ABSENT, _SEARCHES = 0.2, 0.1  # shares of the trials
_VIEW_MODELS = 3


def _drawn(weights: dict, rng: np.random.Generator):
    return list(weights)[rng.choice(len(weights), p=np.array(list(weights.values())) / sum(weights.values()))]


def _view(shot: Shot, instance: Instance) -> View:
    frame = shot.frame()
    return View(frame, instance.read_mask(frame) > 0, instance.truth())


class Subject:
    """One object of a simulated set, with its models."""

    def __init__(self, root: Path, number: int, seed: int) -> None:
        self.root, self.number, self.rng = root, number, np.random.default_rng([seed, number])
        data = read_dataset(root)
        self.mesh: Mesh = data.objects[number].metric_mesh()
        self.own = [(shot, i) for shot in data.shots for i in shot.targets if i.object == number]
        self.others = [(shot, i) for shot in data.shots for i in shot.targets if i.object != number]
        self._diameters = {other: info.diameter for other, info in data.objects.items()}
        self.in_bin = not (root / "reference").exists()  # there all parts are painted one colour
        self.model: Callable[[str, int], Made] = cache(self._model)

    def _model(self, kind: str, variant: int) -> Made:
        mesh, rng = self.mesh, np.random.default_rng([self.number, variant])
        if kind in ("view", "repaired"):
            shots = [s for s in read_dataset(self.root, "reference").shots if s.scene == self.number]
            clear = [(s, i) for s, i in self.own if i.visible > 0.97 and s.scene % 2]
            view = _view(*clear[rng.integers(len(clear))] if variant and clear else (shots[0], shots[0].instances[0]))
            rough = self.root / "rough" / f"obj_{self.number:06d}.ply" if kind == "repaired" else None
            return models.built(self.root / "built" / f"{kind}-{self.number}-{variant}.glb", mesh, view, rough, rng)
        changed = {
            "true": lambda: mesh,
            "bare": lambda: models.bare(mesh),
            "inexact": lambda: models.inexact(mesh, rng),
            "display": lambda: models.display_colours(mesh, rng),
            "mirrored": lambda: models.mirrored(models.bare(mesh) if self.number % 2 else mesh),
        }
        return models.exact(changed[kind](), mesh)

    def samples(self, trials: int) -> Iterator[Sample]:
        for _ in range(trials if self.own else 0):
            with suppress(InputError):  # a mask that spoiling left empty, or a view with no depth
                yield from self._trial()

    def _trial(self) -> Iterator[Sample]:
        rng = self.rng
        kind, spoil, absent = _drawn(_MODELS, rng), _drawn(_SPOILS, rng), rng.random() < _ABSENT
        if (self.in_bin and kind in ("view", "repaired")) or (spoil is spoiling.clear_object and kind != "mirrored"):
            kind = "bare"
        model, target = self.model(kind, int(rng.integers(_VIEW_MODELS)) if kind == "view" else 0)
        choices = self.others if absent else self.own
        shot, instance = choices[rng.integers(len(choices))]
        if absent and rng.random() < 0.7:  # a look-alike is at least of the same size
            model = model.scaled(self._diameters[instance.object] / target.mesh.diameter * rng.uniform(0.9, 1.1))
        view = _view(shot, instance)
        if rng.random() < 0.3:
            view = spoiling.resized(view, 0.5 if view.mask.sum() > 2500 and rng.random() < 0.6 else 1.8)
        if not absent and rng.random() < 0.35:
            view = spoiling.exactly_masked(view, self.mesh)
        elif rng.random() < 0.5:
            view = spoiling.roughly_masked(view, rng)
        sharp = view = spoiling.realistic(view, rng)
        view = view if spoil is None else spoil(view, rng)
        truth = None if absent or spoil is spoiling.mask_elsewhere else view.truth
        name = f"{'absent' if truth is None else kind}, {'plain' if spoil is None else spoil.__name__}"

        found = list(attempts(model, gather_evidence(view.frame, view.mask, model.diameter)))
        best = max(found, key=attempt_odds)
        for attempt in found:
            if kind == "mirrored" and truth is not None:
                mirror = model.decimated_in_metres()
                if tells_apart(mirror, attempt.T_cam_obj, self.mesh, sharp.truth, sharp.frame.K, sharp.mask):
                    yield sample(attempt, target, None, name, final=attempt is best)
                continue
            aside = attempt.model.set_aside
            apt = (
                (spoil not in _LOOSE or attempt.evidence.resegmented)
                and (kind != "display" or Cue.COLOUR in aside)
                and (spoil is not spoiling.bgr or bool(aside) or not model.coloured)
                and (spoil is spoiling.clear_object) == (Cue.DEPTH in aside)
            )
            yield sample(
                attempt, target, truth, name, sound=spoil not in _MISCALIBRATED, apt=apt, final=attempt is best
            )

        if spoil not in _FOLLOWABLE or kind in ("mirrored", "display"):
            return
        record = partial(sample, target=target, truth=truth)
        model = setting_aside(model, absent_from(view.frame))
        if followed := self._followed(
            model, view, best.T_cam_obj if absent else view.truth @ np.linalg.inv(target.T_obj_mesh)
        ):
            yield record(followed, kind=f"following, {name}")
        alone = sum(i.object == self.number for i in shot.instances) == (not absent)
        if alone and rng.random() < _SEARCHES and not self.in_bin:
            for candidate in candidates(model, view.frame):
                yield record(candidate, kind=f"searching, {name}")

    def _followed(self, model, view: View, T_cam_obj: np.ndarray):
        """From near the pose, or now and then from beside the object or from a wrong turn."""
        rng, slip = self.rng, self.rng.random()
        R = rotation(unit(rng.normal(size=3)) * (rng.uniform(0.8, np.pi) if slip < 0.08 else rng.uniform(0, 0.2)))
        shift = rng.normal(size=3) * (0.5 if slip > 0.85 else 0.025) * model.diameter
        middle = model.centre_at(T_cam_obj)
        guess = transform(R, middle + shift - R @ middle) @ T_cam_obj
        found = refine_near(
            model, view.frame, histograms_of_mask(gather_evidence(view.frame, view.mask, model.diameter)), [guess]
        )
        return None if found is None else against_neighbours(found)
