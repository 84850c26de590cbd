"""Loading the subfolders of a model in diffusers' layout, one by one, so that no pipeline code is needed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import diffusers
import torch
import torch.nn.functional as functional
from torch import Tensor

from novapose.core.errors import InputError
from novapose.core.pretrained import model_folder
from novapose.neural.priors.schedule import Schedule, gaussian


def prior_folder(name: str, parts: Sequence[str], kind: str) -> Path:
    """Only the lightest weights that a hub model has are fetched."""
    small = [f"{part}/*.{suffix}" for part in parts for suffix in ("json", "txt", "model")]
    folder = model_folder(name, small)
    if missing := [part for part in parts if not part.endswith("*") and not (folder / part).is_dir()]:
        raise InputError(f"{name}: has no {missing[0]}/, so it is not {kind} in diffusers' layout")
    for weights in ("*.fp16*.safetensors", "*model.safetensors", "*model-*.safetensors", "*model.bin"):
        networks = [path.parent for part in parts for path in folder.glob(f"{part}/config.json")]
        if bare := [path.name for path in networks if not _has_weights(path)]:
            model_folder(name, [f"{part}/{weights}" for part in bare])
    return folder


def _has_weights(folder: Path) -> bool:
    """All of them: a download may have stopped between shards."""
    names = [path.name for path in folder.iterdir() if path.suffix in (".safetensors", ".bin")]
    shards = [int(found[1]) for name in names if (found := re.search(r"-of-(\d+)", name))]
    return len(names) >= min(shards, default=1)


def load_schedule(folder: Path) -> Schedule:
    scheduler = diffusers.DDPMScheduler.from_pretrained(folder / "scheduler", local_files_only=True)
    if scheduler.config.prediction_type != "epsilon":
        raise InputError(
            f"{folder}: this model predicts {scheduler.config.prediction_type}; only noise prediction is supported"
        )
    return Schedule(scheduler.alphas_cumprod)


def resized(images: Tensor, side: int) -> Tensor:
    """Bilinearly, and from [0, 1] to [−1, 1]."""
    return functional.interpolate(images, (side, side), mode="bilinear", align_corners=False) * 2 - 1


def image_side(unet: Any, vae: Any) -> int:
    return unet.config.sample_size * 2 ** (len(vae.config.block_out_channels) - 1)


def scaled_sample(vae: Any, images: Tensor, rng: torch.Generator) -> Tensor:
    """A draw from the posterior of images in [−1, 1], at the scale that the UNet knows."""
    posterior = vae.encode(images.to(vae.device, vae.dtype)).latent_dist
    return (posterior.mean.float() + posterior.std.float() * gaussian(posterior.mean, rng)) * vae.config.scaling_factor
