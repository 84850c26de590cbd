"""Harder versions of a frame, for measuring robustness."""

from dataclasses import replace

import cv2
import numpy as np

from novapose.core.arrays import Array
from novapose.core.frame import Frame


def occluded(frame: Frame, mask: Array, rng: np.random.Generator, share: float = 0.5) -> tuple[Frame, Array]:
    """Put a blotchy board 3 to 10 cm before the object, over this share of its mask, from a random side."""
    assert frame.depth is not None
    mask = mask > 0
    rows, columns = np.indices(mask.shape) - np.argwhere(mask).mean(axis=0)[:, None, None]
    angle = rng.uniform(0, 2 * np.pi)
    along = columns * np.cos(angle) + rows * np.sin(angle)
    radius = np.hypot(rows, columns)
    board = (along >= np.quantile(along[mask], 1 - share)) & (radius <= 1.3 * radius[mask].max())
    blotches = cv2.resize(rng.integers(256, size=(24, 32, 3), dtype=np.uint8), mask.shape[::-1])
    nearest = np.quantile(frame.depth[mask & (frame.depth > 0)], 0.02) - rng.uniform(0.03, 0.1)
    rgb, depth = np.where(board[..., None], blotches, frame.rgb), np.where(board, np.float32(nearest), frame.depth)
    return replace(frame, rgb=rgb, depth=depth), mask & ~board


def without_depth_on(frame: Frame, mask: Array) -> Frame:
    """As a shiny object looks to a depth camera: a hole, a little larger than it."""
    assert frame.depth is not None
    hole = cv2.dilate((mask > 0).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    return replace(frame, depth=np.where(hole, np.float32(0), frame.depth))


def relit(frame: Frame, rng: np.random.Generator) -> Frame:
    """With another exposure, white balance and gamma, and light that falls off across the image."""
    gains = rng.uniform(0.55, 1.3) * rng.uniform(0.8, 1.2, 3)
    ramp = np.linspace(rng.uniform(0.7, 1.2), rng.uniform(0.7, 1.2), frame.shape[1])[:, None]
    rgb = 255 * (frame.rgb / np.float32(255)) ** np.float32(rng.uniform(0.8, 1.25)) * (gains * ramp).astype(np.float32)
    return replace(frame, rgb=rgb.clip(0, 255).astype(np.uint8))
