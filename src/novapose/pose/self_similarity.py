"""Finding a model's symmetry from its shape and its colours."""

import numpy as np

from novapose.geometry.arrays import Array
from novapose.geometry.symmetry import Symmetry
from novapose.geometry.transforms import (
    apply,
    looking_along,
    rotation,
    rotation_angle,
    rotation_grid,
    sphere_directions,
    transform,
    unit,
)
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
_SAME_TURN = 0.1  # radians
_OFF_NORMALS = 0.04  # in the fourth moment of the normals; a square bar that is turned by 5° is off by this much
_PROBES = sphere_directions(64)
_SAME_CORNER = 5e-4  # diameters; the rounding of a CAD export
_NEAR_EXACT = 0.35  # radians; alignment ends this far from a thin bar's exact symmetry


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


def _facets(model: Prepared) -> tuple[Array, Array, Array]:
    """The N×3×3 corners of the decimated mesh's faces, their normals, and their shares of its area."""
    corners = model.hull.vertices[model.hull.faces].astype(float)
    crossed = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(crossed, axis=1)
    return corners, unit(crossed), areas / areas.sum()


def _keeps_normals(model: Prepared, R: Array) -> bool:
    """Any turn about its length hardly moves a thin bar's surface, but it changes which ways the faces point."""
    _, normals, shares = _facets(model)
    before, after = (shares @ np.square(np.square(normals @ probes.T)) for probes in (_PROBES, _PROBES @ R))
    return bool(np.abs(after - before).max() <= _OFF_NORMALS)


def _corner_error(model: Prepared, S: Array) -> float:
    """How far at most a moved vertex lies from a vertex. It is infinite unless S is exact, as in a CAD model."""
    from scipy.spatial import KDTree

    vertices = model.hull.vertices
    return float(KDTree(vertices).query(apply(S, vertices), distance_upper_bound=_SAME_CORNER)[0].max())


def _holds(model: Prepared, surfels: Array, S: Array) -> bool:
    if not _keeps_normals(model, S[:3, :3]):
        return False
    moved = apply(S, surfels[:, :3])
    lift = surfels[:, NORMAL : NORMAL + 3] @ S[:3, :3].T * (0.5 / model.fine.density)
    there = nearest_surfels(model.fine, moved + lift)
    offsets = moved - there[:, :3]
    off = np.abs(np.einsum("ij,ij->i", offsets, there[:, NORMAL : NORMAL + 3])) > _OFF_PLANE
    off &= np.isinf(_corner_error(model, S))  # in a bar as thin as a cell, a surfel's plane is a blend of its sides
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
    """The candidates that hold. Alignment alone misses those of plates and bars, whose narrow sides hold few points."""
    corners, _, shares = _facets(model)
    centroid = shares @ corners.mean(axis=1)  # no symmetry moves it
    turns = np.concatenate([_half_turns(corners - centroid, shares), _between_corners(model.hull.vertices - centroid)])
    candidates = np.concatenate([_self_alignments(model, surfels), transform(turns, centroid - turns @ centroid)])
    errors = [_corner_error(model, S) for S in candidates]
    found, reaches = [np.eye(4)], [_SAME_TURN]  # how near to each one an inexact candidate counts as a repeat
    for index in np.argsort(errors, kind="stable"):
        S = candidates[index]
        exact = np.isfinite(errors[index])
        is_new = (rotation_angle(np.array(found), S) > (_SAME_TURN if exact else reaches)).all()
        if is_new and len(found) < _MOST_CANDIDATES and _holds(model, surfels, S):
            found.append(S)
            reaches.append(_NEAR_EXACT if exact else _SAME_TURN)
            reaches[0] = max(reaches)
    return np.array(found[1:]).reshape(-1, 4, 4)


def _between_corners(vertices: Array) -> Array:
    """The rotations about the origin that carry two outermost vertices onto any pair that lies as they do."""
    vertices = np.unique(vertices, axis=0)
    radii = np.linalg.norm(vertices, axis=1)
    first = radii.argmax()
    second = np.linalg.norm(np.cross(vertices, vertices[first]), axis=1).argmax()
    firsts, seconds = (vertices[np.abs(radii - radii[index]) < _SAME_CORNER] for index in (first, second))
    spans = np.linalg.norm(firsts[:_MOST_CANDIDATES, None] - seconds, axis=2)
    pairs = np.argwhere(np.abs(spans - np.linalg.norm(vertices[first] - vertices[second])) < _SAME_CORNER)
    pairs = pairs[: 2 * _MOST_CANDIDATES]
    return _axes_of(firsts[pairs[:, 0]], seconds[pairs[:, 1]]) @ _axes_of(vertices[first], vertices[second]).T


def _axes_of(first: Array, second: Array) -> Array:
    """Rotations whose x axis is along the first vectors, and whose xy plane holds the second."""
    x, z = unit(first), unit(np.cross(first, second))
    return np.stack([x, np.cross(z, x), z], axis=-1)


def _half_turns(corners: Array, shares: Array) -> Array:
    """About the principal axes of the surface of N×3×3 triangles, whose centroid is the origin."""
    midpoints = (corners + np.roll(corners, 1, axis=1)) / 2  # of the sides; they integrate a quadratic exactly
    axes = np.linalg.eigh(np.einsum("n,nki,nkj->ij", shares, midpoints, midpoints))[1].T
    return rotation(axes * np.pi)


def _self_alignments(model: Prepared, surfels: Array) -> Array:
    """The best results of aligning the model with itself from all orientations."""
    points = surfels[:, :3]
    R, middle = rotation_grid(80, 12).reshape(-1, 3, 3), points.mean(axis=0)
    poses = np.ascontiguousarray(transform(R, middle - R @ middle)[:, :3])
    widths = np.array([0.15, 0.1, 0.06, 0.04, 0.03, 0.03])
    fits = fit_points(model.coarse, points[:48], poses, widths, seen_from_origin=False)
    poses = poses[distinct(poses, fits, _MOST_CANDIDATES, 0.05)]
    fits = fit_points(model.fine, points[:600], poses, np.array([0.04, 0.02, 0.02, 0.01, 0.01]), seen_from_origin=False)
    best = distinct(poses, fits, _MOST_CANDIDATES, 0.03)
    return transform(poses[best, :, :3], poses[best, :, 3])[fits[best] > 0.85 * fits.max()]
