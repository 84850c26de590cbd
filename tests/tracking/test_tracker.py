from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import novapose as nv
from novapose.core.transforms import invert, rotation, transform
from novapose.evaluation.pose_errors import rotation_error, translation_error
from novapose.evaluation.simulation.scene import on_table, standing, viewpoint
from novapose.evaluation.simulation.shapes import box, cylinder, patterned, plain
from novapose.evaluation.simulation.spoil import without_depth_on
from novapose.evaluation.simulation.videos import crossing, crowd
from tests.scenes import SHAPE, add, grey, mug, view


def spun(mesh, yaws):
    for yaw in yaws:
        placed = [(mesh, standing(mesh, 0, 0, yaw))]
        frame, masks, truths = on_table(placed, viewpoint(0, 20, 0.4, (0, 0, 0.05)), SHAPE, yaw)
        yield frame, masks[0], truths[0]


@pytest.mark.parametrize(("step", "by_mask"), [(1, True), (7, False)])
def test_slow_and_fast_motion(duck, duck_model, video, step, by_mask):
    tracker = nv.Tracker(duck_model)
    tracker.start(video[0][0], video[0][1]) if by_mask else tracker.start(video[0][0], T_cam_obj=video[0][2])
    assert max(add(duck, tracker.update(frame).T_cam_obj, truth) for frame, _, truth in video[step::step]) < 0.02


def test_it_says_lost_and_finds_the_object_again(duck, duck_model, video):
    tracker, first = nv.Tracker(duck_model), video[0][0]
    tracker.start(first, video[0][1])
    tracker.update(video[1][0])
    elsewhere = view(patterned(box((0.1, 0.07, 0.1)), (235, 190, 40)), distance=0.62)[0]
    for frame in (replace(first, rgb=0 * first.rgb, depth=0 * first.depth), elsewhere):
        gone = tracker.update(frame)
        assert gone.status == "lost" and gone.T_cam_obj is None
    frame, _, truths = on_table([(duck, standing(duck, 0, 0.2, 200))], viewpoint(0, 35, 0.7), SHAPE)
    assert add(duck, tracker.update(frame).T_cam_obj, truths[0]) < 0.02


def test_a_resting_object_is_smoothed_and_a_creeping_one_is_followed(duck, duck_model):
    tracker, views = nv.Tracker(duck_model), [view(duck, seed=seed) for seed in range(12)]
    tracker.start(*views[0][:2])
    followed = [tracker.update(frame).T_cam_obj for frame, _, _ in views[1:]]
    assert 0 < max(add(duck, *pair) for pair in pairwise(followed)) < 0.002
    for step in range(1, 12):
        frame, _, truth = view(duck, 0.25 * step, seed=step)
        assert add(duck, tracker.update(frame).T_cam_obj, truth) < 0.01


def test_a_reused_buffer_is_a_new_frame(duck, duck_model, video):
    frame, tracker = nv.Frame(video[0][0].rgb.copy(), video[0][0].depth.copy(), video[0][0].K), nv.Tracker(duck_model)
    tracker.start(frame, video[0][1])
    frame.rgb[:], frame.depth[:] = video[3][0].rgb, video[3][0].depth
    assert add(duck, tracker.update(frame).T_cam_obj, video[3][2]) < 0.01


def test_the_cameras_own_motion_tells_twins_apart(duck, duck_model):
    twins, tracker = [(duck, standing(duck, 0, y, 90)) for y in (-0.12, 0.12)], nv.Tracker(duck_model)
    for index, azimuth in enumerate((0, 180, 60)):
        T_cam_world = viewpoint(azimuth, 45, 0.7)
        frame, masks, truths = on_table(twins, T_cam_world, SHAPE)
        frame = replace(frame, T_world_cam=invert(T_cam_world))
        estimate = tracker.update(frame) if index else tracker.start(frame, masks[0])
        assert add(duck, estimate.T_cam_obj, truths[0]) < 0.03


def test_five_crossing_objects_keep_their_identity_and_the_cylinder_does_not_spin():
    meshes = crowd()
    trackers, cylinder = [nv.Tracker(nv.Model.from_mesh(mesh, units="m")) for mesh in meshes], []
    for index, (frame, masks, truths) in enumerate(crossing(meshes, 45, (360, 480))):
        found = [t.update(frame) if index else t.start(frame, mask) for t, mask in zip(trackers, masks, strict=True)]
        assert all(
            e.T_cam_obj is None or translation_error(e.T_cam_obj, T) < 0.03 for e, T in zip(found, truths, strict=True)
        )
        cylinder += [found[2].T_cam_obj] if found[2].T_cam_obj is not None else []
    assert all(estimate.status == "ok" for estimate in found)
    assert max(rotation_error(T, cylinder[0]) for T in cylinder) < 8


def test_misuse_is_named(duck_model, video):
    with pytest.raises(nv.InputError, match=r"Tracker\.start"):
        nv.Tracker(duck_model).update(video[0][0])
    with pytest.raises(nv.InputError, match="mask or T_cam_obj"):
        nv.Tracker(duck_model).start(video[0][0])


def test_a_plain_mug_is_ambiguous_while_its_handle_is_hidden():
    tracker, found = nv.Tracker(nv.Model.from_mesh(mug(), units="m")), []
    for frame, mask, truth in spun(mug(), range(90, 300, 6)):
        estimate = tracker.update(frame) if found else tracker.start(frame, mask)
        found.append((estimate.status, rotation_error(estimate.T_cam_obj, truth)))
    assert found[0][0] == found[-1][0] == "ok" and found[15][0] == "ambiguous"
    assert max(error for status, error in found if status == "ok") < 20


def test_the_caller_may_change_a_pose(duck, duck_model, video):
    tracker = nv.Tracker(duck_model)
    tracker.start(*video[0][:2]).T_cam_obj[1:3] *= -1
    for frame, _, truth in (video[0], video[1], video[1]):
        T_cam_obj = tracker.update(frame).T_cam_obj
        assert add(duck, T_cam_obj, truth) < 0.02
        T_cam_obj[:3, 3] *= 1000


def test_the_pose_at_which_a_mesh_was_fitted_is_doubted_like_any_other():
    frame, mask, _ = next(spun(mug(), [180]))
    model = nv.Model.from_mesh(mug(), frame=frame, mask=mask)
    tracker = nv.Tracker(model)
    assert tracker.start(frame, mask, T_cam_obj=model.T_cam_obj).status == "ambiguous"
    assert {tracker.update(frame).status for _ in range(4)} == {"ambiguous"}


@pytest.mark.parametrize("mesh", [mug(), plain(cylinder(0.035, 0.11), (60, 150, 170))], ids=["mug", "can"])
def test_with_no_mesh_a_turn_that_nothing_shows_is_not_ok(mesh):
    (frame, mask, first), *later = spun(mesh, range(100, 200, 5))
    model = nv.Model.from_view(frame, mask)
    tracker = nv.LearningTracker(model)
    tracker.start(frame, mask, T_cam_obj=model.T_cam_obj)
    for frame, _, truth in later:
        estimate = tracker.update(frame)
        assert estimate.status != "lost"
        assert (
            estimate.status != "ok" or rotation_error(estimate.T_cam_obj, truth @ invert(first) @ model.T_cam_obj) < 20
        )


def test_a_slow_tilt_that_hardly_changes_the_pixels_is_followed():
    plate = patterned(box((0.15, 0.1, 0.01)), (190, 200, 210), seed=2)
    tracker = nv.Tracker(nv.Model.from_mesh(plate, units="m"))
    for step in range(16):
        T_world_obj = transform(rotation((np.radians(0.35 * step - 3), 0, 0)), (0, 0, 0.1))
        frame, masks, truths = on_table([(plate, T_world_obj)], viewpoint(0, 89, 0.6, (0, 0, 0.1)), seed=step)
        estimate = tracker.update(frame) if step else tracker.start(frame, masks[0])
        assert rotation_error(estimate.T_cam_obj, truths[0]) < 2


@pytest.mark.parametrize(
    "spoil", [lambda frame, _: grey(frame), without_depth_on], ids=["grey camera", "no depth on it"]
)
def test_it_is_followed_and_found_again_without_a_cue(duck, duck_model, video, spoil):
    tracker = nv.Tracker(duck_model)
    tracker.start(first := spoil(*video[0][:2]), video[0][1])
    for frame, mask, truth in video[1:6]:
        assert add(duck, tracker.update(spoil(frame, mask)).T_cam_obj, truth) < 0.08
    assert tracker.update(replace(first, rgb=0 * first.rgb, depth=0 * first.depth)).status == "lost"
    frame, masks, truths = on_table([(duck, standing(duck, 0, 0.2, 200))], viewpoint(0, 35, 0.7), SHAPE)
    assert add(duck, tracker.update(spoil(frame, masks[0])).T_cam_obj, truths[0]) < 0.1


def test_with_no_mesh_a_cube_does_not_jump_back_to_the_side_that_was_seen():
    cube = patterned(box((0.09, 0.09, 0.09)), (200, 200, 200), spots=6)
    (frame, mask, first), *later = spun(cube, range(20, 150, 5))
    model = nv.Model.from_view(frame, mask)
    tracker = nv.Tracker(model)
    tracker.start(frame, mask, T_cam_obj=model.T_cam_obj)
    for frame, _, truth in later:
        assert rotation_error(tracker.update(frame).T_cam_obj, truth @ invert(first) @ model.T_cam_obj) < 15
