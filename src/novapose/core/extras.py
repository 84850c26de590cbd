"""Importing what an optional extra installs."""

from importlib import import_module
from typing import Any

from novapose.core.errors import InputError


def optional(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        raise InputError(
            f"this needs {module}, which cannot be imported ({error}); "
            f'install the extra with: pip install ".[{extra}]" in the novapose folder'
        ) from error


def need_neural() -> None:
    for module in ("torch", "diffusers", "transformers"):
        optional(module, "neural")
