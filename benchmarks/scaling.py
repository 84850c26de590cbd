"""Every command and public function on a small input and on one ten times larger, and the limits of size."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import novapose as nv
from benchmarks.common import Rows, process, timed
from novapose.core.remesh import simplified, with_at_least
from novapose.core.transforms import scaling
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.evaluation.simulation.shapes import patterned, toy
from novapose.evaluation.simulation.videos import sliding_toy
from novapose.io.datasets.demo import frame_contents, instance_contents, scene_contents
from novapose.io.files import write_bytes
from novapose.io.formats.mesh_export import write_mesh
from novapose.model.prepared import prepare
from novapose.model.symmetry_search import find_symmetry

_SMALL, _LARGE, _4K = (480, 640), (1518, 2024), (2160, 3840)


def _mesh(faces: int) -> object:
    quarters = max(int(np.ceil(np.log(faces / 25_000) / np.log(4))), 0)
    return patterned(with_at_least(simplified(toy(), faces // 4**quarters), int(0.9 * faces)), (235, 190, 40))


def _median(work: Callable[[], object], repeats: int = 5) -> str:
    work()
    return f"{np.median([timed(work)[1] for _ in range(repeats)]) * 1000:.3g} ms"


def _functions(shape: tuple[int, int]) -> dict[str, str]:
    duck = toy()
    model = nv.Model.from_mesh(duck, units="m")
    shots = [on_table([(duck, standing(duck))], viewpoint(azimuth, 35, 0.6), shape) for azimuth in (-60, -57, -30)]
    views = [(frame, masks[0]) for frame, masks, _ in shots]
    (frame, mask), click = views[0], np.argwhere(views[0][1]).mean(axis=0)[::-1]

    def tracking(tracker: nv.Tracker) -> Callable[[], object]:
        tracker.start(frame, mask)
        order = iter([1, 0] * 20)
        return lambda: tracker.update(views[next(order)][0])

    solid = nv.Model.from_view(frame, mask)
    return {
        "Frame": _median(lambda: nv.Frame(frame.rgb, frame.depth, frame.K)),
        "register": _median(lambda: nv.register(model, frame, mask), 15),
        "Tracker.start": _median(lambda: nv.Tracker(model).start(frame, mask), 15),
        "Tracker.update": _median(tracking(nv.Tracker(model)), 15),
        "LearningTracker.update": _median(tracking(nv.LearningTracker(solid)), 15),
        "Learner.register": _median(lambda: nv.Learner(solid).register(*views[2]), 1),
        "Model.from_view": _median(lambda: nv.Model.from_view(frame, mask), 1),
        "Model.from_views, 2 views": _median(lambda: nv.Model.from_views(views[::2]), 1),
        "Model.from_photo": _median(lambda: nv.Model.from_photo(frame, mask, size=0.16), 1),
        "Model.from_mesh, repaired": _median(
            lambda: nv.Model.from_mesh(duck.transformed(scaling((7, 6, 8))), frame=frame, mask=mask), 1
        ),
        "pick": _median(lambda: nv.pick(frame, click=click)),
        "find": _median(lambda: nv.find(model, frame)),
        "relative_pose": _median(lambda: nv.relative_pose(frame, mask, *views[2]), 1),
    }


def looped_scene(folder: Path, count: int) -> Path:
    """Twenty frames, played forwards and back by links."""
    for index, (frame, mask, truth) in enumerate(sliding_toy(20, _SMALL)) if not (folder / "0").exists() else ():
        for name, content in (
            *frame_contents(str(index), frame),
            *instance_contents(str(index), mask, truth),
            *scene_contents(frame.K, toy() if index == 0 else None),
        ):
            write_bytes(folder / "0" / name, content)
    scene = folder / str(count)
    for part, suffix in (("rgb", "png"), ("depth", "png"), ("masks", "png"), ("annotated_poses", "txt")):
        (scene / part).mkdir(parents=True)
        for index in range(count):
            (scene / part / f"{index}.{suffix}").symlink_to(
                folder / "0" / part / f"{19 - abs(index % 38 - 19)}.{suffix}"
            )
    for name in ("cam_K.txt", "mesh"):
        (scene / name).symlink_to(folder / "0" / name)
    return scene


def _command(*arguments: object, **environment: str) -> str:
    return "{} s, {} MB".format(*process("-m", "novapose", *arguments, **environment))


def _commands(folder: Path, times: int) -> dict[str, str]:
    scene, out, mesh = looped_scene(folder, 20 * times), folder / f"out{times}", folder / f"mesh{times}.ply"
    write_mesh(mesh, _mesh(20_000 * times))
    model, photos = nv.Model.from_mesh(mesh, units="m"), out / "photos"
    photos.mkdir(parents=True)
    for index in range(times + 1):
        image, mask = (Image.open(scene / part / f"{index}.png") for part in ("rgb", "masks"))
        image.putalpha(mask)
        image.save(photos / f"{index}.png" if index else out / "reference.png")
    (out / "study.toml").write_text('question = "rq3"\ndata = "bop"')
    return {
        "Model.from_mesh, prepared": _median(lambda: find_symmetry(prepare(replace(model.mesh))), 1),
        "Model.save and load": _median(lambda: (model.save(out / "m.glb"), nv.Model.load(out / "m.glb")), 1),
        "mesh normalize": _command("mesh", "normalize", mesh, "--drop-floaters", "--out", out / "a.ply"),
        "mesh perturb": _command("mesh", "perturb", mesh, "--noise", "warp", "--sigma", 0.02, "--out", out / "b.ply"),
        "mesh align": _command("mesh", "align", out / "b.ply", mesh),
        "eval mesh": _command("eval", "mesh", out / "b.ply", mesh),
        "run": _command("run", scene, "--out", out / "run"),
        "generate --method fuse": _command("generate", scene, "--method", "fuse", "--out", out / "c.glb"),
        "convert": _command("convert", scene, out / "bop", "--to", "bop"),
        "dataset": _command("dataset", out / "bop", "--out", out / "d.csv"),
        "eval poses": _command("eval", "poses", out / "d.csv", out / "bop"),
        "study": _command("study", out / "study.toml", "--out", out / "study"),
        "study, unchanged": _command("study", out / "study.toml", "--out", out / "study"),
        "relpose": _command("relpose", out / "reference.png", photos, "--out", out / "relpose"),
    }


def rows() -> Rows:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large, huge = (_functions(shape) for shape in (_SMALL, _LARGE, _4K))
        yield from (
            {"work": work, "small": small[work], "10x": large[work], "more": f"4K: {huge[work]}"} for work in small
        )
        small, large = (_commands(folder, times) for times in (1, 10))
        yield from ({"work": work, "small": small[work], "10x": large[work]} for work in small)
        one = ["run", looped_scene(folder, 1), "--mesh-units", "m", "--out", folder / "one"]
        yield {"work": "--help", "small": _command("--help")}
        first = _command(*one, NOVAPOSE_CACHE=str(folder / "cache"))
        yield {
            "work": "run, one frame",
            "small": _command(*one, NOVAPOSE_CACHE=str(folder / "cache")),
            "more": f"first ever: {first}",
        }
        yield {"work": "demo", "small": _command("demo", "--out", folder / "demo")}
        write_mesh(folder / "huge.ply", _mesh(2_000_000))
        code = f"import novapose; novapose.Model.from_mesh({str(folder / 'huge.ply')!r}, units='m').prepared"
        yield {
            "work": "2 million faces, read and prepared",
            "more": "{} s, {} MB".format(*process("-c", code, NOVAPOSE_CACHE=str(folder / "cache"))),
        }
