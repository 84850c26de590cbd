"""Runs that start from a click, a box, a bare mesh or a single photo."""

import shutil

import numpy as np
import pytest
from PIL import Image

import novapose as nv
from novapose.core.mesh import join
from novapose.core.render import render
from novapose.core.transforms import scaling, transform
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.evaluation.simulation.shapes import box, plain
from novapose.io.datasets.demo import frame_contents, scene_contents
from novapose.io.files import write_bytes
from novapose.io.formats.mesh_export import write_mesh
from tests import tiny_models
from tests.scenes import add, iou, middle, rows_of, view


def test_runs_with_no_mask_file(cli, scene, duck, video, tmp_path):
    shutil.rmtree(scene / "masks")
    assert "--click" in cli.refused("run", scene, "--out", tmp_path / "out")
    cli("run", scene, "--click", "{},{}".format(*middle(video[0][1])), "--out", tmp_path / "out")
    assert cli.json("eval", "poses", tmp_path / "out", scene, "--anchor")["add_m_mean"] < 0.003
    write_mesh(tmp_path / "duck.ply", duck.transformed(scaling(1000)))
    cli("run", scene, "--mesh", tmp_path / "duck.ply", "--out", tmp_path / "out")
    assert add(duck, np.loadtxt(tmp_path / "out" / "ob_in_cam" / "5.txt"), video[5][2]) < 0.01


@pytest.fixture
def snapshot(duck, tmp_path):
    frame, mask, truth = view(duck, -90, 15)
    Image.fromarray(frame.rgb).save(tmp_path / "photo.jpg", quality=95)
    np.savetxt(tmp_path / "K.txt", frame.K)
    return (
        [
            "run",
            tmp_path / "photo.jpg",
            "--click",
            "{},{}".format(*middle(mask)),
            "--camera",
            tmp_path / "K.txt",
            "--out",
            tmp_path / "out",
        ],
        frame,
        mask,
        truth,
    )


def test_one_photo_and_a_size(cli, snapshot, duck, tmp_path):
    (command, frame, mask, truth), size = snapshot, np.ptp(duck.bounds, axis=0).max()
    cli(*command, "--size", size)
    model, T = nv.Model.load(tmp_path / "out" / "model.glb"), np.loadtxt(tmp_path / "out" / "ob_in_cam" / "photo.txt")
    assert (
        np.ptp(model.mesh.bounds, axis=0).max() == pytest.approx(size)
        and np.linalg.norm(T[:3, 3] - truth[:3, 3]) < 0.05
    )
    assert iou(render(model.mesh, T, frame.K, frame.shape).mask, mask) > 0.75
    write_mesh(tmp_path / "duck.glb", duck.transformed(scaling(7)))
    cli(*command, "--size", size, "--mesh", tmp_path / "duck.glb")
    assert add(duck, np.loadtxt(tmp_path / "out" / "ob_in_cam" / "photo.txt"), truth) < 0.2


def test_one_photo_and_a_depth_model(cli, snapshot, tmp_path):
    command = [*snapshot[0], "--depth-model", tiny_models.depth_anything(tmp_path / "metric")]
    cli(*command)
    assert (
        "scale is estimated" in cli.err and "scale is estimated" in nv.Model.load(tmp_path / "out" / "model.glb").note
    )
    assert float(rows_of(tmp_path / "out" / "poses.csv")[0]["z"]) == pytest.approx(2, abs=0.3)
    cli(*command, "--size", 0.16)
    assert float(rows_of(tmp_path / "out" / "poses.csv")[0]["z"]) == pytest.approx(0.5, abs=0.12)
    assert "relative depth" in cli.refused(*command[:-1], tiny_models.depth_anything(tmp_path / "relative", "relative"))


def tray_of_parts():
    """Two flat parts in a bin that fills the view from side to side."""
    walls = [((0.02, 0.56, 0.1), (x, 0, 0.05)) for x in (-0.09, 0.09)]
    walls += [((0.18, 0.02, 0.1), (0, y, 0.05)) for y in (-0.27, 0.27)] + [((0.18, 0.56, 0.03), (0, 0, 0.015))]
    tray = plain(join([box(sides, 200).transformed(transform(t=at)) for sides, at in walls]), (50, 90, 140))
    arms = [box((0.1, 0.035, 0.012)), box((0.03, 0.04, 0.012)).transformed(transform(t=(0.035, 0.037, 0)))]
    part = plain(join(arms), (220, 180, 40))
    placed = [(part, transform(t=(0, 0, 0.03)) @ standing(part, 0, y, 400 * y)) for y in (-0.08, 0.09)]
    frame, masks, truths = on_table([*placed, (tray, np.eye(4))], viewpoint(0, 85, 0.55), (480, 640))
    return part, frame, masks[0], truths[0]


def test_a_click_in_a_bin_never_takes_the_bin_and_a_mesh_finds_the_part(cli, tmp_path):
    part, frame, mask, truth = tray_of_parts()
    for name, content in [*scene_contents(frame.K, None), *frame_contents("0", frame)]:
        write_bytes(tmp_path / "scene" / name, content)
    write_mesh(tmp_path / "part.stl", part.transformed(scaling(1000)))
    command = ["run", tmp_path / "scene", "--click", "{},{}".format(*middle(mask)), "--out", tmp_path / "out"]
    assert "the table or the whole bin" in cli.refused(*command)
    cli(*command, "--mesh", tmp_path / "part.stl")
    assert add(part, np.loadtxt(tmp_path / "out" / "ob_in_cam" / "0.txt"), truth) < 0.03
