import shutil
from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

import novapose as nv
from novapose.api import generation
from novapose.app.jobs.evaluate_mesh import evaluate_mesh
from novapose.core.measures import is_closed
from novapose.core.transforms import invert, scaling
from novapose.evaluation.simulation.shapes import centred, toy
from novapose.evaluation.voxels import voxel_iou
from novapose.io.formats.checkpoint import CHECKPOINT, read_checkpoint
from novapose.io.formats.mesh_export import write_mesh
from novapose.io.formats.meshes import read_mesh
from novapose.neural.distillation import loop
from novapose.neural.distillation.cameras import view_word
from novapose.neural.distillation.export import mesh_of
from novapose.neural.distillation.field import Field
from novapose.neural.distillation.objective import distillation_loss
from novapose.neural.distillation.recipe import Guidance
from novapose.neural.priors.schedule import Schedule
from tests import tiny_models
from tests.exact_priors import ExactViews, exact_inputs, photo
from tests.scenes import STORED, add, rows_of, view

QUICK = {"render_size": 32, "batch": 4, "grid": 40, "resolution": 64}
TINY = ["--steps", 2, "--render-size", 16, "--batch", 1, "--grid", 16, "--resolution", 16]


def test_the_distillation_gradient():
    class Biased:
        schedule = Schedule.latent()

        def encode(self, images, rng):
            return images

        def guided(self, z, t, condition, scale):
            kept = self.schedule.at(t)
            return z / (1 - kept).sqrt() + scale  # the true noise of a zero image, and a bias

    images = torch.zeros(2, 3, 4, 4, requires_grad=True)
    distillation_loss(Biased(), images, None, Guidance("", 3.0, 0.1, 0.4, 0.4), 0, torch.Generator()).backward()
    np.testing.assert_allclose(images.grad, 0.1 * (1 - 0.42448) * 3 / 2, rtol=1e-4)
    assert [view_word(*np.radians(a)) for a in ((0, 40), (0, -100), (0, 140), (61, 0))] == [
        "front",
        "side",
        "back",
        "overhead",
    ]


@pytest.mark.parametrize("name", ["zero123", "magic123"])
def test_an_image_recipe_recovers_the_object_unmirrored(name):
    truth, inputs = exact_inputs(name)
    mesh = nv.generate(name, steps=160 if name == "zero123" else 300, **inputs, **QUICK).mesh
    mirrored = truth.transformed(scaling((-1, 1, 1)))
    assert is_closed(mesh) and voxel_iou(mesh, truth) > max(0.7, voxel_iou(mesh, mirrored) + 0.05)


def test_overflow_is_retried_and_a_broken_prior_is_refused(monkeypatch):
    inputs = exact_inputs("dreamfusion-if")[1]
    prior, factors = inputs["text_prior"], iter([np.inf, np.nan, 1, 1])
    guided = prior.guided
    monkeypatch.setattr(prior, "guided", lambda *arguments: guided(*arguments) * next(factors, np.nan))
    assert np.isfinite(nv.generate("dreamfusion-if", steps=2, **inputs, **QUICK).mesh.vertices).all()
    with pytest.raises(nv.InputError, match="not finite"):
        nv.generate("dreamfusion-if", steps=2, **inputs, **QUICK)


def test_a_text_recipe_makes_the_object():
    truth, inputs = exact_inputs("dreamfusion-if")
    assert evaluate_mesh(nv.generate("dreamfusion-if", steps=700, **inputs, **QUICK).mesh, truth).scores.iou > 0.6


def test_depth_makes_a_metric_mesh_that_gives_poses(cli, duck, video, scene, tmp_path):
    frame, mask, _ = view(duck, -90, 30)
    # The prior knows the toy as the photo shows it: turned to azimuth 0, and at the size of the recipe's frame.
    truth = exact_inputs("zero123")[0]
    made = nv.generate("zero123", frame, mask, steps=160, view_prior=ExactViews(truth, 30, 3.8, 20, (-10, 80)), **QUICK)
    assert made.metric and made.mesh.diameter == pytest.approx(duck.diameter, rel=0.1)
    write_mesh(tmp_path / "made.obj", made.mesh)
    cli("run", scene, "--mesh", tmp_path / "made.obj", "--out", tmp_path / "out")
    first, last = (np.loadtxt(tmp_path / "out" / "ob_in_cam" / f"{index}.txt") for index in (0, 5))
    assert add(duck, last @ invert(first) @ video[0][2], video[5][2]) < 0.03


@pytest.fixture
def picture(duck, tmp_path):
    Image.fromarray(photo(duck, 10, 60, 0.5, 30, 128)[0].rgb).save(tmp_path / "duck.png")
    return tmp_path / "duck.png"


def test_a_killed_run_resumes_to_the_same_field(cli, picture, zero123_folder, tmp_path, monkeypatch):
    command = ["generate", picture, "--method", "zero123", "--view-model", zero123_folder, *TINY, "--steps", 4]
    command += ["--device", "cpu"]  # where sums have a fixed order
    cli(*command, "--out", tmp_path / "whole.obj")
    assert "estimated time" in cli.err and read_mesh(tmp_path / "whole.obj").textures
    step = loop.Distillation._step

    def killed(self):
        if self.steps == 2:
            raise MemoryError
        step(self)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_SAVE_SECONDS", 0)
        patch.setattr(loop.Distillation, "_step", killed)
        cli.refused(*command, "--out", tmp_path / "parts.glb")
    cli(*command, "--out", tmp_path / "parts.glb")
    assert "Resuming from step 2" in cli.err and (tmp_path / "parts-work" / "preview.png").exists()
    whole, parts = (read_checkpoint(tmp_path / f"{name}-work" / CHECKPOINT)[0] for name in ("whole", "parts"))
    torch.testing.assert_close(whole.state_dict(), parts.state_dict())
    assert "another image" in cli.refused(*command, "--out", tmp_path / "parts.glb", "--seed", 1)
    cli("mesh", "export", tmp_path, "--out", tmp_path / "all", "--to", "obj", "--resolution", 16)
    assert {path.stem for path in (tmp_path / "all").glob("*.obj")} == {"whole", "parts"}
    assert "field is empty" in cli.refused(
        "mesh", "export", tmp_path / "whole-work", "--out", tmp_path / "none", "--threshold", 500
    )


def test_text_recipes_run_on_the_real_classes_within_a_budget(cli, picture, zero123_folder, tmp_path):
    sd, floyd = tiny_models.stable_diffusion(tmp_path / "sd"), tiny_models.deep_floyd(tmp_path / "if")
    for method, model, image in (
        ("magic123", sd, [picture]),
        ("dreamfusion-sd", sd, []),
        ("dreamfusion-if", floyd, []),
    ):
        options = ["--view-model", zero123_folder, "--text-model", model, *TINY[2:], "--minutes", 1e-5]
        cli("generate", *image, "--method", method, "--prompt", "a duck", *options, "--out", tmp_path / f"{method}.glb")
        assert read_checkpoint(tmp_path / f"{method}-work" / CHECKPOINT)[2].steps == 1
    assert "needs a prompt" in cli.refused("generate", picture, "--method", "magic123", "--out", tmp_path / "a.glb")


def test_the_first_blob_is_a_ball_whose_surface_lies_under_its_haze():
    radii = np.linspace(1, 0, 1001)
    hidden = np.cumsum(np.logaddexp(0, 10 - 20 * radii)) / 1000 > 0.04 * 5
    np.testing.assert_allclose(np.abs(mesh_of(Field(48, 1.0), resolution=48).bounds), radii[hidden][0], rtol=0.05)


def test_a_sponge_is_filled_and_a_cup_is_not():
    def volume(dense):
        field = Field(32, 1.0)
        field.levels[-1].data[0, 0] = torch.where(dense, 20.0, -20.0)
        mesh = mesh_of(field, resolution=32)
        return trimesh.Trimesh(mesh.vertices, mesh.faces).volume

    cube = torch.zeros(32, 32, 32, dtype=torch.bool)
    cube[9:23, 9:23, 9:23] = True
    cup, sponge = cube.clone(), cube.clone()
    cup[12:20, 12:20, 12:] = sponge[12:20, 12:20, 12:20] = False
    sponge[15, 15, 19:] = False  # a pore, so that the hollow is no closed cavity
    assert volume(sponge) > 0.97 * volume(cube) and volume(cup) == pytest.approx(0.74 * volume(cube), rel=0.05)


def test_a_checkpoint_of_format_version_1_opens(monkeypatch):
    field, _, progress = read_checkpoint(STORED / "checkpoint-v1.safetensors")
    assert progress.steps == 7
    assert mesh_of(field, 5, 32, progress.metres_per_unit).diameter == pytest.approx(0.113, rel=0.05)
    monkeypatch.setattr("novapose.neural.distillation.export._COVER", np.inf)  # the bare surface at that density
    assert mesh_of(field, 5, 32, progress.metres_per_unit).diameter == pytest.approx(0.0776, rel=0.05)


CALLS = []


def plugged(image, prompt, seed):
    CALLS.append((image.shape, prompt))
    mesh = centred(toy()).transformed(scaling(9))
    return trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=mesh.colours, process=False)


def test_a_plugged_generator_serves_every_job_and_is_cached(cli, scene, bop, tmp_path, monkeypatch):
    points = EntryPoints([EntryPoint("quick", f"{__name__}:plugged", generation.GROUP)])
    monkeypatch.setattr(generation, "entry_points", lambda group: points)
    monkeypatch.setattr("novapose.app.jobs.generated.cache_folder", lambda: tmp_path / "cache")
    for _ in range(2):
        cli("run", scene, "--generator", "quick", "--prompt", "a duck", "--out", tmp_path / "run")
    assert CALLS == [((512, 512, 4), "a duck")] and "stretched, bent" in cli.err
    shared = ["--object-ids", 1, "--reference", "reference", "--generator", "quick", "--out", tmp_path / "out.csv"]
    cli("dataset", bop, *shared, "--models", bop / "generated")
    assert len(CALLS) == 1
    cli("dataset", bop, *shared, "--prompt", "one {name}")
    assert CALLS[1][1] == "one <b>toy</b>" and len(rows_of(tmp_path / "out.csv")) == 6
    shutil.copytree(bop, tmp_path / "bop")
    for question in ("rq1", "rq2", "rq3"):
        (tmp_path / "s.toml").write_text(
            f'question = "{question}"\ndata = "bop"\nreference = "reference"\nobjects = [1]\nrepair = false\n'
        )
        cli("study", tmp_path / "s.toml", "--generator", "quick", "--out", tmp_path / question)
    assert len(CALLS) == 3 and float(rows_of(tmp_path / "rq2" / "summary.csv")[0]["iou"]) > 0.95
    assert rows_of(tmp_path / "rq3" / "summary.csv")[1]["mesh"] == "quick"
