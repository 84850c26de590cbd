"""Frames as a ROS bag."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from novapose.io.formats.images import depth_bytes, picture_bytes

START = 1_700_000_000 * 10**9


def write_bag(
    path, frames, version=1, colour="rgb8", depth="16UC1", *, dropped=None, distortion=(0,) * 5, depth_frame="optical"
):
    """Ten frames a second, with depth 7 ms late."""
    store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.LATEST)
    serialise, connections = store.serialize_ros1 if version == 1 else store.serialize_cdr, {}

    def write(topic, kind, stamp, frame_id, *fields):
        time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
        header, kind = (
            store.types["std_msgs/msg/Header"](*[0] * (version == 1), time, frame_id),
            f"sensor_msgs/msg/{kind}",
        )
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, kind, typestore=store)
        writer.write(connections[topic], stamp + 1000, serialise(store.types[kind](header, *fields), kind))

    def raw(topic, stamp, frame_id, encoding, image):
        rows = np.pad(np.ascontiguousarray(image).view(np.uint8).reshape(len(image), -1), ((0, 0), (0, 4)))
        write(topic, "Image", stamp, frame_id, *image.shape[:2], encoding, 0, rows.shape[1], rows.ravel())

    with rosbag1.Writer(path) if version == 1 else rosbag2.Writer(path, version=8) as writer:
        for index, frame in enumerate(frames):
            stamp, region = START + index * 10**8, store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
            matrices = np.array(distortion, float), frame.K.ravel(), np.eye(3).ravel(), np.zeros(12)
            write(
                "/cam/color/camera_info",
                "CameraInfo",
                stamp,
                "optical",
                *frame.shape,
                "plumb_bob",
                *matrices,
                0,
                0,
                region,
            )
            if colour == "jpeg":
                data = np.frombuffer(picture_bytes(frame.rgb, ".jpg"), np.uint8)
                write(
                    "/cam/color/image/compressed",
                    "CompressedImage",
                    stamp,
                    "optical",
                    "rgb8; jpeg compressed bgr8",
                    data,
                )
            else:
                raw(
                    "/cam/color/image",
                    stamp,
                    "optical",
                    colour,
                    frame.rgb[..., ::-1] if colour == "bgr8" else frame.rgb,
                )
            if index != dropped and depth == "compressedDepth":
                data = np.frombuffer(bytes(12) + depth_bytes(frame.depth), np.uint8)
                write(
                    "/cam/depth/image",
                    "CompressedImage",
                    stamp + 7 * 10**6,
                    depth_frame,
                    "16UC1; compressedDepth png",
                    data,
                )
            elif index != dropped:
                values = frame.depth if depth == "32FC1" else np.rint(frame.depth * 1000).astype(np.uint16)
                raw("/cam/depth/image", stamp + 7 * 10**6, depth_frame, depth, values)
    return path
