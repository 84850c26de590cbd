"""Meshes from many checkpoints."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from novapose.core.errors import InputError, naming
from novapose.core.extras import need_neural
from novapose.core.progress import Progress
from novapose.io.formats.mesh_export import mesh_files
from novapose.io.outputs.folder import Outputs


def export_checkpoints(
    sources: Sequence[Path], out: Path, suffix: str, threshold: float, resolution: int, progress: Progress
) -> Iterator[Path]:
    """Yields each mesh as it is written. One that fails does not stop the others, and is raised at the end."""
    need_neural()
    from novapose.io.formats.checkpoint import CHECKPOINT, read_checkpoint
    from novapose.neural.distillation.export import mesh_of

    named: dict[str, Path] = {}
    for source in sources:
        paths = sorted(source.rglob(CHECKPOINT)) if source.is_dir() else [source]
        if not paths:
            raise InputError(f"{source}: holds no {CHECKPOINT}")
        for path in paths:
            name = (path.resolve().parent.name.removesuffix("-work") if path.name == CHECKPOINT else path.stem) + suffix
            if named.setdefault(name, path) != path:
                raise InputError(f"{named[name]} and {path} would both become {name}; export them to two folders")
    outputs = Outputs(out, "export", named)
    problems = []
    for name, path in progress(named.items(), "Meshes", len(named)):
        try:
            field, _, run = read_checkpoint(path)
            with naming(path):
                mesh = mesh_of(field, threshold, resolution, run.metres_per_unit)
        except InputError as error:
            problems.append(str(error))
            continue
        for file, content in mesh_files(mesh, name).items():
            outputs.write(file, content)
        yield out / name
    if problems:
        raise InputError("; ".join(problems))
