"""Relative pose: the default method on real photos, then the diffusion methods with an exact denoiser."""

from collections.abc import Iterable

import numpy as np

from benchmarks.common import DATA, Rows, cases, data, ms, share, timed
from novapose import Relator
from novapose.app.jobs.dataset_models import meshes_in
from novapose.app.jobs.evaluate_relative import evaluate_relative
from novapose.evaluation.relative_scores import pair_errors
from novapose.io.datasets.pairs import read_views
from novapose.io.formats.photos import read_photo


def _photos() -> Rows:
    for name, options in (
        ("lifted", {}),
        ("lifted, rotated", {"rotated": True}),
        ("SIFT", {"method": "features", "matcher": "sift"}),
    ):
        errors = evaluate_relative(DATA / "two-view", **options)
        yield _row(
            f"two-view, {name}", [(e.gap, e.rotation, e.confidence) for e in errors], (e.seconds for e in errors)
        )


def _other_references() -> dict:
    """Each view against three others at random, for the pairs that the standard ones leave out."""
    rng, found = np.random.default_rng(1), []
    for path in sorted((DATA / "two-view").glob("*/cameras.json")):
        views = read_views(path)
        photos = [read_photo(view.image, view.camera, view.mask)[:2] for view in views]
        for index in sorted(set(range(len(views))) - {0, len(views) // 2}):
            relator = Relator([photos[index]])
            for other in (index + 1 + rng.choice(len(views) - 1, 3, replace=False)) % len(views):
                pose = relator.estimate(*photos[other])
                errors = pair_errors(pose.T_query_ref, views[index].T_cam_world, views[other].T_cam_world)
                found.append((*errors[:2], pose.confidence))
    return _row("two-view, lifted, other references", found)


def _row(work: str, found: list[tuple[float, float, float]], seconds: Iterable[float] | None = None) -> dict:
    """From the gap, the error and the confidence of each pair."""
    return {
        "work": work,
        "within 30": share(turn < 30 for _, turn, _ in found),
        "of gaps under 60": share(turn < 30 for gap, turn, _ in found if gap < 60),
        "of the confident": share(turn < 30 for _, turn, confidence in found if confidence >= 0.5),
        "ms": None if seconds is None else ms(seconds),
    }


def _clutter(name: str, meshes: dict) -> dict:
    references = {case.object: case for case in cases("clutter", "reference") if case.object in meshes}
    relators = {number: Relator([(case.frame, case.mask)], mesh=meshes[number]) for number, case in references.items()}
    runs = [
        (case, *timed(relators[case.object].estimate, case.frame, case.mask))
        for case in cases("clutter")
        if case.object in meshes
    ]
    found = [
        (*pair_errors(pose.T_query_ref, references[case.object].truth, case.truth)[:2], pose.confidence)
        for case, pose, _ in runs
    ]
    return _row(f"clutter, {name}", found, (seconds for *_, seconds in runs))


def _exact() -> Rows:
    from tests.exact_views import ExactZero123, shot

    rng = np.random.default_rng(0)
    views = [
        shot(np.degrees(np.arcsin(rng.uniform(0, 0.97))), rng.uniform(0, 360), distance=rng.uniform(2.3, 3))
        for _ in range(40)
    ]
    references = [shot(elevation, azimuth) for elevation, azimuth in ((15, 100), (32, 233), (47, 61), (24, 287))]
    for name, prior, methods in (
        ("exact denoiser", ExactZero123(), ("two-side", "light")),
        ("degraded, samples err apart", ExactZero123(40), ("two-side", "id-pose", "e2vg")),
        ("degraded, samples share its bias", ExactZero123(40, biased=True), ("two-side", "id-pose", "e2vg")),
    ):
        for method in methods:
            options, turns = {"priors": [prior], "matcher": "sift", "sets": 1, "batch": 64}, []
            for index, reference in enumerate(references):
                relator = Relator([reference[:2]], method=method, **options)
                turns += [
                    pair_errors(relator.estimate(*q[:2]).T_query_ref, reference[2], q[2])[1] for q in views[index::4]
                ]
            row = {
                "work": f"{name}, {method}",
                "within 30": share(turn < 30 for turn in turns),
            }
            yield row | {"within 15": share(turn < 15 for turn in turns)}


def rows() -> Rows:
    yield from _photos()
    yield _other_references()
    generated = meshes_in(DATA / "clutter" / "generated", data("clutter"))
    yield _clutter("generated meshes", generated)
    yield _clutter("the same objects, lifted", dict.fromkeys(generated))
    yield from _exact()
