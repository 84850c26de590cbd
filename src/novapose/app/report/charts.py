"""Charts as PNG bytes. Matplotlib is used without pyplot, so that no window system is touched."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from novapose.core.arrays import Array


@contextmanager
def panels(rows: int, columns: int, width: float = 2.7, height: float = 2.0) -> Iterator[Any]:
    """A rows×columns array of axes. Dollar signs in labels stay text."""
    with matplotlib.rc_context({"font.size": 8, "text.parse_math": False}):
        figure = Figure(figsize=(width * columns, height * rows), dpi=95)
        yield figure.subplots(rows, columns, squeeze=False)


def png(axes: Any) -> bytes:
    stream = io.BytesIO()
    axes[0, 0].figure.tight_layout()
    axes[0, 0].figure.savefig(stream, format="png", metadata={"Software": None})
    return stream.getvalue()


def bars(groups: dict[str, dict[str, float | None]], lines: dict[str, Sequence[float]] | None = None) -> bytes:
    """A panel for each title, with a bar for each name, and dashed lines at the good and the bad threshold."""
    columns = min(len(groups), 3)
    tallest = max(len(values) for values in groups.values())
    with panels(-(-len(groups) // columns), columns, 3.7, 0.8 + 0.2 * tallest) as axes:
        for panel, (title, values) in zip(axes.flat, groups.items(), strict=False):
            panel.barh(range(len(values)), np.array(list(values.values()), float), tick_label=list(values))
            for level, colour in zip((lines or {}).get(title, ()), ("tab:green", "tab:red"), strict=False):
                panel.axvline(level, color=colour, linestyle="--", linewidth=1)
            panel.set_title(title)
            panel.invert_yaxis()
        for panel in axes.flat[len(groups) :]:
            panel.axis("off")
        return png(axes)


def heat(shares: Array) -> Array:
    """RGB for values from 0 (blue) to 1 (red)."""
    return matplotlib.colormaps["turbo"](0.1 + 0.85 * np.clip(shares, 0, 1))[..., :3] * 255
