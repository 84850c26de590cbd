import numpy as np

import novapose as nv
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.evaluation.simulation.shapes import box, patterned
from tests.scenes import distorted, iou, view


def test_a_model_is_found_with_no_mask(duck_model, video):
    assert iou(nv.find(duck_model, video[0][0]), video[0][1]) > 0.9
    assert nv.find(duck_model, view(patterned(box((0.1, 0.07, 0.1)), (235, 190, 40)))[0]) is None


def test_a_found_mask_allows_for_lens_distortion(duck, duck_model):
    frame, masks, _ = on_table([(duck, standing(duck, 0, 0.2, 30))], viewpoint(0, 35, 0.6), (360, 480))
    bent, mask = distorted(frame, masks[0], np.array([-0.5, 0.1, 0, 0, 0]))
    assert iou(mask, masks[0]) < 0.8 and iou(nv.find(duck_model, bent), mask) > 0.9
