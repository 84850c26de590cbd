"""The neural methods on a CUDA device, on networks of the published sizes with random weights: cost, not accuracy."""

import tempfile
from pathlib import Path

import diffusers
import torch
import transformers
from safetensors.torch import save_file

import novapose as nv
from benchmarks.common import Rows, timed
from novapose.io.formats.checkpoint import CHECKPOINT, read_checkpoint
from novapose.neural.priors.text import StableDiffusion
from novapose.neural.priors.zero123 import Zero123
from tests import tiny_models
from tests.exact_views import shot

WIDTH, STEPS = 768, 120
_UNET = {"block_out_channels": (320, 640, 1280, 1280), "cross_attention_dim": WIDTH, "attention_head_dim": 8}
_VAE = {
    "block_out_channels": (128, 256, 512, 512),
    "down_block_types": ["DownEncoderBlock2D"] * 4,
    "up_block_types": ["UpDecoderBlock2D"] * 4,
    "layers_per_block": 2,
}


def _enlarged(folder: Path, side: int) -> str:
    """A tiny model's UNet and VAE at Stable Diffusion's size. The encoders run only once, so they are just widened."""
    for kind, part, sizes in (
        (diffusers.UNet2DConditionModel, "unet", _UNET | {"sample_size": side}),
        (diffusers.AutoencoderKL, "vae", _VAE),
    ):
        with torch.device("cuda"):
            network = kind.from_config(kind.load_config(folder / part) | sizes | {"norm_num_groups": 32})
        network.half().save_pretrained(folder / part)
    if (part := folder / "text_encoder").exists():
        config = transformers.CLIPTextConfig.from_pretrained(part, hidden_size=WIDTH)
        transformers.CLIPTextModel(config).save_pretrained(part)
    else:
        config = transformers.CLIPVisionConfig.from_pretrained(part := folder / "image_encoder", projection_dim=WIDTH)
        transformers.CLIPVisionModelWithProjection(config).save_pretrained(part)
        layer = torch.nn.ModuleDict({"proj": torch.nn.Linear(WIDTH + 4, WIDTH)})
        save_file(layer.state_dict(), next(folder.glob("*projection/*.safetensors")))
    return str(folder)


def _row(work: str, seconds: float) -> dict[str, object]:
    gigabytes = torch.cuda.max_memory_allocated() / 2**30
    torch.cuda.reset_peak_memory_stats()
    return {"work": work, "s": round(seconds, 3), "peak GB": round(gigabytes, 1)}


def rows() -> Rows:
    if not torch.cuda.is_available():
        yield {"work": "skipped: there is no CUDA device"}
        return
    with tempfile.TemporaryDirectory() as name:
        folder, device = Path(name), torch.device("cuda")
        view = Zero123(_enlarged(tiny_models.zero123(folder / "view"), 32), device)
        torch.cuda.reset_peak_memory_stats()
        for method in ("two-side", "light", "id-pose"):
            relator = nv.Relator([shot(30, 0)[:2]], method=method, priors=[view], matcher="sift", route=False)
            yield _row(f"{method}, first query", timed(relator.estimate, *shot(30, 200)[:2])[1])
            yield _row(f"{method}, next query", timed(relator.estimate, *shot(40, 120)[:2])[1])
        text = StableDiffusion(_enlarged(tiny_models.stable_diffusion(folder / "text"), 64), device)
        frame, mask, _ = shot(5, 0)
        inputs = {"prompt": "a duck", "view_prior": view, "text_prior": text, "steps": STEPS, "threshold": 0.1}
        for method in ("zero123", "magic123", "dreamfusion-sd"):
            torch.cuda.reset_peak_memory_stats()
            nv.generate(method, nv.Frame(frame.rgb, None, frame.K), mask, work=folder / method, **inputs)
            yield _row(f"{method}, a step", read_checkpoint(folder / method / CHECKPOINT)[2].seconds / STEPS)
