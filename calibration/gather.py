"""Running the engine over the simulated sets, on every core."""

import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from calibration import videos
from calibration.samples import Sample
from calibration.scenes import Scenes
from calibration.stills import Subject
from novapose.app.cli.common import use_threads
from novapose.io.files import subfolders


def _samples(root: Path, part: int | str, trials: int, seed: int) -> list[Sample]:
    use_threads(1)
    seed += zlib.crc32(f"{root.name} {part}".encode())
    return list(
        videos.samples(root, part, seed) if isinstance(part, str) else Subject(root, part, seed).samples(trials)
    )


def gather(sets: list[Scenes], work: Path, trials: int, seed: int = 0) -> Sample:
    """A sample whose fields are columns. Each object of a set of stills gets so many trials."""
    tasks = []
    for scenes in sets:
        if scenes.kind == "handheld":
            tasks += [(folder, run, trials, seed) for folder in subfolders(work / scenes.name) for run in videos.RUNS]
        else:
            tasks += [(work / scenes.name, number + 1, trials, seed) for number in range(len(scenes.meshes))]
    with ProcessPoolExecutor() as pool:
        samples = [sample for part in pool.map(_samples, *zip(*tasks, strict=True)) for sample in part]
    return Sample(*map(np.array, zip(*samples, strict=True)))
