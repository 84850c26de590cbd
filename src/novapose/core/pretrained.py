"""Pretrained networks, from a folder or from the Hugging Face hub. No code is fetched or run."""

import errno
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from novapose.core.errors import InputError
from novapose.core.extras import optional

if TYPE_CHECKING:
    import torch

WEIGHTS = ("*.json", "*.safetensors")  # the files of a transformers model


def model_folder(name: str, patterns: Sequence[str], extra: str = "neural") -> Path:
    """The folder `name`, or else a download of the files of the hub model `name` that match the patterns."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise InputError(f"{name}: no such folder; name a model's folder, or a hub model such as owner/name")
    hub, errors = optional("huggingface_hub", extra), optional("huggingface_hub.errors", extra)
    try:
        return Path(hub.snapshot_download(name, allow_patterns=list(patterns)))
    except errors.GatedRepoError as error:
        raise InputError(
            f"{name}: this model is gated; accept its licence on its hub page, then log in with `hf auth login`"
        ) from error
    except Exception as error:  # the hub's own errors, and those of whichever HTTP client it has
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise InputError(
            f"{name}: not a folder here, and it cannot be fetched from the model hub ({type(error).__name__}); "
            "check the name and the network, or download it elsewhere and name its folder"
        ) from error


@contextmanager
def loading(name: object, kind: str) -> Iterator[None]:
    """Give one message for whatever a wrong or damaged folder makes a library raise."""
    try:
        with enough_memory():
            yield
    except InputError:
        raise
    except Exception as error:
        detail = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: cannot be loaded as {kind} ({detail}); check the folder and its files") from error


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        text = str(error).lower()
        if isinstance(error, MemoryError) or any(words in text for words in ("out of memory", "allocate memory")):
            raise InputError(
                "the model ran out of memory; use a device with more, or a smaller --batch or --render-size"
            ) from error
        raise


def chosen_device(name: str | None) -> "torch.device":
    """By default the best that there is."""
    import torch

    if name is None:
        return torch.device(
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"the device {name!r} cannot be used here; choose cpu, cuda, cuda:N or mps") from error


def load_part(kind: Any, folder: Path, device: "torch.device", half: bool = False) -> Any:
    """A frozen network, in `half` precision if it is not on the CPU. It is an error if some weights are missing."""
    import diffusers
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    diffusers.logging.set_verbosity(diffusers.logging.CRITICAL)
    variant = "fp16" if any(folder.glob("*.fp16*")) else None
    # The library does the casting, since it knows which layers would overflow.
    dtype = torch.float16 if half and device.type != "cpu" else torch.float32
    own = (
        {"torch_dtype": dtype}
        if issubclass(kind, diffusers.ModelMixin)
        else {"dtype": dtype, "trust_remote_code": False}
    )
    network, found = kind.from_pretrained(
        folder, variant=variant, local_files_only=True, output_loading_info=True, **own
    )
    if found["missing_keys"]:
        raise InputError(f"{folder}: its weights are not those of a {kind.__name__}; check the folder")
    return network.to(device).eval().requires_grad_(False)
