"""A small scene of our own, and the main job on it with no mesh."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.frame import Frame
from novapose.io.demo import frame_contents, instance_contents, scene_contents
from novapose.io.outputs import Outputs
from novapose.io.recording import read_recording
from novapose.jobs.evaluate_poses import evaluate_poses
from novapose.jobs.options import Progress, silently
from novapose.jobs.run import run
from novapose.jobs.subjects import Settings
from novapose.simulate.scene import camera, on_table, standing, viewpoint
from novapose.simulate.shapes import box, cylinder, printed, toy

SCENE = "scene"
_SHAPE = (360, 480)


def demo_frames(count: int, shape: tuple[int, int] = _SHAPE) -> Iterator[tuple[Frame, Array, Array]]:
    """A toy that slides and turns between a box and a can, seen by a moving camera: frame, mask and true pose."""
    duck, carton, can = (
        toy(),
        printed(box((0.1, 0.05, 0.14)), (170, 60, 60)),
        printed(cylinder(0.035, 0.11), (70, 90, 150), 1),
    )
    others = [(carton, standing(carton, -0.17, 0.14, 30)), (can, standing(can, -0.1, -0.2))]
    for index in range(count):
        moved = standing(duck, 0.04 * np.sin(index / 9), 0.07 * np.sin(index / 14), 50 + 2.5 * index)
        T_cam_world = viewpoint(12 * np.sin(index / 12), 33 + 6 * np.sin(index / 16), 0.62, (0, 0, 0.05))
        frame, masks, poses = on_table([(duck, moved), *others], T_cam_world, shape, index)
        yield frame, masks[0], poses[0]


def write_demo_scene(folder: Path, count: int, progress: Progress = silently) -> None:
    outputs = Outputs(folder)
    outputs.clear()
    for name, content in scene_contents(camera(_SHAPE), None):
        outputs.write(name, content)
    for index, (frame, mask, T_cam_obj) in enumerate(progress(demo_frames(count), "Rendering", count)):
        stem = f"{index:04d}"
        for name, content in (
            *frame_contents(stem, frame),
            *instance_contents(stem, None if index else mask, T_cam_obj),
        ):
            outputs.write(name, content)


def demo(out: Path, frames: int = 48, progress: Progress = silently) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The run's summary, and its errors against the truth."""
    write_demo_scene(out / SCENE, frames, progress)
    summary = run(read_recording(out / SCENE), {"duck": Settings()}, out, progress=progress)
    return summary, evaluate_poses(out, out / SCENE, anchor=True).summary
