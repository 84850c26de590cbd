"""The commands that estimate poses."""

import logging
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from novapose.app.cli import common
from novapose.app.cli.common import choice, given, ids, print_table, progress, use_threads
from novapose.app.cli.fields import taking
from novapose.app.jobs.interrupts import Interrupted
from novapose.app.options import ModelOptions
from novapose.core.errors import InputError

_log = logging.getLogger("novapose")


def demo(
    out: Annotated[Path, Option(help="The folder for the scene and the results.")] = Path("novapose-demo"),
    threads: common.Threads = None,
) -> None:
    """Render a small scene, track an object in it with no mesh, and print the error."""
    from novapose.app.demo import demo

    use_threads(threads)
    summary, errors = demo(out, progress=progress)
    print_table(summary)
    if errors["estimated"]:
        print(
            f"Mean error against the truth, over {errors['estimated']} of {errors['count']} frames: "
            f"{errors['rotation_deg_mean']:.1f} degrees and {errors['add_m_mean'] * 1000:.1f} mm (ADD)."
        )
    print(f"Report: {out / 'report.html'}")


class Segmenter(StrEnum):
    native = "native"
    sam = "sam"


@taking(ModelOptions)
def run(
    scene: Annotated[Path, Argument(help="A folder with rgb/, depth/, masks/ and cam_K.txt; a ROS bag; or a photo.")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    mesh: Annotated[Path | None, Option(help="A mesh of any scale, or a saved model. By default mesh/'s.")] = None,
    no_mesh: Annotated[bool, Option("--no-mesh", help="Do not use the mesh in mesh/.")] = False,
    mask: Annotated[Path | None, Option(help="The first mask, or a folder of masks. By default masks/.")] = None,
    click: common.Click = None,
    box: common.Box = None,
    segmenter: Annotated[Segmenter | None, choice("What makes a mask of those; sam needs the neural extra.")] = None,
    every_frame: Annotated[bool, Option("--every-frame", help="Register each masked frame anew.")] = False,
    objects: Annotated[Path | None, Option(help="A TOML file with a table of these settings for each object.")] = None,
    size: Annotated[float | None, Option(help="With no depth: the object's longest side, in metres.")] = None,
    depth_model: Annotated[
        str | None, Option(help="With no depth: a metric depth model, by hub name or folder.")
    ] = None,
    camera: common.CameraFile = None,
    depth_scale: common.DepthScale = None,
    topic: common.Topics = None,
    overlays: Annotated[bool, Option(help="Write a picture of each frame.")] = True,
    video: Annotated[bool, Option("--video", help="Write the overlays as overlay.mp4.")] = False,
    view: Annotated[bool, Option("--view", help="Watch in Rerun; with no screen, save view.rrd.")] = False,
    view_to: Annotated[
        str | None, Option(metavar="save|URL", help="Save view.rrd, or stream to a running viewer.")
    ] = None,
    diagnostic: Annotated[bool, Option("--diagnostic", help="Draw the first frame's hypotheses.")] = False,
    threads: common.Threads = None,
    **options: Any,
) -> None:
    """Follow an object through a recording."""
    from novapose.app.jobs.run import run
    from novapose.app.jobs.settings import Settings, read_objects_file
    from novapose.app.jobs.sinks import Showing
    from novapose.io.datasets.demo import scene_mesh
    from novapose.io.datasets.recording import read_recording

    use_threads(threads)
    if mesh is not None and no_mesh:
        raise InputError("--mesh and --no-mesh contradict each other; give one of them")
    if view_to not in (None, "save") and not str(view_to).startswith("rerun"):
        raise InputError(f"--view-to takes save, or a URL such as rerun+http://127.0.0.1:9876/proxy; got {view_to!r}")
    recording = read_recording(scene, camera, depth_scale, topic or ())
    if mesh is None and objects is None and not no_mesh and recording.folder and (mesh := scene_mesh(recording.folder)):
        _log.info("Using the mesh %s.", mesh)
    if size is not None and not 0 < size <= 100:
        raise InputError(f"--size is the object's longest side in metres, such as 0.16; got {size:g}")
    if recording.unrelated and not (every_frame or click or box):
        _log.info("%s holds separate views and no video, so each is registered anew.", scene)
        if mesh is None and (scene / "model").is_dir():
            _log.info("The mesh in model/ was made from these views, so it is used only if --mesh names it.")
        every_frame = True
    options |= common.pointing(click, box)
    options |= {"segmenter": segmenter, "every_frame": every_frame, "object_size": size, "depth_model": depth_model}
    shared = Settings.of(given(mesh=mesh, mask=mask, **options))
    settings = {"object": shared} if objects is None else read_objects_file(objects, shared)
    showing = Showing(overlays, diagnostic, video, view_to or ("live" if view else None))
    print_table(run(recording, settings, out, named=objects is not None, showing=showing, progress=progress))
    print(f"Report: {out / 'report.html'}")


@taking(ModelOptions)
def dataset(
    root: Annotated[Path, Argument(help="A BOP, LINEMOD or HOTS data set.")],
    out: Annotated[Path, Option(help="A .csv file in BOP's format, or a .yml file in FoundationPose's.")],
    models: Annotated[Path | None, Option(help="A folder of meshes to use in place of the data set's.")] = None,
    reference: Annotated[
        str | None, Option(help="A split with one view of each object, to fit or build its model.")
    ] = None,
    split: common.Split = "test",
    scenes: common.Scenes = None,
    object_ids: common.ObjectIds = None,
    detections: Annotated[Path | None, Option(help="A BOP detection file whose masks are used.")] = None,
    rgb_only: Annotated[bool, Option("--rgb-only", help="Do not use depth.")] = False,
    report: Annotated[Path | None, Option(help="A folder for overlays, models, poses.csv and report.html.")] = None,
    sizes: common.SizesFile = None,
    scheduler: common.Scheduler = None,
    threads: common.Threads = None,
    **options: Any,
) -> None:
    """Register every target of a data set."""
    from novapose.app.jobs.dataset import Outcome, build_models, register_all, report_outputs, results_of, write_report
    from novapose.app.jobs.dataset_models import ModelSource, meshes_in
    from novapose.app.jobs.models import backend_of
    from novapose.app.jobs.workers import workers_at
    from novapose.io.datasets.detections import with_detections
    from novapose.io.datasets.layouts import read_dataset
    from novapose.io.formats.sizes import read_sizes
    from novapose.io.outputs.results import checked_results_path, write_interrupted_results, write_results

    use_threads(threads)
    table = read_sizes(sizes)
    settings = ModelOptions.of(given(**options))
    root = root.absolute() if scheduler else root
    data = read_dataset(root, split, sizes=table).only(ids(scenes, "--scenes"))
    data = (data if detections is None else with_detections(data, detections)).only(
        None, ids(object_ids, "--object-ids")
    )
    meshes = None if models is None else meshes_in(models.absolute() if scheduler else models, data, table)
    data = data if settings.generator else data.only(objects=meshes)
    checked_results_path(out, data)
    views = None if reference is None else read_dataset(root, reference)
    source = ModelSource(data, settings, meshes, views, depth=not rgb_only)
    outputs = None if report is None else report_outputs(report, source, out)
    for name, reason in data.skipped.items():
        _log.warning("Skipped %s: %s", name, reason)

    with workers_at(scheduler) as workers:
        _ = scheduler or backend_of(settings)  # its networks load, or fail to, before models are made
        built = build_models(source, workers, progress)
        so_far: list[Outcome] = []
        try:
            outcomes = register_all(
                data.shots, built, settings, depth=not rgb_only, workers=workers, progress=progress, so_far=so_far
            )
        except KeyboardInterrupt:
            if not so_far:
                raise
            kept = write_interrupted_results(out, results_of(so_far, built))
            raise Interrupted(f"Stopped after {len(so_far)} targets. Their poses are in {kept}.") from None
    reasons = Counter(o.estimate.reason for o in outcomes if o.estimate.status == "invalid")
    if reasons.total() == len(outcomes):
        raise InputError(next(iter(reasons)))
    write_results(out, results_of(outcomes, built))
    for reason, count in reasons.most_common(10):
        _log.warning("No pose for %d target%s: %s", count, "s" * (count > 1), reason)
    statuses = Counter(str(o.estimate.status) for o in outcomes)
    times = sorted(o.seconds for o in outcomes)
    print_table([{"targets": len(outcomes), **statuses, "median ms": round(times[len(times) // 2] * 1000, 1)}])
    print(f"Results: {out}")
    if outputs is not None:
        write_report(outputs, source, built, outcomes, progress)
        print(f"Report: {outputs.folder / 'report.html'}")
