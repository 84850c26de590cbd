"""What the studies share: their data, their sources of meshes, and the cached running of their steps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from novapose.app.jobs.dataset_models import ModelSource, meshes_in
from novapose.app.jobs.models import build_model
from novapose.app.jobs.workers import Task, Workers
from novapose.app.options import ModelOptions
from novapose.app.report.page import Section
from novapose.app.studies.cache import Cache
from novapose.app.studies.config import Source, Study
from novapose.core.errors import InputError
from novapose.core.mesh import Mesh
from novapose.core.progress import Progress
from novapose.io.datasets.detections import with_detections
from novapose.io.datasets.layouts import read_dataset
from novapose.io.datasets.records import DataSet, MaskFile, Shot
from novapose.io.files import files_under
from novapose.io.formats.meshes import MESH_SUFFIXES, read_mesh
from novapose.io.formats.sizes import Sizes, read_sizes

T = TypeVar("T")
Rows = list[dict[str, Any]]


class Findings(NamedTuple):
    tables: dict[str, Rows]  # by file name; the first is the summary
    sections: list[Section]


@dataclass(frozen=True, eq=False)
class Setting:
    """A study's inputs."""

    study: Study

    @cached_property
    def sizes(self) -> Sizes:
        return read_sizes(None if self.study.sizes is None else Path(self.study.sizes))

    @cached_property
    def _scenes(self) -> DataSet:
        return read_dataset(Path(self.study.data), self.study.split, sizes=self.sizes).only(self.study.scenes)

    @cached_property
    def annotated(self) -> DataSet:
        return self._scenes.only(objects=self.study.objects)

    @cached_property
    def data(self) -> DataSet:
        """With the masks that estimation uses."""
        if self.study.detections is None:
            return self.annotated
        return with_detections(self._scenes, Path(self.study.detections)).only(objects=self.study.objects)

    @cached_property
    def reference(self) -> DataSet | None:
        return None if self.study.reference is None else read_dataset(Path(self.study.data), self.study.reference)

    def truth(self, number: int) -> Mesh:
        mesh = self.data.objects[number].metric_mesh()
        if mesh is None:
            raise InputError(f"{self.data.root}: has no true mesh of object {number}, which this study needs")
        return mesh

    def files(self, method: Source) -> dict[int, Path | None]:
        """A method's objects, each with its mesh file if it has one."""
        ready = {} if method.models is None else meshes_in(Path(method.models), self.data, self.sizes)
        if ready and not method.generator:
            return dict(ready)
        shown = {instance.object for shot in (self.reference or self.data).shots for instance in shot.instances}
        return {number: ready.get(number) for number in self.data.objects if number in shown or number in ready}

    def generating(self, method: Source) -> ModelOptions | None:
        if method.generator is None:
            return None
        return self.study.only(ModelOptions, generator=method.generator, minutes=method.minutes, fit="none", learn=None)

    def made(self, method: Source, number: int, path: Path | None) -> Mesh:
        """A method's mesh of an object."""
        options = self.generating(method) or ModelOptions(seed=self.study.seed)
        source = ModelSource(self.data, options, None, self.reference, self.study.prompts)
        if path is not None or method.generator is not None:
            return read_mesh(path or source.generated(number))
        shot, instance = source.view(number)
        frame = shot.frame()
        return build_model(options, None, frame, instance.read_mask(frame)).mesh


@dataclass(frozen=True, eq=False)
class Context:
    setting: Setting
    cache: Cache
    progress: Progress
    workers: Workers

    def mesh_key(self, path: Path | None) -> str:
        """With the materials and textures beside it and below."""
        if path is None:
            return ""
        beside = path.suffix.lower() in (".obj", ".gltf", ".ply")
        others = [p for p in files_under(path.parent) if p.suffix.lower() not in MESH_SUFFIXES] if beside else []
        return self.cache.content([path, *others])

    def shots_key(self, shots: Iterable[Shot]) -> str:
        """Their images, masks, cameras and truths."""
        files, numbers = [], []
        for shot in shots:
            masks = [
                i.mask.path if isinstance(i.mask, MaskFile) else Path(str(i.mask)) for i in shot.instances if i.mask
            ]
            files += [shot.rgb, *masks, *([shot.depth] if shot.depth else [])]
            truths = [
                (i.object, i.visible, repr(truth if (truth := i.truth()) is None else truth.tolist()))
                for i in shot.instances
            ]
            numbers.append(
                [shot.scene, shot.number, shot.wanted, shot.camera.K.tolist(), repr(shot.camera[1:]), truths]
            )
        return self.cache.key(self.cache.content(files), numbers)

    def view_key(self, number: int) -> str:
        """What an object's model may be built from."""
        data = self.setting.reference or self.setting.data
        return self.shots_key(shot for shot in data.shots if any(i.object == number for i in shot.instances))

    @property
    def backend_key(self) -> Any:
        study = self.setting.study
        return [
            study.backend,
            study.schedule,
            study.networks and [study.networks, self.cache.content([Path(study.networks)])],
        ]

    def made_key(self, method: Source, number: int, path: Path | None) -> Any:
        return self.mesh_key(path) or [
            self.view_key(number),
            self.setting.generating(method),
            self.setting.study.prompts,
        ]

    def steps(self, label: str, kind: type[T], work: Callable[..., T], keyed: Sequence[tuple[str, Task]]) -> list[T]:
        """`work(setting, *task)` for each keyed task, from the cache where it is there."""
        found = {key: self.cache.get(key, kind) for key, _ in keyed}
        study = self.setting.study
        missing = [(key, task) for key, task in keyed if found[key] is None]
        setting = self.workers.shared(self.setting)
        gpu = study.backend != "native" or any(method.generator for method in study.sources)
        for index, result in self.progress(
            self.workers.each(work, [(setting, *task) for _, task in missing], gpu=gpu), label, len(missing)
        ):
            self.cache.put(missing[index][0], result)
            found[missing[index][0]] = result
        return [entry for key, _ in keyed if (entry := found[key]) is not None]
