"""The HTML page of every report. It needs no network, and all text in it is escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from novapose.io.text import cell_text


@dataclass(frozen=True)
class Table:
    rows: Sequence[dict[str, Any]]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))


@dataclass(frozen=True)
class Picture:
    """A PNG or a JPEG, held in the page."""

    caption: str
    data: bytes

    @property
    def source(self) -> str:
        kind = "png" if self.data.startswith(b"\x89PNG") else "jpeg"
        return f"data:image/{kind};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True)
class Stepper:
    """Pictures beside the page to step through, over a chart of each object's confidence.

    Attributes:
        files: the path of each frame's picture, relative to the page, or None.
    """

    files: Sequence[str | None]
    captions: Sequence[str]
    confidence: dict[str, Sequence[float]] = field(default_factory=dict)

    @property
    def frames(self) -> list[tuple[str | None, str]]:
        return [
            (file and quote(file, errors="replace"), text) for file, text in zip(self.files, self.captions, strict=True)
        ]

    def line(self, name: str) -> str:
        """SVG points in a box of 1000 by 100."""
        values = self.confidence[name]
        width = 1000 / len(values)
        return " ".join(
            f"{(i + side) * width:.1f},{100 - 100 * v:.1f}" for i, v in enumerate(values) for side in (0, 1)
        )


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Table | Picture | Stepper]


def page(title: str, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"cell": cell_text, "kind": lambda block: type(block).__name__}
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(title=title, sections=sections)
