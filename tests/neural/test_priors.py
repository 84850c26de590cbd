import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

from novapose import Frame, InputError
from novapose.core import extras
from novapose.core.pretrained import enough_memory
from novapose.neural.monocular import estimated_depth
from novapose.neural.priors.schedule import Schedule
from novapose.neural.priors.text import DeepFloyd, StableDiffusion
from novapose.neural.priors.zero123 import Zero123
from tests import tiny_models

CPU, T = torch.device("cpu"), torch.tensor([400])
IMAGE = torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def prior(zero123_folder):
    return Zero123(str(zero123_folder), CPU)


def test_the_schedule(prior):
    for schedule in (prior.schedule, Schedule.latent()):
        np.testing.assert_allclose(schedule.kept[[0, 400, 999]], [0.99915, 0.42448, 0.00466], atol=6e-6)


def test_sampling_agrees_with_diffusers_and_reaches_the_mode():
    import diffusers

    schedule, z = Schedule.latent(), torch.randn(1, 4, 8, 8, generator=torch.Generator().manual_seed(1))
    theirs = diffusers.DDIMScheduler(
        steps_offset=1, clip_sample=False, set_alpha_to_one=False, **tiny_models._LATENT_BETAS
    )
    theirs.set_timesteps(10)

    def predict(z, t):
        return (z - schedule.at(t).sqrt() * (0.7 + 0.1 * z.tanh())) / (1 - schedule.at(t)).sqrt()

    ours, rng = schedule.sample(predict, z, 10, torch.Generator().manual_seed(2)), torch.Generator().manual_seed(2)
    for t in theirs.timesteps:
        z = theirs.step(predict(z, t[None]), t, z, eta=1.0, generator=rng).prev_sample
    torch.testing.assert_close(ours, z, atol=1e-3, rtol=0)


def test_the_pose_vector_of_each_variant(prior, zero123_folder):
    source, target = torch.tensor([0.1, 0.2, 3.0]), torch.tensor([0.1 + np.pi / 6, 0.2 + np.pi / 2, 3.5]).float()
    np.testing.assert_allclose(prior.vectors(source, target), [-0.5236, 1, 0, 0.5], atol=1e-4)
    stable = Zero123(str(zero123_folder), CPU, stable=True)
    np.testing.assert_allclose(stable.vectors(source, target), [-0.5236, 1, 0, np.pi / 2 - 0.1], atol=1e-4)


def test_what_zero123s_networks_are_given(prior):
    calls, vector, z = {}, torch.tensor([[0.1, 0.2, 0.3, 0.4]]), torch.randn(1, 4, 8, 8)
    hooks = [
        getattr(prior, name).register_forward_hook(
            lambda _, inputs, output, name=name: calls.update({name: (inputs, output)})
        )
        for name in ("unet", "clip")
    ]
    guided = prior.guided(z, T, prior.condition(prior.embed(IMAGE), vector), 3.0)
    for hook in hooks:
        hook.remove()
    (x, _, context), output = calls["unet"]
    torch.testing.assert_close(x[1], torch.cat([z, prior.vae.encode(IMAGE * 2 - 1).latent_dist.mean], 1)[0])
    torch.testing.assert_close(
        context[1], torch.cat([calls["clip"][1].image_embeds, vector], 1) @ prior.weight.T + prior.bias
    )
    assert torch.equal(x[0, :4], z[0]) and not x[0, 4:].any() and not context[0].any()
    torch.testing.assert_close(guided[0], 3 * output.sample[1] - 2 * output.sample[0])
    corner = (IMAGE[0, :, 0, 0] - torch.tensor([0.48145466, 0.4578275, 0.40821073])) / torch.tensor(
        [0.26862954, 0.26130258, 0.27577711]
    )
    torch.testing.assert_close(calls["clip"][0][0][0, :, 0, 0], corner)


def test_latents_are_scaled_samples(prior):
    posterior = prior.vae.encode(IMAGE * 2 - 1).latent_dist
    z = prior.encode(IMAGE, torch.Generator().manual_seed(3))
    torch.testing.assert_close(z, 0.18215 * posterior.sample(torch.Generator().manual_seed(3)))
    torch.testing.assert_close(prior.decode(z), (prior.vae.decode(z / 0.18215).sample / 2 + 0.5).clamp(0, 1))


def test_the_other_projection_layout(tmp_path):
    assert Zero123(str(tiny_models.zero123(tmp_path, "cc_projection", "projection")), CPU).weight.shape == (16, 20)


def test_reuse_at_the_same_pose_is_the_full_pass(prior):
    z, near, far = (
        torch.randn(1, 4, 8, 8),
        *(prior.condition(prior.embed(IMAGE), torch.full((1, 4), v)) for v in (0.0, 1.0)),
    )
    early = prior.early(z, T, near)
    assert len(early) == 6 and torch.equal(prior.late(early, z, T, near), prior.noise(z, T, near))
    assert not torch.allclose(prior.late(early, z, T, far), prior.noise(z, T, near))


@pytest.mark.parametrize(
    ("kind", "make", "masked"),
    [(StableDiffusion, tiny_models.stable_diffusion, False), (DeepFloyd, tiny_models.deep_floyd, True)],
)
def test_text_priors(tmp_path, kind, make, masked):
    prior = kind(str(make(tmp_path)), CPU)
    model = (
        getattr(transformers, prior.text_model)
        .from_pretrained(tmp_path / "text_encoder", variant="fp16" if masked else None)
        .float()
    )
    told = prior.condition(["A duck"])
    for condition, words in ((told, [3, 4, 1]), (prior.unconditional(told), [1])):
        ids = torch.tensor([words + [0] * (77 - len(words))])
        torch.testing.assert_close(
            condition.context, model(ids, attention_mask=ids > 0 if masked else None)[0].detach()
        )
    z = prior.encode(IMAGE.requires_grad_(), torch.Generator())
    assert z.requires_grad and z.shape == (1, 3 if masked else 4, 8, 8)
    torch.testing.assert_close(prior.noise(z, T, told), prior.unet(z, T, told.context).sample[:, : z.shape[1]])
    assert (abs(prior.schedule.kept[400] - 0.42448) > 0.1) == masked
    IMAGE.requires_grad_(False)


def test_wrong_folders_are_named(tmp_path, zero123_folder):
    with pytest.raises(InputError, match="no such folder"):
        Zero123(str(tmp_path / "absent"), CPU)
    with pytest.raises(InputError, match="no tokenizer/"):
        StableDiffusion(str(zero123_folder), CPU)
    folder = tiny_models.stable_diffusion(tmp_path)
    with pytest.raises(InputError, match="not the first stage"):
        DeepFloyd(str(folder), CPU)
    next((folder / "unet").glob("*.safetensors")).write_bytes(b"damaged")
    with pytest.raises(InputError, match="cannot be loaded as Stable Diffusion"):
        StableDiffusion(str(folder), CPU)


def test_t5s_own_vocabulary_and_a_missing_one(tmp_path):
    prior = DeepFloyd(str(tiny_models.deep_floyd(tmp_path, spiece=True)), CPU)
    assert not torch.equal(*prior.condition(["a duck", "a view"]).context)
    (tmp_path / "tokenizer" / "spiece.model").unlink()
    with pytest.raises(InputError, match=r"vocabulary|cannot be loaded"):
        prior.condition(["another"])


def test_an_interrupted_download_is_completed(monkeypatch, tmp_path):
    whole, part = tiny_models.deep_floyd(tmp_path / "whole"), tmp_path / "part"
    shutil.copytree(whole, part)
    for path in (whole / "text_encoder").glob("*.safetensors"):
        path.unlink()
    encoder = transformers.T5EncoderModel.from_pretrained(part / "text_encoder", variant="fp16")
    shutil.rmtree(part / "text_encoder")
    encoder.save_pretrained(whole / "text_encoder", variant="fp16", max_shard_size="2KB")
    shutil.copytree(whole / "text_encoder", part / "text_encoder", ignore=shutil.ignore_patterns("*-00002-of-*"))

    def download(_, allow_patterns):
        for path in (path for pattern in allow_patterns for path in whole.glob(pattern)):
            shutil.copy(path, part / path.relative_to(whole))
        return part

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert DeepFloyd("owner/model", CPU).condition(["a duck"]).context.isfinite().all()


def test_code_in_a_models_folder_is_never_run(monkeypatch, tmp_path):
    config = tiny_models.depth_anything(tmp_path) / "config.json"
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForDepthEstimation": "own.Model"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    with pytest.raises(InputError, match="cannot be loaded"):
        estimated_depth(
            Frame(np.zeros((32, 32, 3), np.uint8), None, [[30, 0, 16], [0, 30, 16], [0, 0, 1]]), str(tmp_path)
        )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("error", "cause"), [("GatedRepoError", "accept its licence"), ("LocalEntryNotFoundError", "cannot be fetched")]
)
def test_gated_and_unreachable_models(monkeypatch, error, cause):
    def refuse(*_, **__):
        kind = getattr(huggingface_hub.errors, error)
        raise kind.__new__(kind)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(InputError, match=cause):
        DeepFloyd("owner/model", CPU)


def test_a_missing_extra_and_a_lack_of_memory(cli, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="ran out of memory"), enough_memory():
        torch.empty(2**58)

    def absent(name):
        raise ImportError(name)

    monkeypatch.setattr(extras, "import_module", absent)
    assert ".[neural]" in cli.refused(
        "generate", "--method", "dreamfusion-if", "--prompt", "a duck", "--out", tmp_path / "a.glb"
    )
