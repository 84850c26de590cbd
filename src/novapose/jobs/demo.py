"""A small scene of our own, and the main job on it with no mesh."""

from pathlib import Path
from typing import Any

from novapose.io.demo import frame_contents, instance_contents, scene_contents
from novapose.io.outputs import Outputs
from novapose.io.recording import read_recording
from novapose.jobs.evaluate_poses import evaluate_poses
from novapose.jobs.run import run
from novapose.jobs.settings import Settings
from novapose.progress import Progress, silently
from novapose.simulate.scene import camera
from novapose.simulate.videos import sliding_toy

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
