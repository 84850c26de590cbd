"""Jobs that are killed, run out of disk, or lose a worker."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import LocalCluster

from novapose.app.jobs import workers
from tests.scenes import rows_of

KILLER = """
import os, pathlib, sys
from novapose.app.cli import main
left, replace = int(sys.argv[1]), pathlib.Path.replace
def dying(self, target):
    global left
    left -= "out" in pathlib.Path(target).parts
    os._exit(9) if left < 0 else replace(self, target)
pathlib.Path.replace = dying
main(sys.argv[2:])
"""


def contents(folder):
    """Of the files that hold no times."""
    return {
        p.relative_to(folder): p.read_bytes() if p.suffix in (".txt", ".glb", ".jpg") else b""
        for p in folder.rglob("*")
        if p.is_file()
    }


@pytest.mark.parametrize("writes", [1, 6])
def test_a_killed_run_leaves_whole_files_and_a_rerun_completes(cli, scene, tmp_path, writes):
    for name in ("out", "clean"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").write_text("mine")
    cli("run", scene, "--out", tmp_path / "clean")
    command = [sys.executable, "-c", KILLER, str(writes), "run", str(scene), "--out", str(tmp_path / "out")]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 9
    clean = contents(tmp_path / "clean")
    assert all(clean[name] == data for name, data in contents(tmp_path / "out").items() if name.suffix != ".part")
    cli("run", scene, "--out", tmp_path / "out")
    assert contents(tmp_path / "out") == clean


def test_a_full_disk_keeps_the_old_results(cli, bop, tmp_path, monkeypatch):
    (out := tmp_path / "out.csv").write_text("old")

    def full(self, data):
        self.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert f"{out}: No space" in cli.refused("dataset", bop, "--out", out)
    assert out.read_text() == "old" and list(tmp_path.iterdir()) == [out]


def test_a_cluster_that_loses_a_worker_gives_the_same_poses(cli, bop, tmp_path, monkeypatch):
    def poses(path):
        return [{key: value for key, value in row.items() if key != "time"} for row in rows_of(path)]

    cli("dataset", bop, "--out", tmp_path / "here.csv")
    (tmp_path / "s.toml").write_text('question = "rq3"\ndata = ""')
    local = cli("study", tmp_path / "s.toml", "--data", bop, "--out", tmp_path / "study")
    monkeypatch.setattr("novapose.app.jobs.dataset._CHUNK", 1)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        victims, each = [cluster.workers[0].pid], workers._Cluster.each

        def deadly(self, work, tasks, **keywords):
            for result in each(self, work, tasks, **keywords):
                if victims and work.__name__ == "_register_shots":
                    os.kill(victims.pop(), signal.SIGKILL)
                yield result

        monkeypatch.setattr(workers._Cluster, "each", deadly)
        cli("dataset", bop, "--out", tmp_path / "there.csv", "--scheduler", cluster.scheduler_address)
        remote = cli(
            "study",
            tmp_path / "s.toml",
            "--data",
            bop,
            "--out",
            tmp_path / "other",
            "--scheduler",
            cluster.scheduler_address,
        )
    assert not victims and poses(tmp_path / "there.csv") == poses(tmp_path / "here.csv")
    assert remote.splitlines()[:-1] == local.splitlines()[:-1]
