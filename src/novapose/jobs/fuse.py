"""A textured model from a few RGB-D views with no poses, or from a clip."""

import contextlib
from dataclasses import replace

from novapose.errors import InputError, naming
from novapose.io.recording import Recording
from novapose.jobs.run import Follower
from novapose.jobs.subjects import Settings, mask_files, mask_in, subject
from novapose.model import Model
from novapose.progress import Progress, silently
from novapose.shape.learn import MOST_VIEWS
from novapose.shape.texture import textured


def fuse(recording: Recording, mask: str | None, seed: int = 0, progress: Progress = silently) -> Model:
    """A few frames that all have masks are views in any order. Anything else is a clip, which is tracked."""
    masks, frames = mask_files(recording, mask), zip(recording.names, recording.frames(), strict=True)
    if masks.keys() >= set(recording.names) and len(recording.names) <= MOST_VIEWS:
        views = [(frame := read(), mask_in(masks[name], frame)) for name, read in frames]
        with naming(recording.path):
            model = Model.from_views(views, seed=seed)
    else:
        follower = Follower(subject(recording, "object", Settings(mask=mask, seed=seed), alone=True))
        for name, read in progress(frames, "Frames", len(recording.names)):
            with contextlib.suppress(InputError):
                follower.entry(name, read())
        model = follower.final_model()
    assert model.knowledge is not None
    return replace(model, mesh=textured(model.mesh, model.knowledge))
