"""Depth with a far background or at another resolution, and masks that are soft or hold several instances."""

import cv2
import numpy as np
import pytest
from PIL import Image

from novapose import Frame, InputError
from novapose.core.camera import intrinsics
from novapose.core.masks import id_name, instance_ids
from novapose.io.formats.images import read_depth, read_labels, read_mask

SHAPE = (120, 160)
ROWS, COLUMNS = np.indices(SHAPE)
RADII = np.hypot(ROWS - 60, COLUMNS - 50)
DISC, BAR = RADII < 25, (np.abs(ROWS - 60) < 30) & (np.abs(COLUMNS - 82) < 8)
SLOPE = (0.5 + 0.001 * COLUMNS + 0.0005 * ROWS).astype(np.float32)


def frame_of(depth=None):
    return Frame(np.zeros((*SHAPE, 3), np.uint8), depth, intrinsics(150, 150, 80, 60))


@pytest.mark.parametrize("far", [1e10, np.inf, 1000, 100, 65.535, 20])
@pytest.mark.parametrize("where", [DISC, RADII < 1.5, ~DISC], ids=["small", "tiny", "large"])
def test_a_far_background_is_missing_depth(tmp_path, far, where):
    metres = np.where(where, SLOPE, np.float32(far))
    np.save(tmp_path / "m.npy", metres)
    np.save(tmp_path / "mm.npy", metres * 1000)
    for depth in (frame_of(metres).depth, read_depth(tmp_path / "m.npy"), read_depth(tmp_path / "mm.npy")):
        np.testing.assert_allclose(np.nan_to_num(depth, posinf=0), SLOPE * where, rtol=1e-6)


def test_saturated_and_empty_images_have_no_depth(tmp_path):
    Image.fromarray(np.where(DISC, 5000, 65535).astype(np.uint16)).save(tmp_path / "a.png")
    np.testing.assert_allclose(read_depth(tmp_path / "a.png", 1e-4), DISC * 0.5, rtol=1e-6)
    np.save(tmp_path / "b.npy", np.full(SHAPE, 100.0))
    assert not read_depth(tmp_path / "b.npy").any() and not frame_of(np.full(SHAPE, 1e10)).depth.any()


def test_ordinary_arrays_are_shared_and_millimetres_refused():
    wall, mask = np.where(DISC, SLOPE, np.float32(4)), DISC * np.uint8(255)
    assert frame_of(wall).depth is wall and np.shares_memory(frame_of().checked_mask(mask), mask)
    with pytest.raises(InputError, match="divide millimetres"):
        frame_of(np.where(DISC, SLOPE * 1000, 1e10))


@pytest.mark.parametrize("shape", [(48, 64), (60, 80), (240, 320), (360, 480)])
def test_depth_at_another_resolution_is_resampled_about_pixel_centres(shape):
    rows, columns = (np.indices(shape) + 0.5) * SHAPE[0] / shape[0] - 0.5
    depth = frame_of(0.5 + 0.001 * columns + 0.0005 * rows).depth
    np.testing.assert_allclose(depth[2:-2, 2:-2], SLOPE[2:-2, 2:-2], atol=2e-5)
    steps = frame_of(np.where(columns < 79.5, 0.5, np.where(rows < 59.5, 0.6, np.nan))).depth
    np.testing.assert_allclose(steps, np.where(COLUMNS < 80, 0.5, np.where(ROWS < 60, 0.6, 0)), atol=1e-6)
    mask = frame_of().checked_mask(np.hypot(rows - 60, columns - 50) < 25) > 0
    assert mask[RADII < 23.5].all() and not mask[RADII > 26.5].any()
    np.testing.assert_allclose(np.argwhere(mask).mean(axis=0), (60, 50), atol=0.25)


@pytest.mark.parametrize("shape", [(90, 160), (45, 80), (119, 160), (160, 120)])
def test_another_aspect_ratio_is_refused(shape):
    with pytest.raises(InputError, match="aligned to the colour"):
        frame_of(np.ones(shape))
    with pytest.raises(InputError, match="mask of 160×120"):
        frame_of().checked_mask(np.ones(shape, bool))


def test_label_images_as_people_save_them(tmp_path):
    labels = np.where(BAR, 2, DISC).astype(np.uint8)
    colours = np.uint8([[0, 0, 0], [0, 0, 200], [200, 0, 0]])
    palette, clear = Image.fromarray(labels).convert("P"), Image.fromarray(colours[labels])
    palette.putpalette(colours.ravel().tolist())
    clear.putalpha(Image.fromarray((labels > 0) * np.uint8(255)))
    soft = cv2.GaussianBlur(labels * np.uint8(120), (3, 3), 0)
    for image, names in (
        (Image.fromarray(labels), [1, 2]),
        (Image.fromarray(labels * np.uint16(1000)), [1000, 2000]),
        (Image.fromarray(labels).convert("RGB"), [1, 2]),
        (Image.fromarray(soft), [120, 240]),
        (palette, [1, 2]),
        (Image.fromarray(colours[labels]), ["0000c8", "c80000"]),
        (clear, ["0000c8", "c80000"]),
    ):
        image.save(tmp_path / "a.png")
        assert [id_name(instance) for instance in instance_ids(read_labels(tmp_path / "a.png"))] == names
        with pytest.raises(InputError, match=f"ids {names[0]}, {names[1]}"):
            frame_of().checked_mask(read_mask(tmp_path / "a.png"))
    for kind in (np.uint8, np.int64, np.float32):
        with pytest.raises(InputError, match="ids 1, 2"):
            frame_of().checked_mask(labels.astype(kind))


def test_soft_masks_are_one_object(tmp_path):
    probability = 0.01 + 0.98 / (1 + np.exp(RADII - 25))
    grey, blurred = np.uint8(probability * 255), cv2.GaussianBlur(DISC * np.uint8(255), (0, 0), 2)
    Image.fromarray(DISC * np.uint8(255)).save(tmp_path / "a.jpg", quality=60)
    Image.open(tmp_path / "a.jpg").convert("RGB").save(tmp_path / "was-jpeg.png")
    Image.fromarray(blurred[..., None] * np.uint8([1, 0, 0])).save(tmp_path / "red.png")
    Image.fromarray(np.random.default_rng(0).integers(1, 255, SHAPE, np.uint8) * DISC).save(tmp_path / "cut-out.png")
    for values in (probability, grey, blurred, *map(read_mask, tmp_path.iterdir())):
        mask = frame_of().checked_mask(values) > 0
        assert mask[RADII < 23].all() and not mask[RADII > 32].any()
