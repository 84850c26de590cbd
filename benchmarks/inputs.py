"""Masks from a click, and the mustard video by other ways in."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import DATA, Rows, cases, data, ms, process, share, timed
from novapose import InputError, pick
from novapose.app.jobs.evaluate_poses import evaluate_poses


def middle(mask: np.ndarray) -> tuple[int, int]:
    """Of the pixels deep inside a mask, the one nearest its centroid."""
    inward = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    deep = np.argwhere(inward >= 0.7 * inward.max())
    row, column = deep[np.linalg.norm(deep - np.argwhere(mask).mean(axis=0), axis=1).argmin()]
    return int(column), int(row)


def _clicks(name: str) -> dict:
    good, times = [], []
    for case in cases(name):
        try:
            found, seconds = timed(pick, case.frame, click=middle(case.mask))
        except InputError:
            good.append(False)
        else:
            good.append((found & (case.mask > 0)).sum() >= 0.7 * (found | (case.mask > 0)).sum())
            times.append(seconds)
    return {
        "work": f"a click in {name}",
        "result": f"IoU over 0.7: {share(good)}",
        "median ms": ms(times),
        "most ms": ms(times, 1),
    }


def _mustard(folder: Path) -> Rows:
    from tests.bags import write_bag

    scene, scan, shots = DATA / "mustard0", DATA / "mustard0-mesh" / "textured.obj", data("mustard0").shots
    bare = folder / "bare"
    bare.mkdir()
    for name in ("rgb", "depth", "cam_K.txt"):
        (bare / name).symlink_to((scene / name).resolve())
    bag, mask = write_bag(folder / "mustard.bag", (shot.frame() for shot in shots)), next((scene / "masks").iterdir())
    runs = {
        "no mesh, its mask": [scene],
        "no mesh, a click": [bare, "--click", "{},{}".format(*middle(next(cases("mustard0")).mask))],
        "no mesh, a bag": [bag, "--mask", mask],
        "its mesh and its mask": [scene, "--mesh", scan],
        "its mesh, no mask": [bare, "--mesh", scan],
    }
    for index, (name, arguments) in enumerate(runs.items()):
        out = folder / str(index)
        seconds, megabytes = process("-m", "novapose", "run", *arguments, "--out", out)
        if arguments[0] == bag:  # its frames are named after their stamps
            frames = [line.partition(",")[0] for line in (out / "poses.csv").read_text().splitlines()[1:]]
            for path in list((out / "ob_in_cam").iterdir()):
                path.rename(path.with_stem(shots[frames.index(path.stem)].name))
        area = evaluate_poses(out, scene, mesh=scan, anchor=scan not in arguments).summary["add_auc"]
        yield {"work": f"run on mustard0, {name}", "result": f"AUC {100 * area:.1f}; {seconds} s, {megabytes} MB"}


def rows() -> Rows:
    yield from map(_clicks, ("hots", "clutter", "real"))
    with tempfile.TemporaryDirectory() as folder:
        yield from _mustard(Path(folder))
