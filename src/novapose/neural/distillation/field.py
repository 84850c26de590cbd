"""Density and colour in a cube, as the sum of dense grids from coarse to fine.

A look-up is eight reads and no network. The coarse grids move whole regions at once, which keeps the shape smooth.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as functional
from torch import Tensor, nn

from novapose.neural.distillation.recipe import LEVELS

_DENSITY_GAIN, _COLOUR_GAIN = 14.0, 2.0  # from a grid's numbers to the inputs of softplus and of the sigmoid
_FINER_GAIN = 0.7  # of each grid against the one before
_BLOB_DENSITY, _BLOB_RADIUS = 10.0, 0.5
_EMPTY = -3.0  # a raw density under this is skipped


@lru_cache(1)
def _nodes(side: int, bound: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """Their places, and which lie within the ball."""
    along = torch.linspace(-bound, bound, side, device=device)
    nodes = torch.cartesian_prod(along, along, along)
    return nodes, nodes.norm(dim=1) < bound


class Grids(NamedTuple):
    """The field at one step, with a row for each node of the finest grid."""

    density: Tensor  # R³×1, raw
    looks: Tensor  # R³×6: raw colour, and the slope of the raw density
    occupied: Tensor  # R³: whether any corner of the cell that starts at this node is dense
    side: int
    bound: float

    def cells(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The first node of each point's cell, and its place within."""
        place = ((points / self.bound + 1) * ((self.side - 1) / 2)).clamp(0, self.side - 1.001)
        first = place.long()
        return (first[..., 0] * self.side + first[..., 1]) * self.side + first[..., 2], place - first

    def read(self, table: Tensor, node: Tensor, within: Tensor) -> Tensor:
        """Trilinear interpolation."""
        steps = node.new_tensor([(x * self.side + y) * self.side + z for x in (0, 1) for y in (0, 1) for z in (0, 1)])
        x, y, z = torch.stack([1 - within, within], -1).unbind(1)
        weights = (x[:, :, None, None] * y[:, None, :, None] * z[:, None, None, :]).view(-1, 8, 1)
        return (
            table.index_select(0, (node[:, None] + steps).view(-1)).view(len(node), 8, table.shape[1]) * weights
        ).sum(1)

    def centroid(self) -> Tensor:
        """Of what is dense within the ball that is rendered."""
        nodes, within = _nodes(self.side, self.bound, self.density.device)
        solid = self.density[:, 0].sigmoid() * within
        return solid @ nodes / (solid.sum() + 1)

    def look(self, node: Tensor, within: Tensor) -> tuple[Tensor, Tensor]:
        """Albedo and unit normal."""
        values = self.read(self.looks, node, within)
        return values[:, :3].sigmoid(), -functional.normalize(values[:, 3:], eps=1e-3)


def _blurred(grid: Tensor) -> Tensor:
    """For normals: under shading, those of the raw grid would learn to paint the surface."""
    for axis in range(3):
        grid = (grid.roll(1, axis) + grid + grid.roll(-1, axis)) / 3
    return grid


class Field(nn.Module):
    def __init__(self, side: int, bound: float) -> None:
        super().__init__()
        self.side = side
        self.bound = bound
        sides = [max(side >> (LEVELS - 1 - level), 2) for level in range(LEVELS)]
        self.levels = nn.ParameterList(torch.zeros(1, 4, n, n, n) for n in sides)
        self.backdrop = nn.Parameter(torch.zeros(4, 3))
        along = torch.linspace(-bound, bound, side) ** 2
        radius = (along[:, None, None] + along[:, None] + along).sqrt()
        self.blob: Tensor
        self.register_buffer("blob", _BLOB_DENSITY * (1 - radius / _BLOB_RADIUS), persistent=False)

    def grids(self, levels: float = LEVELS) -> Grids:
        """With so many of the grids; the last one fades in."""
        total = self.levels[0]
        for number in range(1, LEVELS):
            total = functional.interpolate(total, self.levels[number].shape[2:], mode="trilinear", align_corners=True)
            if levels > number:
                total = total + self.levels[number] * (_FINER_GAIN**number * min(levels - number, 1))
        density = total[0, 0] * _DENSITY_GAIN + self.blob
        looks = torch.stack([*(total[0, 1:] * _COLOUR_GAIN), *torch.gradient(_blurred(density))], -1)
        occupied = density > _EMPTY
        for axis in range(3):
            occupied = occupied | occupied.roll(-1, axis)
        return Grids(density.view(-1, 1), looks.view(-1, 6), occupied.view(-1), self.side, self.bound)

    def background(self, directions: Tensor) -> Tensor:
        """A colour that changes slowly with the line of sight. It starts near white."""
        return (3 + _COLOUR_GAIN * (directions @ self.backdrop[:3] + self.backdrop[3])).sigmoid()
