"""The commands that make and prepare meshes."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from novapose.app.cli import common
from novapose.app.cli.common import Method, Units, choice, numbers, print_values, progress
from novapose.core.errors import InputError

if TYPE_CHECKING:
    from novapose.core.mesh import Mesh

app = common.group("Prepare meshes.")
Source = Annotated[Path, Argument(metavar="MESH", help="An OBJ, PLY, glTF, STL or OFF file.")]
Out = Annotated[Path | None, Option(help="The mesh to write: GLB, OBJ, PLY or STL.")]


class Centre(StrEnum):
    mean = "mean"
    box = "box"
    none = "none"


class Format(StrEnum):
    glb = "glb"
    obj = "obj"
    ply = "ply"


class Noise(StrEnum):
    gaussian = "gaussian"
    normal = "normal"
    speckle = "speckle"
    outlier = "outlier"
    stretch = "stretch"
    warp = "warp"
    holes = "holes"
    blur = "blur"


def checked_out(out: Path | None, *inputs: Path) -> None:
    from novapose.io.formats.mesh_export import checked_suffix

    if out is not None and checked_suffix(out) and out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"{out}: this is an input, and would be lost; write the result to another file")


def _write(out: Path | None, mesh: "Mesh") -> None:
    from novapose.io.formats.mesh_export import write_mesh

    if out is not None:
        write_mesh(out, mesh)


@app.command()
def normalize(
    source: Source,
    out: Out = None,
    centre: Annotated[Centre, choice("What goes to the origin.", "--centre", "--center")] = Centre.mean,
    rotate: Annotated[str, Option(metavar="X,Y,Z", help="Degrees about x, then y, then z.")] = "0,0,0",
    size: Annotated[float | None, Option(min=1e-9, max=1e4, help="The longest side, in metres.")] = None,
    category: Annotated[str | None, Option(help="Take the size from the table, by a class such as can_coke.")] = None,
    sizes: common.SizesFile = None,
    mesh_units: Annotated[Units | None, choice("Of the input; needed to convert it without a size.")] = None,
    to_units: Annotated[Units | None, choice("Of the output. By default m with a size, else the input's.")] = None,
    drop_floaters: Annotated[bool, Option("--drop-floaters", help="Remove loose specks and background slabs.")] = False,
    as_json: common.AsJson = False,
) -> None:
    """Centre, turn and scale a mesh, and print its box and diameter."""
    import numpy as np

    from novapose.core.normalise import normalising, without_floaters
    from novapose.core.transforms import scaling
    from novapose.core.units import metres_per
    from novapose.io.formats.meshes import read_mesh
    from novapose.io.formats.sizes import read_sizes

    checked_out(out, source)
    if category is not None:
        table = read_sizes(sizes)
        if size is not None or table.category(category) is None:
            raise InputError(f"give either --size, or a --category among {', '.join(table.sizes)}")
        size = table.size(category)
    units = Units.m if size is not None else mesh_units
    if units is None and to_units is not None:
        raise InputError("to convert units, state the input's with --mesh-units, or give a --size")
    mesh = without_floaters(read_mesh(source)) if drop_floaters else read_mesh(source)
    T = normalising(mesh, centre=centre.value, degrees=numbers(rotate, "--rotate", 3), size=size)
    T = scaling(metres_per(units) / metres_per(to_units)) @ T if units and to_units else T
    _write(out, mesh := mesh.transformed(T))
    box = {"min": mesh.bounds[0].tolist(), "max": mesh.bounds[1].tolist(), "size": np.ptp(mesh.bounds, axis=0).tolist()}
    facts = {"units": to_units or units, "faces": len(mesh.faces), "diameter": mesh.diameter}
    print_values(facts | box | {"T_out_in": T.tolist()}, as_json)


@app.command()
def perturb(
    source: Source,
    out: Annotated[Path, Option(help="The mesh to write: GLB, OBJ, PLY or STL.")],
    noise: Annotated[Noise, choice("The fault to add.")],
    sigma: Annotated[float, Option(help="A length for gaussian, normal and outlier; a share for the others.")] = 0.1,
    sigma_units: Annotated[Units | None, choice("Of a sigma that is a length. By default the mesh's.")] = None,
    mesh_units: Annotated[Units | None, choice("Needed with --sigma-units.")] = None,
    outliers: Annotated[float, Option(help="The share of the vertices that outlier noise moves.")] = 0.02,
    seed: common.Seed = 0,
) -> None:
    """Add noise or a structural fault to a mesh."""
    from novapose.core.units import metres_per
    from novapose.evaluation.perturb import IN_LENGTHS, perturbed
    from novapose.io.formats.meshes import read_mesh

    checked_out(out, source)
    if sigma_units is not None:
        if noise not in IN_LENGTHS or mesh_units is None:
            raise InputError(f"--sigma-units needs --mesh-units, and a noise among {', '.join(IN_LENGTHS)}")
        sigma *= metres_per(sigma_units) / metres_per(mesh_units)
    mesh = read_mesh(source)
    _write(out, perturbed(mesh, noise.value, sigma, seed, outliers))
    length = f" {mesh_units or 'mesh units'}, {sigma / mesh.diameter:.2%} of the diameter" * (noise in IN_LENGTHS)
    print(f"Wrote {out} with {noise} at sigma {sigma:g}{length}.")


@app.command()
def align(
    source: Source,
    truth: Annotated[Path, Argument(help="The mesh to align it with.")],
    out: Out = None,
    method: common.MethodOption = Method.multistart,
    as_json: common.AsJson = False,
    seed: common.Seed = 0,
) -> None:
    """Scale, turn and move a mesh onto another, and print the whole transform."""
    from novapose.evaluation.align import align
    from novapose.io.formats.meshes import read_mesh

    checked_out(out, source, truth)
    mesh = read_mesh(source)
    alignment = align(mesh, read_mesh(truth), method.value, seed)
    _write(out, mesh.transformed(alignment.T_truth_mesh))
    print_values(alignment.summary(), as_json)


@app.command()
def export(
    checkpoints: Annotated[list[Path], Argument(help="Checkpoints of `generate`, or folders to look for them in.")],
    out: Annotated[Path, Option(help="The folder for the meshes, each named after its checkpoint's folder.")],
    to: Annotated[Format, choice("OBJ comes with MTL and PNG.")] = Format.glb,
    threshold: Annotated[float, Option(min=1e-3, help="The density of the surface.")] = 5.0,
    resolution: Annotated[int, Option(min=16, max=512, help="Cells along the box around the object.")] = 256,
) -> None:
    """Make meshes from the checkpoints of score distillation."""
    from novapose.app.jobs.export import export_checkpoints

    for path in export_checkpoints(checkpoints, out, f".{to.value}", threshold, resolution, progress):
        print(f"Wrote {path}")
