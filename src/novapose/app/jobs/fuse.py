"""A textured model from a few RGB-D views with no poses, or from a clip."""

import contextlib
import logging
from dataclasses import replace

from novapose.api.model import Model
from novapose.app.jobs.follower import Follower
from novapose.app.jobs.masks import mask_files, mask_in
from novapose.app.jobs.settings import Settings
from novapose.app.jobs.subjects import subject
from novapose.core.errors import InputError, naming
from novapose.core.progress import Progress, silently
from novapose.io.datasets.records import Recording
from novapose.reconstruction.texture import textured
from novapose.reconstruction.thresholds import LEARNING
from novapose.segmentation.evidence import gather_evidence


def _has_depth(recording: Recording) -> bool:
    """By the first frame that can be read. If none can, that is for others to say."""
    for read in recording.frames():
        with contextlib.suppress(InputError):
            return read().depth is not None
    return True


def fuse(recording: Recording, settings: Settings, progress: Progress = silently) -> Model:
    """A few frames that all have masks are views in any order. Anything else is a clip, which is tracked."""
    if not _has_depth(recording):
        raise InputError(f"{recording.path}: fuse needs RGB-D frames; give a folder with depth/, or a bag with depth")
    masks = {} if settings.click or settings.box else mask_files(recording, settings.mask)
    frames = zip(recording.names, recording.frames(), strict=True)
    if masks.keys() >= set(recording.names) and len(recording.names) <= LEARNING.most_views:
        views, problems = [], []
        for name, read in frames:
            try:
                mask = mask_in(masks[name], frame := read())
                with naming(masks[name]):
                    gather_evidence(frame, mask)
                views.append((frame, mask))
            except InputError as error:
                problems.append(error)
        if not views:
            raise problems[0]
        for problem in problems:
            logging.getLogger("novapose").warning("Left out %s", problem)
        with naming(recording.path):
            model = Model.from_views(views, seed=settings.seed)
    else:
        follower = Follower(subject(recording, "object", settings, alone=True))
        for name, read in progress(frames, "Frames", len(recording.names)):
            with contextlib.suppress(InputError):
                follower.entry(name, read())
        model = follower.final_model()
    assert model.keyframes is not None
    return replace(model, mesh=textured(model.mesh, model.keyframes))
