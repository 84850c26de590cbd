"""The light that is fitted to a hypothesis, on images that are made by formula."""

import numba
import numpy as np
import pytest

from novapose.core.crop import CENTRE
from novapose.core.solver import new_solver
from novapose.core.transforms import transform, unit
from novapose.model.surfels import COLOUR
from novapose.registration.lighting import predict_colours, slide_colours
from novapose.registration.samples import EXPECTED, SEEN, WEIGHT, U, V
from tests.analytic import COLUMNS, ROWS, images_with, samples_at

POSE = transform(t=(0, 0, 5))[:3]
LIGHT = np.array([0.3, -0.4, -0.2])


@numba.njit
def predict(samples, images, solver):
    return predict_colours(samples, images, solver)


@numba.njit
def slide(samples, images):
    slide_colours(samples, images)


def texture(u, v):
    """Its brightness rises to the right, which a light from the side would explain too."""
    brightness = 4.5 + 0.3 * np.sin(u / 4) * np.cos(v / 5) + u / 400
    return np.stack([brightness, 0.2 * np.sin(v / 4), 0.2 * np.cos(u / 5)], axis=-1)


def normals(u, v):
    return unit(np.stack([u - CENTRE, v - CENTRE, np.full(u.shape, -30)], axis=-1))


def lit_dome(offset, shift=(0, 0), **more):
    """Samples of a textured dome, and its image under the light, plus an offset in log colour and moved in pixels."""
    u, v = np.random.default_rng(0).integers(15, 97, (2, 600))
    samples = samples_at(POSE, u, v, np.full(len(u), 5.0), normals(u, v))
    samples[COLOUR : COLOUR + 3] = texture(u, v).T
    samples[U], samples[V] = u, v
    places = COLUMNS - shift[0], ROWS - shift[1]
    colours = texture(*places) + offset + (normals(*places) @ LIGHT)[..., None] * (1, 0, 0)
    return samples, images_with(colour=np.dstack([colours, 0 * ROWS]), **more)


def misfit(samples):
    return np.abs(samples[EXPECTED : EXPECTED + 3] - samples[SEEN : SEEN + 3])[:, samples[WEIGHT] > 0].mean()


@pytest.mark.parametrize("offset", [(0, 0, 0), (-0.7, 0, 0), (0.3, 0.12, -0.16)])
def test_shading_exposure_and_white_balance_are_explained_and_the_tint_is_reported(offset):
    samples, images = lit_dome(np.array(offset))
    assert predict(samples, images, new_solver(600)) == pytest.approx(np.hypot(*offset[1:]), abs=1e-3)
    assert misfit(samples) < 0.005


def test_another_texture_is_not_explained():
    samples, images = lit_dome(0, shift=(12, 12))
    predict(samples, images, new_solver(600))
    assert misfit(samples) > 0.15


def test_pixels_outside_the_mask_have_no_say():
    samples, images = lit_dome(0, mask_sdf=COLUMNS - 70.5)
    images.colour[:, 72:] = 9
    predict(samples, images, new_solver(600))
    assert ((samples[WEIGHT] > 0) == (samples[U] <= 70)).all() and misfit(samples) < 0.01


def test_colour_that_is_a_little_off_the_depth_slides_into_place():
    samples, images = lit_dome(0, shift=(2, -1.5))
    predict(samples, images, new_solver(600))
    before = misfit(samples)
    slide(samples, images)
    assert misfit(samples) < before / 4
