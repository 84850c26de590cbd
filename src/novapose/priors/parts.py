"""Loading the subfolders of a model in diffusers' layout, one by one, so that no pipeline code is needed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import diffusers
import torch
import torch.nn.functional as functional
import transformers
from torch import Tensor

from novapose._hub import model_folder
from novapose.errors import InputError
from novapose.priors.schedule import Schedule, gaussian


def prior_folder(name: str, parts: Sequence[str], kind: str) -> Path:
    """Only the lightest weights that a hub model has are fetched."""
    small = [f"{part}/*.{suffix}" for part in parts for suffix in ("json", "txt", "model")]
    folder = model_folder(name, small)
    if missing := [part for part in parts if not part.endswith("*") and not (folder / part).is_dir()]:
        raise InputError(f"{name}: has no {missing[0]}/, so it is not {kind} in diffusers' layout")
    for weights in ("*.fp16*.safetensors", "*model.safetensors", "*model-*.safetensors", "*model.bin"):
        networks = [path.parent for part in parts for path in folder.glob(f"{part}/config.json")]
        if bare := [path.name for path in networks if not [*path.glob("*.safetensors"), *path.glob("*.bin")]]:
            model_folder(name, [f"{part}/{weights}" for part in bare])
    return folder


def precision(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "cpu" else torch.float16


def load_part(kind: Any, folder: Path, device: torch.device) -> Any:
    """A frozen network. It is an error if its files lack some of its weights."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    diffusers.logging.set_verbosity(diffusers.logging.CRITICAL)
    variant = "fp16" if any(folder.glob("*.fp16*")) else None
    network, found = kind.from_pretrained(folder, variant=variant, local_files_only=True, output_loading_info=True)
    if found["missing_keys"]:
        raise InputError(f"{folder}: its weights are not those of a {kind.__name__}; check the folder")
    return torch.nn.Module.to(network, device, precision(device)).eval().requires_grad_(False)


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
