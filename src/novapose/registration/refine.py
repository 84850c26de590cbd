"""Refine hypotheses on depth, outline and colour, then measure their agreement."""

from typing import NamedTuple

import numpy as np

from novapose.core.arrays import Array, F
from novapose.core.jit import kernel
from novapose.core.solver import Solver, new_solver, take_step
from novapose.core.threads import share
from novapose.model.prepared import PreparedModel
from novapose.model.surfels import SurfelGrid
from novapose.model.templates import ViewTemplates, draw_templates, new_canvas, new_templates
from novapose.registration.compare import (
    HUE_SHIFT,
    MEASURES,
    UNCOVERED,
    compare_colours,
    compare_outline,
    compare_plane,
    compare_surface,
)
from novapose.registration.images import Images
from novapose.registration.lighting import predict_colours, slide_colours
from novapose.registration.residuals import colour_rows, depth_rows, most_rows, outline_rows, plane_row, upright_rows
from novapose.registration.samples import SampleBuffers, load_template, nearest_template, new_buffers, project_samples
from novapose.registration.score import score
from novapose.registration.thresholds import COMPARISON, REFINEMENT


class Stage(NamedTuple):
    """One round of refinement. Lengths are in diameters."""

    surface: int  # samples of the surface
    outline: int  # samples of the outline
    widths: tuple[float, ...]  # of the robust kernel, one per step
    slack: float  # the error that scoring still allows
    colour: bool = True  # whether colour pulls; it is always scored
    rendered: bool = False  # render each pose afresh, where the nearest template would be too rough


class Ranking(NamedTuple):
    """Refined hypotheses, a row for each. After a round of a search they are in order, the best first."""

    poses: Array  # N×3×4
    scores: Array
    measures: Array  # N×MEASURES; see `compare`
    information: Array  # N×6×6, upper triangle: JᵀJ of each pose's last step
    starts: Array  # the poses before refinement


def refine(model: PreparedModel, images: tuple[Images, Images], starts: Array, stage: Stage) -> Ranking:
    """Refine and score N×3×4 poses. `images` are those of `images_of`."""
    count = len(starts)
    result = Ranking(starts.copy(), np.zeros(count), np.zeros((count, MEASURES)), np.zeros((count, 6, 6)), starts)
    grid, seen = (model.fine, images[0]) if stage.rendered else (model.coarse, images[1])
    templates = new_templates(count, stage.surface, stage.outline) if stage.rendered else model.templates
    settings = np.array(stage.widths, F), F(stage.slack), stage.colour, stage.rendered
    outputs = result.poses, result.measures, result.information

    def work(first: int, step: int) -> None:
        if stage.rendered:
            canvas = new_canvas(model.decimated)
            draw_templates(model.decimated, grid, result.poses, seen.focal, templates, first, step, canvas)
        scratch = new_buffers(stage.surface, stage.outline), new_solver(most_rows(stage.surface, stage.outline))
        _refine(grid, templates, model.decimated.vertices, seen, *settings, *outputs, first, step, *scratch)

    share(work, count, least=1 if stage.rendered else REFINEMENT.poses_per_thread)
    hue_shifts = result.measures[:, HUE_SHIFT]
    hue_shifts.clip(max=COMPARISON.most_hue_shift * model.coloured, out=hue_shifts)
    return result._replace(scores=score(result.measures))


@kernel
def _refine(
    grid: SurfelGrid,
    templates: ViewTemplates,
    vertices: Array,
    images: Images,
    widths: Array,
    slack: float,
    colour: bool,
    rendered: bool,
    poses: Array,
    all_measures: Array,
    information: Array,
    first: int,
    step: int,
    buffers: SampleBuffers,
    solver: Solver,
) -> None:
    surface, outline = buffers
    for index in range(first, len(poses), step):
        pose, measures = poses[index], all_measures[index]
        measures[UNCOVERED] = 1  # stands if the pose diverges
        view = np.int64(-1)  # the template in the buffers
        converged = False
        for iteration in range(len(widths) + 1):
            nearest = index if rendered else nearest_template(templates, pose)
            if templates.areas[nearest] == 0 or not pose[2, 3] > REFINEMENT.diverged:
                break
            fresh = nearest != view
            last = iteration == len(widths) or converged
            if fresh:
                view = np.int64(nearest)
                load_template(grid, templates, view, buffers)
            project_samples(surface, pose, images.focal)
            project_samples(outline, pose, images.focal)
            if last or (fresh and colour):
                measures[HUE_SHIFT] = predict_colours(surface, images, solver)
            if last:
                compare_surface(surface, images, pose, templates.areas[view], slack, measures)
                compare_outline(outline, images, pose, slack, measures)
                compare_plane(vertices, images, pose, slack, measures)
                if rendered:
                    slide_colours(surface, images)
                compare_colours(surface, measures)
                break
            count = depth_rows(surface, images, pose, widths[iteration], solver.rows, np.int64(0))
            count = outline_rows(outline, images, pose, widths[iteration], solver.rows, count)
            count = plane_row(vertices, images, pose, widths[iteration], solver.rows, count)
            count = upright_rows(images, pose, solver.rows, count)
            if colour:
                count = colour_rows(surface, images, pose, solver.rows, count)
            converged = take_step(solver, count, pose) < REFINEMENT.converged and widths[iteration] == widths[-1]
            for i in range(6):
                for j in range(6):
                    information[index, i, j] = solver.normal_equations[i, j]
