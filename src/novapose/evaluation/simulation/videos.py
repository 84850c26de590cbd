"""Short videos with known poses."""

from collections.abc import Iterator

import numpy as np

from novapose.core.arrays import Array
from novapose.core.frame import Frame
from novapose.core.mesh import Mesh
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.evaluation.simulation.shapes import box, cylinder, patterned, plain, toy


def sliding_toy(count: int, shape: tuple[int, int]) -> Iterator[tuple[Frame, Array, Array]]:
    """A toy that slides and turns between a box and a can, seen by a moving camera: frame, mask and true pose."""
    duck = toy()
    carton = patterned(box((0.1, 0.05, 0.14)), (170, 60, 60))
    can = patterned(cylinder(0.035, 0.11), (70, 90, 150), 1)
    others = [(carton, standing(carton, -0.17, 0.14, 30)), (can, standing(can, -0.1, -0.2))]
    for index in range(count):
        moved = standing(duck, 0.04 * np.sin(index / 9), 0.07 * np.sin(index / 14), 50 + 2.5 * index)
        T_cam_world = viewpoint(12 * np.sin(index / 12), 33 + 6 * np.sin(index / 16), 0.62, (0, 0, 0.05))
        frame, masks, poses = on_table([(duck, moved), *others], T_cam_world, shape, index)
        yield frame, masks[0], poses[0]


def crowd() -> list[Mesh]:
    """Two identical toys, a plain cylinder, a box and a can."""
    duck = toy()
    carton = patterned(box((0.09, 0.05, 0.12)), (170, 60, 60))
    return [
        duck,
        duck,
        plain(cylinder(0.035, 0.1), (60, 150, 170)),
        carton,
        patterned(cylinder(0.03, 0.09), (90, 70, 160), 1),
    ]


def crossing(
    meshes: list[Mesh], count: int, shape: tuple[int, int], elevation: float = 20.0, gap: float = 0.15
) -> Iterator[tuple[Frame, list[Array], list[Array]]]:
    """Each mesh crosses the view in a lane of its own, against its neighbours, so that they hide one another."""
    for index, along in enumerate(np.linspace(-1, 1, count)):
        placed = []
        for lane, mesh in enumerate(meshes):
            y = (-1) ** lane * (
                along * (0.2 + 0.035 * lane) + 0.13 * (lane // 2) * (1 - along**2) * (-1) ** (lane // 2)
            )
            placed.append((mesh, standing(mesh, gap * (1 - lane), y, 90 + 40 * along)))
        yield on_table(placed, viewpoint(0, elevation, 0.85, (0, 0, 0.05)), shape, index)
