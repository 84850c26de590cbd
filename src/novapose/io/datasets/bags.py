"""Reading ROS 1 and ROS 2 bags. Topics are found by their types, and images paired by their stamps."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.extras import optional
from novapose.core.frame import Frame
from novapose.io.datasets.records import Recording
from novapose.io.formats.cameras import Camera, pinhole
from novapose.io.formats.images import as_rgb, decoded_picture

_IMAGES, _INFO = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"), "sensor_msgs/msg/CameraInfo"
_DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_COLOURS = {"rgb8": (0, 1, 2), "bgr8": (2, 1, 0), "rgba8": (0, 1, 2), "bgra8": (2, 1, 0), "mono8": (0, 0, 0)}
_MOST_SKEW = 50_000_000  # nanoseconds between a colour image and its depth
_DEPTH_HEADER = 12  # bytes before the PNG of a compressedDepth message


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    reading, stores = optional("rosbags.highlevel", "ros"), optional("rosbags.typesys", "ros")
    if not path.exists():
        raise InputError(f"{path}: no such file")
    try:
        with reading.AnyReader([path], default_typestore=stores.get_typestore(stores.Stores.LATEST)) as reader:
            yield reader
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the readers raise whatever a damaged bag leads them to
        raise InputError(f"{path}: cannot be read as a ROS bag ({error}); reindex it or record it again") from error


def _messages(reader: Any, topic: str) -> Iterator[tuple[int, Any]]:
    """Each with its stamp in nanoseconds, or else the time of its recording."""
    for connection, recorded, raw in reader.messages(reader.topics[topic].connections):
        message = reader.deserialize(raw, connection.msgtype)
        yield message.header.stamp.sec * 10**9 + message.header.stamp.nanosec or recorded, message


def _encoding(message: Any) -> str:
    return getattr(message, "encoding", None) or message.format.partition(";")[0].strip()


def _pixels(message: Any, kind: str, channels: int) -> Array:
    element = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    used = message.width * channels * element.itemsize
    if message.step < used or len(message.data) < message.height * message.step or used * message.height == 0:
        raise InputError("an image's data is shorter than its size says")
    rows = message.data[: message.height * message.step].reshape(message.height, -1)[:, :used]
    return np.ascontiguousarray(rows).view(element).reshape(message.height, message.width, channels)


def _colour(message: Any) -> Array:
    if hasattr(message, "format"):
        return as_rgb(decoded_picture(io.BytesIO(message.data), "a colour image"))
    if message.encoding not in _COLOURS:
        raise InputError(f"the colour encoding {message.encoding} is not supported; use one of {', '.join(_COLOURS)}")
    return _pixels(message, "u1", 1 if message.encoding == "mono8" else len(message.encoding) - 1)[
        ..., _COLOURS[message.encoding]
    ]


def _depth(message: Any, camera: Camera) -> Array:
    if not hasattr(message, "format"):
        return camera.depth_in_metres(_pixels(message, _DEPTHS[message.encoding], 1)[..., 0])
    skipped = _DEPTH_HEADER * ("compressedDepth" in message.format)
    values = np.asarray(decoded_picture(io.BytesIO(message.data[skipped:]), "a depth image"))
    if _encoding(message) == "32FC1":  # stored as A/depth + B
        a, b = np.frombuffer(message.data[4:_DEPTH_HEADER], "<f4")
        values = np.where(values > 0, a / np.maximum(values - b, 1e-6), 0)
    return camera.depth_in_metres(values)


def _one(kind: str, found: Sequence[str], chosen: Sequence[str], likely: Callable[[str], bool]) -> str:
    """The topic that is chosen, or else the only one, or else the only likely one."""
    for topics in ([topic for topic in found if topic in chosen], found, [topic for topic in found if likely(topic)]):
        if len(topics) == 1:
            return topics[0]
    raise InputError(
        f"has several {kind} topics ({', '.join(found)}); choose one with --topic" if found else f"has no {kind} topic"
    )


def _camera(info: Any) -> Camera:
    K, distortion = (getattr(info, name, None) if hasattr(info, name) else getattr(info, name.upper()) for name in "kd")
    return pinhole(K, distortion, info.distortion_model)


def _topics(reader: Any, chosen: Sequence[str], camera: Camera | None) -> tuple[str, str | None, Camera, str]:
    """The colour topic, the depth topic if there is one, the colour camera, and the name of its frame."""
    usable = [name for name, topic in reader.topics.items() if topic.msgtype in (*_IMAGES, _INFO) and topic.msgcount]
    if unknown := [topic for topic in chosen if topic not in usable]:
        raise InputError(f"has no images or CameraInfo on {unknown[0]}; it has {', '.join(usable)}")
    first = {topic: next(_messages(reader, topic))[1] for topic in usable}
    infos = [topic for topic in usable if reader.topics[topic].msgtype == _INFO]
    depths = [topic for topic in usable if topic not in infos and _encoding(first[topic]) in _DEPTHS]
    colours = [topic for topic in usable if topic not in (*infos, *depths)]
    colour = _one(
        "colour",
        colours,
        chosen,
        lambda t: _encoding(first[t]) != "mono8" and t.removesuffix("/compressed") not in set(colours) - {t},
    )
    frame_id = first[colour].header.frame_id

    def aligned(topic: str) -> bool:
        return first[topic].header.frame_id == frame_id

    depth = _one("depth", depths, chosen, aligned) if depths else None
    if depth is not None and depth not in chosen and not aligned(depth):
        raise InputError(
            f"{depth} is in another frame than {colour}; if it is aligned to it all the same, name it with --topic"
        )
    if camera is None:
        info = first[_one("CameraInfo", infos, chosen, lambda topic: colour.startswith(topic.rpartition("/")[0] + "/"))]
        camera = _camera(info)
        projection = np.reshape(info.p if hasattr(info, "p") else info.P, (3, 4))[:, :3]
        camera = pinhole(projection) if "rect" in colour.rpartition("/image")[2] and projection.any() else camera
        camera = camera._replace(shape=(info.height, info.width) if info.width else None)
    return colour, depth, camera, frame_id


def read_bag(path: Path, camera: Camera | None, metres_per_step: float | None, chosen: Sequence[str]) -> Recording:
    """A frame is named after its colour image's stamp in nanoseconds."""
    with _opened(path) as reader, naming(path):
        colour, depth, camera, frame_id = _topics(reader, chosen, camera)
        stamps = [stamp for stamp, _ in _messages(reader, colour)]
        depth_stamps = np.array([stamp for stamp, _ in _messages(reader, depth)] if depth else [], np.int64)
        version = 2 if reader.is2 else 1
    camera = camera.with_step(metres_per_step)
    order = np.argsort(depth_stamps, kind="stable")

    def partner(stamp: int) -> int | None:
        near = order[max((at := int(np.searchsorted(depth_stamps, stamp, sorter=order))) - 1, 0) : at + 1]
        gaps = np.abs(depth_stamps[near] - stamp)
        return int(near[gaps.argmin()]) if len(near) and gaps.min() <= _MOST_SKEW else None

    def frame(stamp: int, picture: Any, measured: Any) -> Frame:
        with naming(f"{path}, frame {stamp}"):
            if depth is not None and measured is None:
                raise InputError(f"no depth image is within {_MOST_SKEW // 10**6} ms of it")
            metres = None if measured is None else _depth(measured, camera)
            camera.check_size((rgb := _colour(picture)).shape[:2])
            return Frame(rgb, metres, camera.K, distortion=camera.distortion, timestamp=stamp / 1e9)

    def frames() -> Iterator[Callable[[], Frame]]:
        with _opened(path) as colours, _opened(path) as depths:
            stream = enumerate(_messages(depths, depth) if depth else ())
            held = dict[int, Any]()
            seen = set()
            for stamp, picture in _messages(colours, colour):
                if stamp not in seen:
                    seen.add(stamp)
                    wanted = partner(stamp)
                    while wanted is not None and wanted > max(held, default=-1):
                        index, (_, message) = next(stream)
                        held[index] = message
                        held.pop(index - 8, None)  # messages are seldom further out of order
                    yield partial(frame, stamp, picture, None if wanted is None else held.get(wanted))

    note = f"Reading colour from {colour}" + (f" and depth from {depth}." if depth else "; the bag has no depth.")
    return Recording(path, None, [str(stamp) for stamp in dict.fromkeys(stamps)], frames, {}, (version, frame_id), note)
