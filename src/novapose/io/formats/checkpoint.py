"""A field and its optimiser on disk, as a safetensors file."""

from pathlib import Path
from typing import Annotated

import msgspec
import safetensors
import torch
from safetensors.torch import save

from novapose.core.errors import InputError
from novapose.io.files import checked_size
from novapose.neural.distillation.field import Field

CHECKPOINT = "checkpoint.safetensors"
KEY, VERSION = "novapose", 2
_MAX_BYTES = 2 << 30


class CheckpointHeader(msgspec.Struct):
    """Versions 1 and 2 differ only in what `inputs` hashes.

    The field's constants are a part of the format: a change to them needs a migration.
    """

    version: int
    inputs: str  # a hash of what the run is about
    grid: Annotated[int, msgspec.Meta(ge=16, le=256)]
    bound: Annotated[float, msgspec.Meta(gt=0)]
    metres_per_unit: float | None = None
    steps: int = 0
    seconds: float = 0.0


def checkpoint_bytes(field: Field, optimiser: torch.optim.Optimizer, header: CheckpointHeader) -> bytes:
    tensors = {f"field.{name}": value for name, value in field.state_dict().items()}
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"adam.{number}.{name}": value for name, value in state.items()}
    return save(
        {name: value.cpu().contiguous() for name, value in tensors.items()},
        {KEY: msgspec.json.encode(header).decode()},
    )


def read_checkpoint(path: Path) -> tuple[Field, dict[int, dict[str, torch.Tensor]], CheckpointHeader]:
    """The field, Adam's state, and how far the run has come."""
    checked_size(path, _MAX_BYTES)
    try:
        with safetensors.safe_open(path, "pt") as file:
            entry = msgspec.json.decode((file.metadata() or {})[KEY])
            if entry["version"] not in (1, VERSION):
                raise InputError(f"{path}: has format version {entry['version']}, which is unknown; upgrade novapose")
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
        header = msgspec.convert(entry, CheckpointHeader)
        field = Field(header.grid, header.bound)
        field.load_state_dict({name[6:]: value for name, value in tensors.items() if name.startswith("field.")})
    except (safetensors.SafetensorError, KeyError, TypeError, RuntimeError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: not a novapose checkpoint, or a damaged one") from error
    state: dict[int, dict[str, torch.Tensor]] = {}
    for name, value in tensors.items():
        if name.startswith("adam."):
            state.setdefault(int(name.split(".")[1]), {})[name.split(".")[2]] = value
    return field, state, header
