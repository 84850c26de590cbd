"""The `novapose` command: argument parsing and printing. Each command imports its work only when it runs."""

import io
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from novapose.app.cli import data, evaluate, generate, mesh, poses, relative
from novapose.app.cli.common import group
from novapose.app.jobs.interrupts import EXIT_CODE, Interrupted, handling_interrupts
from novapose.core.errors import InputError

app = group("The 6D pose of any object, with no CAD model and no GPU.")
for command in (poses.demo, poses.run, poses.dataset, generate.generate, relative.relpose, data.convert, data.study):
    app.command()(command)
evaluate.app.command("relpose")(relative.evaluate)
app.add_typer(evaluate.app, name="eval")
app.add_typer(mesh.app, name="mesh")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"novapose {version('novapose')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up each time: a progress bar redirects it


def main(arguments: list[str] | None = None) -> None:
    # The matrices here are small, and a BLAS thread that spins between them takes a core from the kernels.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # names may hold more than the terminal's encoding does
    log = logging.getLogger("novapose")
    log.handlers = [_Notes()]
    log.propagate = False
    log.setLevel(logging.INFO)
    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    try:
        with handling_interrupts(signal.default_int_handler):  # so that SIGTERM also unwinds, and leaves no drafts
            app(arguments, prog_name="novapose")
    except Interrupted as interruption:
        print(interruption, file=sys.stderr)
        sys.exit(EXIT_CODE)
    except InputError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        problem = "out of memory; use smaller images or a simpler mesh"
    print(f"error: {problem}", file=sys.stderr)
    sys.exit(2)
