"""A small scene of our own, and the main job on it with no mesh."""

from pathlib import Path
from typing import Any

from novapose.app.jobs.evaluate_poses import evaluate_poses
from novapose.app.jobs.run import run
from novapose.app.jobs.settings import Settings
from novapose.core.progress import Progress, silently
from novapose.evaluation.simulation.scene import camera
from novapose.evaluation.simulation.videos import sliding_toy
from novapose.io.datasets.demo import frame_contents, instance_contents, scene_contents
from novapose.io.datasets.recording import read_recording
from novapose.io.outputs.folder import Outputs

SCENE = "scene"
_SHAPE = (360, 480)


def write_demo_scene(folder: Path, count: int, progress: Progress = silently) -> None:
    with Outputs(folder, "demo").draft() as draft:
        for name, content in scene_contents(camera(_SHAPE), None):
            draft.write(name, content)
        for index, (frame, mask, T_cam_obj) in enumerate(progress(sliding_toy(count, _SHAPE), "Rendering", count)):
            stem = f"{index:04d}"
            for name, content in (
                *frame_contents(stem, frame),
                *instance_contents(stem, None if index else mask, T_cam_obj),
            ):
                draft.write(name, content)


def demo(out: Path, frames: int = 48, progress: Progress = silently) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The run's summary, and its errors against the truth."""
    write_demo_scene(out / SCENE, frames, progress)
    summary = run(read_recording(out / SCENE), {"duck": Settings()}, out, progress=progress)
    return summary, evaluate_poses(out, out / SCENE, anchor=True).summary
