"""Simple closed meshes, in metres, centred on their box, with z up."""

from dataclasses import replace

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from novapose.core.arrays import Array
from novapose.core.mesh import Mesh, join
from novapose.core.remesh import with_at_least
from novapose.core.transforms import rotation, scaling, transform


def box(sides: ArrayLike, faces: int = 3000) -> Mesh:
    shape = trimesh.creation.box(sides)
    return with_at_least(Mesh(shape.vertices, shape.faces), faces)


def ball(radius: float, subdivisions: int = 4) -> Mesh:
    shape = trimesh.creation.icosphere(subdivisions, radius)
    return Mesh(shape.vertices, shape.faces)


def turned(profile: ArrayLike, sections: int = 64) -> Mesh:
    """A solid of revolution, from (radius, height) corners that start and end on the axis."""
    corners = np.asarray(profile, float)
    steps = np.linspace(0, len(corners) - 1, 12 * (len(corners) - 1) + 1)
    line = np.column_stack([np.interp(steps, np.arange(len(corners)), values) for values in corners.T])
    shape = trimesh.creation.revolve(line, sections=sections)
    return centred(Mesh(shape.vertices, shape.faces))


def cylinder(radius: float, height: float) -> Mesh:
    return turned([(0, 0), (radius, 0), (radius, height), (0, height)])


def centred(mesh: Mesh) -> Mesh:
    return mesh.transformed(transform(t=-mesh.bounds.mean(axis=0)))


def plain(mesh: Mesh, colour: ArrayLike) -> Mesh:
    return replace(mesh, colours=np.tile(np.asarray(colour, np.uint8), (len(mesh.vertices), 1)))


def patterned(mesh: Mesh, colour: ArrayLike, seed: int = 0, spots: int = 14) -> Mesh:
    """In one colour, with round spots of random others."""
    rng = np.random.default_rng(seed)
    colours = np.tile(np.asarray(colour, np.uint8), (len(mesh.vertices), 1))
    centres: Array = mesh.interpolate(mesh.vertices, *mesh.sample(spots, rng))
    for centre in centres:
        near = np.linalg.norm(mesh.vertices - centre, axis=1) < rng.uniform(0.06, 0.13) * mesh.diameter
        colours[near] = rng.integers(10, 250, 3)
    return replace(mesh, colours=colours)


def toy() -> Mesh:
    """A duck with a raised wing, 16 cm long. Neither its shape nor its texture has a symmetry."""

    def part(radii: ArrayLike, at: ArrayLike, turn: ArrayLike = (0, 0, 0)) -> Mesh:
        return ball(1.0).transformed(transform(rotation(turn), at) @ scaling(radii))

    body = patterned(part((0.062, 0.042, 0.036), (0, 0, 0)), (235, 190, 40), 3)
    head = patterned(part((0.028, 0.027, 0.027), (0.036, 0.004, 0.048)), (235, 190, 40), 5, 4)
    bill = plain(part((0.022, 0.014, 0.007), (0.066, 0.014, 0.044), (0, 0, 0.35)), (225, 80, 25))
    tail = plain(part((0.028, 0.017, 0.01), (-0.058, 0, 0.022), (0, 0.7, 0)), (40, 110, 190))
    wing = plain(part((0.028, 0.03, 0.008), (-0.005, -0.043, 0.018), (-0.6, 0, 0)), (50, 150, 80))
    return centred(join([body, head, bill, tail, wing]))
