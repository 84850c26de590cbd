"""`novapose relpose`, and its evaluation."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from novapose.app.cli import common
from novapose.app.cli.common import given, print_table, print_values, progress, use_threads
from novapose.app.cli.fields import taking
from novapose.relative.options import RelativeOptions


@taking(RelativeOptions)
def relpose(
    first: Annotated[Path, Argument(metavar="REFERENCE", help="A photo. Its mask is its alpha or <stem>_mask.png.")],
    queries: Annotated[list[Path], Argument(metavar="QUERY...", help="Photos, or folders of them.")],
    out: Annotated[Path, Option(help="The folder for the JSON file and the pictures.")] = Path("novapose-relpose"),
    reference: Annotated[list[Path] | None, Option(help="One more reference; repeat it.")] = None,
    cameras: Annotated[
        Path | None, Option(help="Intrinsics, for all photos or for each. By default from EXIF.")
    ] = None,
    as_json: Annotated[bool, Option("--json/--table", help="How to print the result.")] = True,
    threads: common.Threads = None,
    **options: Any,
) -> None:
    """The relative pose between colour photos of one object."""
    from novapose.app.jobs.relate import relate

    use_threads(threads)
    entries = relate([first, *(reference or [])], queries, out, cameras, progress, **given(**options))
    rows = [{name: value for name, value in entry.items() if name != "T_query_ref"} for entry in entries]
    print(json.dumps(entries, indent=1)) if as_json else print_table(rows)


@taking(RelativeOptions)
def evaluate(
    root: Annotated[Path, Argument(help="NAVI, GSO, or folders with a cameras.json.")],
    as_json: common.AsJson = False,
    out: Annotated[Path | None, Option(help="A folder for pairs.csv and summary.json.")] = None,
    rotated: Annotated[bool, Option("--rotated", help="Turn each photo in its plane by up to 45 degrees.")] = False,
    true_elevation: Annotated[bool, Option("--true-elevation", help="Give the method the reference's.")] = False,
    axial: Annotated[
        list[str] | None, Option(help="An axially symmetric object, scored on elevation; repeat it.")
    ] = None,
    threads: common.Threads = None,
    **options: Any,
) -> None:
    """Accuracy of relative poses on a set of pairs."""
    from novapose.app.jobs.evaluate_relative import evaluate_relative
    from novapose.evaluation.relative_scores import accuracy
    from novapose.io.outputs.folder import Outputs
    from novapose.io.text import table_text

    use_threads(threads)
    outputs = None if out is None else Outputs(out, "eval-relpose", ["pairs.csv", "summary.json"])
    errors = evaluate_relative(
        root, rotated=rotated, true_elevation=true_elevation, axial=axial or (), progress=progress, **given(**options)
    )
    if outputs is not None:
        pairs = table_text([error._asdict() for error in errors])
        outputs.write_all({"pairs.csv": pairs, "summary.json": json.dumps(accuracy(errors), indent=1)})
    print_values(accuracy(errors), as_json)
