"""Reruns that fail or are interrupted, objects that cannot be started, and folders that are no recording."""

import shutil
import signal

import numpy as np
import pytest
from PIL import Image

from novapose.app.jobs import dataset
from novapose.app.jobs.follower import Follower
from novapose.app.jobs.masks import continued_id
from novapose.core.transforms import scaling
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.io.datasets.demo import frame_contents, scene_contents
from novapose.io.datasets.recording import read_recording
from novapose.io.files import write_bytes
from novapose.io.formats.mesh_export import write_mesh
from novapose.io.outputs.folder import Outputs
from tests.scenes import SHAPE, add, rows_of


def visible(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}


@pytest.fixture
def with_mesh(duck, tmp_path):
    write_mesh(tmp_path / "duck.glb", duck)
    return "--mesh", tmp_path / "duck.glb", "--mesh-units", "m"


def at_frame(patch, name, act):
    entry = Follower.entry

    def acting(self, frame_name, frame):
        if frame_name == name:
            act()
        return entry(self, frame_name, frame)

    patch.setattr(Follower, "entry", acting)


def test_a_rerun_that_fails_or_is_interrupted_keeps_the_earlier_results(cli, scene, with_mesh, tmp_path, monkeypatch):
    command = ("run", scene, *with_mesh, "--out", out := tmp_path / "out")
    cli(*command)
    before = visible(out)

    def full_disk():
        assert visible(out) == before  # as a kill would leave it
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        at_frame(patch, "3", full_disk)
        assert "No space" in cli.refused(*command) and visible(out) == before
    with monkeypatch.context() as patch:
        at_frame(patch, "1", lambda: signal.raise_signal(signal.SIGTERM))
        assert cli._call(command) == 130 and str(out / "interrupted" / "poses.csv") in cli.err
    assert visible(out).items() > before.items()
    assert [row["frame"] for row in rows_of(out / "interrupted" / "poses.csv")] == ["0", "1"]
    assert visible(out / "interrupted")["ob_in_cam/1.txt"] == before["ob_in_cam/1.txt"]
    cli(*command)
    assert visible(out).keys() == before.keys() and [path.name for path in out.glob(".*")] == [".novapose-run"]
    assert not (out / "interrupted").exists()


@pytest.mark.parametrize(("times", "frames"), [(1, 3), (2, 2)])
def test_an_interrupted_first_run_saves_its_poses(cli, scene, with_mesh, tmp_path, monkeypatch, times, frames):
    at_frame(monkeypatch, "2", lambda: [signal.raise_signal(signal.SIGTERM) for _ in range(times)])
    assert cli._call(("run", scene, *with_mesh, "--out", out := tmp_path / "out")) == 130
    assert f"after {frames} of 6 frames" in cli.err and (out / "model.glb").exists()
    assert len(rows_of(out / "poses.csv")) == len(list(out.glob("ob_in_cam/*"))) == frames


@pytest.mark.parametrize("moves", range(6))
def test_replacing_a_result_never_shows_a_mix_and_an_error_undoes_it(tmp_path, monkeypatch, moves):
    old = {"a/1": b"old", "a/2": b"old", "table": b"old"}
    Outputs(tmp_path, "job").write_all(old)
    move, count = shutil.move, iter(range(99))

    def failing(source, target):
        now = visible(tmp_path)
        assert len(set(now.values())) <= 1 and ("table" not in now or len(now) == 3)
        if next(count) == moves:
            raise PermissionError
        move(source, target)

    monkeypatch.setattr(shutil, "move", failing)
    new = {"a/1": b"new", "b/3": b"new", "table": b"new"}
    with pytest.raises(PermissionError):
        Outputs(tmp_path, "job").write_all(new)
    assert visible(tmp_path) == old
    Outputs(tmp_path, "job").write_all(new)
    assert visible(tmp_path) == new


def test_an_interrupted_data_set_saves_its_poses_beside_the_results(cli, bop, tmp_path, monkeypatch):
    (out := tmp_path / "results.csv").write_text("old")
    register, done = dataset._register_shots, []

    def once(*arguments):
        if done:
            raise KeyboardInterrupt
        done.append(register(*arguments))
        return done[0]

    monkeypatch.setattr(dataset, "_CHUNK", 1)
    monkeypatch.setattr(dataset, "_register_shots", once)
    assert cli._call(("dataset", bop, "--out", out)) == 130 and out.read_text() == "old"
    assert len(rows_of(tmp_path / "results-interrupted.csv")) == len(done[0][0]) > 0


def test_each_id_of_a_label_mask_is_its_own_object(cli, duck, with_mesh, tmp_path):
    scene, out = tmp_path / "scene", tmp_path / "out"
    (scene / "masks").mkdir(parents=True)
    frame, masks, truths = on_table(
        [(duck, standing(duck, 0, y, 60)) for y in (-0.11, 0.11)], viewpoint(0, 40, 0.65), SHAPE
    )
    for stem, labels in (("0", 3 * masks[0] + 7 * masks[1]), ("1", 7 * masks[1])):
        for name, content in (*frame_contents(stem, frame), *scene_contents(frame.K, None)):
            write_bytes(scene / name, content)
        Image.fromarray(labels.astype(np.uint8)).save(scene / "masks" / f"{stem}.png")
    cli("run", scene, *with_mesh, "--every-frame", "--out", out)
    assert "mask is a label image" in cli.err
    for file, truth in (("object-3/ob_in_cam/0.txt", truths[0]), ("object-7/ob_in_cam/1.txt", truths[1])):
        assert add(duck, np.loadtxt(out / file), truth) < 0.02
    assert not (out / "object-3/ob_in_cam/1.txt").exists()
    assert continued_id(scene / "masks/1.png", scene / "masks/0.png") == 7

    command = ("run", scene, *with_mesh, "--objects", scene / "objects.toml", "--out", out)
    (scene / "objects.toml").write_text('[duck]\nmask = "masks/0.png"')
    assert "ids 3, 7" in cli.refused(*command)
    (scene / "objects.toml").write_text("[duck]\nmask_id = 7")
    cli(*command)
    assert add(duck, np.loadtxt(out / "ob_in_cam/0.txt"), truths[1]) < 0.02


def test_an_object_that_is_not_seen_does_not_stop_the_others(cli, scene, duck, with_mesh, tmp_path, monkeypatch):
    monkeypatch.setattr("novapose.detection.find.find", lambda model, frame: None)
    write_mesh(scene / "large.glb", duck.transformed(scaling(2)))
    command = ("run", scene, *with_mesh, "--objects", scene / "objects.toml", "--out", out := tmp_path / "out")
    absent = '[absent]\nmesh = "large.glb"\n'
    (scene / "objects.toml").write_text(absent + '[duck]\nmask = "masks/0.png"')
    cli(*command)
    rows = rows_of(out / "poses.csv")
    assert [(row["object"], row["status"]) for row in rows] == [("absent", "lost"), ("duck", "ok")] * 6
    assert "not seen in the frames" in rows[0]["reason"] and "not seen in the frames" in cli.err
    (scene / "objects.toml").write_text(absent)
    assert "not seen in the frames" in cli.refused(*command)
    (scene / "objects.toml").write_text('[typo]\nmesh = "lage.glb"\n[duck]\nmask = "masks/0.png"')
    assert "lage.glb: no such file" in cli.refused(*command)


def test_folders_that_are_no_recording_are_named_for_what_they_are(cli, bop, scene, tmp_path):
    for folder, cause in ((bop, "BOP data set"), (scene / "rgb", "folder of photos"), (tmp_path, "holds recordings")):
        assert cause in cli.refused("run", folder, "--out", tmp_path / "out")


def test_depth_under_another_name_is_read_or_mentioned(scene, video):
    (scene / "depth").rename(scene / "raw_depth")
    assert "raw_depth/ is not read" in read_recording(scene).note
    (scene / "raw_depth").rename(scene / "depth_enhanced")
    (scene / "cam_in_ob").mkdir()
    recording = read_recording(scene)
    assert recording.unrelated
    np.testing.assert_allclose(next(recording.frames())().depth, video[0][0].depth, atol=1e-3)
