"""Feature matches by LoFTR (Sun et al. 2021), where its weights can be had."""

import copy
import logging
from functools import cache
from typing import Any, Literal

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.extras import optional
from novapose.core.pretrained import chosen_device, loading, model_folder
from novapose.relative.matches import Matcher, centred_places, grey_of, sift

_LOFTR, _LOFTR_SIDE = ("kornia/loftr", "loftr_indoor_ds_new.ckpt"), 480


def loftr(network: Any, device: Any = "cpu") -> Matcher:
    import torch

    @torch.no_grad()
    def match(a: Array, b: Array) -> tuple[Array, Array]:
        images = [cv2.resize(image, (_LOFTR_SIDE,) * 2) for image in (a, b)]
        found = network(
            {
                f"image{k}": torch.tensor(grey_of(image) / np.float32(255), device=device)[None, None]
                for k, image in enumerate(images)
            }
        )
        places = [found[f"keypoints{k}"].cpu().numpy() for k in range(2)]
        on = [
            image[..., 3][tuple(at.astype(int).clip(0, _LOFTR_SIDE - 1).T[::-1])] > 127
            for image, at in zip(images, places, strict=True)
        ]
        return centred_places(places[0][on[0] & on[1]], _LOFTR_SIDE), centred_places(
            places[1][on[0] & on[1]], _LOFTR_SIDE
        )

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

    place = chosen_device(device and device.partition(",")[0])
    return loftr(network.to(place), place)
