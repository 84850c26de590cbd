import shutil

import pytest

from novapose import Model
from novapose.app.studies import fidelity
from novapose.app.studies.cache import Cache
from novapose.app.studies.config import read_study
from novapose.app.studies.context import Context
from novapose.io.files import write_text
from novapose.io.formats.mesh_export import write_mesh
from novapose.io.outputs.folder import Outputs
from tests.scenes import ROOT, rows_of

METHODS = """
data = "bop"
reference = "reference"
objects = [1]
[[methods]]
name = "stretched"
minutes = 10
models = "{data}/generated"
[[methods]]
name = "<i>view</i>"
"""


@pytest.fixture
def config(bop, tmp_path):
    shutil.copytree(bop, tmp_path / "bop")
    return tmp_path / "study.toml"


def test_rq2_is_cached_by_content_and_resumes(cli, config, duck, tmp_path, monkeypatch):
    config.write_text('question = "rq2"' + METHODS)
    out, calls, score = tmp_path / "out", [], fidelity._score

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")
        return score(*arguments)

    monkeypatch.setattr(fidelity, "_score", counted)
    assert "No space" in cli.refused("study", config, "--out", out)
    first = cli("study", config, "--out", out)
    assert len(calls) == 3 and "<i>view" not in (out / "report.html").read_text()
    (tmp_path / "bop/generated/obj_000001/mesh.glb").touch()
    (out / "votes.csv").unlink()
    assert cli("study", config, "--out", out) == first and len(calls) == 3 and (out / "votes.csv").exists()
    write_mesh(tmp_path / "bop/generated/obj_000001/mesh.glb", duck)
    cli("study", config, "--out", out)
    assert len(calls) == 4 and rows_of(out / "votes.csv")[0]["votes for stretched, 10 min"] == "6"


def test_rq3_shows_each_mesh_without_and_with_repair(cli, config, tmp_path):
    config.write_text('question = "rq3"\nfaults = [{noise = "stretch", sigma = 0.25}]' + METHODS)
    cli("study", config, "--out", tmp_path / "out")
    errors = {
        (row["mesh"], row["repaired"]): float(row["add_m_mean"]) for row in rows_of(tmp_path / "out" / "summary.csv")
    }
    assert len(errors) == 7 and min(errors, key=errors.get) == ("true", "no")
    assert errors["stretched, 10 min", "yes"] < errors["stretched, 10 min", "no"]
    assert len(rows_of(tmp_path / "out" / "poses.csv")) == 7 * 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('question = "rq9"\ndata = "bop"', "rq9"),
        ('question = "rq2"\ndata = "bop"', "methods"),
        ('question = "rq1"\ndata = "x"', "no such folder"),
    ],
)
def test_a_wrong_config_is_named(cli, config, tmp_path, text, cause):
    config.write_text(text)
    assert cause in cli.refused("study", config, "--out", tmp_path / "out")


def test_the_examples_are_valid():
    paths = (ROOT / "examples").glob("*.toml")
    assert {read_study(path, {}).question for path in paths} == {"rq1", "rq2", "rq3"}


def test_the_cache_sees_through_links_and_into_texture_folders(tmp_path):
    write_text(texture := tmp_path / "elsewhere" / "textures" / "a.png", "before")
    write_text(tmp_path / "data" / "mesh.obj", "")
    for name, target in (("linked", "elsewhere"), ("loop", "data")):
        (tmp_path / "data" / name).symlink_to(tmp_path / target)
    context = Context(None, Cache(Outputs(tmp_path / "out", "study")), None, None)

    def keys():
        return {context.cache.content([tmp_path / "data"]), context.mesh_key(tmp_path / "data" / "mesh.obj")}

    before = keys()
    texture.write_text("and after")
    assert not before & keys()


def test_rq1_leaves_a_data_sets_own_meshes_aside(cli, config, tmp_path):
    config.write_text('question = "rq1"\ndata = "bop"\nobjects = [2]')
    cli("study", config, "--out", tmp_path / "out")
    assert Model.load(tmp_path / "out" / "models" / "obj_000002.glb").source == "view"
    assert "add_recall" not in rows_of(tmp_path / "out" / "summary.csv")[0]
