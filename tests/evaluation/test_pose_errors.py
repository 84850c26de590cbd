import numpy as np
import pytest
from hypothesis import given

from novapose import Symmetry
from novapose.core.camera import intrinsics
from novapose.core.mesh import Mesh
from novapose.core.transforms import rotation, transform
from novapose.evaluation.pose_errors import ObjectMetrics, frobenius_error, rotation_error
from novapose.evaluation.simulation.shapes import box, cylinder
from novapose.io.datasets.layouts import read_dataset
from novapose.io.outputs.results import Result, read_results, write_results
from tests.scenes import poses, rows_of, vectors

K, AHEAD = intrinsics(500, 500, 319.5, 239.5), transform(t=(0, 0, 1))
SQUARE = ObjectMetrics(
    Mesh([[-0.1, -0.1, 0], [0.1, -0.1, 0], [0.1, 0.1, 0], [-0.1, 0.1, 0]], [[0, 1, 2], [0, 2, 3]]), 0.2, Symmetry()
)
BOX = ObjectMetrics(box((0.1, 0.2, 0.3), 100), 0.374, Symmetry())


@given(poses, vectors(0.5))
def test_a_shift_is_its_own_length_in_every_error(T, shift):
    moved, length = transform(t=shift) @ T, pytest.approx(np.linalg.norm(shift), abs=1e-9)
    assert BOX.add(moved, T) == length and BOX.mssd(moved, T) == length and frobenius_error(moved, T) == length
    assert BOX.adds(moved, T) <= BOX.add(moved, T) + 1e-9 and rotation_error(moved, T) < 1e-4


def test_errors_of_a_quarter_turn_and_of_a_shift_in_pixels():
    turned = AHEAD @ transform(rotation((0, 0, np.pi / 2)))
    assert rotation_error(turned, AHEAD) == pytest.approx(90) and frobenius_error(turned, AHEAD) == pytest.approx(2)
    assert SQUARE.add(turned, AHEAD) == pytest.approx(0.2) and SQUARE.adds(turned, AHEAD) < 1e-12
    assert SQUARE.mspd(transform(t=(0.02, 0, 1)), AHEAD, K, 1280) == pytest.approx(5)


def test_a_symmetry_is_no_error():
    can = ObjectMetrics(cylinder(0.05, 0.1), 0.14, Symmetry(axes=np.array([[0.0, 0, 1]]), offsets=np.zeros((1, 3))))
    assert can.mssd(AHEAD @ transform(rotation((0, 0, 1.234))), AHEAD) < 0.05 * np.pi / 315


def test_vsd_of_a_plane():
    far, half_over = np.full((480, 640), 2.0), transform(t=(0.1, 0, 1))
    np.testing.assert_allclose(SQUARE.vsd(AHEAD, AHEAD, K, far), 0)
    np.testing.assert_allclose(SQUARE.vsd(half_over, AHEAD, K, far), 2 / 3)
    np.testing.assert_allclose(SQUARE.vsd(half_over, AHEAD, K, 0 * far), 2 / 3)
    np.testing.assert_allclose(SQUARE.vsd(transform(t=(0, 0, 1.025)), AHEAD, K, far), [1, 1] + [1 - 0.98**2] * 8)
    np.testing.assert_allclose(SQUARE.vsd(half_over, AHEAD, K, np.where(np.arange(640) < 320, 0.5, far)), 1 / 2)
    np.testing.assert_allclose(SQUARE.vsd(AHEAD, AHEAD, K, far / 4), 1)


def true_results(root):
    return [Result(s.scene, s.number, i.object, i.truth()) for s in read_dataset(root).shots for i in s.targets]


def test_poses_are_paired_by_id_and_a_missing_one_is_a_miss(cli, bop, tmp_path):
    results = true_results(bop)[::-1]
    write_results(tmp_path / "all.csv", results)
    scores = cli.json("eval", "poses", tmp_path / "all.csv", bop, "--out", tmp_path / "report")
    assert [scores[key] for key in ("count", "add_recall", "ar_mssd", "ar_mspd", "ar_vsd")] == [9, 1, 1, 1, 1]
    assert len(rows_of(tmp_path / "report" / "obj_000001.csv")) == 6 and scores["add_m_mean"] < 1e-6
    assert "<b>toy" not in (tmp_path / "report" / "evaluation.html").read_text()
    write_results(tmp_path / "twice.csv", [results[0], results[0], *results[3:]])
    assert cli.json("eval", "poses", tmp_path / "twice.csv", bop)["add_recall"] == pytest.approx(7 / 9)


@pytest.mark.parametrize("name", ["results.csv", "results.yml"])
def test_result_files_read_back(bop, tmp_path, name):
    results = [result for result in true_results(bop) if result.object == 2]
    write_results(tmp_path / name, results)
    for written, read in zip(results, read_results(tmp_path / name, read_dataset(bop)), strict=True):
        assert written[:3] == read[:3] and np.allclose(written.T_cam_obj, read.T_cam_obj, atol=1e-8)


def test_megaposes_published_scores(cli, data):
    scores = cli.json("eval", "poses", data / "lmo-scores" / "megapose_lmo-test.csv", data / "lmo-scores")
    assert [round(scores[key], 5) for key in ("count", "ar_mssd", "ar_mspd", "add_recall")] == [
        1445,
        0.49412,
        0.60671,
        0.44498,
    ]
    assert scores["ar_vsd"] is None


def test_foundationposes_errors_on_the_ape(cli, data):
    scores = cli.json("eval", "poses", data / "linemod-ape" / "linemod_res.yml", data / "linemod-ape")
    assert (scores["count"], round(scores["add_recall"] * 1236)) == (1236, 1223)
    assert (round(scores["rotation_deg_mean"], 4), round(scores["pose_error_mean"], 6)) == (2.5267, 0.062553)
    assert [round(scores[key] * 1000, 4) for key in ("translation_m_mean", "add_m_mean")] == [4.0201, 4.2346]
