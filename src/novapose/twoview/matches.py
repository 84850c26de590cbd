"""Feature matches between two images, by LoFTR or by SIFT, and the poses that they give."""

import copy
import logging
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import cv2
import numpy as np

from novapose._extras import optional
from novapose._hub import loading, model_folder
from novapose.errors import InputError
from novapose.geometry.arrays import Array
from novapose.geometry.transforms import cross_matrix, rotation, transform, unit

Matcher = Callable[
    [Array, Array], tuple[Array, Array]
]  # square RGBA images to N×2 places, in half widths from the middle
_LOFTR, _LOFTR_SIDE = ("kornia/loftr", "loftr_indoor_ds_new.ckpt"), 480


def _centred(pixels: Array, side: int) -> Array:
    return (np.reshape(pixels, (-1, 2)) + 0.5) * 2 / side - 1


def _grey(rgba: Array) -> Array:
    return cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY)


def sift(a: Array, b: Array) -> tuple[Array, Array]:
    finder = cv2.SIFT.create(1500, contrastThreshold=0.01)
    (own, first), (other, second) = (
        finder.detectAndCompute(_grey(image), cv2.erode(image[..., 3], None) // 255) for image in (a, b)
    )
    pairs = cv2.BFMatcher().knnMatch(first, second, 2) if min(len(own), len(other)) > 1 else []
    good = [best for best, next_best in pairs if best.distance < 0.8 * next_best.distance]
    return _centred(np.array([own[m.queryIdx].pt for m in good]), len(a)), _centred(
        np.array([other[m.trainIdx].pt for m in good]), len(b)
    )


def loftr(network: Any, device: Any = "cpu") -> Matcher:
    import torch

    @torch.no_grad()
    def match(a: Array, b: Array) -> tuple[Array, Array]:
        images = [cv2.resize(image, (_LOFTR_SIDE,) * 2) for image in (a, b)]
        found = network(
            {
                f"image{k}": torch.tensor(_grey(image) / np.float32(255), device=device)[None, None]
                for k, image in enumerate(images)
            }
        )
        places = [found[f"keypoints{k}"].cpu().numpy() for k in range(2)]
        on = [
            image[..., 3][tuple(at.astype(int).clip(0, _LOFTR_SIDE - 1).T[::-1])] > 127
            for image, at in zip(images, places, strict=True)
        ]
        return _centred(places[0][on[0] & on[1]], _LOFTR_SIDE), _centred(places[1][on[0] & on[1]], _LOFTR_SIDE)

    return match


def _loftr_network() -> Any:
    features, torch = optional("kornia.feature", "neural"), optional("torch", "neural")
    path = model_folder(_LOFTR[0], _LOFTR[1:]) / _LOFTR[1]
    with loading(path, "LoFTR"):
        settings = copy.deepcopy(features.loftr.loftr.default_cfg)
        settings["coarse"]["temp_bug_fix"] = True  # as these weights were trained
        network = features.LoFTR(None, settings)
        network.load_state_dict(torch.load(path, "cpu", weights_only=True)["state_dict"])
    return network.eval()


@cache
def matcher(name: Literal["auto", "loftr", "sift"], device: str | None = None) -> Matcher:
    """`auto` is LoFTR where its weights can be had."""
    if name == "sift":
        return sift
    try:
        network = _loftr_network()
    except InputError:
        if name == "loftr":
            raise
        logging.getLogger("novapose").info("LoFTR is not available, so features are matched by SIFT.")
        return sift
    from novapose.priors.denoiser import chosen_device

    place = chosen_device(device and device.partition(",")[0])
    return loftr(network.to(place), place)


def epipolar_gaps(T_b_a: Array, a: Array, b: Array) -> Array:
    """Sampson's signed distance of N×2 matches at depth 1 from their epipolar lines."""
    E = cross_matrix(unit(T_b_a[:3, 3])) @ T_b_a[:3, :3]
    lines, others = a @ E[:, :2].T + E[:, 2], b @ E[:2] + E[2]
    return ((b * lines[:, :2]).sum(axis=1) + lines[:, 2]) / np.sqrt(
        (lines[:, :2] ** 2 + others[:, :2] ** 2).sum(axis=1) + 1e-18
    )


def essential_pose(a: Array, b: Array, tolerance: float) -> tuple[Array, int] | None:
    """`T_b_a` with a translation of length 1 from matches at depth 1, and how many of them agree with it."""
    if len(a) < 6:
        return None
    cv2.setRNGSeed(0)
    try:
        E, inliers = cv2.findEssentialMat(a, b, np.eye(3), cv2.RANSAC, 0.999, tolerance)
    except cv2.error:  # matches that all end at one point
        return None
    if E is None:
        return None
    _, R, t, _ = cv2.recoverPose(E[:3], a, b, np.eye(3), mask=inliers.copy())
    return transform(R, t.ravel()), int(inliers.sum())


def polished(R: Array, distance: float, a: Array, b: Array, pixel: float) -> tuple[Array, float]:
    """A rotation and the second camera's distance, moved onto the matches. The object is at depth 1 for the first.

    Matches fix the axis of a turn well and its angle poorly, so the guess stays as a prior.
    """
    from scipy.optimize import least_squares

    def moved(x: Array) -> tuple[Array, float]:
        return rotation(x[:3] * 0.12) @ R, distance * float(np.exp(x[3] * 0.1))

    def residuals(x: Array, width: float) -> Array:
        turn, away = moved(x)
        gaps = (
            epipolar_gaps(
                transform(turn, np.array([x[4] * 30 * pixel, x[5] * 30 * pixel, 1]) * away - turn[:, 2]), a, b
            )
            / pixel
        )
        return np.concatenate([x, gaps / np.hypot(gaps, width) * 2])

    x = np.zeros(6)
    for width in (30.0, 8.0, 2.0):
        x = least_squares(residuals, x, args=(width,), max_nfev=12).x
    agreeing = np.abs(residuals(x, 2.0)[6:]) < 1.4
    return moved(x) if agreeing.sum() >= max(12, 0.5 * len(a)) else (R, distance)
