"""A mask from a click or a box, by Segment Anything."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from novapose.core.arrays import Array
from novapose.core.extras import need_neural
from novapose.core.pretrained import WEIGHTS, chosen_device, enough_memory, load_part, loading, model_folder

DEFAULT_MODEL = "facebook/sam-vit-base"
_SURE = 0.05  # of the masks rated this near the best, the largest is the whole object


@cache
def _loaded(name: str) -> tuple[Any, Any]:
    need_neural()
    import transformers

    folder = model_folder(name, WEIGHTS)
    with loading(name, "Segment Anything"):
        processor = transformers.SamProcessor.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        return processor, load_part(transformers.SamModel, folder, chosen_device(None))


def sam_mask(
    rgb: Array, click: Sequence[float] | None, box: Sequence[float] | None, name: str = DEFAULT_MODEL
) -> Array:
    processor, model = _loaded(name)
    import torch

    points, boxes = (None if values is None else [[[float(v) for v in values]]] for values in (click, box))
    inputs = processor(rgb, input_points=points, input_boxes=boxes, return_tensors="pt")
    prompts = {
        k: v.to(model.device, torch.float32)
        for k, v in inputs.items()
        if k in ("pixel_values", "input_points", "input_boxes")
    }
    with torch.no_grad(), enough_memory():
        outputs = model(**prompts)
    masks = processor.post_process_masks(
        outputs.pred_masks.cpu(), inputs["original_sizes"], inputs["reshaped_input_sizes"]
    )[0][0]
    ratings = outputs.iou_scores.flatten().cpu()
    return masks[(masks.sum((1, 2)) * (ratings >= ratings.max() - _SURE)).argmax()].numpy()
