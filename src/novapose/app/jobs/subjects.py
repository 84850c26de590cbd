"""The objects of a run: each one with its masks and its model."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from novapose.api.model import Model
from novapose.app.jobs.masks import Masks, continued_id, first_ids, mask_files, mask_in
from novapose.app.jobs.models import build_model
from novapose.app.jobs.settings import Settings
from novapose.app.jobs.views import View, first_masked, first_unmasked, later_views
from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.frame import Frame
from novapose.core.masks import id_name, listed_ids
from novapose.core.progress import Progress, silently
from novapose.io.datasets.records import Recording
from novapose.io.files import check_is_file
from novapose.reconstruction.fitting.causes import check_sensor, mask_astray
from novapose.reconstruction.fitting.sizing import Sizing


@dataclass(frozen=True, eq=False)
class Subject:
    """An object with its model. `first` is the view that the model was built from or checked against."""

    name: str
    settings: Settings
    masks: Masks
    first: View
    model: Model
    searched: bool = False  # whether it was found by its mesh alone

    @property
    def learns(self) -> bool:
        return self.model.source != "exact" and self.settings.learn is not False

    def mask_in(self, source: Path | Array, frame: Frame) -> Array:
        return mask_in(source, frame, self.settings.instance or continued_id(self.masks[self.first.name], source))


def _masks_of(recording: Recording, name: str, settings: Settings, *, alone: bool) -> Masks:
    """An object with an id shares the recording's masks, as does one that is alone."""
    if settings.pointed:
        return {}
    return mask_files(recording, settings.mask, None if alone or settings.mask_id is not None else name)


def instances_of(recording: Recording, name: str, settings: Settings) -> dict[str, Settings]:
    """The object, or one for each id if its mask is a label image."""
    ids = first_ids(recording, _masks_of(recording, name, settings, alone=True))
    split = {f"{name}-{id_name(i)}": msgspec.structs.replace(settings, mask_id=id_name(i)) for i in ids}
    return split or {name: settings}


def check_settings(recording: Recording, name: str, settings: Settings, *, alone: bool) -> None:
    """Refuse the faults that lie in what was asked, and not in what the recording shows."""
    if settings.pointed and settings.every_frame and len(recording.names) > 1:
        raise InputError("a click or a box marks only the first frame; leave out --every-frame, or give masks")
    if settings.mesh is not None:
        check_is_file(Path(settings.mesh))
    if settings.mask is not None and not Path(settings.mask).is_dir():
        check_is_file(Path(settings.mask))
    masks = _masks_of(recording, name, settings, alone=alone)
    if settings.mask_id is None and (ids := first_ids(recording, masks)):
        raise InputError(
            f"the mask is a label image of {len(ids)} instances (ids {listed_ids(ids)}); "
            f"choose one, such as with mask_id = {id_name(ids[0])!r}"
        )


def subject(
    recording: Recording, name: str, settings: Settings, *, alone: bool, progress: Progress = silently
) -> Subject:
    pointed = settings.pointed
    masks = _masks_of(recording, name, settings, alone=alone)
    if not (masks or pointed or alone or settings.mesh):
        raise InputError(
            f"the object {name} has no mask; give it a mask, a click or a box, or put its masks in masks/{name}/"
        )
    if masks:
        first = first_masked(recording, masks, settings.instance, measured=settings.mesh is None)
    else:
        first = first_unmasked(recording, settings)
    mesh = None if settings.mesh is None else Path(settings.mesh)
    with naming(f"{recording.path}, frame {first.name}" if mesh is None else None):
        if first.frame.depth is None and settings.mesh_units is None:
            from novapose.app.jobs.without_depth import model_without_depth

            model = model_without_depth(settings, mesh, first.frame, first.mask, progress)
        elif settings.object_size is not None or settings.depth_model is not None:
            raise InputError("the frames have depth, which gives the size; leave out --size and --depth-model")
        else:
            later = later_views(recording, masks, first, settings)
            if mesh is None:
                check_sensor(
                    first.frame, (frame for frame, _ in later), depth_scale_assumed=recording.depth_scale_assumed
                )
            model = build_model(settings, mesh, first.frame, first.mask, progress, later)
    only_mask = len(masks) == 1 and model.source == "exact" and first.frame.depth is not None
    if only_mask and (astray := mask_astray(Sizing(model.prepared, first.frame, first.mask))):
        raise InputError(f"{recording.path}, frame {first.name}: {astray}")
    return Subject(name, settings, masks or {first.name: first.mask}, first, model, not (masks or pointed))
