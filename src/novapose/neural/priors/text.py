"""Stable Diffusion and the first stage of DeepFloyd IF."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import diffusers
import torch
import transformers
from torch import Tensor

from novapose.core.errors import InputError
from novapose.core.pretrained import load_part, loading
from novapose.neural.priors.denoiser import Condition, TextPrior
from novapose.neural.priors.parts import image_side, load_schedule, prior_folder, resized, scaled_sample

_TOKENS = 77


class _Prompted(TextPrior):
    """The text model takes the UNet's place on the device while new prompts are encoded: IF's is the larger."""

    kind: ClassVar[str]
    parts: ClassVar[tuple[str, ...]] = ("tokenizer", "text_encoder", "unet", "scheduler")
    text_model: ClassVar[str]
    masks_padding: ClassVar[bool]
    unet: Any

    def __init__(self, name: str, device: torch.device, *, half: bool = True) -> None:
        self.device = device
        self._name = name
        self._half = half
        self._folder: Path = prior_folder(name, self.parts, self.kind)
        self._encoded: dict[str, Tensor] = {}
        with loading(name, self.kind):
            self.unet = load_part(diffusers.UNet2DConditionModel, self._folder / "unet", device, half)
            self.schedule = load_schedule(self._folder)

    @torch.no_grad()
    def condition(self, prompts: Sequence[str]) -> Condition:
        if new := sorted({"", *prompts} - self._encoded.keys()):
            self.unet.cpu()
            self._encoded.update(zip(new, self._states([text.lower().strip() for text in new]), strict=True))
            self.unet.to(self.device)
        return Condition(torch.stack([self._encoded[prompt] for prompt in prompts]))

    def _states(self, texts: list[str]) -> Tensor:
        with loading(self._name, self.kind):
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self._folder / "tokenizer", local_files_only=True, trust_remote_code=False
            )
            if tokenizer.encode("side view") == tokenizer.encode("back view"):
                raise InputError(f"{self._name}: its tokenizer/ has no vocabulary; fetch that folder again")
            model = load_part(
                getattr(transformers, self.text_model), self._folder / "text_encoder", self.device, self._half
            )
        tokens = tokenizer(texts, padding="max_length", max_length=_TOKENS, truncation=True, return_tensors="pt")
        mask = tokens.attention_mask.to(self.device) if self.masks_padding else None
        return model(tokens.input_ids.to(self.device), attention_mask=mask)[0].float()

    def unconditional(self, like: Condition) -> Condition:
        return self.condition([""] * len(like.context))

    def noise(self, z: Tensor, t: Tensor, condition: Condition) -> Tensor:
        # IF's further channels are a variance.
        return (
            self.unet(z.to(self.unet.dtype), t, condition.context.to(self.unet.dtype)).sample[:, : z.shape[1]].float()
        )


class StableDiffusion(_Prompted):
    kind, text_model, masks_padding = "Stable Diffusion", "CLIPTextModel", False
    parts = (*_Prompted.parts, "vae")

    def __init__(self, name: str, device: torch.device, *, half: bool = True) -> None:
        super().__init__(name, device, half=half)
        with loading(name, self.kind):
            self.vae = load_part(diffusers.AutoencoderKL, self._folder / "vae", device, half)

    def encode(self, images: Tensor, rng: torch.Generator) -> Tensor:
        return scaled_sample(self.vae, resized(images, image_side(self.unet, self.vae)), rng)


class DeepFloyd(_Prompted):
    kind, text_model, masks_padding = "DeepFloyd IF", "T5EncoderModel", True

    def __init__(self, name: str, device: torch.device, *, half: bool = True) -> None:
        super().__init__(name, device, half=half)
        if self.unet.config.in_channels != 3:
            raise InputError(f"{name}: its UNet does not take RGB pixels, so it is not the first stage of DeepFloyd IF")

    def encode(self, images: Tensor, rng: torch.Generator) -> Tensor:
        return resized(images, self.unet.config.sample_size)
