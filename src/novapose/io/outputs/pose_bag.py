"""Poses as a ROS bag: `/tf`, and a `PoseStamped` topic for each object."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scipy.spatial.transform import Rotation

from novapose.core.arrays import Array
from novapose.core.extras import optional

_TF, _POSE = "tf2_msgs/msg/TFMessage", "geometry_msgs/msg/PoseStamped"
FILES = {1: ("poses.bag",), 2: ("poses_bag/poses_bag.db3", "poses_bag/metadata.yaml")}


def ros_names(names: list[str]) -> dict[str, str]:
    """Distinct names that ROS allows."""
    found: dict[str, str] = {}
    for name in names:
        plain = re.sub(r"^(?![A-Za-z])", "object_", re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_")).rstrip("_")
        found[name] = plain if plain not in found.values() else f"{plain}_{len(found)}"
    return found


@contextmanager
def pose_bag(
    folder: Path, version: int, frame_id: str, names: list[str]
) -> Iterator[Callable[[int, str, Array], None]]:
    """Writes `FILES[version]` into an empty folder. Yields a function of a stamp in nanoseconds, a name and a pose."""
    types, writers = optional("rosbags.typesys", "ros"), optional(f"rosbags.rosbag{version}", "ros")
    store = types.get_typestore(types.Stores.ROS1_NOETIC if version == 1 else types.Stores.LATEST)
    if _TF not in store.types:
        store.register(types.get_types_from_msg("geometry_msgs/TransformStamped[] transforms", _TF))
    serialise = store.serialize_ros1 if version == 1 else store.serialize_cdr

    def message(kind: str, *values: object, **fields: object) -> object:
        return store.types[kind if "/" in kind else f"geometry_msgs/msg/{kind}"](*values, **fields)

    with (
        writers.Writer(folder / "poses.bag")
        if version == 1
        else writers.Writer(folder / "poses_bag", version=8) as writer
    ):
        tf = writer.add_connection("/tf", _TF, typestore=store)
        children = ros_names(names)
        topics = {
            name: writer.add_connection(f"/novapose/{child}/pose", _POSE, typestore=store)
            for name, child in children.items()
        }

        def write(stamp: int, name: str, T_cam_obj: Array) -> None:
            time = message("builtin_interfaces/msg/Time", *divmod(stamp, 10**9))
            header = message("std_msgs/msg/Header", *[0] * (version == 1), time, frame_id)
            place = T_cam_obj[:3, 3].tolist()
            turn = message("Quaternion", *Rotation.from_matrix(T_cam_obj[:3, :3]).as_quat().tolist())
            moved = message(
                "TransformStamped", header, children[name], message("Transform", message("Vector3", *place), turn)
            )
            writer.write(tf, stamp, serialise(message(_TF, [moved]), _TF))
            writer.write(
                topics[name],
                stamp,
                serialise(message(_POSE, header, message("Pose", message("Point", *place), turn)), _POSE),
            )

        yield write
