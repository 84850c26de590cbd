import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from novapose.core.transforms import transform
from novapose.io.datasets.recording import read_recording
from novapose.io.formats.images import picture_bytes
from novapose.io.formats.mesh_export import write_mesh
from tests.bags import START, write_bag
from tests.scenes import add, rows_of


@pytest.mark.parametrize(
    ("version", "colour", "depth"), [(1, "bgr8", "16UC1"), (2, "jpeg", "32FC1"), (2, "rgb8", "compressedDepth")]
)
def test_a_bag_in_and_a_bag_out(cli, duck, video, tmp_path, version, colour, depth):
    bag = write_bag(
        tmp_path / ("in.bag" if version == 1 else "in"), [f for f, _, _ in video[:5]], version, colour, depth, dropped=3
    )
    (tmp_path / "mask.png").write_bytes(picture_bytes(video[0][1]))
    write_mesh(tmp_path / "duck.glb", duck)
    cli("run", bag, "--mask", tmp_path / "mask.png", "--mesh", tmp_path / "duck.glb", "--out", out := tmp_path / "out")
    assert [row["status"] for row in rows_of(out / "poses.csv")] == ["ok", "ok", "ok", "invalid", "ok"]
    with AnyReader([out / ("poses.bag" if version == 1 else "poses_bag")]) as reader:
        last = {
            connection.topic: reader.deserialize(raw, connection.msgtype) for connection, _, raw in reader.messages()
        }
    pose, moved = last["/novapose/object/pose"], last["/tf"].transforms[0]
    q, p = pose.pose.orientation, pose.pose.position
    assert (
        add(duck, transform(Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), (p.x, p.y, p.z)), video[4][2]) < 0.02
    )
    assert (moved.header.frame_id, moved.child_frame_id, moved.transform.translation.z) == ("optical", "object", p.z)
    assert pose.header.stamp.sec * 10**9 + pose.header.stamp.nanosec == START + 4 * 10**8


def test_distortion_unaligned_depth_and_damage(cli, video, tmp_path):
    bag = write_bag(tmp_path / "a.bag", [video[0][0]], distortion=(0.1, 0, 0, 0, 0), depth_frame="infra")
    assert "another frame" in cli.refused("run", bag, "--out", tmp_path / "out")
    assert next(read_recording(bag, topics=["/cam/depth/image"]).frames())().distortion[0] == 0.1
    bag.write_bytes(bag.read_bytes()[:5000])
    assert "cannot be read as a ROS bag" in cli.refused("run", bag, "--out", tmp_path / "out")


def test_a_video_and_a_recording_for_the_viewer(cli, scene, tmp_path):
    cli("run", scene, "--video", "--view-to", "save", "--out", out := tmp_path / "out")
    assert cv2.VideoCapture(str(out / "overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 6
    saved = (out / "view.rrd").read_bytes()
    assert all(name in saved for name in (b"camera/image", b"points", b"objects/object", b"Mesh3D", b"Transform3D"))


def test_exr_depth(tmp_path):
    import OpenEXR

    from novapose.io.formats.images import read_depth

    depth = np.linspace(0.5, 1, 48, dtype=np.float32).reshape(6, 8)
    OpenEXR.File({}, {"R": depth * 0, "Z": depth}).write(str(tmp_path / "d.EXR"))
    np.testing.assert_array_equal(read_depth(tmp_path / "d.EXR"), depth)
