"""Data that the tests make, and measures on it."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from hypothesis import strategies as st

from novapose.core.mesh import join
from novapose.core.transforms import apply, rotation, scaling, transform
from novapose.evaluation.simulation.scene import on_table, photograph, standing, viewpoint
from novapose.evaluation.simulation.shapes import box, cylinder, patterned, plain, toy
from novapose.io.datasets.annotations import camera_entry, info_entry, pose_entry
from novapose.io.datasets.demo import frame_contents
from novapose.io.datasets.records import ObjectInfo
from novapose.io.files import write_bytes, write_text
from novapose.io.formats.images import picture_bytes
from novapose.io.formats.mesh_export import write_mesh

SHAPE = (240, 320)
ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored"


def vectors(limit):
    return st.tuples(*[st.floats(-limit, limit)] * 3).map(np.array)


poses = st.builds(lambda turn, shift: transform(rotation(turn), shift), vectors(3), vectors(2))


def add(mesh, T_a, T_b):
    """In diameters."""
    if T_a is None:
        return np.inf
    return np.linalg.norm(apply(T_a, mesh.vertices) - apply(T_b, mesh.vertices), axis=1).mean() / mesh.diameter


def view(mesh, azimuth=0, elevation=35, distance=0.5, seed=0):
    """Frame, mask and true pose of a mesh on the table."""
    T_cam_world = viewpoint(azimuth, elevation, distance, (0, 0, 0.04))
    frame, masks, truths = on_table([(mesh, standing(mesh))], T_cam_world, SHAPE, seed)
    return frame, masks[0], truths[0]


def floating(mesh, seed):
    """The same, at a random orientation and with no table."""
    rng = np.random.default_rng(seed)
    truth = transform(rotation(rng.normal(size=3) * 3), (*rng.uniform(-0.08, 0.08, 2), 0.55))
    frame, masks = photograph([(mesh, truth)], SHAPE, seed)
    return frame, masks[0], truth


def mug():
    """Plain, with its handle towards +x."""
    handle = box((0.035, 0.012, 0.05), 300).transformed(transform(t=(0.055, 0, -0.01)))
    return plain(join([cylinder(0.04, 0.1), handle]), (200, 60, 60))


def grey(frame):
    return replace(frame, rgb=cv2.cvtColor(cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))


def distorted(frame, mask, distortion):
    """The frame and the mask through a lens."""
    pixels = np.indices(mask.shape)[::-1].reshape(2, -1).T.astype(np.float32)
    sources = cv2.undistortPoints(pixels[:, None], frame.K, distortion, P=frame.K).reshape(*mask.shape, 2)
    rgb, depth, bent = (
        cv2.remap(image, sources, None, cv2.INTER_NEAREST) for image in (frame.rgb, frame.depth, mask.view(np.uint8))
    )
    return replace(frame, rgb=rgb, depth=depth, distortion=distortion), bent > 0


def grown(mask, pixels):
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def boxed(mask):
    """The filled rectangle around a mask."""
    return np.outer(*(grown(mask, 2).any(axis) for axis in (1, 0)))


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def _write_scene(folder, meshes, placed, azimuths):
    cameras, truths = {}, {}
    for number, azimuth in enumerate(azimuths):
        objects = [(meshes[n], standing(meshes[n], *place)) for n, place in placed]
        frame, masks, found = on_table(
            objects, viewpoint(azimuth, 42, 0.45 + 0.1 * len(placed), (0, 0, 0.04)), SHAPE, number
        )
        for name, content in frame_contents(f"{number:06d}", frame):
            write_bytes(folder / name, content)
        for index, mask in enumerate(masks):
            write_bytes(folder / "mask_visib" / f"{number:06d}_{index:06d}.png", picture_bytes(mask))
        cameras[number] = camera_entry(frame.K)
        truths[number] = [pose_entry(n, T) for (n, _), T in zip(placed, found, strict=True)]
    write_text(folder / "scene_camera.json", json.dumps(cameras))
    write_text(folder / "scene_gt.json", json.dumps(truths))


def write_bop(root):
    """Two toys and a box in three images, a reference view of each, and a stretched toy in `generated`."""
    meshes = {1: toy(), 2: patterned(box((0.1, 0.05, 0.12)), (170, 60, 60))}
    for number, mesh in meshes.items():
        write_mesh(root / "models" / f"obj_{number:06d}.ply", mesh.transformed(scaling(1000)))
        _write_scene(root / "reference" / f"{number:06d}", meshes, [(number, (0, 0, 20))], [-50])
    infos = {number: info_entry(ObjectInfo(name), meshes[number]) for number, name in ((1, "<b>toy</b>"), (2, "=box"))}
    write_text(root / "models" / "models_info.json", json.dumps(infos))
    placed = [(1, (0.03, -0.14, 10)), (2, (-0.12, 0, 40)), (1, (0.05, 0.15, 70))]
    _write_scene(root / "test" / "000001", meshes, placed, [-20, 0, 25])
    write_mesh(
        root / "generated" / "obj_000001" / "mesh.glb",
        meshes[1].transformed(transform(rotation((1, 2, 0))) @ scaling((7.7, 6.3, 7))),
    )
    return root


def iou(a, b):
    return np.count_nonzero(a & b) / np.count_nonzero(a | b)


def middle(mask):
    return np.argwhere(mask).mean(axis=0)[::-1].round().tolist()
