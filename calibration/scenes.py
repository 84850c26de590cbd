"""The simulated data: tables, bins and hand-held videos of scans and of made-up machine parts."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import DATA
from novapose.core.mesh import Mesh, join
from novapose.core.transforms import rotation, scaling, transform
from novapose.evaluation.simulation.shapes import box, centred, cylinder, plain
from novapose.io.formats.mesh_export import write_mesh

SIMULATOR = DATA.parent / "simulator"
_PARTS = 21
_HELD_OUT_EVERY = 4  # one mesh in so many is never fitted on


class Scenes(NamedTuple):
    """One call of the simulator."""

    name: str
    kind: str
    meshes: list[Path]
    seed: int
    held_out: bool


def machine_part(seed: int) -> Mesh:
    """Two to five blocks and bosses in one colour, 5 to 20 cm across, in millimetres."""
    rng = np.random.default_rng(seed)
    sides = np.array([1.0, rng.uniform(0.3, 0.9), rng.uniform(0.06, 0.4)])
    pieces = [box(sides, 300) if rng.random() < 0.75 else cylinder(0.4, 2 * sides[2])]
    for _ in range(rng.integers(1, 5)):
        size = rng.uniform(0.12, 0.55, 3)
        piece = box(size, 100) if rng.random() < 0.6 else cylinder(size[0] / 2, 1.5 * size[1])
        turn = rotation(np.eye(3)[rng.integers(3)] * np.pi / 2)
        pieces.append(piece.transformed(transform(turn, sides / 2 * rng.choice([-0.8, 0, 0.8], 3))))
    part = centred(join(pieces))
    return plain(part.transformed(scaling(rng.uniform(50, 200) / part.diameter)), rng.integers(40, 235, 3))


def planned(work: Path) -> list[Scenes]:
    """The sets to make. Writes the parts' meshes."""
    parts = [work / "meshes" / f"part_{number:02d}.ply" for number in range(_PARTS)]
    for number, path in enumerate(parts):
        if not path.exists():
            write_mesh(path, machine_part(number))
    scans = sorted((DATA / "objects").glob("*.ply"))
    held_scans, held_parts = scans[1::_HELD_OUT_EVERY], parts[:7]
    scans, parts = ([path for path in paths if path not in held_scans + held_parts] for paths in (scans, parts))
    return [
        Scenes("scans-1", "tables", scans, 1, False),
        Scenes("parts", "tables", parts, 2, False),
        Scenes("scans-2", "tables", scans[::-1], 3, False),
        Scenes("bins", "bins", parts[:4], 4, False),
        Scenes("videos", "handheld", scans[::4], 5, False),
        Scenes("videos-2", "handheld", scans[2::4], 9, False),
        Scenes("bins-2", "bins", parts[4:10], 10, False),
        Scenes("held-scans", "tables", held_scans, 6, True),
        Scenes("held-parts", "tables", held_parts, 7, True),
        Scenes("held-videos", "handheld", held_scans[::3], 8, True),
    ]


def make(scenes: Scenes, work: Path, python: str) -> None:
    """Run the simulator with its own Python, unless the set is there."""
    if not (work / scenes.name).exists():
        unfinished = work / f"{scenes.name}.part"
        command = [python, SIMULATOR / "make.py", scenes.kind, unfinished, *scenes.meshes, "--seed", scenes.seed]
        subprocess.run([str(word) for word in command], check=True)
        unfinished.rename(work / scenes.name)
