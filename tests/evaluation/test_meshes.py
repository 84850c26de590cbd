import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from novapose.core.measures import enclosed_volume, is_closed, surface_samples
from novapose.core.mesh import Mesh, join
from novapose.core.normalise import without_floaters
from novapose.core.transforms import apply, rotation, scaling, transform
from novapose.evaluation.align import align, safe_scale
from novapose.evaluation.mesh_metrics import MeshScores, rating, score_mesh, surface_variation, votes
from novapose.evaluation.perturb import perturbed
from novapose.evaluation.simulation.shapes import ball, box, toy
from novapose.evaluation.voxels import voxel_iou
from novapose.io.formats.mesh_export import write_mesh
from novapose.io.formats.meshes import read_mesh
from tests.scenes import poses

PLANE = Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
TOY = toy()


def test_metrics_of_concentric_balls():
    scores, gap = score_mesh(ball(1.5), ball(1.0)), 0.5 / np.sqrt(12)
    assert scores.chamfer == pytest.approx(2 * gap**2, rel=0.01) and scores.hausdorff == pytest.approx(gap, rel=0.02)
    assert scores.emd == pytest.approx(gap, rel=0.04) and scores.iou == pytest.approx(1 / 1.5**3, rel=0.02)
    assert scores.normal_consistency > 0.995 and scores.curvature_error < 0.001


def test_metrics_of_planes():
    above = score_mesh(PLANE.transformed(transform(t=(0, 0, 0.5))), PLANE)
    np.testing.assert_allclose(above, [0.25, 0.5 / np.sqrt(2), 0.5 / np.sqrt(2), 1, 0, 0], rtol=0.01, atol=1e-9)
    assert score_mesh(
        PLANE.transformed(transform(rotation((np.pi / 3, 0, 0)))), PLANE
    ).normal_consistency == pytest.approx(0.5)
    assert voxel_iou(PLANE, PLANE) == 1


def test_surface_variation_of_a_ball():
    # A cap of k of n points has radius² a = 4k/n; its variances are a/4, a/4 and a²/48.
    points = surface_samples(ball(1.0, 6), 5000, np.random.default_rng(0)).points
    assert surface_variation(points).mean() == pytest.approx(4 * 30 / 5000 / 24, rel=0.2)


def test_iou_of_boxes_whether_closed_open_or_wound_badly():
    cube = box((1, 1, 1), 700)
    assert voxel_iou(cube.transformed(transform(t=(0.5, 0, 0))), cube) == pytest.approx(1 / 3, abs=0.015)
    assert voxel_iou(cube.transformed(transform(t=(2, 0, 0))), cube) == 0
    holed = cube.with_faces(cube.face_normals[:, 2] > -0.5)
    mixed = Mesh(cube.vertices, np.where(cube.face_normals[:, :1] > 0.5, cube.faces[:, ::-1], cube.faces))
    assert voxel_iou(holed, cube) > 0.85 and voxel_iou(mixed, cube) > 0.97


def test_ratings_and_votes():
    assert [rating("iou", value) for value in (0.9, 0.89, 0.5, 0.3, 0.29)] == [
        "excellent",
        "good",
        "warning",
        "bad",
        "critical",
    ]
    assert [rating("chamfer", value) for value in (0.02, 0.21)] == ["excellent", "critical"]
    assert votes({"a": MeshScores(1, 1, 2, 0.9, 1, 0.1), "b": MeshScores(2, 2, 1, 0.8, 2, 0.2)}) == {"a": 4, "b": 2}


@settings(max_examples=10)
@given(poses, st.floats(-3, 3))
def test_alignment_undoes_any_similarity(T, exponent):
    moved = scaling(10**exponent) @ T
    alignment = align(TOY.transformed(moved), TOY)
    assert np.abs(apply(alignment.T_truth_mesh @ moved, TOY.vertices) - TOY.vertices).max() < 0.005 * TOY.diameter
    assert max(alignment.axis_degrees[1]) < 5


def test_the_fpfh_recipe_aligns_too():
    pytest.importorskip("open3d", exc_type=ImportError)
    moved = scaling(500) @ transform(rotation((1, -2, 0.5)), (1, 2, 3))
    np.testing.assert_allclose(align(TOY.transformed(moved), TOY, "fpfh").T_truth_mesh @ moved, np.eye(4), atol=0.02)


def test_safe_scaling_falls_back():
    cube = box((1, 1, 1), 12)
    for truth, way in ((cube, "volume"), (cube.with_faces(np.arange(11)), "hull"), (PLANE, "diagonal")):
        assert safe_scale(truth.transformed(scaling(4)), truth) == (pytest.approx(0.25), way)


def test_the_noises_follow_their_definitions():
    mesh = ball(2.0)
    moves = {n: perturbed(mesh, n, 0.1).vertices - mesh.vertices for n in ("gaussian", "normal", "speckle", "outlier")}
    assert moves["gaussian"].std() == pytest.approx(0.1, rel=0.03)
    assert np.abs(np.cross(moves["normal"], mesh.vertex_normals)).max() < 1e-9
    assert np.linalg.norm(moves["normal"], axis=1).mean() == pytest.approx(0.1 * np.sqrt(2 / np.pi), rel=0.05)
    assert moves["speckle"].std() == pytest.approx(0.1 * mesh.vertices.std(), rel=0.05)
    assert moves["outlier"].any(axis=1).mean() == pytest.approx(0.02, abs=0.001)
    assert np.array_equal(perturbed(mesh, "gaussian", 0.1).vertices - mesh.vertices, moves["gaussian"])
    assert not np.allclose(perturbed(mesh, "gaussian", 0.1, seed=1).vertices - mesh.vertices, moves["gaussian"])


def test_structural_faults():
    cube = box((1, 1, 1))
    assert perturbed(cube, "holes", 0.2).face_areas.sum() == pytest.approx(4.8, rel=0.01)
    assert np.ptp(np.ptp(perturbed(cube, "stretch", 0.3).bounds, axis=0)) > 0.05
    warped, blurred = perturbed(cube, "warp", 0.05), perturbed(cube, "blur", 0.05)
    assert np.sqrt(((warped.vertices - cube.vertices) ** 2).sum(axis=1).mean()) == pytest.approx(0.05 * np.sqrt(3))
    assert blurred.diameter < 0.93 * cube.diameter and 0.8 < enclosed_volume(blurred) < 1
    seams = Mesh(cube.vertices[cube.faces].reshape(-1, 3), np.arange(cube.faces.size).reshape(-1, 3))
    assert is_closed(perturbed(seams, "gaussian", 0.01))


def test_floaters_and_slabs_are_dropped():
    speck, slab = (
        ball(0.005, 1).transformed(transform(t=(0.2, 0, 0))),
        box((0.3, 0.3, 0.002)).transformed(transform(t=(0, 0, -0.1))),
    )
    assert len(without_floaters(join([TOY, speck, slab])).faces) == len(TOY.faces)


def test_the_mesh_commands(cli, tmp_path):
    source, out = tmp_path / "in.ply", tmp_path / "out.obj"
    write_mesh(source, box((1, 2, 4)).transformed(transform(t=(5, 5, 5))))
    facts = cli.json(
        "mesh",
        "normalize",
        source,
        "--out",
        out,
        "--category",
        "juice_box_pink",
        "--rotate",
        "90,0,0",
        "--to-units",
        "mm",
    )
    np.testing.assert_allclose(read_mesh(out).bounds, np.outer([-0.5, 0.5], [42.5, 170, 85]), atol=1e-6)
    assert facts["diameter"] == pytest.approx(42.5 * np.sqrt(21))
    assert "would be lost" in cli.refused("mesh", "normalize", source, "--out", source)
    cli(
        "mesh",
        "perturb",
        source,
        "--out",
        out,
        "--noise",
        "gaussian",
        "--sigma",
        10,
        "--sigma-units",
        "mm",
        "--mesh-units",
        "m",
    )
    assert (read_mesh(out).vertices - read_mesh(source).vertices).std() == pytest.approx(0.01, rel=0.05)

    moved = scaling(30) @ transform(rotation((2, 0, 1)), (1, 0, 0))
    write_mesh(source, TOY.transformed(moved))
    write_mesh(tmp_path / "truth.glb", TOY)
    cli("mesh", "align", source, tmp_path / "truth.glb", "--out", out)
    np.testing.assert_allclose(read_mesh(out).bounds, TOY.bounds, atol=5e-4)
    scores = cli.json("eval", "mesh", source, tmp_path / "truth.glb", "--out", tmp_path / "report")
    np.testing.assert_allclose(scores["T_truth_mesh"] @ moved, np.eye(4), atol=0.005)
    assert scores["iou"] > 0.97 and (tmp_path / "report" / "evaluation.html").read_text().count("<img") == 6
