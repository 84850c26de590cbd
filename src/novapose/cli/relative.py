"""`novapose relpose`, and its evaluation."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from novapose.cli import common
from novapose.cli.common import choice, given, print_table, print_values, progress, use_threads
from novapose.cli.shared import GENERATOR_OPTIONS, taking

Method = StrEnum("Method", {name: name for name in ("lifted", "features", "two-side", "light", "id-pose", "e2vg")})  # type: ignore[misc]


class Matcher(StrEnum):
    auto = "auto"
    loftr = "loftr"
    sift = "sift"


_OPTIONS = {
    "method": Annotated[Method | None, choice("By default lifted. The last four need Zero123.")],
    "mesh": Annotated[Path | None, Option(help="A mesh of the object, at any scale.")],
    "matcher": Annotated[Matcher | None, choice("Of features. By default LoFTR where it can be had.")],
    "view_model": GENERATOR_OPTIONS["view_model"],
    "stable": Annotated[bool | None, Option("--stable", help="That model is Stable Zero123.")],
    "device": Annotated[str | None, Option(help="Such as cuda:0,cuda:1. By default every GPU.")],
    "full_precision": GENERATOR_OPTIONS["full_precision"],
    "views": Annotated[int | None, Option(help="Intermediate views, N. By default 64.")],
    "noises": Annotated[int | None, Option(help="Noise samples, M. By default 2, and 16 for id-pose.")],
    "sets": Annotated[int | None, Option(help="Of nearby views, for the elevation. By default 5.")],
    "steps": Annotated[int | None, Option(help="Of sampling a view. By default 50.")],
    "batch": Annotated[int | None, Option(help="Images in one call of the network. By default 16.")],
    "elevation": Annotated[float | None, Option(help="The reference's, in degrees, if it is known.")],
    "in_plane": Annotated[bool | None, Option("--in-plane", help="Estimate the in-plane rotation of both photos.")],
    "below": Annotated[bool | None, Option("--below", help="Allow cameras below the object; twice the views.")],
    "reuse": Annotated[bool | None, Option("--reuse/--no-reuse", help="Light: reuse encoder features.")],
    "prune": Annotated[bool | None, Option("--prune/--no-prune", help="Light: prune viewpoints.")],
    "route": Annotated[bool | None, Option("--route/--no-route", help="Light: route easy pairs past the loss.")],
    "half_noises": Annotated[bool | None, Option("--half-noises/--all-noises", help="Light: halve M.")],
    "seed": GENERATOR_OPTIONS["seed"],
}


@taking(_OPTIONS)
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
    from novapose.jobs.relate import relate

    use_threads(threads)
    entries = relate([first, *(reference or [])], queries, out, cameras, progress, **given(**options))
    rows = [{name: value for name, value in entry.items() if name != "T_query_ref"} for entry in entries]
    print(json.dumps(entries, indent=1)) if as_json else print_table(rows)


@taking(_OPTIONS)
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
    from novapose.evaluate.relative_scores import accuracy
    from novapose.io.outputs import Outputs
    from novapose.io.text import table_text
    from novapose.jobs.evaluate_relative import evaluate_relative

    use_threads(threads)
    outputs = None if out is None else Outputs(out, "eval-relpose", ["pairs.csv", "summary.json"])
    errors = evaluate_relative(
        root, rotated=rotated, true_elevation=true_elevation, axial=axial or (), progress=progress, **given(**options)
    )
    if outputs is not None:
        pairs = table_text([error._asdict() for error in errors])
        outputs.write_all({"pairs.csv": pairs, "summary.json": json.dumps(accuracy(errors), indent=1)})
    print_values(accuracy(errors), as_json)
