"""The commands that estimate poses."""

import logging
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from novapose.cli import common
from novapose.cli.common import given, ids, print_table, progress, use_threads
from novapose.errors import InputError

_log = logging.getLogger("novapose")


def demo(
    out: Annotated[Path, Option(help="The folder for the scene and the results.")] = Path("novapose-demo"),
    threads: common.Threads = None,
) -> None:
    """Render a small scene, track an object in it with no mesh, and print the error."""
    from novapose.jobs.demo import demo

    use_threads(threads)
    summary, errors = demo(out, progress=progress)
    print_table(summary)
    if errors["estimated"]:
        print(
            f"Mean error against the truth, over {errors['estimated']} of {errors['count']} frames: "
            f"{errors['rotation_deg_mean']:.1f} degrees and {errors['add_m_mean'] * 1000:.1f} mm (ADD)."
        )
    print(f"Report: {out / 'report.html'}")


def run(
    scene: Annotated[Path, Argument(help="A folder with rgb/, depth/, masks/ and cam_K.txt.")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    mesh: Annotated[
        Path | None, Option(help="A mesh of any scale, or a saved model. By default the one in mesh/.")
    ] = None,
    no_mesh: Annotated[
        bool, Option("--no-mesh", help="Build the model from the view, although mesh/ holds one.")
    ] = False,
    mask: Annotated[Path | None, Option(help="The first mask, or a folder of masks. By default masks/.")] = None,
    every_frame: Annotated[bool, Option("--every-frame", help="Register each masked frame anew.")] = False,
    objects: Annotated[Path | None, Option(help="A TOML file with a table of these settings for each object.")] = None,
    camera: common.CameraFile = None,
    depth_scale: common.DepthScale = None,
    mesh_units: common.MeshUnits = None,
    fit: common.FitOption = None,
    learn: common.Learn = None,
    overlays: Annotated[bool, Option(help="Write a picture of each frame.")] = True,
    diagnostic: Annotated[
        bool, Option("--diagnostic", help="Write a picture of the first frame's hypotheses.")
    ] = False,
    threads: common.Threads = None,
    seed: common.Seed = 0,
) -> None:
    """Follow an object through a recording."""
    from novapose.io.demo import scene_mesh
    from novapose.io.recording import read_recording
    from novapose.jobs.run import run
    from novapose.jobs.subjects import Settings, read_objects_file

    use_threads(threads)
    if mesh is not None and no_mesh:
        raise InputError("--mesh and --no-mesh contradict each other; give one of them")
    recording = read_recording(scene, camera, depth_scale)
    if mesh is None and objects is None and not no_mesh and recording.folder and (mesh := scene_mesh(recording.folder)):
        _log.info("Using the mesh %s.", mesh)
    shared = Settings(
        **given(mesh=mesh, mask=mask, every_frame=every_frame, mesh_units=mesh_units, fit=fit, learn=learn, seed=seed)
    )
    settings = {"object": shared} if objects is None else read_objects_file(objects, shared)
    summary = run(
        recording, settings, out, named=objects is not None, overlays=overlays, diagnostic=diagnostic, progress=progress
    )
    print_table(summary)
    print(f"Report: {out / 'report.html'}")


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
    mesh_units: common.MeshUnits = None,
    fit: common.FitOption = None,
    learn: common.Learn = None,
    threads: common.Threads = None,
    seed: common.Seed = 0,
) -> None:
    """Register every target of a data set."""
    from novapose.io.detections import with_detections
    from novapose.io.layouts import read_dataset
    from novapose.io.results import checked_results_path, write_results
    from novapose.io.sizes import read_sizes
    from novapose.jobs.dataset import build_models, register_all, report_outputs, results_of, write_report
    from novapose.jobs.dataset_models import ModelSource, meshes_in
    from novapose.jobs.options import ModelOptions

    use_threads(threads)
    checked_results_path(out)
    table = read_sizes(sizes)
    data = read_dataset(root, split, sizes=table).only(ids(scenes, "--scenes"), ids(object_ids, "--object-ids"))
    meshes = None if models is None else meshes_in(models, data, table)
    data = data.only(objects=meshes)
    data = data if detections is None else with_detections(data, detections)
    options = ModelOptions(**given(mesh_units=mesh_units, fit=fit, learn=learn, seed=seed))
    source = ModelSource(data, options, meshes, None if reference is None else read_dataset(root, reference))
    outputs = None if report is None else report_outputs(report, data)
    for name, reason in data.skipped.items():
        _log.warning("Skipped %s: %s", name, reason)

    built = build_models(source, progress)
    outcomes = list(
        register_all(progress(data.shots, "Images", len(data.shots)), built, learn=bool(learn), depth=not rgb_only)
    )
    reasons = Counter(o.estimate.reason for o in outcomes if o.estimate.status == "invalid")
    if reasons.total() == len(outcomes):
        raise InputError(next(iter(reasons)))
    write_results(out, results_of(outcomes, built))
    for reason, count in reasons.most_common(10):
        _log.warning("No pose for %d target%s: %s", count, "s" * (count > 1), reason)
    statuses, times = Counter(str(o.estimate.status) for o in outcomes), sorted(o.seconds for o in outcomes)
    print_table([{"targets": len(outcomes), **statuses, "median ms": round(times[len(times) // 2] * 1000, 1)}])
    print(f"Results: {out}")
    if outputs is not None:
        write_report(outputs, source, built, outcomes, progress)
        print(f"Report: {outputs.folder / 'report.html'}")
