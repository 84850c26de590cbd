"""Simulated views, made as imperfect as real cameras and detectors make them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from novapose import Frame
from novapose.core.arrays import Array
from novapose.core.mesh import Mesh
from novapose.core.render import render
from novapose.evaluation.simulation.spoil import occluded, relit, without_depth_on

F = np.float32


@dataclass(frozen=True, eq=False)
class View:
    frame: Frame
    mask: Array  # bool
    truth: Array

    def showing(self, **changes: object) -> "View":
        return replace(self, frame=replace(self.frame, **changes))


Spoil = Callable[[View, Generator], View]


def _waves(shape: tuple[int, int], pixels: float, rng: Generator) -> Array:
    """Smooth noise of about unit size, which changes over so many pixels."""
    coarse = rng.standard_normal([int(side / pixels) + 3 for side in shape], F)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _shifted(image: Array, shift: Array, interpolation: int) -> Array:
    M = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(image, M, image.shape[1::-1], flags=interpolation, borderMode=cv2.BORDER_REPLICATE)


def _blurred(depth: Array, sigma: float) -> Array:
    total, weight = (cv2.GaussianBlur(image, (0, 0), sigma) for image in (depth, (depth > 0).astype(F)))
    return total / np.maximum(weight, F(1e-6))


def _grown(mask: Array, radius: int) -> Array:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(radius) + 1,) * 2)
    return (cv2.dilate if radius > 0 else cv2.erode)(mask.view(np.uint8), disc) > 0


def _width(view: View) -> float:
    return float(np.sqrt(view.mask.sum()))


def resized(view: View, factor: float) -> View:
    """As a camera with so many times the pixels across sees it."""
    frame, size = view.frame, {"dsize": None, "fx": factor, "fy": factor}
    smooth = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    K = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]]) @ frame.K
    depth = cv2.resize(frame.depth, **size, interpolation=cv2.INTER_NEAREST_EXACT)
    mask = cv2.resize(view.mask * np.uint8(255), **size, interpolation=smooth) > 127
    return View(Frame(cv2.resize(frame.rgb, **size, interpolation=smooth), depth, K), mask, view.truth)


def exactly_masked(view: View, mesh: Mesh) -> View:
    """As benchmarks mask: by the true silhouette, less what hides it."""
    drawn, depth = render(mesh, view.truth, view.frame.K, view.mask.shape), view.frame.depth
    hidden = ~view.mask & (depth > 0) & (depth < drawn.depth - 0.015)
    return replace(view, mask=drawn.mask & _grown(view.mask, 2) & ~hidden)


def roughly_masked(view: View, rng: Generator) -> View:
    """A little too wide or too narrow, with a wavering edge."""
    soft = cv2.GaussianBlur(view.mask.astype(F), (0, 0), rng.uniform(1, max(2.5, 0.05 * _width(view))))
    mask = soft > 0.5 + rng.uniform(-0.33, 0.22) + 0.1 * _waves(soft.shape, 12, rng).clip(-1.5, 1.5)
    return replace(view, mask=mask) if mask.sum() > view.mask.sum() / 2 else view


def real_depth(view: View, rng: Generator) -> View:
    """Biased, wavy, rounded off, and a little out of register with the colours. Small objects suffer most."""
    depth, width = view.frame.depth, _width(view)
    angle = width / view.frame.K[0, 0]  # a share of the depth that is as long as the object is wide
    if rng.random() < 0.7:
        smooth = _blurred(depth, max(rng.uniform(0.8, 2.5), rng.uniform(-0.03, 0.07) * width))
        depth = np.where((depth > 0) & (np.abs(smooth - depth) < rng.uniform(0.01, 0.06)), smooth, depth)
    height = max(rng.uniform(0.0003, 0.0022), rng.uniform(-0.015, 0.035) * angle)
    waves = _waves(depth.shape, max(6, rng.uniform(0.08, 0.7) * width), rng) * F(height)
    depth = depth * (1 + waves + F(rng.normal(0, rng.uniform(0.001, 0.006))))
    if rng.random() < 0.25:
        depth = depth * (_waves(depth.shape, width / 3, rng) > rng.uniform(-1.5, 0))
    if rng.random() < 0.3:  # stereo matching drops pixels along edges
        depth = depth * (view.mask == _grown(view.mask, int(rng.choice([-3, -2, -1, 1, 2, 3]))))
    shift = rng.normal(0, max(rng.uniform(0.2, 1.8), rng.uniform(-0.02, 0.03) * width), 2)
    return view.showing(depth=_shifted(depth, shift, cv2.INTER_NEAREST))


def real_colours(view: View, rng: Generator) -> View:
    """Blurred, out of register, and with other light, other saturation, sheen, and marks that the scan lacks."""
    rgb, shape = relit(view.frame, rng).rgb.astype(F), view.mask.shape
    grey = rgb.mean(axis=2, keepdims=True)
    rgb = grey + (rgb - grey) * F(rng.uniform(0.6, 1.4))
    rgb *= np.exp(_waves(shape, _width(view) / 2, rng) * F(rng.uniform(0, 0.2)))[..., None]
    for colour in (F(255), rng.uniform(0, 255, 3).astype(F)):
        if rng.random() < 0.35:
            share = (_waves(shape, _width(view) / 3, rng) - F(rng.uniform(0.4, 1.2))).clip(0, 0.8) * view.mask
            rgb += share[..., None] * (colour - rgb)
    rgb = _shifted(cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.3, 1.5)), rng.normal(0, 0.9, 2), cv2.INTER_LINEAR)
    return view.showing(rgb=rgb.clip(0, 255).astype(np.uint8))


def half_hidden(view: View, rng: Generator) -> View:
    if not view.frame.depth[view.mask].any():
        return view
    return View(*occluded(view.frame, view.mask, rng, rng.uniform(0.2, 0.65)), view.truth)


def loose_mask(view: View, rng: Generator) -> View:
    return replace(view, mask=_grown(view.mask, int(max(3, rng.uniform(0.05, 0.2) * _width(view)))))


def box_mask(view: View, rng: Generator) -> View:
    left, top, width, height = cv2.boundingRect(_grown(view.mask, int(rng.integers(1, 8))).view(np.uint8))
    mask = np.zeros_like(view.mask)
    mask[top : top + height, left : left + width] = True
    return replace(view, mask=mask)


def mask_elsewhere(view: View, rng: Generator) -> View:
    angle, reach = rng.uniform(0, 2 * np.pi), rng.uniform(1.3, 3) * _width(view)
    shift = np.rint(reach * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    return replace(view, mask=np.roll(view.mask, shift, (0, 1)))


def no_depth(view: View, rng: Generator) -> View:
    return view.showing(depth=None)


def no_depth_on_object(view: View, rng: Generator) -> View:
    kept = _waves(view.mask.shape, _width(view) / 5, rng) > rng.uniform(0.8, 4)
    return view.showing(depth=np.where(kept, view.frame.depth, without_depth_on(view.frame, view.mask).depth))


def clear_object(view: View, rng: Generator) -> View:
    """The sensor sees a little into it, right through it, or nothing; and the colours are mostly the background's."""
    depth, mask, rgb = view.frame.depth, view.mask, view.frame.rgb
    around = np.where(_grown(mask, 2), 0, depth).astype(F)
    behind = np.maximum(cv2.resize(_blurred(around[::4, ::4], _width(view) / 8), mask.shape[::-1]), depth)
    kinds = _waves(mask.shape, _width(view) / 3, rng) + F(rng.normal(0, 0.6))
    inside = depth + F(rng.uniform(0.002, 0.015)) * (1 + 0.5 * _waves(mask.shape, _width(view) / 5, rng))
    through = inside + (behind - inside) * (2 * kinds - 0.6).clip(0, 1)
    sensed = through * (_waves(mask.shape, _width(view) / 3, rng) > rng.uniform(-2, 0.3)) * (depth > 0)
    background = np.median(rgb[_grown(mask, 6) & ~mask], axis=0)
    faint = np.where(mask[..., None], background + rng.uniform(0.1, 0.5) * (rgb - background), rgb)
    return view.showing(rgb=faint.astype(np.uint8), depth=np.where(mask, sensed, depth).astype(F))


def grey_camera(view: View, rng: Generator) -> View:
    return view.showing(rgb=np.repeat(cv2.cvtColor(view.frame.rgb, cv2.COLOR_RGB2GRAY)[..., None], 3, axis=2))


def bgr(view: View, rng: Generator) -> View:
    return view.showing(rgb=view.frame.rgb[..., ::-1])


def _factor(rng: Generator, least: float, most: float) -> float:
    return float(rng.uniform(least, most) ** rng.choice([-1, 1]))


def real_focal(view: View, rng: Generator) -> View:
    """A calibration, like a scan's size, is good to about a percent."""
    return _refocused(view, rng.normal(1, 0.012))


def _refocused(view: View, factor: float) -> View:
    return view.showing(K=view.frame.K @ np.diag([factor, factor, 1]))


def wrong_focal(view: View, rng: Generator) -> View:
    return _refocused(view, _factor(rng, 1.12, 1.4))


def wrong_depth_scale(view: View, rng: Generator) -> View:
    return view.showing(depth=view.frame.depth * F(_factor(rng, 1.1, rng.choice([1.5, 4]))))


def network_depth(view: View, rng: Generator) -> View:
    """Smooth, with no holes, and biased."""
    depth = _blurred(view.frame.depth, rng.uniform(2, 4))
    return view.showing(depth=depth * (F(_factor(rng, 1.06, 1.3)) + F(0.02) * _waves(depth.shape, 120, rng)))


def unaligned_depth(view: View, rng: Generator) -> View:
    depth, zoom = view.frame.depth, rng.choice([1, rng.uniform(0.65, 0.9)])
    M = np.column_stack(
        [np.eye(2) * zoom, (1 - zoom) * view.frame.K[:2, 2] + (rng.choice([-1, 1]) * rng.uniform(12, 35), 0)]
    )
    return view.showing(depth=cv2.warpAffine(depth, M, depth.shape[::-1], flags=cv2.INTER_NEAREST))


def realistic(view: View, rng: Generator) -> View:
    """With some of the flaws that every real camera has."""
    for flaw, share in ((real_depth, 0.7), (real_colours, 0.7)):
        view = flaw(view, rng) if rng.random() < share else view
    return view
