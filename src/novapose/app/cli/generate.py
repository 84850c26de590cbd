"""`novapose generate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from novapose.app.cli import common
from novapose.app.cli.common import given, progress, use_threads
from novapose.app.cli.fields import taking
from novapose.app.cli.mesh import checked_out
from novapose.app.options import GeneratorOptions
from novapose.core.errors import InputError, naming

_METHODS = "fuse, zero123, stable-zero123, magic123, dreamfusion-sd, dreamfusion-if, or an installed generator."


@taking(GeneratorOptions)
def generate(
    method: Annotated[str, Option(help=_METHODS)],
    out: Annotated[Path, Option(help="The mesh to write: GLB, OBJ or PLY.")],
    source: Annotated[
        Path | None, Argument(metavar="[IMAGE]", help="A photo; for fuse, a scene folder or a bag.")
    ] = None,
    mask: Annotated[
        Path | None, Option(help="By default the photo's transparency or plain background, or masks/.")
    ] = None,
    depth: Annotated[
        Path | None, Option(help="The photo's depth, which makes the mesh metric. Needs --camera.")
    ] = None,
    click: common.Click = None,
    box: common.Box = None,
    topic: common.Topics = None,
    camera: common.CameraFile = None,
    depth_scale: common.DepthScale = None,
    elevation: Annotated[float | None, Option(help="Degrees from which the photo looks down on the object.")] = None,
    work: Annotated[Path | None, Option(help="For previews and the checkpoint. By default beside the mesh.")] = None,
    threads: common.Threads = None,
    **options: Any,
) -> None:
    """Make a closed, textured mesh from an image, a prompt or RGB-D views."""
    from novapose.api.generation import generate
    from novapose.app.jobs.fuse import fuse
    from novapose.app.jobs.masks import photo_mask
    from novapose.app.jobs.settings import Settings
    from novapose.io.datasets.recording import read_recording
    from novapose.io.formats.cameras import read_camera
    from novapose.io.formats.images import read_array
    from novapose.io.formats.mesh_export import write_mesh
    from novapose.io.formats.photos import read_photo
    from novapose.segmentation.pick import pick

    use_threads(threads)
    checked_out(out)
    if method.lower() == "fuse":
        if source is None or depth is not None:
            raise InputError("fuse takes a scene folder or a bag, which holds its own depth")
        settings = Settings.of(given(mask=mask, seed=options["seed"], **common.pointing(click, box)))
        model = fuse(read_recording(source, camera, depth_scale, topic or ()), settings, progress)
        model.export(out)
        print(f"{model.note} Wrote {out}, in metres.")
        return
    if depth is not None and (camera is None or source is None):
        raise InputError("depth belongs to an image and needs its intrinsics; give the image and --camera")
    frame = cut = None
    if source is not None:
        lens = read_camera(camera).with_step(depth_scale) if camera else None
        photo = read_photo(source, lens, mask)
        frame = photo.frame
        if depth is not None and lens is not None:
            values = read_array(depth)
            with naming(depth):
                frame = replace(frame, depth=lens.depth_in_metres(values))
        cut = pick(frame, **common.pointing(click, box)) if (click or box) and not mask else photo_mask(photo, source)
    work = work or out.with_name(f"{out.stem}-work")
    made = generate(method, frame, cut, work=work, progress=progress, **given(elevation=elevation, **options))
    write_mesh(out, made.mesh)
    print(f"Wrote {out}, {'in metres' if made.metric else 'at an arbitrary scale'}.")
