"""Samples from the tracker itself, on hand-held videos."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from calibration import models, spoiling
from calibration.samples import Sample, Target, sample
from calibration.spoiling import View
from novapose import LearningTracker, Model, Tracker
from novapose.core.render import render
from novapose.core.transforms import invert
from novapose.io.datasets.layouts import read_dataset
from novapose.io.formats.meshes import read_mesh

RUNS = ("true", "bare", "grey", "no depth on it", "no depth", "no mesh", "no mesh, fast")


def samples(folder: Path, run: str, seed: int) -> Iterator[Sample]:
    mesh, rng = read_mesh(folder / "true_mesh" / "mesh.glb"), np.random.default_rng(seed)
    tracker = target = None
    for shot in read_dataset(folder).shots[:: 1 if run == "no mesh" else 2]:
        frame, truth = shot.frame(), shot.instances[0].truth()
        view = View(frame, render(mesh, truth, frame.K, frame.shape).mask, truth)
        for flaw in (spoiling.real_depth, spoiling.real_focal) if seed % 2 else ():
            view = flaw(view, np.random.default_rng(seed))  # the same in every frame
        spoil = {
            "grey": spoiling.grey_camera,
            "no depth": spoiling.no_depth,
            "no depth on it": spoiling.no_depth_on_object,
        }
        frame = (spoil[run](view, rng) if run in spoil else view).frame
        if tracker is None:
            mask = shot.instances[0].read_mask(frame)
            if run.startswith("no mesh"):
                model = Model.from_view(frame, mask)
                tracker, target = LearningTracker(model), Target(mesh, invert(model.T_cam_obj) @ truth)
                tracker.start(frame, mask, T_cam_obj=model.T_cam_obj)
            else:
                tracker, target = Tracker(Model(models.bare(mesh) if run == "bare" else mesh)), Target(mesh, np.eye(4))
                tracker.start(frame, mask, T_cam_obj=truth)
            continue
        tracker.update(frame)
        if tracker.result is not None:
            yield sample(tracker.result, target, truth, f"video, {run}")
