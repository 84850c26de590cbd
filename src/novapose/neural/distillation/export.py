"""A closed, textured mesh from a field."""

import numpy as np
import torch
import torch.nn.functional as functional
from torch import Tensor

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.mesh import Mesh
from novapose.core.transforms import scaling
from novapose.neural.distillation.field import Field
from novapose.reconstruction.fuse import Volume, surface
from novapose.reconstruction.texture import baked

_FACES, _TEXTURE = 12_000, 1024
_COVER = 0.04  # a place is inside if it is hidden on all sides as by so thick a layer of the threshold's density


def _raw(density: Tensor) -> Tensor:
    """Softplus undone."""
    return density + (-(-density.clamp(min=0)).expm1()).log()


def _cover(raw: Tensor) -> Tensor:
    """The least sum of density between each node and the outside, along the six axial directions.

    No view constrains the density behind a surface, so a field is often a sponge that only looks solid.
    """
    density = functional.softplus(raw)
    ahead = [density.cumsum(axis) - density / 2 for axis in range(3)]
    return torch.stack([*ahead, *(density.sum(axis, keepdim=True) - ahead[axis] for axis in range(3))]).amin(0)


@torch.no_grad()
def mesh_of(field: Field, threshold: float = 5.0, resolution: int = 256, metres_per_unit: float | None = None) -> Mesh:
    """What is denser than the threshold or is hidden, in `resolution` cells along the box around it. z is up."""
    grids = field.cpu().grids()
    side = field.side
    level = _raw(torch.tensor(threshold))
    raw = grids.density.view(side, side, side).masked_fill(field.blob < field.blob[0, side // 2, side // 2], -99)
    if raw.max() <= level:
        densest = float(functional.softplus(raw.max()))
        raise InputError(
            f"the field is empty: its greatest density is {densest:.3g}, under the threshold of {threshold:g}; "
            "lower the threshold, or run more steps"
        )
    cell = 2 * field.bound / (side - 1)
    inside = torch.maximum(raw, _raw(_cover(raw) * cell / _COVER)) - level
    nodes = (inside > 0).nonzero()
    low, high = (nodes.amin(0) - 2).clamp(min=0).tolist(), (nodes.amax(0) + 2).clamp(max=side - 1).tolist()
    box = inside[tuple(slice(a, b + 1) for a, b in zip(low, high, strict=True))]
    times = max(round(resolution / max(box.shape)), 1)
    fine = functional.interpolate(
        box[None, None], [(n - 1) * times + 1 for n in box.shape], mode="trilinear", align_corners=True
    )
    shape = surface(Volume(-fine[0, 0].numpy(), np.array(low) * cell - field.bound, cell / times))

    def colours_at(points: Array, normals: Array) -> Array:
        chunks = torch.tensor(points, dtype=torch.float32).split(100_000)
        return (torch.cat([grids.look(*grids.cells(chunk))[0] for chunk in chunks]) * 255).numpy()

    return baked(shape, colours_at, _FACES, _TEXTURE).transformed(scaling(metres_per_unit or 1.0))
