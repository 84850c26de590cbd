from dataclasses import replace

import cv2
import numpy as np
import pytest

import novapose as nv
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.evaluation.simulation.shapes import box, plain
from novapose.evaluation.simulation.spoil import without_depth_on
from novapose.segmentation.backdrop import foreground
from tests.exact_priors import photo
from tests.scenes import floating, iou, middle, view


def test_a_click_or_a_box_gives_the_mask(video, duck):
    frame, mask, _ = video[0]
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    corners = (left - 3, top - 3, left + width + 3, top + height + 3)
    for shown in (frame, without_depth_on(frame, mask), replace(frame, depth=None)):
        assert iou(nv.pick(shown, click=middle(mask)), mask) > 0.7 and iou(nv.pick(shown, box=corners), mask) > 0.7
    frame, mask, _ = floating(duck, 0)
    assert iou(nv.pick(frame, click=middle(mask)), mask) > 0.8


def test_a_click_takes_one_thing_out_of_a_pile():
    meshes = [plain(box((0.06, 0.06, 0.05 + 0.02 * n)), np.roll((200, 60, 60), n)) for n in range(3)]
    placed = [
        (mesh, standing(mesh, *at))
        for mesh, at in zip(meshes, ((0.03, 0), (-0.02, 0.055, 30), (-0.02, -0.055, 20)), strict=True)
    ]
    frame, masks, _ = on_table(placed, viewpoint(0, 35, 0.5), (480, 640))
    assert min(iou(nv.pick(frame, click=middle(mask)), mask) for mask in masks) > 0.8


def test_a_thin_object_is_picked_by_its_colour_and_a_miss_is_named():
    frame, mask, _ = view(plain(box((0.14, 0.02, 0.002)), (30, 30, 160)), 60, 50)
    assert iou(nv.pick(frame, click=middle(mask)), mask) > 0.7
    for click, cause in (((20, 220), "no object"), ((400, 10), "not a pixel")):
        with pytest.raises(nv.InputError, match=cause):
            nv.pick(frame, click=click)


def test_a_plain_background_is_removed(duck):
    frame, mask, _ = photo(duck, 10, 60, 0.5, 30, 200)
    backdrop = (np.linspace(120, 200, 200)[:, None, None] * np.array([0.6, 0.6, 0.7])).astype(np.uint8)
    assert np.mean(foreground(np.where(mask[..., None], frame.rgb, backdrop)) != mask) < 0.01
    with pytest.raises(nv.InputError, match="plain background"):
        foreground(np.random.default_rng(0).integers(255, size=(64, 64, 3), dtype=np.uint8))
