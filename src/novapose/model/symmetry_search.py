"""Finding a model's symmetry from its shape and its colours."""

import numpy as np

from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import Round
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import (
    apply,
    looking_along,
    rotation,
    rotation_about,
    rotation_angle,
    sphere_directions,
    transform,
    unit,
)
from novapose.model.icp import IcpStage, align_from_all_rotations
from novapose.model.prepared import PreparedModel
from novapose.model.surfels import COLOUR, NORMAL, TRUST, nearest_surfels
from novapose.model.thresholds import PREPARATION, SYMMETRY_SEARCH

_PROBES = sphere_directions(64)


def find_symmetry(model: PreparedModel) -> Symmetry:
    """The symmetry of the unit frame. A model with guessed parts has none that can be relied on."""
    surfels = np.random.default_rng(0).permutation(model.fine.surfels)[: SYMMETRY_SEARCH.samples].astype(float)
    if surfels[:, TRUST].mean() < PREPARATION.fully_seen:
        return Symmetry()
    axes, centre = slippage_axes(surfels[:, :3], surfels[:, NORMAL : NORMAL + 3])
    heights = (model.decimated.vertices - centre) @ axes[0]
    centre = centre + axes[0] * (heights.min() + heights.max()) / 2
    tests = rotation_about(axes[:, None] * np.array(SYMMETRY_SEARCH.test_angles)[:, None], centre)
    spins = [axis for axis, moves in zip(axes, tests, strict=True) if all(_holds(model, surfels, S) for S in moves)]
    if not spins:
        return Symmetry(_discrete(model, surfels))
    flip = rotation_about(looking_along(spins[0])[0] * np.pi, centre)
    flips = flip[None] if len(spins) == 1 and _holds(model, surfels, flip) else np.zeros((0, 4, 4))
    return Symmetry(flips, np.array(spins), np.tile(centre, (len(spins), 1)))


def slippage_axes(points: Array, normals: Array) -> tuple[Array, Array]:
    """The three directions about which a rotation moves the surface least along its normals, and a point on the first.

    This is slippage analysis (Gelfand and Guibas 2004).
    """
    middle = points.mean(axis=0)
    moments = np.cross(points - middle, normals)
    shifts = -np.linalg.solve(normals.T @ normals + np.eye(3), normals.T @ moments)  # the best v for each ω
    slips = moments + normals @ shifts
    axes = np.linalg.eigh(slips.T @ slips)[1].T
    return axes, middle + np.cross(axes[0], shifts @ axes[0])


def _facets(model: PreparedModel) -> tuple[Array, Array, Array]:
    """The N×3×3 corners of the decimated mesh's faces, their normals, and their shares of its area."""
    corners = model.decimated.vertices[model.decimated.faces].astype(float)
    crossed = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(crossed, axis=1)
    return corners, unit(crossed), areas / areas.sum()


def _keeps_normals(model: PreparedModel, R: Array) -> bool:
    """A rotation about its length hardly moves a thin bar's surface, but it changes which ways the faces point."""
    _, normals, shares = _facets(model)
    before, after = (shares @ np.square(np.square(normals @ probes.T)) for probes in (_PROBES, _PROBES @ R))
    return bool(np.abs(after - before).max() <= SYMMETRY_SEARCH.off_normals)


def _corner_error(model: PreparedModel, S: Array) -> float:
    """How far at most a moved vertex lies from a vertex. It is infinite unless S is exact, as in a CAD model."""
    from scipy.spatial import KDTree

    vertices = model.decimated.vertices
    return float(KDTree(vertices).query(apply(S, vertices), distance_upper_bound=SYMMETRY_SEARCH.same_corner)[0].max())


def _holds(model: PreparedModel, surfels: Array, S: Array) -> bool:
    if not _keeps_normals(model, S[:3, :3]):
        return False
    moved = apply(S, surfels[:, :3])
    lift = surfels[:, NORMAL : NORMAL + 3] @ S[:3, :3].T * (0.5 / model.fine.density)
    there = nearest_surfels(model.fine, moved + lift)
    offsets = moved - there[:, :3]
    off = np.abs(np.einsum("ij,ij->i", offsets, there[:, NORMAL : NORMAL + 3])) > SYMMETRY_SEARCH.off_plane
    off &= np.isinf(_corner_error(model, S))  # in a bar as thin as a cell, a surfel's plane is a blend of its sides
    off |= np.linalg.norm(offsets, axis=1) > SYMMETRY_SEARCH.off_surface
    # At an edge of the texture, cells differ by where they happen to fall; so any cell close by may match.
    nudges = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) / model.fine.density
    differs = np.flatnonzero(np.abs(there - surfels)[:, COLOUR : COLOUR + 3].max(axis=1) > SYMMETRY_SEARCH.off_colour)
    around = np.array(
        [nearest_surfels(model.fine, (moved + lift)[differs] + n)[:, COLOUR : COLOUR + 3] for n in nudges]
    )
    own = surfels[differs, COLOUR : COLOUR + 3]
    off[differs] |= (
        (own < around.min(axis=0) - SYMMETRY_SEARCH.off_colour)
        | (own > around.max(axis=0) + SYMMETRY_SEARCH.off_colour)
    ).any(axis=1)
    return bool(off.mean() <= SYMMETRY_SEARCH.most_off)


def _discrete(model: PreparedModel, surfels: Array) -> Array:
    """The candidates that hold. Alignment alone misses those of plates and bars, whose narrow sides hold few points."""
    corners, _, shares = _facets(model)
    centroid = shares @ corners.mean(axis=1)  # no symmetry moves it
    turns = np.concatenate(
        [_half_turns(corners - centroid, shares), _between_corners(model.decimated.vertices - centroid)]
    )
    candidates = np.concatenate([_self_alignments(model, surfels), transform(turns, centroid - turns @ centroid)])
    errors = [_corner_error(model, S) for S in candidates]
    found = [np.eye(4)]
    reaches = [SYMMETRY_SEARCH.same_rotation]  # how near to each one an inexact candidate counts as a repeat
    for index in np.argsort(errors, kind="stable"):
        S = candidates[index]
        exact = np.isfinite(errors[index])
        is_new = (rotation_angle(np.array(found), S) > (SYMMETRY_SEARCH.same_rotation if exact else reaches)).all()
        if is_new and len(found) < SYMMETRY_SEARCH.most_candidates and _holds(model, surfels, S):
            found.append(S)
            reaches.append(SYMMETRY_SEARCH.near_exact if exact else SYMMETRY_SEARCH.same_rotation)
            reaches[0] = max(reaches)
    return np.array(found[1:]).reshape(-1, 4, 4)


def _between_corners(vertices: Array) -> Array:
    """The rotations about the origin that carry two outermost vertices onto any pair that lies as they do."""
    vertices = np.unique(vertices, axis=0)
    radii = np.linalg.norm(vertices, axis=1)
    first = radii.argmax()
    second = np.linalg.norm(np.cross(vertices, vertices[first]), axis=1).argmax()
    firsts, seconds = (
        vertices[np.abs(radii - radii[index]) < SYMMETRY_SEARCH.same_corner] for index in (first, second)
    )
    spans = np.linalg.norm(firsts[: SYMMETRY_SEARCH.most_candidates, None] - seconds, axis=2)
    pairs = np.argwhere(
        np.abs(spans - np.linalg.norm(vertices[first] - vertices[second])) < SYMMETRY_SEARCH.same_corner
    )
    pairs = pairs[: 2 * SYMMETRY_SEARCH.most_candidates]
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


def _self_alignments(model: PreparedModel, surfels: Array) -> Array:
    """The best results of aligning the model with itself."""
    points = surfels[:, :3]
    rough = IcpStage(model.coarse, 48, (0.15, 0.1, 0.06, 0.04, 0.03, 0.03))
    fine = IcpStage(model.fine, 600, (0.04, 0.02, 0.02, 0.01, 0.01))
    rounds = [Round(SYMMETRY_SEARCH.most_candidates, np.inf, fine)]
    return align_from_all_rotations(points, points.mean(axis=0), rough, rounds, SYMMETRY_SEARCH.least_fit)
