import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import novapose as nv
from novapose.core.measures import is_closed
from novapose.core.transforms import scaling, transform
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.io.datasets.demo import frame_contents, instance_contents, scene_contents
from novapose.io.files import write_bytes
from novapose.io.formats.images import picture_bytes
from novapose.io.formats.mesh_export import write_mesh
from novapose.io.formats.meshes import read_mesh
from novapose.io.text import matrix_text
from tests.scenes import SHAPE, add, mug, rows_of


def statuses(out):
    return [row["status"] for row in rows_of(out / "poses.csv")]


def test_help_loads_nothing_heavy():
    code = "import sys, novapose.app.cli; print(*[m for m in ('numpy', 'numba', 'torch', 'cv2') if m in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""


def test_a_run_with_the_scenes_mesh_in_millimetres(cli, scene, duck, video, tmp_path):
    write_mesh(scene / "mesh" / "part.PLY", duck.transformed(scaling(1000)))
    cli("run", scene, "--out", out := tmp_path / "out", "--diagnostic")
    assert "is in mm" in cli.err and statuses(out) == ["ok"] * 6
    assert add(duck, np.loadtxt(out / "ob_in_cam" / "5.txt"), video[5][2]) < 0.01
    assert nv.Model.load(out / "model.glb").diameter == pytest.approx(duck.diameter)
    assert (
        Image.open(out / "track_vis" / "5.jpg").size == SHAPE[::-1] and Image.open(out / "diagnostic.png").width > 900
    )
    assert "probably mm" in cli.refused("run", scene, "--out", out, "--mesh-units", "m")
    assert statuses(out) == ["ok"] * 6


def test_a_bad_frame_gets_a_row_and_no_stale_matrix(cli, scene, tmp_path):
    cli("run", scene, "--out", out := tmp_path / "out")
    (out / "ob_in_cam" / "notes.txt").write_text("mine")
    (scene / "rgb" / "2.png").write_bytes(b"damaged")
    (scene / "depth" / "3.png").unlink()
    cli("run", scene, "--out", out)
    rows = rows_of(out / "poses.csv")
    assert statuses(out) == ["ok", "ok", "invalid", "invalid", "ok", "ok"]
    assert "damaged" in rows[2]["reason"] and "no such file" in rows[3]["reason"]
    assert sorted(path.stem for path in (out / "ob_in_cam").iterdir()) == ["0", "1", "4", "5", "notes"]


def test_every_frame_needs_its_mask_and_a_saved_model_serves_as_the_mesh(cli, scene, video, tmp_path):
    cli("run", scene, "--out", tmp_path / "first")
    write_bytes(scene / "masks" / "4.png", picture_bytes(video[4][1]))
    cli("run", scene, "--out", out := tmp_path / "out", "--every-frame", "--mesh", tmp_path / "first" / "model.glb")
    assert statuses(out) == ["ok", "invalid", "invalid", "invalid", "ok", "invalid"]
    np.testing.assert_allclose(
        *(np.loadtxt(folder / "ob_in_cam" / "4.txt") for folder in (out, tmp_path / "first")), atol=0.03
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("masks/0.png", picture_bytes(np.zeros(SHAPE, bool)), "mask is empty"),
        ("masks/0.png", picture_bytes(np.ones((10, 20), bool)), "is 20×10"),
        ("depth/0.png", picture_bytes(np.ones((10, 20), np.uint16)), "is 20×10"),
        ("depth/0.png", picture_bytes(np.ones(SHAPE, np.uint8)), "8-bit"),
        ("cam_K.txt", b"500 0 160\n0 500", "3×3"),
        ("cam_K.txt", b"0 0 0\n0 0 0\n0 0 1", "focal"),
        ("masks/0.png", picture_bytes(np.ones(SHAPE, bool)), "whole border"),
        ("mesh/empty.obj", b"v 0 0 0\n", "no faces"),
    ],
    ids=range(8),
)
def test_bad_input_gets_one_error_that_names_the_file(cli, scene, tmp_path, name, content, cause):
    write_bytes(scene / name, content)
    message = cli.refused("run", scene, "--out", tmp_path / "out")
    assert cause in message and str(scene / name) in message and not (tmp_path / "out").exists()


def test_intrinsics_for_another_resolution_are_refused_but_a_crops_are_not(cli, scene, tmp_path):
    (scene / "cam_K.txt").write_text("600 0 322\n0 600 236\n0 0 1")
    assert "are for 640×480" in cli.refused("run", scene, "--out", tmp_path / "out")
    (scene / "crop.json").write_text('{"fx": 600, "fy": 600, "cx": 322, "cy": 236, "width": 320, "height": 240}')
    cli("run", scene, "--camera", scene / "crop.json", "--out", tmp_path / "out")


def test_errors_are_measured_on_the_mesh_in_its_own_units(cli, scene, duck, tmp_path):
    write_mesh(scene / "mesh" / "part.ply", duck.transformed(scaling(1000)))
    for path in (scene / "annotated_poses").iterdir():
        write_bytes(
            tmp_path / "ob_in_cam" / path.name, matrix_text(transform(t=(0.1, 0, 0)) @ np.loadtxt(path)).encode()
        )
    assert cli.json("eval", "poses", tmp_path, scene)["add_recall"] == 0
    assert "probably mm" in cli.refused("eval", "poses", tmp_path, scene, "--mesh-units", "m")


def test_every_frame_finds_a_mesh_with_no_masks(cli, scene, duck, tmp_path):
    shutil.rmtree(scene / "masks")
    write_mesh(tmp_path / "duck.glb", duck)
    cli("run", scene, "--mesh", tmp_path / "duck.glb", "--every-frame", "--out", out := tmp_path / "out")
    assert statuses(out) == ["ok"] * 6
    assert "input would be replaced" in cli.refused("run", scene, "--mesh", out / "model.glb", "--out", out)
    assert "only the first frame" in cli.refused("run", scene, "--click", "9,9", "--every-frame", "--out", out)


def test_a_file_of_the_users_is_not_overwritten(cli, scene, tmp_path):
    write_bytes(tmp_path / "out" / "model.glb", b"mine")
    assert "did not write" in cli.refused("run", scene, "--out", tmp_path / "out")
    assert (tmp_path / "out" / "model.glb").read_bytes() == b"mine"


def test_several_objects(cli, duck, tmp_path):
    scene, out = tmp_path / "scene", tmp_path / "out"
    for index in range(3):
        frame, masks, truths = on_table(
            [(duck, standing(duck, 0, y, 60)) for y in (-0.11, 0.11)], viewpoint(4 * index, 40, 0.65), SHAPE
        )
        files = [*frame_contents(str(index), frame), *scene_contents(frame.K, None)]
        files += (
            [] if index else [("left.png", picture_bytes(masks[0])), ("masks/=right/0.png", picture_bytes(masks[1]))]
        )
        for name, content in files:
            write_bytes(scene / name, content)
    write_mesh(scene / "duck.glb", duck)
    (scene / "objects.toml").write_text('[left]\nmask = "left.png"\nmesh = "duck.glb"\nmesh-units = "m"\n["=right"]\n')
    cli("run", scene, "--objects", scene / "objects.toml", "--out", out)
    assert [(row["object"], row["status"]) for row in rows_of(out / "poses.csv")] == [
        ("left", "ok"),
        ("'=right", "ok"),
    ] * 3
    assert add(duck, np.loadtxt(out / "left" / "ob_in_cam" / "2.txt"), truths[0]) < 0.02
    assert nv.Model.load(out / "=right" / "model.glb").source in ("view", "learned")
    for text, cause in (('["../x"]', "folder"), ("[left]\nmsh = 1", "msh"), ("", "no object")):
        (scene / "objects.toml").write_text(text)
        assert cause in cli.refused("run", scene, "--objects", scene / "objects.toml", "--out", out)


@pytest.mark.parametrize("name", ["duck.glb", "duck.obj", "duck.ply"])
def test_a_clip_fuses_into_a_closed_textured_metric_mesh(cli, scene, duck, tmp_path, name):
    shutil.rmtree(scene / "annotated_poses")
    cli("generate", scene, "--method", "fuse", "--out", tmp_path / name)
    mesh = read_mesh(tmp_path / name)
    assert is_closed(mesh) and mesh.diameter == pytest.approx(duck.diameter, rel=0.12)
    red, _, blue = np.median(mesh.colours_at(*mesh.sample(500, np.random.default_rng(0))), axis=0)
    assert mesh.textures and red > blue + 60


@pytest.mark.parametrize(("with_mesh", "least"), [(True, 0.95), (False, 0.93)])
def test_the_real_mustard_video(cli, data, tmp_path, with_mesh, least):
    mesh = ["--mesh", data / "mustard0-mesh" / "textured.obj"]
    cli("run", data / "mustard0", "--out", tmp_path, "--no-overlays", *mesh * with_mesh)
    assert (
        cli.json("eval", "poses", tmp_path, data / "mustard0", *mesh, *["--anchor"] * (not with_mesh))["add_auc"]
        > least
    )


def test_a_later_mask_overrules_a_pose_that_is_in_doubt_only_if_it_contradicts_it(cli, tmp_path):
    cup, folder = mug(), tmp_path / "scene"
    placed = [(cup, standing(cup, 0, y, 180)) for y in (-0.09, 0.09)]  # both handles are hidden
    frame, masks, truths = on_table(placed, viewpoint(0, 12, 0.55, (0, 0, 0.05)), SHAPE)
    files = list(scene_contents(frame.K, None))
    for index, instance in enumerate([0, 0, 1]):
        files += [*frame_contents(str(index), frame), *instance_contents(str(index), masks[instance], None)]
    for name, content in files:
        write_bytes(folder / name, content)
    write_mesh(tmp_path / "mug.ply", cup)
    cli("run", folder, "--mesh", tmp_path / "mug.ply", "--mesh-units", "m", "--out", tmp_path / "out")
    first, second, third = (np.loadtxt(tmp_path / "out" / "ob_in_cam" / f"{index}.txt") for index in range(3))
    assert {row["status"] for row in rows_of(tmp_path / "out" / "poses.csv")} == {"ambiguous"}
    assert add(cup, first, second) < 0.03 and np.linalg.norm((third - truths[1])[:3, 3]) < 0.01
