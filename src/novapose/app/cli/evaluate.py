"""`novapose eval`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from novapose.app.cli import common
from novapose.app.cli.common import Method, Units, choice, ids, print_table, print_values

app = common.group("Score poses or meshes against the truth.")
Report = Annotated[Path | None, Option("--out", help="A folder for tables and evaluation.html.")]

_log = logging.getLogger("novapose")


@app.command()
def poses(
    results: Annotated[Path, Argument(help="A BOP .csv, a linemod_res.yml, or the folder of a run.")],
    root: Annotated[Path, Argument(help="The data set with the true poses.")],
    as_json: common.AsJson = False,
    anchor: Annotated[bool, Option("--anchor", help="Compare motion relative to the first frame.")] = False,
    out: Report = None,
    split: common.Split = "test",
    scenes: common.Scenes = None,
    object_ids: common.ObjectIds = None,
    mesh: Annotated[Path | None, Option(help="The true mesh, for a scene that has none.")] = None,
    mesh_units: Annotated[Units | None, choice("Of the true mesh. By default, told from the object's size.")] = None,
) -> None:
    """Pose errors, recalls and BOP's scores."""
    from novapose.app.jobs.evaluate_poses import evaluate_poses, write_evaluation

    chosen = {"scenes": ids(scenes, "--scenes"), "objects": ids(object_ids, "--object-ids")}
    evaluation = evaluate_poses(
        results, root, split=split, anchor=anchor, mesh=mesh, mesh_units=mesh_units and mesh_units.value, **chosen
    )
    if out is not None:
        _log.info("Report: %s", write_evaluation(out, evaluation, f"Pose errors of {results.resolve().name}"))
    print_values(evaluation.summary, as_json)


@app.command()
def mesh(
    mesh: Annotated[Path, Argument(help="The mesh to score, at any scale and orientation.")],
    truth: Annotated[Path, Argument(help="The true mesh.")],
    as_json: common.AsJson = False,
    out: Report = None,
    method: common.MethodOption = Method.multistart,
    align: Annotated[bool, Option(help="Align the mesh first.")] = True,
    seed: common.Seed = 0,
) -> None:
    """Align a mesh with the true one, and score it on six metrics."""
    from novapose.app.jobs.evaluate_mesh import evaluate_mesh, write_mesh_evaluation
    from novapose.io.formats.meshes import read_mesh

    evaluation = evaluate_mesh(read_mesh(mesh), read_mesh(truth), method.value if align else None, seed)
    if out is not None:
        _log.info("Report: %s", write_mesh_evaluation(out, evaluation, f"{mesh.name} against {truth.name}"))
    print_values(evaluation.summary, True) if as_json else print_table(evaluation.rows)
