"""Ideal denoisers for a known mesh. They are told only what a real prior is: an image and a pose vector, or a prompt.

For images x_k of equal chance, z = √ᾱ·x + √(1 − ᾱ)·ε has the posterior mean Σ softmax(−‖z − √ᾱ·x_k‖²/2(1 − ᾱ))·x_k.
"""

import itertools
from dataclasses import replace
from functools import cache, cached_property

import cv2
import numpy as np
import torch
import torch.nn.functional as functional
from scipy.spatial import KDTree

from novapose import Frame
from novapose.core.camera import intrinsics
from novapose.core.orbit import orbit_rotation
from novapose.core.pretrained import chosen_device
from novapose.core.remesh import simplified
from novapose.core.render import render
from novapose.core.transforms import rotation, scaling, transform
from novapose.evaluation.simulation.shapes import toy
from novapose.neural.distillation.recipe import recipes
from novapose.neural.priors.denoiser import Condition, TextPrior, ViewPrior
from novapose.neural.priors.schedule import Schedule

SIDE, DEVICE = 32, chosen_device(None)


@cache
def subject(size):
    """The toy with this longest side, and few faces."""
    full = toy()
    light = simplified(full, 3000)
    light = replace(light, colours=full.colours[KDTree(full.vertices).query(light.vertices)[1]])
    return light.transformed(scaling(size / np.ptp(full.bounds, axis=0).max()))


def photo(mesh, elevation, azimuth, distance, fov, side, roll=0.0, aim=(0, 0, 0)):
    """An unlit frame on white, its mask, and its pose. Angles are in degrees."""
    focal = side / 2 / np.tan(np.radians(fov) / 2)
    K = intrinsics(focal, focal, (side - 1) / 2, (side - 1) / 2)
    T = transform(rotation(aim) @ rotation((0, 0, np.radians(roll)))) @ transform(
        orbit_rotation(*np.radians([elevation, azimuth])), (0, 0, distance)
    )
    drawn = render(mesh, T, K, (side, side))
    return Frame(np.where(drawn.mask[..., None], drawn.rgb, np.uint8(255)), drawn.depth, K), drawn.mask, T


def signal(rgb):
    small = cv2.resize(rgb, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return torch.tensor(small / 127.5 - 1, dtype=torch.float32, device=DEVICE).permute(2, 0, 1)


class Exact:
    schedule, device = Schedule.latent(), DEVICE

    def encode(self, images, rng):
        return functional.interpolate(images.to(DEVICE), (SIDE, SIDE), mode="area") * 2 - 1

    def decode(self, z):
        return functional.interpolate(z / 2 + 0.5, (256, 256), mode="bilinear").clamp(0, 1)

    @cached_property
    def basis(self):
        """The images in their principal components, which hold all but a trace of how they differ."""
        flat = self.images.flatten(1)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            axes = torch.pca_lowrank(flat[:: 1 + len(flat) // 4000], min(256, len(flat)))[2]
        return flat.mean(0), axes, (flat - flat.mean(0)) @ axes

    def ideal(self, z, t, log_chances):
        """`log_chances` is B×K, of each of the K images."""
        (mean, axes, codes), kept = self.basis, self.schedule.at(t)
        a = kept.view(-1, 1)
        fit = (
            a.sqrt() * (z.flatten(1) - a.sqrt() * mean) @ axes @ codes.T - a * torch.linalg.vecdot(codes, codes) / 2
        ) / (1 - a)
        chances, index = (fit + log_chances).topk(64, 1)
        clean = (chances.softmax(1)[..., None, None, None] * self.images[index]).sum(1)
        return (z - kept.sqrt() * clean) / (1 - kept).sqrt()


class ExactViews(Exact, ViewPrior):
    """For images that are conditioned on a view from `elevation` at azimuth 0."""

    def __init__(self, mesh, elevation, distance, fov, elevations):
        self.elevation = np.radians(elevation)
        orbits = list(itertools.product(np.arange(elevations[0], elevations[1] + 1, 7.5), range(0, 360, 6)))
        self.images = torch.stack([signal(photo(mesh, e, a, distance, fov, 2 * SIDE)[0].rgb) for e, a in orbits])
        self.sights = torch.tensor(orbit_rotation(*np.radians(orbits).T)[:, 2], dtype=torch.float32, device=DEVICE)

    def embed(self, images):
        return Condition(torch.zeros(len(images), 0), self.encode(images, None))

    def condition(self, embedded, vectors):
        return embedded._replace(context=vectors)

    def unconditional(self, like):
        return like._replace(context=torch.zeros_like(like.context))

    def noise(self, z, t, condition):
        down, sine, cosine, _ = condition.context.cpu().numpy().T
        sights = z.new_tensor(orbit_rotation(self.elevation - down, np.arctan2(sine, cosine))[:, 2])
        inverse_depth = sights @ self.sights.T
        told = condition.context.any(1, keepdim=True)
        return self.ideal(
            z, t, torch.where(told & (inverse_depth < inverse_depth.amax(1, keepdim=True)), -torch.inf, 0)
        )


class ExactText(Exact, TextPrior):
    """A mixture over the views of the prompt's sector, at several sizes."""

    variance = 1.0
    words = ("", "side view", "front view", "back view", "overhead view")

    def __init__(self, mesh, cameras, elevations, shifts=(0,)):
        orbits = list(
            itertools.product(range(elevations[0], elevations[1] + 1, 15), np.arange(-172.5, 180, 15), cameras)
        )
        drawn = [photo(mesh, e, a, distance, fov, 2 * SIDE)[0].rgb for e, a, (distance, fov) in orbits]
        moves = list(itertools.product(shifts, shifts))
        self.images = torch.stack(
            [
                signal(cv2.warpAffine(rgb, np.float32([[1, 0, x], [0, 1, y]]), rgb.shape[:2], borderValue=(255,) * 3))
                for rgb in drawn
                for x, y in moves
            ]
        )
        sectors = [4 if e > 60 else 2 if abs(a) < 45 else 3 if abs(a) > 135 else 1 for e, a, _ in orbits]
        self.sectors = torch.tensor(sectors, device=DEVICE).repeat_interleave(len(moves))

    def condition(self, prompts):
        return Condition(
            torch.tensor([[self.words.index(prompt.rpartition(", ")[2])] for prompt in prompts], device=DEVICE)
        )

    def unconditional(self, like):
        return self.condition([""] * len(like.context))

    def noise(self, z, t, condition):
        told = self.ideal(
            z, t, torch.where((condition.context == 0) | (condition.context == self.sectors), 0, -torch.inf)
        )
        # With no prompt it could be any picture: a wide Gaussian about the mean one.
        kept, mean = self.schedule.at(t), self.basis[0].view(3, SIDE, SIDE)
        anything = (1 - kept).sqrt() * (z - kept.sqrt() * mean) / (kept * self.variance + 1 - kept)
        return torch.where(condition.context.view(-1, 1, 1, 1) == 0, anything, told)


def exact_inputs(name):
    """For a recipe: the true mesh, and the arguments of `novapose.generate` that stand for its input and priors."""
    recipe = recipes()[name]
    cameras, inputs = recipe.cameras, {"prompt": "a toy duck"} if recipe.text else {}
    elevations = [int(limit) for limit in cameras.elevation]
    if recipe.reference is None:
        mesh = subject(1.15)
        sizes = [(1.75, fov) for fov in (38, 45, 53, 62, 72)]
        return mesh, inputs | {"text_prior": ExactText(mesh, sizes, elevations, (-14, -7, 0, 7, 14))}
    # The photo shows the toy's long side, filling as much of it as the input is made to.
    distance, fov, elevation = cameras.distance[0], cameras.fov[0], recipe.reference.elevation
    mesh = subject(1.6 * distance * np.tan(np.radians(fov / 2))).transformed(transform(rotation((0, 0, np.pi / 2))))
    frame, mask, _ = photo(mesh, elevation, 0, distance, fov, 256)
    inputs |= {
        "frame": Frame(frame.rgb, None, frame.K),
        "mask": mask,
        "view_prior": ExactViews(mesh, elevation, distance, fov, elevations),
    }
    return mesh, inputs | ({"text_prior": ExactText(mesh, [(distance, fov)], elevations)} if recipe.text else {})
