"""A table of how large each category of object is."""

import re
from pathlib import Path
from typing import Annotated

import msgspec

from novapose.io.text import read_data

Metres = Annotated[float, msgspec.Meta(gt=0, le=1000)]


def _words(name: str) -> list[str]:
    return re.split(r"[\s_-]+", name.strip().lower())


class Sizes(msgspec.Struct, forbid_unknown_fields=True):
    sizes: dict[str, Metres]
    default: Metres = 0.1
    shared: list[str] = []

    def category(self, name: str) -> str | None:
        fitting = [category for category in self.sizes if _words(name)[: len(_words(category))] == _words(category)]
        return max(fitting, key=len, default=None)

    def size(self, name: str) -> float:
        return self.sizes.get(self.category(name) or "", self.default)

    def mesh_names(self, name: str) -> list[str]:
        """What a class's mesh may be named, in order of preference."""
        category = self.category(name)
        return [name, category] if category is not None and category in self.shared else [name]


def read_sizes(path: Path | None = None) -> Sizes:
    """By default the thesis's table for HOTS."""
    return read_data(path or Path(__file__).with_name("hots_sizes.toml"), Sizes)
