"""FoundationPose's ONNX path, on small graphs with the published names and shapes that compute from their inputs."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

import novapose as nv
from novapose.core.camera import intrinsics
from novapose.core.mesh import Mesh
from novapose.core.transforms import rotation, rotation_angle, transform
from novapose.evaluation.simulation.scene import photograph
from novapose.evaluation.simulation.shapes import box
from novapose.io.formats.mesh_export import write_mesh
from novapose.neural.foundationpose.estimator import original_rotations
from novapose.neural.foundationpose.inputs import Scene, filtered_depth
from novapose.neural.foundationpose.sessions import Networks, stepped
from tests.scenes import SHAPE, add, floating, rows_of

# Each colour channel marks a point, the weighted centroid of XYZ. The refiner moves the rendered points onto the
# observed ones: by their mean shift, and by the turn Σ a×b / Σ|a|², given with the sign that the decoder undoes.
_SHARED = """
  zero = Constant<value_ints=[0]>()  one = Constant<value_ints=[1]>()  three = Constant<value_ints=[3]>()
  six = Constant<value_ints=[6]>()  flat = Constant<value_ints=[0, 6, -1]>()  last = Constant<value_ints=[2]>()
  tiny = Constant<value_float=1e-6>()
  A0 = Transpose<perm={order}>({a})  B0 = Transpose<perm={order}>({b})  A = Reshape(A0, flat)  B = Reshape(B0, flat)
"""
_MARKS = """
  c{s} = Slice({s}, zero, three, one)  p{s} = Slice({s}, three, six, one)  m{s} = ReduceMean(c{s}, one)
  d{s} = Sub(c{s}, m{s})  r{s} = Relu(d{s})  w{s} = Mul(r{s}, r{s})  q{s} = Transpose<perm=[0, 2, 1]>(p{s})
  s{s} = MatMul(w{s}, q{s})  n{s} = ReduceSum(w{s}, last)  e{s} = Add(n{s}, tiny)  k{s} = Div(s{s}, e{s})
  mean{s} = ReduceMean(k{s}, one)  o{s} = Sub(k{s}, mean{s})
"""
_REFINE = """
  shift = Sub(meanB, meanA)  {trans} = Squeeze(shift, one)
  yzx = Constant<value_ints=[1, 2, 0]>()  zxy = Constant<value_ints=[2, 0, 1]>()  both = Constant<value_ints=[1, 2]>()
  a1 = Gather<axis=2>(oA, yzx)  a2 = Gather<axis=2>(oA, zxy)  b1 = Gather<axis=2>(oB, yzx)  b2 = Gather<axis=2>(oB, zxy)
  x1 = Mul(a1, b2)  x2 = Mul(a2, b1)  x = Sub(x2, x1)  turn = ReduceSum(x, one)
  size0 = ReduceSumSquare(oA, both)  size = Add(size0, tiny)  gain = Constant<value_float=3.5>()
  ratio = Div(turn, size)  scaled = Mul(ratio, gain)  {rot} = Squeeze(scaled, one)
"""
_SCORE = """
  both = Constant<value_ints=[1, 2]>()  gap = Sub(A, B)  cost = ReduceSumSquare(gap, both)
  usual = ReduceMean(cost, zero)  lead = Sub(usual, cost)  {score} = Squeeze(lead, last)
"""
LAYOUTS = {
    "tao": ("refiner_net", "score_net", "inputA", "inputB", "trans", "rot", "score_logit", "6,160,160", [0, 1, 2, 3]),
    "isaac": (
        "refine_model",
        "score_model",
        "input1",
        "input2",
        "output1",
        "output2",
        "output1",
        "160,160,6",
        [0, 3, 1, 2],
    ),
}


def write_networks(folder, layout):
    refiner, scorer, a, b, trans, rot, score, shape, order = LAYOUTS[layout]
    head = f'<ir_version: 8, opset_import: ["": 18]> net (float[N,{shape}] {a}, float[N,{shape}] {b})'
    shared = _SHARED.format(a=a, b=b, order=order)
    steps = shared + _MARKS.format(s="A") + _MARKS.format(s="B") + _REFINE.format(trans=trans, rot=rot)
    folder.mkdir()
    onnx.save(
        onnx.parser.parse_model(f"{head} => (float[N,3] {trans}, float[N,3] {rot}) {{{steps}}}"),
        folder / f"{refiner}.onnx",
    )
    onnx.save(
        onnx.parser.parse_model(f"{head} => (float[N,1] {score}) {{{shared + _SCORE.format(score=score)}}}"),
        folder / f"{scorer}.onnx",
    )
    return str(folder)


@pytest.fixture(scope="module")
def plate():
    """Grey, with a red, a green and a blue mark, and its origin off its centre."""
    mesh = box((0.16, 0.12, 0.01))
    colours = np.full((len(mesh.vertices), 3), 110, np.uint8)
    for colour, place in zip(np.eye(3), [(-0.05, -0.03), (0.05, -0.03), (0, 0.035)], strict=True):
        colours[np.linalg.norm(mesh.vertices[:, :2] - place, axis=1) < 0.016] = 20 + 180 * colour
    return replace(mesh, colours=colours).transformed(transform(t=(0.02, 0.03, 0)))


def facing(plate, turn=0.0):
    truth = transform(rotation((0.3, -0.2, 0.5 + turn)), (0.03, -0.04, 0.5))
    frame, masks = photograph([(plate, truth)], SHAPE)
    return frame, masks[0], truth


def test_the_published_test_values():
    turned = stepped(np.eye(4)[None], np.array([[1.0, 0, 0]]), np.array([[0, 0, np.inf]]), 0.2)[0]
    np.testing.assert_allclose(turned, transform(rotation((0, 0, np.radians(-20))), (0.1, 0, 0)), atol=1e-12)
    rotations = original_rotations(nv.Symmetry())
    assert len(rotations) == 252 and np.degrees(
        np.sort(rotation_angle(rotations[:, None], rotations))[:, 1].min()
    ) == pytest.approx(31.7, abs=0.05)
    assert len(original_rotations(nv.Symmetry(transform(rotation((0, 0, np.pi)))[None]))) <= 132


def test_the_crops_of_a_square():
    square = Mesh([[-0.1, -0.1, 0], [0.1, -0.1, 0], [0.1, 0.1, 0], [-0.1, 0.1, 0]], [[0, 2, 1], [0, 3, 2]])
    depth = np.full((480, 640), 1.0, np.float32)
    depth[:240] = 1.5
    frame = nv.Frame(np.full((480, 640, 3), (255, 51, 0), np.uint8), depth, intrinsics(500, 500, 320, 240))
    rendered, observed = Scene(frame, square).pair(transform(t=(0, 0, 1)), 1.2, 0.001)
    assert (rendered[80, :, 0] > 0).sum() == pytest.approx(160 / 1.2 / np.sqrt(2), abs=1.5) and not rendered[0, 0].any()
    np.testing.assert_allclose(rendered[100, 120], [128 / 255 * 1.3] * 3 + [0.6, 0.3, 0], atol=0.012)
    np.testing.assert_allclose(observed[100, 120], [1, 0.2, 0, 0.6, 0.3, 0], atol=0.012)
    np.testing.assert_allclose(observed[40, 120, 3:], [0.9, -0.9, 0], atol=0.02)  # only the far component is dropped


def test_the_depth_filter_drops_a_speck_and_fills_a_pinhole():
    depth = np.full((20, 20), 0.8, np.float32)
    depth[5, 5], depth[12, 12], depth[:, :2] = 0.5, 0, np.nan
    np.testing.assert_allclose(filtered_depth(depth)[3:, 3:], 0.8, atol=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_refinement_converges_and_the_scorer_picks_the_best(plate, tmp_path, layout):
    centred = plate.transformed(transform(t=-plate.bounds.mean(axis=0)))
    (frame, _, truth), networks = facing(centred), Networks(write_networks(tmp_path / "nets", layout))
    starts = transform(rotation(np.eye(3) * 0.25) @ truth[:3, :3], truth[:3, 3] + np.eye(3) * 0.012)
    found = networks.refine(Scene(frame, centred), starts, 8)
    assert min(add(centred, T, truth) for T in starts) > 0.06 and max(add(centred, T, truth) for T in found) < 0.015
    assert networks.score(Scene(frame, centred), np.array([starts[0], truth, starts[2]])).argmax() == 1


@pytest.mark.parametrize("schedule", ["fast", "original"])
def test_both_schedules_register_and_track(plate, tmp_path, schedule):
    backend, model = (
        nv.foundationpose(write_networks(tmp_path / "nets", "tao"), schedule),
        nv.Model.from_mesh(plate, units="m"),
    )
    tracker, (frame, mask, truth) = backend.tracker(model), facing(plate)
    assert add(plate, tracker.start(frame, mask).T_cam_obj, truth) < 0.03
    for turn in (0.1, 0.2):
        frame, _, truth = facing(plate, turn)
        assert add(plate, tracker.update(frame).T_cam_obj, truth) < 0.03
    assert tracker.update(replace(frame, rgb=0 * frame.rgb, depth=0 * frame.depth + 3)).status == "lost"


def test_the_commands_use_the_networks(cli, scene, bop, duck, tmp_path, monkeypatch):
    options, calls, refine = (
        ["--backend", "foundationpose", "--networks", write_networks(tmp_path / "nets", "isaac")],
        [],
        Networks.refine,
    )
    monkeypatch.setattr(Networks, "refine", lambda self, *arguments: calls.append(1) or refine(self, *arguments))
    write_mesh(tmp_path / "duck.glb", duck)
    cli("run", scene, "--mesh", tmp_path / "duck.glb", "--mesh-units", "m", *options, "--out", tmp_path / "run")
    assert len(calls) == 6 and len(rows_of(tmp_path / "run" / "poses.csv")) == 6
    cli("dataset", bop, "--object-ids", 2, *options, "--out", tmp_path / "out.csv")
    (tmp_path / "s.toml").write_text('question = "rq3"\ndata = ""\nobjects = [2]')
    cli("study", tmp_path / "s.toml", "--data", bop, *options, "--out", tmp_path / "study")
    assert len(calls) == 12
    assert "has neither" in cli.refused("run", scene, *options[:3], scene, "--out", tmp_path / "run")
    with pytest.raises(nv.InputError, match="need depth"):
        frame, mask, _ = floating(duck, 0)
        nv.foundationpose(options[3]).register(nv.Model.from_mesh(duck, units="m"), replace(frame, depth=None), mask)
