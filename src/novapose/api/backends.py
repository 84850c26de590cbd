"""The choice of a backend other than the native one."""

from functools import cache
from typing import Literal

from novapose.core.errors import InputError
from novapose.tracking.backend import Backend


@cache
def foundationpose(networks: str | None = None, schedule: Literal["fast", "original"] = "fast") -> Backend:
    """A backend with `register(model, frame, mask)` and `tracker(model)`. `networks` is a hub model or a folder."""
    from novapose.neural.foundationpose.estimator import NetworkBackend
    from novapose.neural.foundationpose.sessions import HUB_NAME, Networks

    if schedule not in ("fast", "original"):
        raise InputError(f"unknown schedule {schedule!r}; use fast or original")
    return NetworkBackend(Networks(networks or HUB_NAME), schedule)
