"""Metric depth from one photo, by any depth model that transformers can load."""

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError
from novapose.core.extras import need_neural
from novapose.core.frame import Frame
from novapose.core.pretrained import WEIGHTS, chosen_device, enough_memory, load_part, loading, model_folder

DEFAULT_MODEL = "depth-anything/Depth-Anything-V2-Metric-Indoor-Small-hf"


def estimated_depth(frame: Frame, name: str | None = None, device: str | None = None) -> Array:
    """H×W metres. `name` is a hub model or a folder."""
    need_neural()
    import torch
    import transformers

    folder = model_folder(name := name or DEFAULT_MODEL, WEIGHTS)
    place = chosen_device(device)
    with loading(name, "a depth model"):
        processor = transformers.AutoImageProcessor.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
        model = load_part(transformers.AutoModelForDepthEstimation, folder, place)
    if getattr(model.config, "depth_estimation_type", "metric") != "metric" or model.config.model_type == "dpt":
        raise InputError(f"{name}: gives relative depth, not metres; choose a metric model such as {DEFAULT_MODEL}")
    with torch.no_grad(), enough_memory():
        outputs = model(processor(images=frame.rgb, return_tensors="pt").pixel_values.to(place))
        sizes = (
            {"source_sizes": [frame.shape]}
            if model.config.model_type == "zoedepth"
            else {"target_sizes": [frame.shape]}
        )
        depth = processor.post_process_depth_estimation(outputs, **sizes)[0]["predicted_depth"].float().cpu().numpy()
    return cv2.resize(np.maximum(depth, 0), frame.shape[::-1])
