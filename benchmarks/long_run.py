"""`run` with no mesh on 1,000 and 10,000 frames of 640×480, with and without overlays."""

import tempfile
from pathlib import Path

from benchmarks.common import Rows, process
from benchmarks.scaling import looped_scene


def rows() -> Rows:
    with tempfile.TemporaryDirectory() as name:
        scenes = {count: looped_scene(Path(name), count) for count in (1000, 10_000)}
        for count, overlays in ((1000, "--no-overlays"), (1000, "--overlays"), (10_000, "--overlays")):
            seconds, megabytes = process(
                "-m", "novapose", "run", scenes[count], "--no-mesh", overlays, "--out", Path(name, "out")
            )
            yield {"frames": count, "options": overlays, "s": seconds, "MB": megabytes}
