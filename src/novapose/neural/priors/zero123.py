"""Zero123: the original, XL and Stable."""

from pathlib import Path
from typing import Any

import diffusers
import torch
import torch.nn.functional as functional
import transformers
from safetensors.torch import load_file
from torch import Tensor

from novapose.core.errors import InputError
from novapose.core.pretrained import load_part, loading
from novapose.neural.priors.denoiser import Condition, ViewPrior
from novapose.neural.priors.parts import image_side, load_schedule, prior_folder, resized, scaled_sample
from novapose.neural.priors.unet_halves import first_layers, last_layers

_CLIP_MEAN, _CLIP_DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_PARTS = ("unet", "vae", "image_encoder", "scheduler", "c*_projection*")


def _projection(folder: Path) -> tuple[Tensor, Tensor]:
    """The one linear layer, under either of its two published names."""
    files = [*folder.glob("c*_projection/*.safetensors"), *folder.glob("c*_projection/*.bin")]
    if not files:
        raise InputError(f"{folder}: has no clip_camera_projection/ or cc_projection/, so it is not Zero123")
    weights = (
        load_file(files[0]) if files[0].suffix == ".safetensors" else torch.load(files[0], "cpu", weights_only=True)
    )
    layer = "proj" if "proj.weight" in weights else "projection"
    return weights[f"{layer}.weight"].float(), weights[f"{layer}.bias"].float()


class Zero123(ViewPrior):
    def __init__(self, name: str, device: torch.device, *, stable: bool = False, half: bool = True) -> None:
        """`name` is a hub model or a folder. Its files do not tell whether it is `stable`."""
        self.device = device
        self.stable = stable
        folder = prior_folder(name, _PARTS, "Zero123")
        with loading(name, "Zero123"):
            self.weight, self.bias = (tensor.to(device) for tensor in _projection(folder))
            self.unet = load_part(diffusers.UNet2DConditionModel, folder / "unet", device, half)
            self.vae = load_part(diffusers.AutoencoderKL, folder / "vae", device, half)
            self.clip = load_part(transformers.CLIPVisionModelWithProjection, folder / "image_encoder", device, half)
            self.schedule = load_schedule(folder)
        if self.unet.config.in_channels != 2 * self.vae.config.latent_channels:
            raise InputError(f"{name}: its UNet takes no conditioning image, so it is not Zero123")
        self.side = image_side(self.unet, self.vae)

    def encode(self, images: Tensor, rng: torch.Generator) -> Tensor:
        return scaled_sample(self.vae, resized(images, self.side), rng)

    def decode(self, z: Tensor) -> Tensor:
        return (
            self.vae.decode((z / self.vae.config.scaling_factor).to(self.vae.dtype)).sample.float() / 2 + 0.5
        ).clamp(0, 1)

    @torch.no_grad()
    def embed(self, images: Tensor) -> Condition:
        images = resized(images.to(self.device), self.side)
        side = self.clip.config.image_size
        shown = functional.interpolate(images, (side, side), mode="bicubic", align_corners=True) / 2 + 0.5
        mean, deviation = (shown.new_tensor(values).view(3, 1, 1) for values in (_CLIP_MEAN, _CLIP_DEVIATION))
        tokens = self.clip(((shown - mean) / deviation).to(self.clip.dtype)).image_embeds[:, None]
        return Condition(
            tokens.float(), self.vae.encode(images.to(self.vae.dtype)).latent_dist.mode().float()
        )  # unscaled

    def condition(self, embedded: Condition, vectors: Tensor) -> Condition:
        tokens = torch.cat([embedded.context, vectors[:, None].to(embedded.context)], -1)
        return embedded._replace(context=functional.linear(tokens, self.weight, self.bias))

    def unconditional(self, like: Condition) -> Condition:
        assert like.latent is not None
        return Condition(torch.zeros_like(like.context), torch.zeros_like(like.latent))

    def _inputs(self, z: Tensor, t: Tensor, condition: Condition) -> tuple[Tensor, Tensor, Tensor]:
        assert condition.latent is not None
        return torch.cat([z, condition.latent], 1).to(self.unet.dtype), t, condition.context.to(self.unet.dtype)

    def noise(self, z: Tensor, t: Tensor, condition: Condition) -> Tensor:
        return self.unet(*self._inputs(z, t, condition)).sample.float()

    def early(self, z: Tensor, t: Tensor, condition: Condition) -> Any:
        return first_layers(self.unet, *self._inputs(z, t, condition))

    def late(self, early: Any, z: Tensor, t: Tensor, condition: Condition) -> Tensor:
        return last_layers(self.unet, early, *self._inputs(z, t, condition)[1:]).float()
