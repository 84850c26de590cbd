"""Aligning a mesh of any scale and orientation with the true one.

The work is done with the truth centred and its box's diagonal as the unit, so that scale does not matter.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.spatial import KDTree

from novapose.core.arrays import Array
from novapose.core.coarse_to_fine import Round
from novapose.core.jit import kernel
from novapose.core.measures import Samples, centre_of_mass, diagonal, enclosed_volume, hull_volume, surface_samples
from novapose.core.mesh import Mesh
from novapose.core.normalise import principal_axes, without_floaters
from novapose.core.solver import Solver, dot, new_solver, put_row, take_step
from novapose.core.transforms import apply, invert, scaling, transform
from novapose.model.icp import IcpStage, align_from_all_rotations
from novapose.model.surfels import COLOUR, build_grid, sampled_surfels

Method = Literal["multistart", "fpfh"]

THESIS_MM = 1 / 150  # the thesis gives its radii in millimetres, for objects whose diagonal is about 150 mm
_ICP_REACHES = np.array([21, 7, 1.4]) * THESIS_MM
_ICP_POINTS, _ICP_STEPS, _ICP_SETTLED = 10_000, 30, 1e-4
_ICP_SOURCES = 2000
_ROW_WEIGHT = 100.0  # so large that the solver's damping only holds what the points leave free
_GRID_CELLS, _GRID_MARGIN = 40, 0.15
_POINTS = 400  # of each mesh, by which the results of the search are compared
_FINALISTS = 24
_LEAST_FIT = 0.75  # of the best one's, for a result to be compared
_FAINT = 0.003  # the variance of log colour that is noise
_NEAR = 0.025  # points this far apart count as half matched
_COLOUR_WORTH = 0.1  # of a perfect correlation of colours, against 1 for a perfect match of shape


@dataclass(frozen=True, eq=False)
class Alignment:
    """Attributes:
    stages: `T_truth_mesh`, scale included, after each stage.
    scaled_by: `volume`, `hull` or `diagonal`.
    fitness: the share of the mesh's points within the last reach of the true surface's planes.
    axis_degrees: the angles between the two meshes' principal axes, before and after; a check only.
    """

    stages: dict[str, Array]
    scaled_by: str
    fitness: float
    axis_degrees: tuple[list[float], list[float]]

    @property
    def T_truth_mesh(self) -> Array:
        return self.stages["icp"]

    @property
    def scale(self) -> float:
        return float(np.cbrt(np.linalg.det(self.T_truth_mesh[:3, :3])))

    def summary(self) -> dict[str, Any]:
        before, after = self.axis_degrees
        found = {"T_truth_mesh": self.T_truth_mesh.tolist(), "scale": self.scale, "scaled_by": self.scaled_by}
        return found | {"fitness": self.fitness, "axis_degrees_before": before, "axis_degrees_after": after}


def safe_scale(mesh: Mesh, truth: Mesh) -> tuple[float, str]:
    """The factor that gives the mesh the truth's size, by the first measure that both have."""
    for name, measure in (("volume", enclosed_volume), ("hull", hull_volume)):
        if (true := measure(truth)) and (own := measure(mesh)):
            return float(np.cbrt(true / own)), name
    own, true = (diagonal(part.transformed(transform(principal_axes(part)[1]))) for part in (mesh, truth))
    return true / own, "diagonal"


def align(mesh: Mesh, truth: Mesh, method: Method = "multistart", seed: int = 0) -> Alignment:
    """Centre, scale, register globally, and refine. Floaters have no say."""
    rng = np.random.default_rng(seed)
    mesh = without_floaters(mesh)
    truth = without_floaters(truth)
    scale, scaled_by = safe_scale(mesh, truth)
    own, true = (centre_of_mass(part, solid=scaled_by == "volume") for part in (mesh, truth))
    T_truth_unit = transform(np.eye(3) * diagonal(truth), true)
    stages = {"input": np.eye(4), "centroid": transform(t=true - own)}
    stages["scale"] = transform(t=true) @ scaling(scale) @ transform(t=-own)
    T_unit_mesh = np.linalg.inv(T_truth_unit) @ stages["scale"]
    moving, fixed = mesh.transformed(T_unit_mesh), truth.transformed(np.linalg.inv(T_truth_unit))
    if method == "fpfh":
        from novapose.evaluation.fpfh import fpfh_ransac

        rough = fpfh_ransac(moving, fixed, THESIS_MM, seed)
    else:
        rough = _multistart(moving, fixed, rng)
    fine, fitness = _icp(
        surface_samples(moving, _ICP_SOURCES, rng).points, surface_samples(fixed, _ICP_POINTS, rng), rough
    )
    stages["global"], stages["icp"] = (T_truth_unit @ T @ T_unit_mesh for T in (rough, fine))
    axes, true_axes = principal_axes(mesh)[1], principal_axes(truth)[1]
    before, after = (np.abs(np.einsum("ij,ij->i", axes @ R.T, true_axes)) for R in (np.eye(3), fine[:3, :3]))
    degrees = np.degrees(np.arccos(np.minimum([before, after], 1)))[:, ::-1].tolist()
    return Alignment(stages, scaled_by, fitness, (degrees[0], degrees[1]))


def _multistart(moving: Mesh, fixed: Mesh, rng: np.random.Generator) -> Array:
    """ICP from all rotations. Colour decides between the results that fit about as well."""
    own = rng.permutation(sampled_surfels(moving, 3000, rng))
    true = rng.permutation(sampled_surfels(fixed, 8000, rng))
    grid = build_grid(true, _GRID_CELLS, _GRID_MARGIN)
    rough = IcpStage(grid, 64, (0.15, 0.1, 0.07, 0.05, 0.04, 0.03))
    fine = IcpStage(grid, _POINTS, (0.06, 0.04, 0.03, 0.02, 0.02))
    poses = align_from_all_rotations(own[:, :3], np.zeros(3), rough, [Round(8 * _FINALISTS, np.inf, fine)], _LEAST_FIT)
    trees = KDTree(true[:, :3]), KDTree(own[:, :3])

    def score(T: Array) -> float:
        """Both ways: how near the points lie to the other mesh, and how their colours correlate."""
        total = 0.0
        for tree, source, target, move in zip(
            trees, (own[:_POINTS], true[:_POINTS]), (true, own), (T, invert(T)), strict=True
        ):
            gaps, nearest = tree.query(apply(move, source[:, :3]))
            a, b = (
                colours - colours.mean(axis=0)
                for colours in (source[:, COLOUR : COLOUR + 3], target[nearest, COLOUR : COLOUR + 3])
            )
            likeness = (a * b).mean(axis=0) / np.sqrt((a.var(axis=0) + _FAINT) * (b.var(axis=0) + _FAINT))
            total += np.mean(1 / (1 + (gaps / _NEAR) ** 2)) + _COLOUR_WORTH * likeness.mean()
        return total

    return max(invert(poses[:_FINALISTS]), key=score)


@kernel
def _plane_step(points: Array, targets: Array, normals: Array, pose: Array, solver: Solver) -> float:
    """One step of a pose that moves the targets' planes onto the points."""
    for i in range(len(points)):
        normal = normals[i, 0], normals[i, 1], normals[i, 2]
        offset = points[i, 0] - targets[i, 0], points[i, 1] - targets[i, 1], points[i, 2] - targets[i, 2]
        put_row(solver.rows, i, (points[i, 0], points[i, 1], points[i, 2]), normal, dot(offset, normal), _ROW_WEIGHT)
    return take_step(solver, len(points), pose)


def _icp(points: Array, fixed: Samples, T_fixed_moving: Array) -> tuple[Array, float]:
    """Point-to-plane ICP at each reach in turn. Returns the transform and its fitness."""
    tree = KDTree(fixed.points)
    solver = new_solver(len(points))
    pose = invert(T_fixed_moving)
    spacing = 2 * float(np.median(tree.query(fixed.points[::50], 2)[0][:, 1]))
    for reach in _ICP_REACHES:
        for _ in range(_ICP_STEPS):
            moved = apply(invert(pose), points)
            gaps, nearest = tree.query(moved, distance_upper_bound=reach + 2 * spacing)
            moved, nearest = moved[gaps < np.inf], nearest[gaps < np.inf]
            targets, normals = fixed.points[nearest], fixed.normals[nearest]
            near = np.abs(np.einsum("ij,ij->i", moved - targets, normals)) < reach
            if _plane_step(moved[near], targets[near], normals[near], pose[:3], solver) < max(
                _ICP_SETTLED, reach / 200
            ):
                break
    return invert(pose), float(near.sum() / len(points))
