"""What every layout is read into. Images, masks and meshes stay on disk until they are asked for."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from novapose.core.arrays import Array
from novapose.core.errors import InputError, naming
from novapose.core.frame import Frame, checked_depth
from novapose.core.mesh import Mesh
from novapose.core.normalise import normalising
from novapose.core.symmetry import Symmetry
from novapose.core.transforms import checked_pose, scaling
from novapose.core.units import metres_per, nearest_unit
from novapose.io.formats.cameras import Camera
from novapose.io.formats.images import open_picture, picture_width, read_array, read_mask, read_rgb
from novapose.io.text import read_matrix

# How large a mesh may be, over the object's size: in its stated or usual units, and to be taken in other ones.
_BY_DIAMETER, _BY_APPARENT_SIZE = ((0.5, 2.0), (0.8, 1.25)), ((0.5, 8.0), (0.5, 3.0))


@dataclass(frozen=True)
class MaskFile:
    path: Path

    def __call__(self) -> Array:
        return read_mask(self.path)

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True, eq=False)
class Instance:
    """One object in one image. Only evaluation and conversion may read `truth`."""

    object: int
    mask: Callable[[], Array] | None = None
    truth: Callable[[], Array | None] = lambda: None  # T_cam_obj in metres
    visible: float = 1.0  # the share of it that is in view, or a detector's score

    def read_mask(self, frame: Frame) -> Array:
        if self.mask is None:
            raise InputError(f"object {self.object} has no mask in this image")
        mask = self.mask()
        with naming(self.mask):
            return frame.checked_mask(mask)


@dataclass(frozen=True, eq=False)
class Shot:
    """One image with all that is known of it.

    Attributes:
        number: its id within its scene.
        name: its file's stem.
        wanted: how many instances of each object are targets, the most visible first. None means all.
    """

    scene: int
    number: int
    name: str
    camera: Camera
    rgb: Path
    depth: Path | None = None
    instances: Sequence[Instance] = ()
    wanted: dict[int, int] | None = None
    camera_pose: Path | None = None

    def frame(self, *, depth: bool = True) -> Frame:
        rgb = read_rgb(self.rgb)
        camera = self.camera
        with naming(self.rgb):
            camera.check_size(rgb.shape[:2])
        metres = self._stored_depth() if depth else None
        T_world_cam = None
        if self.camera_pose is not None:
            T_world_cam = checked_pose(read_matrix(self.camera_pose, 4), str(self.camera_pose))
        with naming(self.rgb if metres is None else self.depth):
            return Frame(rgb, metres, camera.K, distortion=camera.distortion, T_world_cam=T_world_cam)

    def _stored_depth(self) -> Array | None:
        if self.depth is None:
            return None
        values = read_array(self.depth)
        with naming(self.depth):
            return self.camera.depth_in_metres(values)

    def read_depth(self) -> Array | None:
        """In metres, at the size of the colour image if that is there."""
        metres = self._stored_depth()
        if metres is None or not self.rgb.exists():
            return metres
        shape = open_picture(self.rgb, decode=False).size[::-1]
        with naming(self.depth):
            return checked_depth(metres, shape, self.camera.K)

    def width(self) -> int:
        """Of the image in pixels, from its header; 640, as in most data sets, if only its annotations are there."""
        if self.camera.shape is None and self.rgb.exists():
            with contextlib.suppress(InputError):
                return picture_width(self.rgb)
        return 640 if self.camera.shape is None else self.camera.shape[1]

    @property
    def targets(self) -> list[Instance]:
        if self.wanted is None:
            return list(self.instances)
        ranked = sorted(self.instances, key=lambda instance: -instance.visible)
        return [i for object_id, n in self.wanted.items() for i in [i for i in ranked if i.object == object_id][:n]]


@dataclass(frozen=True, eq=False)
class ObjectInfo:
    """One object of a data set. Lengths are in metres.

    Attributes:
        metres_per_unit: of its mesh files by the layout's custom; None if their scale is arbitrary.
        units: of its mesh files, if the user states them.
        apparent_size: measures how large it looks in an image, where its diameter is not known.
        size: the longest side that a mesh of arbitrary scale should get.
        category: the name that it shares its mesh under, with the other objects of that category.
        eval_mesh: a resampled mesh for measuring errors.
        adds: whether convention scores it by ADD-S, although it declares no symmetry.
    """

    name: str
    mesh: Path | None = None
    metres_per_unit: float | None = None
    size: float | None = None
    eval_mesh: Path | None = None
    diameter: float | None = None
    symmetry: Symmetry = field(default_factory=Symmetry)
    adds: bool = False
    category: str | None = None
    units: str | None = None
    apparent_size: Callable[[], float | None] | None = None

    def units_of(self, mesh: Mesh) -> str:
        """The stated or the usual ones, unless the object's size contradicts them or clearly points to others."""
        usual = self.units or nearest_unit(self.metres_per_unit or 1.0)
        size = self.diameter or (self.apparent_size() if self.apparent_size else None)
        if not size:
            return usual
        stated, other = _BY_DIAMETER if self.diameter else _BY_APPARENT_SIZE
        likely = nearest_unit(size / mesh.diameter)
        across = mesh.diameter * metres_per(usual)
        clear = other[0] < mesh.diameter * metres_per(likely) / size < other[1]
        if stated[0] < across / size < stated[1]:
            return usual
        if clear and self.units is None:
            return likely
        raise InputError(
            f"taken as {usual}, the mesh is {across:.3g} m across, but the object is about {size:.3g} m "
            f"(a factor of {size / across:.4g}); "
            + (f"its units are probably {likely}" if clear else "scale it, or fit it with `dataset --reference`")
        )

    def metric_mesh(self, *, for_errors: bool = False) -> Mesh | None:
        from novapose.io.formats.meshes import read_mesh

        path = (self.eval_mesh or self.mesh) if for_errors else self.mesh
        if path is None:
            return None
        mesh = read_mesh(path)
        if self.metres_per_unit is None and self.units is None:
            return mesh.transformed(normalising(mesh, size=self.size))
        with naming(path):
            return mesh.transformed(scaling(metres_per(self.units_of(mesh))))


@dataclass(frozen=True, eq=False)
class DataSet:
    root: Path
    layout: str
    shots: Sequence[Shot]
    objects: dict[int, ObjectInfo]
    skipped: dict[str, str] = field(default_factory=dict)  # images that cannot be used, with the reason

    def only(self, scenes: Collection[int] | None = None, objects: Collection[int] | None = None) -> "DataSet":
        """The images of these scenes that show these objects as targets."""
        present = {shot.scene for shot in self.shots}
        for kind, asked, known in (("scene", scenes, present), ("object", objects, set(self.objects))):
            if absent := sorted(set(asked or ()) - known):
                raise InputError(f"{self.root}: has no {kind} {absent[0]}; it has {', '.join(map(str, sorted(known)))}")
        shots = [shot for shot in self.shots if not scenes or shot.scene in scenes]
        if objects:
            shots = [replace(s, instances=[i for i in s.instances if i.object in objects]) for s in shots]
            shots = [shot for shot in shots if shot.targets]
        return replace(
            self, shots=shots, objects={k: v for k, v in self.objects.items() if not objects or k in objects}
        )


@dataclass(frozen=True, eq=False)
class Recording:
    """Frames are read in order, as often as is needed.

    Attributes:
        folder: where its `masks/` and `mesh/` are, if it has any.
        frames: gives for each name a function that reads the frame, or raises InputError.
        masks: where it has no folder, those that come within it, by the name of their frame.
        ros: for a bag, its ROS version and the name of the camera's frame.
        note: what was chosen in reading it.
        unrelated: whether its frames are separate views, and not a video.
        depth_scale_assumed: whether its depth is taken for millimetres only because nothing says otherwise.
    """

    path: Path
    folder: Path | None
    names: Sequence[str]
    frames: Callable[[], Iterator[Callable[[], Frame]]]
    masks: dict[str, Array] = field(default_factory=dict)
    ros: tuple[int, str] | None = None
    note: str = ""
    unrelated: bool = False
    depth_scale_assumed: bool = False
