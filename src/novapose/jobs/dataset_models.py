"""The model of each object of a data set: from its mesh, from a reference view, or from its best view."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from novapose.errors import InputError, naming
from novapose.geometry.arrays import Array
from novapose.geometry.mesh import Mesh
from novapose.geometry.transforms import checked_pose, invert
from novapose.io.annotations import object_meshes
from novapose.io.hots import named_mesh
from novapose.io.meshes import read_mesh
from novapose.io.records import DataSet, Instance, ObjectInfo, Shot
from novapose.io.sizes import Sizes, read_sizes
from novapose.jobs.options import ModelOptions
from novapose.model import Model
from novapose.pose.register import gather_evidence, register
from novapose.shape.scale import nearest_unit

_MOST_CANDIDATES = 40  # views among which an object's best is looked for
_SIZE_MISMATCH = 2.0  # a mesh this many times off the data set's diameter has other units


class Anchored(NamedTuple):
    """A model, and how its poses become poses of the data set's object frame: `T_cam_obj @ T_obj_data`."""

    model: Model
    T_obj_data: Array
    view: tuple[int, int] | None = None  # the scene and number of the test image that it was made from, if any


def meshes_in(folder: Path, data: DataSet, sizes: Sizes | None = None) -> dict[int, Path]:
    """A folder's meshes for a data set's objects, by their ids or by their names."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    numbered, sizes = object_meshes(folder), sizes or read_sizes()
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


def _worth(shot: Shot, instance: Instance) -> float:
    """How much of the object a view measures, in square metres. A view that something cuts off counts less."""
    try:
        frame = shot.frame()
        evidence = gather_evidence(frame, instance.read_mask(frame))
    except InputError:
        return -1.0
    depth = evidence.crop.depth
    if not (depth > 0).any():
        return 0.0
    distance = float(np.median(evidence.points[:, 2] if len(evidence.points) else depth[depth > 0]))
    area = evidence.area * (distance / evidence.crop.focal) ** 2
    return area * (0.3 + evidence.depth_share) * (1.0 if evidence.hidden_side(area**0.5) is None else 0.5)


def best_view(data: DataSet, number: int) -> tuple[Shot, Instance]:
    views = _views(data.shots, number)
    if not views:
        raise InputError(f"{data.root}: no image shows object {number}")
    return max(views[:: -(-len(views) // _MOST_CANDIDATES)], key=lambda view: _worth(*view))


@dataclass(frozen=True, eq=False)
class ModelSource:
    """Where a data set's models come from.

    Attributes:
        meshes: replace the data set's own.
        reference: holds a view of each object, in the scene whose id is the object's.
    """

    data: DataSet
    options: ModelOptions
    meshes: dict[int, Path] | dict[int, Mesh] | None = None
    reference: DataSet | None = None

    def mesh(self, number: int) -> Path | Mesh | None:
        if self.meshes is not None:
            return self.meshes[number]
        return None if self.reference is not None else self.data.objects[number].mesh

    def view(self, number: int) -> tuple[Shot, Instance]:
        if self.reference is None:
            return best_view(self.data, number)
        views = _views((shot for shot in self.reference.shots if shot.scene == number), number)
        if not views:
            raise InputError(f"{self.data.root}: the reference split has no scene {number} that shows object {number}")
        return views[0]

    def model(self, number: int) -> Anchored:
        mesh, info, options = self.mesh(number), self.data.objects[number], self.options
        if self.reference is None and mesh is not None and options.fit in (None, "none"):
            return Anchored(self._metric(mesh, info), np.eye(4))
        shot, instance = self.view(number)
        frame = shot.frame()
        mask = instance.read_mask(frame)
        with naming(f"object {number} in {shot.rgb}"):
            model = options.build(mesh, frame, mask)
            if self.reference is None:
                return Anchored(model, np.eye(4), (shot.scene, shot.number))
            T_cam_obj = register(model, frame, mask).T_cam_obj if model.T_cam_obj is None else model.T_cam_obj
            if T_cam_obj is None:
                raise InputError("its mesh does not fit this reference view; leave its units out to have it repaired")
            truth = instance.truth()
            return Anchored(
                model, np.eye(4) if truth is None else invert(T_cam_obj) @ checked_pose(truth, "the true pose")
            )

    def _metric(self, source: Path | Mesh, info: ObjectInfo) -> Model:
        """A mesh that is already in the data set's object frame."""
        units, seed, symmetry = self.options.mesh_units, self.options.seed, info.symmetry or None
        if isinstance(source, Mesh):
            return Model.from_mesh(source, units=units or "m", symmetry=symmetry, seed=seed)
        if units is None and info.size is not None:
            sized = replace(info, mesh=source).metric_mesh()
            assert sized is not None
            note = f"The mesh's longest side is set to {info.size * 1000:.0f} mm by the size table."
            return replace(Model.from_mesh(sized, units="m", seed=seed), note=note)
        mesh = read_mesh(source)
        with naming(source):
            likely = nearest_unit(info.diameter / mesh.diameter if info.diameter else info.metres_per_unit or 1.0)
            model = Model.from_mesh(mesh, units=units or likely, symmetry=symmetry, seed=seed)
            if info.diameter and not 1 / _SIZE_MISMATCH < model.diameter / info.diameter < _SIZE_MISMATCH:
                mend = "fit it with --reference" if units in (None, likely) else f"its units are probably {likely}"
                raise InputError(
                    f"in {units or likely} the mesh is {model.diameter:.3g} m across, but the object is "
                    f"{info.diameter:.3g} m (a factor of {info.diameter / model.diameter:.4g}); {mend}"
                )
        return model if units else replace(model, note=f"The mesh is in {likely}, by the data set's sizes.")
