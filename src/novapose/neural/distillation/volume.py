"""The volume renderer, and the regularisers that are read off its samples."""

from dataclasses import dataclass

import torch
import torch.nn.functional as functional
from torch import Tensor

from novapose.core.arrays import Array
from novapose.neural.distillation.field import Grids
from novapose.neural.priors.schedule import gaussian

_FAINT = 2e-3  # a sample with less weight than this gets no colour
_AMBIENT = 0.1
_NUDGE = 0.01  # how far apart two normals are compared


@dataclass(frozen=True, eq=False)
class Rays:
    """Of B square views, flattened. Directions have length 1 along their camera's axis."""

    origins: Tensor
    directions: Tensor
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, T_world_cam: Array, focals: Array, side: int, device: torch.device) -> "Rays":
        """Focal lengths are in half widths of the image."""
        T, focal = (torch.tensor(values, dtype=torch.float32, device=device) for values in (T_world_cam, focals))
        across = ((torch.arange(side, device=device) + 0.5) * 2 / side - 1) / focal[:, None]
        x, y, z = (T[:, None, None, :3, axis] for axis in range(3))
        directions = x * across[:, None, :, None] + y * across[:, :, None, None] + z
        return cls(
            T[:, None, None, :3, 3].expand_as(directions).reshape(-1, 3),
            directions.reshape(-1, 3),
            (len(T), side, side),
        )

    def image(self, values: Tensor) -> Tensor:
        """B×C×H×W."""
        return values.view(*self.shape, -1).permute(0, 3, 1, 2)


@dataclass(frozen=True, eq=False)
class Rendered:
    """Rays, and the samples on them that show."""

    grids: Grids
    rays: Rays
    opacity: Tensor  # for each ray
    depth: Tensor  # for each ray, times its opacity
    ray: Tensor  # for each sample
    points: Tensor
    weights: Tensor
    albedo: Tensor
    normals: Tensor

    def summed(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(self.opacity), 3).index_add(0, self.ray, values * self.weights[:, None])

    def images(self, background: Tensor | float = 1.0, light: Tensor | None = None, *, bare: bool = False) -> Tensor:
        """Plain albedo; or lit from a point, and then perhaps `bare` of colour."""
        colours = self.albedo
        if light is not None:
            facing = (self.normals * functional.normalize(light - self.points)).sum(1, keepdim=True).clamp(min=0)
            colours = (_AMBIENT + (1 - _AMBIENT) * facing) * (torch.ones_like(colours) if bare else colours)
        return self.rays.image(self.summed(colours) + (1 - self.opacity[:, None]) * background)

    def regulariser(self, name: str, rng: torch.Generator) -> Tensor:
        match name:
            case "orient":
                away = (self.normals * functional.normalize(self.rays.directions[self.ray])).sum(1).clamp(min=0)
                return (self.weights.detach() * away**2).sum() / (self.opacity > 0).sum().clamp(min=1)
            case "sparsity":
                return (self.opacity**2 + 0.01).sqrt().mean()
            case "opaque":
                share = self.opacity.clamp(1e-3, 1 - 1e-3)
                return -(share * share.log() + (1 - share) * (1 - share).log()).mean()
            case "smooth_2d":
                normals = (functional.normalize(self.summed(self.normals), eps=1e-3) + 1) / 2
                image = self.rays.image(self.opacity[:, None] * normals)
                return image.diff(dim=2).square().mean() + image.diff(dim=3).square().mean()
            case "smooth_3d":
                points = self.points[::4]
                nearby = self.grids.look(*self.grids.cells(points + _NUDGE * gaussian(points, rng)))[1]
                return (self.normals[::4] - nearby).abs().sum() / max(nearby.numel(), 1)
        raise ValueError(name)


def render_volume(grids: Grids, rays: Rays, rng: torch.Generator) -> Rendered:
    """One jittered sample for each cell that a ray passes, within the ball that holds all that is dense."""
    side, origins, directions = grids.side, rays.origins, rays.directions
    cell = 2 * grids.bound / (side - 1)
    nodes = grids.occupied.view(side, side, side).nonzero()
    radius = min(float((nodes * cell - grids.bound).norm(dim=1).max()) + cell if len(nodes) else cell, grids.bound)
    speed = directions.norm(dim=1)
    middle = -(origins * directions).sum(1) / speed**2
    crossing = ((origins + middle[:, None] * directions).norm(dim=1) < radius).nonzero()[:, 0]
    count = int(2 * radius / cell) + 1
    offsets = (torch.arange(count) + torch.rand(len(crossing), 1, generator=rng)).to(origins.device) * cell - radius
    depths = middle[crossing, None] + offsets / speed[crossing, None]
    points = origins[crossing, None] + depths[..., None] * directions[crossing, None]
    node, within = grids.cells(points)
    kept = (grids.occupied[node] & (points.square().sum(-1) < grids.bound**2) & (depths > 0)).nonzero(as_tuple=True)
    thickness = torch.zeros_like(depths).index_put(
        kept, functional.softplus(grids.read(grids.density, node[kept], within[kept])[:, 0]) * cell
    )
    weights = (thickness - thickness.cumsum(1)).exp() * -(-thickness).expm1()
    shown = (weights > _FAINT).nonzero(as_tuple=True)
    weights = weights * (weights > _FAINT) + (weights - weights.detach()) * (weights <= _FAINT)  # fog can still thicken
    opacity, depth = (
        torch.zeros_like(speed).index_put((crossing,), values.sum(1)) for values in (weights, weights * depths)
    )
    return Rendered(
        grids,
        rays,
        opacity,
        depth,
        crossing[shown[0]],
        points[shown],
        weights[shown],
        *grids.look(node[shown], within[shown]),
    )
