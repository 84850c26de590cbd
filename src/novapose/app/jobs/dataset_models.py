"""The model of each object of a data set: from its mesh, from a reference view, or from its best view."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from novapose.api.model import Model
from novapose.app.jobs.generated import generated_mesh
from novapose.app.jobs.models import build_model
from novapose.app.options import ModelOptions
from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.mesh import Mesh
from novapose.core.transforms import checked_pose, invert
from novapose.io.datasets.annotations import object_meshes
from novapose.io.datasets.hots import named_mesh
from novapose.io.datasets.records import DataSet, Instance, ObjectInfo, Shot
from novapose.io.formats.meshes import read_mesh
from novapose.io.formats.sizes import Sizes, read_sizes
from novapose.registration.register import register, register_with_result
from novapose.registration.score import shape_fit
from novapose.segmentation.evidence import gather_evidence

_MOST_CANDIDATES = 40  # views among which an object's best is looked for
_MOST_SOLIDS, _MOST_JUDGES = 3, 8  # of those, so many give a solid, and so many judge it


class Anchored(NamedTuple):
    """A model, and how its poses become poses of the data set's object frame: `T_cam_obj @ T_obj_data`."""

    model: Model
    T_obj_data: Array
    view: tuple[int, int] | None = None  # the scene and number of the test image that it was made from, if any
    own_frame: bool = False  # whether nothing ties its frame to the data set's


def meshes_in(folder: Path, data: DataSet, sizes: Sizes | None = None) -> dict[int, Path]:
    """A folder's meshes for a data set's objects, by their ids or by their names."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    numbered = object_meshes(folder)
    sizes = sizes or read_sizes()
    found = {
        number: numbered.get(number) or named_mesh(folder, info.name, sizes) for number, info in data.objects.items()
    }
    meshes = {number: path for number, path in found.items() if path is not None}
    if not meshes:
        raise InputError(
            f"{folder}: has no mesh for the chosen objects; name each like obj_000001.ply, or put it in obj_000001/"
        )
    return meshes


def _views(shots: Iterable[Shot], number: int) -> list[tuple[Shot, Instance]]:
    return [(shot, instance) for shot in shots for instance in shot.instances if instance.object == number]


def _showing(shot: Shot, instance: Instance) -> tuple[float, float]:
    """The log of a view's area in square metres, and how well it is measured: with depth, and not cut off."""
    try:
        frame = shot.frame()
        evidence = gather_evidence(frame, instance.read_mask(frame))
    except InputError:
        return np.nan, -np.inf
    depth = evidence.crop.depth
    if not (depth > 0).any():
        return np.nan, -np.inf
    distance = float(np.median(evidence.points[:, 2] if len(evidence.points) else depth[depth > 0]))
    area = evidence.area * (distance / evidence.crop.focal) ** 2
    return np.log(area), evidence.depth_share - (evidence.hidden_side(area**0.5) is not None)


def good_views(data: DataSet, number: int) -> list[tuple[Shot, Instance]]:
    """The best first: well measured, and of about the usual size. The largest often has a loose or a wrong mask."""
    views = _views(data.shots, number)
    if not views:
        raise InputError(f"{data.root}: no image shows object {number}")
    views = views[:: -(-len(views) // _MOST_CANDIDATES)]
    sizes, qualities = np.transpose([_showing(*view) for view in views])
    if np.isnan(sizes).all():
        return views[:1]
    order = np.argsort(2 * np.abs(sizes - np.nanmedian(sizes)) - qualities, kind="stable")
    return [views[index] for index in order if not np.isnan(sizes[index])]


def _from_best_view(data: DataSet, number: int, options: ModelOptions) -> Anchored:
    """Of the solids from a few good views, the one that fits the object's other views best."""
    views = good_views(data, number)[:_MOST_JUDGES]
    masked = [(frame := shot.frame(), instance.read_mask(frame)) for shot, instance in views]
    candidates, problems = [], []
    for (shot, _), view in list(zip(views, masked, strict=True))[:_MOST_SOLIDS]:
        try:
            with naming(f"object {number} in {shot.rgb}"):
                model = build_model(options, None, *view)
        except InputError as error:
            problems.append(error)
            continue
        sightings = [register_with_result(model, *other)[1] for other in masked if other is not view]
        fit = sum(shape_fit(found.ranking.measures[0]) for found in sightings if found is not None)
        candidates.append((fit, Anchored(model, np.eye(4), (shot.scene, shot.number), True)))
    if not candidates:
        raise problems[0]
    return max(candidates, key=lambda candidate: candidate[0])[1]


@dataclass(frozen=True, eq=False)
class ModelSource:
    """Where a data set's models come from.

    Attributes:
        meshes: replace the data set's own.
        reference: holds a view of each object, in the scene whose id is the object's.
        prompts: for a generator, by the name of an object or of its shared category.
        depth: whether that of the test images may be read.
    """

    data: DataSet
    options: ModelOptions
    meshes: dict[int, Path] | dict[int, Mesh] | None = None
    reference: DataSet | None = None
    prompts: dict[str, str] = field(default_factory=dict)
    depth: bool = True

    def covers(self, number: int) -> bool:
        """A folder of meshes limits a job to its objects, unless a generator can make the others'."""
        return self.meshes is None or number in self.meshes or self.options.generator is not None

    def mesh(self, number: int) -> Path | Mesh | None:
        """The one that is ready, if any."""
        if self.meshes is not None:
            return self.meshes.get(number)
        info = self.data.objects[number]
        # A generator stands in for true meshes, but not for those that were generated before.
        replaced = self.reference is not None or (self.options.generator is not None and info.size is None)
        return None if replaced else info.mesh

    def generated(self, number: int) -> Path:
        """From the object's view. The objects of a shared category all get the mesh of the first."""
        objects, info = self.data.objects, self.data.objects[number]
        shown = {instance.object for shot in self.data.shots for instance in shot.instances}
        first = min(
            n for n in {number, *shown} if n == number or (info.category and objects[n].category == info.category)
        )
        shot, instance = self.view(first)
        name = info.category or info.name
        frame = shot.frame(depth=self.options.fit != "none")
        prompt = self.prompts.get(name) or self.options.prompt or "a {name}"
        options = self.options.only(ModelOptions, prompt=prompt.replace("{name}", name.replace("_", " ")))
        with naming(f"object {first} in {shot.rgb}"):
            return generated_mesh(options, frame, instance.read_mask(frame))

    def view(self, number: int) -> tuple[Shot, Instance]:
        if self.reference is None:
            return good_views(self.data, number)[0]
        views = _views((shot for shot in self.reference.shots if shot.scene == number), number)
        if not views:
            raise InputError(f"{self.data.root}: the reference split has no scene {number} that shows object {number}")
        return views[0]

    def model(self, number: int) -> Anchored:
        mesh = self.mesh(number)
        info = self.data.objects[number]
        options = self.options
        if mesh is None and options.generator is not None:
            mesh = self.generated(number)
            by_table = options.fit == "none" and info.size and self.reference is None
            options = options.only(ModelOptions, fit="none" if by_table else options.generated_fit, mesh_units=None)
        if self.reference is None and mesh is not None and options.fit in (None, "none"):
            return Anchored(self._metric(mesh, info), np.eye(4))
        if self.reference is None and not self.depth:
            raise InputError(f"{info.name}: its model needs depth; give a metric mesh, or a split with --reference")
        if self.reference is None and mesh is None:
            return _from_best_view(self.data, number, options)
        shot, instance = self.view(number)
        frame = shot.frame()
        mask = instance.read_mask(frame)
        with naming(f"object {number} in {shot.rgb}"):
            model = build_model(options, mesh, frame, mask)
            if self.reference is None:
                return Anchored(model, np.eye(4), (shot.scene, shot.number), True)
            T_cam_obj = register(model, frame, mask).T_cam_obj if model.T_cam_obj is None else model.T_cam_obj
            if T_cam_obj is None:
                raise InputError("its mesh does not fit this reference view; leave its units out to have it repaired")
            if (truth := instance.truth()) is None:
                return Anchored(model, np.eye(4), own_frame=True)
            return Anchored(model, invert(T_cam_obj) @ checked_pose(truth, "the true pose"))

    def _metric(self, source: Path | Mesh, info: ObjectInfo) -> Model:
        """A mesh that is already in the data set's object frame."""
        units = self.options.mesh_units
        seed = self.options.seed
        symmetry = info.symmetry or None
        if isinstance(source, Mesh):
            return Model.from_mesh(source, units=units or "m", symmetry=symmetry, seed=seed)
        if units is None and info.size is not None:
            sized = replace(info, mesh=source).metric_mesh()
            assert sized is not None
            note = f"The mesh's longest side is set to {info.size * 1000:.0f} mm by the size table."
            return replace(Model.from_mesh(sized, units="m", seed=seed), note=note)
        mesh = read_mesh(source)
        with naming(source):
            found = replace(info, units=units).units_of(mesh)
            model = Model.from_mesh(mesh, units=found, symmetry=symmetry, seed=seed)
        return model if units else replace(model, note=f"The mesh is in {found}, by the data set's sizes.")
