"""Finding a model's symmetry from its shape and its colours."""

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.symmetry import Symmetry
from novapose.geometry.transforms import apply, looking_along, rotation, rotation_angle, rotation_grid, transform
from novapose.pose.field import COLOUR, NORMAL, TRUST, nearest_surfels
from novapose.pose.hypotheses import distinct
from novapose.pose.prepared import Prepared
from novapose.pose.search import fit_points

# A false symmetry hides a wrong pose, while a missed one only makes an estimate ambiguous. So these are strict.
_OFF_PLANE, _OFF_SURFACE = 0.006, 0.025  # diameters
_OFF_COLOUR = 0.15  # in log intensity
_MOST_OFF = 0.003  # the share of the surface that may break those limits
_TEST_ANGLES = (0.7, 1.9, 2.9)  # radians; no small whole fraction of a turn
_MOST_CANDIDATES = 64


def find_symmetry(model: Prepared) -> Symmetry:
    """The symmetry of the unit frame. A model with guessed parts has none that can be relied on."""
    surfels = np.random.default_rng(0).permutation(model.fine.surfels)[:4000].astype(float)
    if surfels[:, TRUST].mean() < 0.99:
        return Symmetry()
    axes, centre = spin_axes(surfels[:, :3], surfels[:, NORMAL : NORMAL + 3])
    heights = (model.hull.vertices - centre) @ axes[0]
    centre = centre + axes[0] * (heights.min() + heights.max()) / 2
    spins = [axis for axis in axes if all(_holds(model, surfels, _turn(axis * a, centre)) for a in _TEST_ANGLES)]
    if not spins:
        return Symmetry(_discrete(model, surfels))
    flip = _turn(looking_along(spins[0])[0] * np.pi, centre)
    flips = flip[None] if len(spins) == 1 and _holds(model, surfels, flip) else np.zeros((0, 4, 4))
    return Symmetry(flips, np.array(spins), np.tile(centre, (len(spins), 1)))


def _turn(vector: Array, centre: Array) -> Array:
    R = rotation(vector)
    return transform(R, centre - R @ centre)


def spin_axes(points: Array, normals: Array) -> tuple[Array, Array]:
    """The three directions about which a turn moves the surface least along its normals, and a point on the first."""
    middle = points.mean(axis=0)
    moments = np.cross(points - middle, normals)
    shifts = -np.linalg.solve(normals.T @ normals + np.eye(3), normals.T @ moments)  # the best v for each ω
    slips = moments + normals @ shifts
    axes = np.linalg.eigh(slips.T @ slips)[1].T
    return axes, middle + np.cross(axes[0], shifts @ axes[0])


def _holds(model: Prepared, surfels: Array, S: Array) -> bool:
    moved = apply(S, surfels[:, :3])
    lift = surfels[:, NORMAL : NORMAL + 3] @ S[:3, :3].T * (0.5 / model.fine.density)
    there = nearest_surfels(model.fine, moved + lift)
    offsets = moved - there[:, :3]
    off = np.abs(np.einsum("ij,ij->i", offsets, there[:, NORMAL : NORMAL + 3])) > _OFF_PLANE
    off |= np.linalg.norm(offsets, axis=1) > _OFF_SURFACE
    # At an edge of the print, cells differ by where they happen to fall; so any cell close by may match.
    nudges = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) / model.fine.density
    differs = np.flatnonzero(np.abs(there - surfels)[:, COLOUR : COLOUR + 3].max(axis=1) > _OFF_COLOUR)
    around = np.array(
        [nearest_surfels(model.fine, (moved + lift)[differs] + n)[:, COLOUR : COLOUR + 3] for n in nudges]
    )
    own = surfels[differs, COLOUR : COLOUR + 3]
    off[differs] |= ((own < around.min(axis=0) - _OFF_COLOUR) | (own > around.max(axis=0) + _OFF_COLOUR)).any(axis=1)
    return bool(off.mean() <= _MOST_OFF)


def _discrete(model: Prepared, surfels: Array) -> Array:
    """Align the model with itself from all orientations, and keep the results that hold."""
    points = surfels[:, :3]
    R, middle = rotation_grid(80, 12).reshape(-1, 3, 3), points.mean(axis=0)
    poses = np.ascontiguousarray(transform(R, middle - R @ middle)[:, :3])
    widths = np.array([0.15, 0.1, 0.06, 0.04, 0.03, 0.03])
    fits = fit_points(model.coarse, points[:48], poses, widths, seen_from_origin=False)
    poses = poses[distinct(poses, fits, _MOST_CANDIDATES, 0.05)]
    fits = fit_points(model.fine, points[:600], poses, np.array([0.04, 0.02, 0.02, 0.01, 0.01]), seen_from_origin=False)
    best = distinct(poses, fits, _MOST_CANDIDATES, 0.03)
    candidates = transform(poses[best, :, :3], poses[best, :, 3])[fits[best] > 0.85 * fits.max()]
    found = [S for S in candidates if rotation_angle(S, np.eye(3)) > 0.1 and _holds(model, surfels, S)]
    return np.array(found).reshape(-1, 4, 4)
