import json
import shutil

import numpy as np
import pytest
from PIL import Image

from novapose.io.datasets.layouts import read_dataset
from novapose.io.files import write_bytes, write_text
from novapose.io.formats.images import picture_bytes
from novapose.io.formats.mesh_export import write_mesh
from novapose.io.text import matrix_text
from tests.scenes import rows_of


def recall(cli, results, root, *options):
    return cli.json("eval", "poses", results, root, *options)["add_recall"]


def test_every_instance_gets_a_pose_without_the_truth(cli, bop, tmp_path):
    blind = shutil.copytree(bop, tmp_path / "blind")
    write_text(
        blind / "test/000001/scene_gt.json", json.dumps({n: [{"obj_id": i} for i in (1, 2, 1)] for n in range(3)})
    )
    cli("dataset", blind, "--out", out := tmp_path / "out.csv", "--report", tmp_path / "report")
    rows = rows_of(out)
    assert (
        recall(cli, out, bop) == 1
        and len({row["time"] for row in rows}) == 3
        and min(float(row["score"]) for row in rows) > 0.5
    )
    assert len(list((tmp_path / "report" / "track_vis").iterdir())) == 3
    assert "no true poses" in cli.refused("eval", "poses", out, blind)


@pytest.mark.parametrize(
    "options", [["--models", "generated"], ["--object-ids", "1"], ["--object-ids", "1", "--learn"]]
)
def test_models_from_a_reference_view(cli, bop, tmp_path, options):
    options = [bop / word if word == "generated" else word for word in options]
    cli("dataset", bop, "--out", out := tmp_path / "out.csv", "--reference", "reference", *options)
    assert len(rows_of(out)) == 6 and recall(cli, out, bop, "--object-ids", 1) == 1


def test_colour_alone_reads_no_depth(cli, bop, tmp_path):
    root = shutil.copytree(bop, tmp_path / "bop")
    for path in root.glob("test/*/depth/*"):
        path.write_bytes(b"")
    cli("dataset", root, "--out", tmp_path / "out.csv", "--rgb-only", "--object-ids", 1)
    assert cli.json("eval", "poses", tmp_path / "out.csv", bop, "--object-ids", 1)["rotation_deg_mean"] < 6


def test_masks_from_a_detection_file(cli, bop, tmp_path):
    detections = []
    for shot in read_dataset(bop).shots:
        mask = shot.instances[1].mask()
        edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False, append=True))
        runs = {"size": mask.shape, "counts": np.diff(edges, prepend=0).tolist()}
        detections.append(
            {"scene_id": 1, "image_id": shot.number, "category_id": 2, "score": 0.9, "segmentation": runs}
        )
    write_text(tmp_path / "found.json", json.dumps(detections))
    cli("dataset", bop, "--out", tmp_path / "out.csv", "--detections", tmp_path / "found.json")
    assert recall(cli, tmp_path / "out.csv", bop) == pytest.approx(1 / 3)
    blind = shutil.copytree(bop, tmp_path / "blind", ignore=shutil.ignore_patterns("scene_gt.json"))
    cli("dataset", blind, "--out", tmp_path / "out.csv", "--detections", tmp_path / "found.json", "--object-ids", 2)
    assert recall(cli, tmp_path / "out.csv", bop, "--object-ids", 2) == 1


def test_a_report_inside_a_converted_data_set_leaves_it_whole(cli, bop, duck, tmp_path):
    write_mesh(tmp_path / "metres" / "obj_000001.ply", duck)
    cli("convert", bop, root := tmp_path / "to", "--to", "bop", "--models", tmp_path / "metres")
    assert read_dataset(root).objects[1].diameter == pytest.approx(duck.diameter, rel=1e-4)
    cli("dataset", root, "--out", root / "out.csv", "--report", root)
    assert recall(cli, root / "out.csv", root) == 1


def test_wrong_choices_are_named(cli, bop, tmp_path):
    for options, cause in (
        (["--scenes", "7"], "no scene 7"),
        (["--object-ids", "a"], "numbers"),
        (["--reference", "none"], "split"),
        (["--mesh-units", "m"], "probably mm"),
        (["--models", bop / "generated"], "--reference"),
        (["--rgb-only", "--fit", "scale"], "needs depth"),
        (["--out", tmp_path / "out.yml"], "use .csv"),
    ):
        assert cause in cli.refused("dataset", bop, "--out", tmp_path / "out.csv", *options)
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("layout", ["bop", "linemod", "demo"])
def test_conversion_keeps_images_masks_poses_and_meshes(cli, bop, tmp_path, layout):
    cli("convert", bop, tmp_path / "to", "--to", layout, "--object-ids", 1)
    source = read_dataset(bop).only(objects=[1])
    result = read_dataset(tmp_path / "to" / ("_b_toy__b_" if layout == "demo" else ""))
    old, new = ([(shot, target) for shot in part.shots for target in shot.targets] for part in (source, result))
    for (shot, target), (other, copy) in zip(old, new, strict=True):
        np.testing.assert_array_equal(shot.frame().depth, other.frame().depth)
        assert np.array_equal(target.mask(), copy.mask()) and np.allclose(target.truth(), copy.truth())
    assert result.objects[1].metric_mesh().diameter == pytest.approx(source.objects[1].diameter, rel=1e-5)


@pytest.fixture
def hots(bop, duck, tmp_path):
    """The three images as HOTS has them, the last with a useless picture for depth."""
    root, scenes = tmp_path / "hots", tmp_path / "hots" / "HOTS_v1" / "scene"
    write_text(root / "HOTS_v1" / "label_mapping.csv", "ID,Instance\n1,duck\n2,juice_box_red\n")
    for folder in (
        root / "depth",
        scenes / "SemanticSegmentation/SegmentationClass",
        scenes / "InstanceSegmentation/SegmentationObject",
    ):
        folder.mkdir(parents=True)
    for shot in read_dataset(bop).shots:
        frame, name = shot.frame(), f"table_{shot.number}"
        write_bytes(scenes / "RGB" / f"{name}.png", picture_bytes(frame.rgb))
        np.save(
            scenes / "SemanticSegmentation/SegmentationClass" / name, sum(i.mask() * i.object for i in shot.instances)
        )
        np.save(
            scenes / "InstanceSegmentation/SegmentationObject" / name,
            sum(i.mask() * n for n, i in enumerate(shot.instances, 1)),
        )
        np.save(root / "depth" / name, frame.depth) if shot.number < 2 else Image.new("L", (320, 240), 1).save(
            root / "depth" / f"{name}.png"
        )
    write_text(root / "cam_K.txt", matrix_text(frame.K))
    return root


def test_hots_keeps_instances_apart_and_names_bad_scenes(cli, hots, duck, tmp_path):
    write_mesh(hots / "3D_models" / "Juice_Box_Red" / "model.obj", duck)
    assert "Skipped table_2" in cli("convert", hots, tmp_path / "lm", "--to", "linemod")
    result = read_dataset(tmp_path / "lm")
    assert len(result.only(objects=[1]).shots) == 4 and all(shot.targets[0].truth() is None for shot in result.shots)
    assert np.ptp(result.objects[2].metric_mesh().bounds, axis=0).max() == pytest.approx(0.17)
    assert "8-bit" in rows_of(tmp_path / "lm" / "skipped.csv")[0]["reason"]
    cli("convert", hots, tmp_path / "demo", "--to", "demo")
    cli("run", tmp_path / "demo" / "duck", "--every-frame", "--out", tmp_path / "out")
    assert len(list((tmp_path / "out" / "ob_in_cam").iterdir())) == 4


def test_rq1_needs_no_meshes(cli, hots, tmp_path):
    write_text(tmp_path / "rq1.toml", 'question = "RQ1"\ndata = "hots"\n')
    cli("study", tmp_path / "rq1.toml", "--out", out := tmp_path / "out")
    summary = rows_of(out / "summary.csv")[0]
    assert (summary["with_pose"], summary["iou_over_0.7"], summary["within_10mm_of_table"]) == ("6", "1", "1")
    assert len(list((out / "track_vis").iterdir())) == 2 and rows_of(out / "skipped.csv")[0]["what"] == "table_2"


@pytest.mark.parametrize(("name", "least"), [("real", 40 / 41), ("clutter", 0.99)])
def test_the_reference_data(cli, data, tmp_path, name, least):
    cli("dataset", data / name, "--out", tmp_path / "out.csv")
    assert recall(cli, tmp_path / "out.csv", data / name) >= least
