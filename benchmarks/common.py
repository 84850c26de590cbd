"""The data, and ways to score and time work on it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from novapose import Frame, InputError, Model
from novapose.app.jobs.dataset_models import ModelSource
from novapose.app.jobs.evaluate_poses import object_metrics
from novapose.app.options import ModelOptions
from novapose.core.arrays import Array
from novapose.evaluation.pose_errors import ObjectMetrics
from novapose.io.datasets.layouts import read_dataset
from novapose.io.datasets.records import DataSet
from novapose.registration.warm import warm_up

DATA = Path(os.environ.get("NOVAPOSE_DATA", Path(__file__).parents[2] / "shared" / "data"))
Rows = Iterator[dict[str, Any]]


class Case(NamedTuple):
    object: int
    frame: Frame
    mask: Array
    truth: Array


@cache
def data(name: str, split: str = "test") -> DataSet:
    if not (DATA / name).is_dir():
        raise InputError(f"{DATA / name}: no such folder; set NOVAPOSE_DATA (see docs/benchmarks.md)")
    return read_dataset(DATA / name, split)


def cases(name: str, split: str = "test") -> Iterator[Case]:
    for shot in data(name, split).shots:
        frame = shot.frame()
        for target in shot.targets:
            yield Case(target.object, frame, None if target.mask is None else target.read_mask(frame), target.truth())


@cache
def metrics_by_id(name: str) -> dict[int, ObjectMetrics]:
    return object_metrics(data(name))


@cache
def true_model(name: str, number: int) -> Model:
    model = ModelSource(data(name), ModelOptions()).model(number).model
    warm_up(model)
    return model


def error(metrics: ObjectMetrics, T_cam_obj: Array | None, truth: Array) -> float:
    """ADD(-S) in metres."""
    return np.inf if T_cam_obj is None else (metrics.adds if metrics.by_adds else metrics.add)(T_cam_obj, truth)


def is_right(metrics: ObjectMetrics, T_cam_obj: Array | None, truth: Array) -> bool:
    return error(metrics, T_cam_obj, truth) < 0.1 * metrics.diameter


def auc(errors: Iterable[float]) -> float:
    return round(100 * float(np.mean([max(1 - value / 0.1, 0) for value in errors])), 1)


def share(flags: Iterable[bool]) -> str:
    flags = list(flags)
    return f"{sum(flags) / max(len(flags), 1):.1%} ({sum(flags)} of {len(flags)})"


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return work(*arguments, **keywords), time.perf_counter() - began


def ms(seconds: Iterable[float], quantile: float = 0.5) -> float:
    return round(float(np.quantile(list(seconds), quantile)) * 1000, 1)


# A child starts with its parent's peak memory, so a small launcher stands between.
_LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(status, time.perf_counter() - began, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10))
"""


def process(*arguments: object, **environment: str) -> tuple[float, int]:
    """Seconds and peak megabytes of Python with these arguments."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    ended = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    status, seconds, megabytes = ended.stdout.split()
    if int(status):
        raise InputError(f"{' '.join(command[3:])} failed: {ended.stderr}")
    return round(float(seconds), 2), int(megabytes)
