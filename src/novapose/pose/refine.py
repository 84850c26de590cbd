"""Refine hypotheses on depth, outline and colour, then measure their agreement."""

from typing import NamedTuple

import numpy as np

from novapose._jit import kernel
from novapose._threads import share
from novapose.geometry.arrays import Array
from novapose.pose.compare import (
    HUE_SHIFT,
    MEASURES,
    UNCOVERED,
    compare_colours,
    compare_outline,
    compare_plane,
    compare_surface,
)
from novapose.pose.evidence import Pixels
from novapose.pose.field import Field
from novapose.pose.lighting import predict_colours, slide_colours
from novapose.pose.patch import Patch, load_view, nearest_view, new_patch, project
from novapose.pose.prepared import Prepared
from novapose.pose.samples import Views, draw_views, new_canvas, new_views
from novapose.pose.solver import F, Solver, new_solver, take_step
from novapose.pose.terms import colour_rows, depth_rows, outline_rows, plane_row, upright_rows

_SETTLED = 2e-4  # diameters; a step this small at the last width ends the refinement
_MOST_HUE_SHIFT = 0.7  # past this, a colour is simply another one
_NEAREST = 0.1  # diameters; a model whose centre is nearer the camera than this has diverged


class Stage(NamedTuple):
    """One round of refinement. Lengths are in diameters."""

    surface: int  # samples of the surface
    outline: int  # samples of the outline
    widths: tuple[float, ...]  # of the robust kernel, one per step
    slack: float  # the error that scoring still allows
    colour: bool = True  # whether colour pulls; it is always scored
    rendered: bool = False  # render each pose afresh, where the nearest stored view would be too rough


class Refined(NamedTuple):
    measures: Array  # N×MEASURES
    information: Array  # N×6×6, upper triangle: JᵀJ of each pose's last step


def refine(model: Prepared, pixels: tuple[Pixels, Pixels], poses: Array, stage: Stage) -> Refined:
    """Refine N×3×4 poses in place."""
    result = Refined(np.zeros((len(poses), MEASURES)), np.zeros((len(poses), 6, 6)))
    field, images = (model.fine, pixels[0]) if stage.rendered else (model.coarse, pixels[1])
    views = new_views(len(poses), stage.surface, stage.outline) if stage.rendered else model.views
    settings = np.array(stage.widths, F), F(stage.slack), stage.colour, stage.rendered

    def work(first: int, step: int) -> None:
        if stage.rendered:
            draw_views(model.hull, field, poses, images.focal, views, first, step, new_canvas(model.hull))
        scratch = new_patch(stage.surface, stage.outline), new_solver(4 * stage.surface + stage.outline + 4)
        _refine(field, views, model.hull.vertices, images, poses, *settings, result, first, step, *scratch)

    share(work, len(poses), least=1 if stage.rendered else 8)
    result.measures[:, HUE_SHIFT].clip(max=_MOST_HUE_SHIFT * model.coloured, out=result.measures[:, HUE_SHIFT])
    return result


@kernel
def _refine(
    field: Field,
    views: Views,
    vertices: Array,
    pixels: Pixels,
    poses: Array,
    widths: Array,
    slack: float,
    colour: bool,
    rendered: bool,
    result: Refined,
    first: int,
    step: int,
    patch: Patch,
    solver: Solver,
) -> None:
    surface, outline = patch
    for index in range(first, len(poses), step):
        pose, measures, view, settled = poses[index], result.measures[index], np.int64(-1), False
        measures[UNCOVERED] = 1
        for turn in range(len(widths) + 1):
            wanted = index if rendered else nearest_view(views, pose)
            if views.areas[wanted] == 0 or not pose[2, 3] > _NEAREST:
                break
            fresh, last = wanted != view, turn == len(widths) or settled
            if fresh:
                view = np.int64(wanted)
                load_view(field, views, view, patch)
            project(surface, pose, pixels.focal)
            project(outline, pose, pixels.focal)
            if last or (fresh and colour):
                measures[HUE_SHIFT] = predict_colours(surface, pixels, solver)
            if last:
                compare_surface(surface, pixels, pose, views.areas[view], slack, measures)
                compare_outline(outline, pixels, pose, slack, measures)
                compare_plane(vertices, pixels, pose, slack, measures)
                if rendered:
                    slide_colours(surface, pixels)
                compare_colours(surface, measures)
                break
            count = depth_rows(surface, pixels, pose, widths[turn], solver.rows, np.int64(0))
            count = outline_rows(outline, pixels, pose, widths[turn], solver.rows, count)
            count = plane_row(vertices, pixels, pose, widths[turn], solver.rows, count)
            count = upright_rows(pixels, pose, solver.rows, count)
            if colour:
                count = colour_rows(surface, pixels, pose, solver.rows, count)
            settled = take_step(solver, count, pose) < _SETTLED and widths[turn] == widths[-1]
            for i in range(6):
                for j in range(6):
                    result.information[index, i, j] = solver.normal[i, j]
