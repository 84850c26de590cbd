"""A live view in Rerun, or a recording for it: the camera, its points, the models and their poses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from novapose.api.model import Model
from novapose.app.report.journal import Entry
from novapose.core.camera import backproject
from novapose.core.extras import optional
from novapose.core.frame import Frame
from novapose.core.remesh import with_vertex_colours
from novapose.io.formats.images import picture_bytes

_MOST_POINTS = 20_000


class Viewer:
    def __init__(self, target: Path | str | None) -> None:
        """Save to a file, stream to a viewer's URL, or with None open a viewer, which listens on loopback."""
        self._rerun = optional("rerun", "viewer")
        self._stream = self._rerun.RecordingStream("novapose")
        self._shown: dict[str, Model] = {}
        self._count = 0
        if isinstance(target, Path):
            self._stream.save(target)
        elif target is None:
            self._stream.spawn()
        else:
            self._stream.connect_grpc(target)
        self._stream.log("/", self._rerun.ViewCoordinates.RDF, static=True)

    def add(self, frame_name: str, frame: Frame | None, entries: Sequence[Entry]) -> None:
        rerun, log = self._rerun, self._stream.log
        self._stream.set_time("frame", sequence=self._count)
        self._count += 1
        if frame is not None:
            log(
                "camera",
                rerun.Pinhole(image_from_camera=frame.K, resolution=frame.shape[::-1], image_plane_distance=0.1),
            )
            log("camera/image", rerun.EncodedImage(contents=picture_bytes(frame.rgb, ".jpg"), media_type="image/jpeg"))
        if frame is not None and frame.depth is not None:
            step = int(np.ceil(np.sqrt(frame.depth.size / _MOST_POINTS)))
            depth = frame.depth[::step, ::step]
            K = frame.K / [[step], [step], [1]]
            known = np.isfinite(depth) & (depth > 0)
            log("points", rerun.Points3D(backproject(depth, K, known), colors=frame.rgb[::step, ::step][known]))
        for name, model, estimate, _ in entries:
            log(["confidence", name], rerun.Scalars(estimate.confidence))
            if model is None or estimate.T_cam_obj is None:
                log(["objects", name], rerun.Clear(recursive=False))
                self._shown.pop(name, None)
                continue
            if self._shown.get(name) is not model:
                self._shown[name] = model
                mesh = with_vertex_colours(model.mesh)
                log(
                    ["objects", name],
                    rerun.Mesh3D(
                        vertex_positions=mesh.vertices,
                        triangle_indices=mesh.faces,
                        vertex_normals=mesh.vertex_normals,
                        vertex_colors=mesh.colours,
                    ),
                )
            log(
                ["objects", name],
                rerun.Transform3D(translation=estimate.T_cam_obj[:3, 3], mat3x3=estimate.T_cam_obj[:3, :3]),
            )

    def close(self) -> None:
        self._stream.disconnect()
