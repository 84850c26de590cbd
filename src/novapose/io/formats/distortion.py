"""Lens distortion, under the names that calibration programs and camera drivers give it."""

import re
from typing import Any

import numpy as np

from novapose.core.arrays import Array
from novapose.core.camera import DISTORTION_LENGTHS, checked_distortion
from novapose.core.errors import InputError

# RealSense's SDK projects with its three Brown-Conrady models as OpenCV does, up to terms in k·p.
_OPENCV_MODELS = re.compile(
    r"|none|pinhole|plumbbob|rationalpolynomial|radtan|radialtangential|(full)?opencv|(modified|inverse)?brown(conrady)?"
)
_OTHER_MODELS = re.compile(r"fisheye|kannala|kb4|equi|ftheta|fov|omni|spher|division|ucm|mei")
_REALSENSE_MODELS = (
    "none",
    "modified_brown_conrady",
    "inverse_brown_conrady",
    "ftheta",
    "brown_conrady",
    "kannala_brandt4",
)  # by number
_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4", "taux", "tauy")  # in OpenCV's order
# Keys are matched in the spelling of `plain_key`.
_LIST_KEY = re.compile(
    r"d|kc|(cam|camera|lens)?(dist|distortion|coeffs|coefficients)(coef+(icient)?s?|param(eter)?s|matrix)?"
)
_PARTS = {"radialdistortion": ("k1", "k2", "k3"), "tangentialdistortion": ("p1", "p2")}  # MATLAB's
_MODEL_KEY = re.compile(r"(cam|lens)?dist(ortion)?(model|type)")
_LOOSE_MODEL_KEY = re.compile(r"(cam|camera|lens)?(model|type)")  # may hold a product's name instead
_SUSPECT_KEY = re.compile(r".*(dist(?!ance)|coef|radial|tangential).*|[kpd]\d|xi")


def plain_key(key: str) -> str:
    return re.sub(r"[\s_-]", "", key.lower())


def opencv_distortion(coefficients: Any, model: str = "") -> Array | None:
    """None if all are 0. `model` is a name of ROS, RealSense, Kalibr or COLMAP."""
    if coefficients is None or not np.any(coefficients):
        return None
    if not _OPENCV_MODELS.fullmatch(plain_key(model.rpartition(".")[2]).removeprefix("rs2distortion")):
        raise InputError(f"the distortion model {model!r} is not supported; rectify the images first")
    return checked_distortion(coefficients)


def stated_distortion(entries: dict[str, Any]) -> Array | None:
    """From the entries of a camera file. Any that look like distortion and cannot be used are refused."""
    lists = dict[str, list[float]]()
    terms = dict[str, float]()
    models = list[str]()
    pending = list(entries.items())
    while pending:
        key, value = pending.pop()
        name = plain_key(key)
        if isinstance(value, dict) and "data" in value:  # a matrix of ROS or OpenCV
            value = value["data"]
        numbers = _numbers(value)
        if _MODEL_KEY.fullmatch(name) or _LOOSE_MODEL_KEY.fullmatch(name):
            model = (
                dict(enumerate(_REALSENSE_MODELS)).get(value, str(value)) if type(value) is int else str(value or "")
            )
            models += [model] if _MODEL_KEY.fullmatch(name) or _OTHER_MODELS.search(plain_key(model)) else []
        elif "fisheye" in name and str(value).lower() == "true":
            models.append("fisheye")
        elif name in _TERMS or name in _PARTS:
            names = _PARTS.get(name, (name,))
            if numbers is None or len(numbers) > len(names):
                raise InputError(f"{key} must be the distortion's {', '.join(names)}, got {value!r}")
            terms |= zip(names, numbers, strict=False)
        elif _LIST_KEY.fullmatch(name):
            if isinstance(value, dict):
                pending += [
                    (inner if _is_known(inner) else f"{key} distortion.{inner}", v) for inner, v in value.items()
                ]
            elif numbers is not None:
                lists[key] = numbers
            elif isinstance(value, str) and not re.search(r"\d[.,]\d", value):
                models.append(value)
            else:
                raise InputError(f"{key} must be a list of distortion coefficients, got {value!r}")
        elif _SUSPECT_KEY.fullmatch(name) and (isinstance(value, dict) or any(numbers or ())):
            raise InputError(
                f"{key} looks like lens distortion in an unknown form; give OpenCV's coefficients as "
                "`distortion`, or rectify the images and remove it"
            )
    if any(terms.values()):
        if terms.get("k4") and "k5" not in terms:
            models.append("k1 to k4, as of a fisheye")
        length = next(n for n in DISTORTION_LENGTHS if terms.keys() <= set(_TERMS[:n]))
        lists[", ".join(sorted(terms))] = [terms.get(name, 0.0) for name in _TERMS[:length]]
    lists = {key: numbers for key, numbers in lists.items() if any(numbers)}
    if len({tuple(np.trim_zeros(numbers, "b")) for numbers in lists.values()}) > 1:
        raise InputError(f"{' and '.join(lists)} state different distortions; keep one of them")
    coefficients = next(iter(lists.values()), None)
    for model in models:
        opencv_distortion(coefficients, model)
    return opencv_distortion(coefficients)


def _is_known(key: str) -> bool:
    name = plain_key(key)
    return name in _TERMS or any(form.fullmatch(name) for form in (_LIST_KEY, _MODEL_KEY, _LOOSE_MODEL_KEY))


def _numbers(value: Any) -> list[float] | None:
    """Those of a number or of nested lists, which may be text, as in YAML. None for anything else."""
    if value is None or isinstance(value, bool):
        return []
    try:
        return np.array(value, float).ravel().tolist()
    except (ValueError, TypeError):
        return None
