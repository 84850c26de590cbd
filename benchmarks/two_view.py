"""Relative pose: the default method on real photos, then the diffusion methods with an exact denoiser."""

import numpy as np

from benchmarks.common import DATA, Rows, cases, data, ms, share, timed
from novapose import Relator
from novapose.evaluate.relative_scores import pair_errors
from novapose.jobs.dataset_models import meshes_in
from novapose.jobs.evaluate_relative import evaluate_relative


def _photos() -> Rows:
    for name, options in (
        ("lifted", {}),
        ("lifted, rotated", {"rotated": True}),
        ("SIFT", {"method": "features", "matcher": "sift"}),
    ):
        errors = evaluate_relative(DATA / "two-view", **options)
        yield {
            "work": f"two-view, {name}",
            "within 30": share(e.rotation < 30 for e in errors),
            "of gaps under 60": share(e.rotation < 30 for e in errors if e.gap < 60),
            "of the confident": share(e.rotation < 30 for e in errors if e.confidence >= 0.5),
            "ms": ms(e.seconds for e in errors),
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
    return {
        "work": f"clutter, {name}",
        "within 30": share(turn < 30 for _, turn, _ in found),
        "of gaps under 60": share(turn < 30 for gap, turn, _ in found if gap < 60),
        "of the confident": share(turn < 30 for _, turn, confidence in found if confidence >= 0.5),
        "ms": ms(seconds for *_, seconds in runs),
    }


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
    generated = meshes_in(DATA / "clutter" / "generated", data("clutter"))
    yield _clutter("generated meshes", generated)
    yield _clutter("the same objects, lifted", dict.fromkeys(generated))
    yield from _exact()
