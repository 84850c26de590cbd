"""What a run can send its frames to beside its journal: a video, a viewer, a bag."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from novapose.app.report.journal import Entry, drawn_on
from novapose.core.extras import optional
from novapose.core.frame import Frame
from novapose.io.datasets.records import Recording
from novapose.io.outputs.folder import Outputs

Sink = Callable[[str, Frame | None, Sequence[Entry]], None]
VIDEO, VIEW = "overlay.mp4", "view.rrd"
_FRAMES_PER_SECOND = 15


def _has_screen() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


@dataclass(frozen=True)
class Showing:
    """Attributes:
    view: `save` for a file, the URL of a Rerun viewer, or `live` to open one where there is a screen.
    """

    overlays: bool = True
    diagnostic: bool = False
    video: bool = False
    view: str | None = None

    @property
    def saves_view(self) -> bool:
        return self.view == "save" or (self.view == "live" and not _has_screen())

    def files(self, recording: Recording) -> list[str]:
        from novapose.io.outputs.pose_bag import FILES

        if self.view is not None:
            optional("rerun", "viewer")
        return [*[VIDEO] * self.video, *[VIEW] * self.saves_view, *(FILES[recording.ros[0]] if recording.ros else ())]


@contextmanager
def sinks(showing: Showing, recording: Recording, names: list[str], outputs: Outputs) -> Iterator[list[Sink]]:
    found: list[Sink] = []
    with outputs.staging(showing.files(recording)) as folder, ExitStack() as stack:
        if showing.video:
            from novapose.app.report.video import video_file

            add = stack.enter_context(video_file(folder / VIDEO, _FRAMES_PER_SECOND))
            found.append(lambda _, frame, entries: None if frame is None else add(drawn_on(frame, entries)))
        if showing.view is not None:
            from novapose.app.report.viewer import Viewer

            target: Path | str | None = (
                folder / VIEW if showing.saves_view else None if showing.view == "live" else showing.view
            )
            found.append(stack.enter_context(closing(Viewer(target))).add)
        if recording.ros is not None:
            from novapose.io.outputs.pose_bag import pose_bag

            write = stack.enter_context(pose_bag(folder, *recording.ros, names))

            def to_bag(stamp: str, frame: Frame | None, entries: Sequence[Entry]) -> None:
                for entry in entries:
                    if entry.estimate.T_cam_obj is not None:
                        write(int(stamp), entry.name, entry.estimate.T_cam_obj)

            found.append(to_bag)
        yield found
