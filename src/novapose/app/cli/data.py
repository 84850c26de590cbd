"""The commands that convert data sets and run studies."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from novapose.app.cli import common
from novapose.app.cli.common import choice, given, ids, print_table, progress, use_threads
from novapose.app.cli.fields import taking
from novapose.app.options import ModelOptions


class Layout(StrEnum):
    demo = "demo"
    linemod = "linemod"
    bop = "bop"


def convert(
    source: Annotated[Path, Argument(help="A BOP, LINEMOD, HOTS, YCBInEOAT or demo folder.")],
    destination: Annotated[Path, Argument(help="The folder to write.")],
    to: Annotated[Layout, choice("The layout to write.")],
    split: common.Split = "test",
    scenes: common.Scenes = None,
    object_ids: common.ObjectIds = None,
    models: Annotated[Path | None, Option(help="A folder of meshes to use in place of the source's.")] = None,
    sizes: common.SizesFile = None,
) -> None:
    """Write a data set in another layout."""
    from novapose.app.jobs.convert import convert
    from novapose.app.jobs.dataset_models import meshes_in
    from novapose.io.datasets.layouts import read_dataset
    from novapose.io.formats.sizes import read_sizes

    table = read_sizes(sizes)
    data = read_dataset(source, split, sizes=table).only(ids(scenes, "--scenes"), ids(object_ids, "--object-ids"))
    if models is not None:
        meshes = {
            number: replace(data.objects[number], mesh=path) for number, path in meshes_in(models, data, table).items()
        }
        data = replace(data, objects=data.objects | meshes)
    count, skipped = convert(data, destination, to.value, progress)
    for name, reason in skipped.items():
        print(f"Skipped {name}: {reason}")
    print(f"Converted {count} image{'s' * (count != 1)} to {destination}")


@taking(ModelOptions)
def study(
    config: Annotated[Path, Argument(help="A TOML file; see the examples folder.")],
    out: Annotated[Path, Option(help="The folder for the tables, the report and the cache.")],
    data: Annotated[Path | None, Option(help="The data set, in place of the file's.")] = None,
    scheduler: common.Scheduler = None,
    threads: common.Threads = None,
    **options: Any,
) -> None:
    """Run one of the thesis's experiments. A rerun resumes."""
    from novapose.app.jobs.workers import workers_at
    from novapose.app.studies.config import read_study
    from novapose.app.studies.study import run_study

    use_threads(threads)
    settings = read_study(config, given(data=data, **options))
    with workers_at(scheduler) as workers:
        print_table(run_study(settings, out, progress, workers))
    print(f"Report: {out / 'report.html'}")
