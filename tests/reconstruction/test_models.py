from dataclasses import replace

import numpy as np
import pytest

import novapose as nv
from novapose.core.measures import enclosed_volume, is_closed
from novapose.core.mesh import join
from novapose.core.transforms import invert, rotation, scaling, transform
from novapose.evaluation.mesh_metrics import score_mesh
from novapose.evaluation.perturb import perturbed
from novapose.evaluation.simulation.shapes import ball, box, cylinder, patterned, plain, turned
from novapose.evaluation.simulation.spoil import without_depth_on
from novapose.reconstruction import keyframe_selection
from novapose.reconstruction.thresholds import LEARNING
from novapose.registration.competitors import result_of_given_pose
from novapose.registration.register import register_with_result
from tests.scenes import add, floating, view

CUP = turned([(0, 0), (0.035, 0), (0.042, 0.08), (0.038, 0.08), (0.032, 0.006), (0, 0.006)])


def anchored(model, first_truth, estimate):
    return None if estimate.T_cam_obj is None else estimate.T_cam_obj @ invert(model.T_cam_obj) @ first_truth


def against(model, mesh, truth):
    return score_mesh(model.mesh.transformed(invert(truth) @ model.T_cam_obj), mesh)


@pytest.mark.parametrize(("factor", "unit"), [(1, "m"), (100, "cm"), (1000, "mm"), (1 / 0.0254, "in")])
def test_units_are_recognised_exactly(duck, factor, unit):
    frame, mask, _ = view(duck, -60)
    model = nv.Model.from_mesh(duck.transformed(scaling(factor)), frame=frame, mask=mask)
    assert model.source == "exact" and f"in {unit}:" in model.note
    np.testing.assert_allclose(model.T_obj_source, scaling(1 / factor))


def test_a_right_mesh_of_any_scale_is_only_scaled(duck):
    frame, mask, truth = view(duck, -60)
    model = nv.Model.from_mesh(duck.transformed(scaling(6.3)), frame=frame, mask=mask)
    assert model.source == "scaled" and model.diameter == pytest.approx(duck.diameter, rel=0.02)
    assert len(model.mesh.faces) == len(duck.faces) and add(duck, model.T_cam_obj, truth) < 0.02


def test_units_that_cannot_be_right_are_refused(duck):
    frame, mask, _ = view(duck, -60)
    with pytest.raises(nv.InputError, match=r"1000 times too large.*probably mm"):
        nv.Model.from_mesh(duck.transformed(scaling(1000)), units="m", frame=frame, mask=mask)
    with pytest.raises(nv.InputError, match="size is unknown"):
        nv.Model.from_mesh(duck)
    with pytest.raises(nv.InputError, match="never deformed"):
        nv.Model.from_mesh(duck, units="m", fit="deform")


def test_a_rough_mesh_is_repaired(duck):
    rough = join(
        [
            perturbed(duck.transformed(scaling((1.25, 0.85, 1))), "warp", 0.02),
            ball(0.008, 1).transformed(transform(t=(0, 0.2, 0))),
        ]
    )
    frame, mask, truth = view(duck, -60)
    model = nv.Model.from_mesh(rough.transformed(transform(rotation((1, 2, 3))) @ scaling(5)), frame=frame, mask=mask)
    assert model.source == "deformed" and against(model, duck, truth).iou > 0.75
    for seed in range(3):
        other, other_mask, other_truth = floating(duck, seed)
        assert add(duck, anchored(model, truth, nv.register(model, other, other_mask)), other_truth) < 0.1


def test_a_mesh_of_another_object_is_refused_and_never_replaced(duck):
    frame, mask, _ = view(duck, -60)
    with pytest.raises(nv.InputError, match="does not fit what the mask shows"):
        nv.Model.from_mesh(patterned(box((3, 2, 5)), (40, 60, 200)), frame=frame, mask=mask)


@pytest.mark.parametrize(
    ("mesh", "guess", "iou"),
    [(box((0.1, 0.05, 0.12)), "box", 0.85), (cylinder(0.035, 0.11), "revolution", 0.85), (CUP, "revolution", 0.25)],
)
def test_one_view_gives_a_closed_solid_by_the_right_guess(mesh, guess, iou):
    frame, mask, truth = view(patterned(mesh, (170, 60, 60)), 30, 42)
    model = nv.Model.from_view(frame, mask)
    assert guess in model.note and is_closed(model.mesh) and against(model, mesh, truth).iou > iou
    assert np.abs(model.mesh.bounds.mean(axis=0)).max() < 1e-6 and model.T_cam_obj[:3, 2] @ truth[:3, 2] > 0.999
    assert model.mesh.seen.max() > 0.95 and model.mesh.seen.min() < 0.05


def test_a_cup_is_hollow():
    model = nv.Model.from_view(*view(plain(CUP, (200, 200, 90)), 0, 55)[:2])
    assert enclosed_volume(model.mesh) < 0.7 * np.pi * 0.038**2 * 0.08


def test_a_thin_object_with_no_depth_lies_on_the_table():
    pen = patterned(box((0.14, 0.014, 0.006)), (30, 30, 160))
    frame, mask, truth = view(pen, 70, 50)
    model = nv.Model.from_view(without_depth_on(frame, mask), mask)
    assert "flat" in model.note and model.diameter == pytest.approx(pen.diameter, rel=0.1)
    other, other_mask, other_truth = view(pen, 20, 45)
    assert (
        add(
            pen,
            anchored(model, truth, nv.register(model, without_depth_on(other, other_mask), other_mask)),
            other_truth,
        )
        < 0.1
    )


def test_an_object_in_the_air_needs_no_plane(duck):
    frame, mask, truth = floating(duck, 1)
    model = nv.Model.from_view(frame, mask)
    assert model.floor is None and against(model, duck, truth).iou > 0.5
    with pytest.raises(nv.InputError, match="depth"):
        nv.Model.from_view(replace(frame, depth=0 * frame.depth), mask)


def test_unposed_views_fuse_into_a_better_model(duck):
    views = [view(duck, azimuth) for azimuth in (-60, 120, -10, 170, 50, 240)]
    one, fused = nv.Model.from_view(*views[0][:2]), nv.Model.from_views([entry[:2] for entry in views])
    before, after = (against(model, duck, views[0][2]) for model in (one, fused))
    assert after.iou > max(0.78, before.iou) and after.hausdorff < before.hausdorff and is_closed(fused.mesh)


def test_learning_keeps_the_frame_and_repeats_itself(duck, video):
    model, runs = nv.Model.from_view(*video[0][:2]), []
    for _ in range(2):
        tracker = nv.LearningTracker(model)
        tracker.start(*video[0][:2], T_cam_obj=model.T_cam_obj)
        runs.append([anchored(model, video[0][2], tracker.update(frame)) for frame, _, _ in video[1:]])
    assert tracker.model.source == "learned" and np.array_equal(*runs)
    assert max(add(duck, T, truth) for T, (_, _, truth) in zip(runs[0], video[1:], strict=True)) < 0.03
    assert against(tracker.finish(), duck, video[0][2]).chamfer < against(model, duck, video[0][2]).chamfer


def test_a_wrong_pose_teaches_nothing_and_memory_is_bounded(duck, monkeypatch):
    learner = nv.Learner(nv.Model.from_view(*view(duck, -60)[:2]))
    result = register_with_result(learner, *view(duck, -25)[:2])[1]
    wrong = result_of_given_pose(learner.prepared, result.evidence, result.T_cam_obj @ transform(rotation((0, 0, 1.5))))
    assert not learner.offer(wrong) and learner.offer(result)
    monkeypatch.setattr(keyframe_selection, "LEARNING", LEARNING._replace(most_views=2))
    assert not learner.offer(register_with_result(learner, *view(duck, -90)[:2])[1])


def test_the_table_gives_the_units_of_a_mesh_of_a_shiny_object(duck):
    frame, mask, _ = view(duck, 40)
    model = nv.Model.from_mesh(duck.transformed(scaling(100)), frame=without_depth_on(frame, mask), mask=mask)
    assert model.source == "exact" and "in cm" in model.note
