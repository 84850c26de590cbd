"""Options that several commands share, and how they print."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from novapose.core.errors import InputError

T = TypeVar("T")


def group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


def choice(description: str, *names: str) -> Any:
    return typer.Option(*names, help=description, case_sensitive=False)


class Units(StrEnum):
    m = "m"
    cm = "cm"
    mm = "mm"
    inch = "in"


class Method(StrEnum):
    multistart = "multistart"
    fpfh = "fpfh"


Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]
Click = Annotated[str | None, typer.Option(metavar="X,Y", help="A pixel of the object in the first frame.")]
Box = Annotated[str | None, typer.Option(metavar="X0,Y0,X1,Y1", help="A box around the object in the first frame.")]
Topics = Annotated[list[str] | None, typer.Option("--topic", help="Of a bag with several cameras; repeat it.")]
Threads = Annotated[int | None, typer.Option(min=1, max=1024, help="By default one for each core, up to 8.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Of all random choices.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Split = Annotated[str, typer.Option(help="Of a BOP data set.")]
Scenes = Annotated[str | None, typer.Option(metavar="1,3", help="Only these scenes.")]
ObjectIds = Annotated[str | None, typer.Option(metavar="6,7", help="Only these objects.")]
SizesFile = Annotated[Path | None, typer.Option(help="A table of object sizes, in place of the thesis's for HOTS.")]
MethodOption = Annotated[Method, choice("The global registration; fpfh needs the open3d extra.")]
CameraFile = Annotated[Path | None, typer.Option(help="Intrinsics: a 3x3 text, or a BOP, Open3D or ROS file.")]
DepthScale = Annotated[float | None, typer.Option(min=1e-9, max=1e3, help="Metres per step of the depth images.")]


def pointing(click: str | None, box: str | None) -> dict[str, Any]:
    return {"click": click and numbers(click, "--click", 2), "box": box and numbers(box, "--box", 4)}


def given(**options: Any) -> dict[str, Any]:
    """The options that are set, with choices and paths as plain text."""
    return {name: str(v) if isinstance(v, StrEnum | Path) else v for name, v in options.items() if v is not None}


def numbers(text: str, option: str, count: int | None = None) -> list[float]:
    try:
        values = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        values = []
    if not values or count not in (None, len(values)) or not all(abs(value) < 1e12 for value in values):
        raise InputError(f"{option} takes {count or 'one or more'} numbers with commas between them, got {text!r}")
    return values


def ids(text: str | None, option: str) -> list[int] | None:
    values = None if text is None else numbers(text, option)
    if values and not all(value.is_integer() for value in values):
        raise InputError(f"{option} takes whole numbers, got {text!r}")
    return None if values is None else [int(value) for value in values]


def use_threads(count: int | None) -> None:
    import cv2

    from novapose.core.threads import set_threads

    set_threads(count)
    cv2.setNumThreads(1)  # its images here are too small to share out


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """A bar, where there is a terminal to show it."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import track

    yield from track(items, label, total, console=Console(stderr=True), transient=True, refresh_per_second=4)


def print_table(rows: Sequence[dict[str, Any]]) -> None:
    from novapose.io.text import cell_text

    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, *([cell_text(row.get(name)) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_values(values: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(values, indent=1))
    else:
        print_table([{"measure": name, "value": value} for name, value in values.items()])
