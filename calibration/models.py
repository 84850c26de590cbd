"""The models that users bring: true, bare, wrongly coloured, mirrored, rough, or built from one view."""

from pathlib import Path

import numpy as np

from calibration.samples import Target
from calibration.spoiling import View, realistic
from novapose import Model
from novapose.core.mesh import Mesh
from novapose.core.transforms import invert, scaling
from novapose.evaluation.perturb import perturbed
from novapose.model.prepared import PreparedModel

Made = tuple[PreparedModel, Target]


def exact(mesh: Mesh, true_mesh: Mesh | None = None) -> Made:
    return Model(mesh).prepared, Target(true_mesh or mesh, np.eye(4))


def bare(mesh: Mesh) -> Mesh:
    return Mesh(mesh.vertices, mesh.faces)


def display_colours(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """Two or three slabs in strong colours, as a CAD program gives its bodies."""
    along = mesh.vertices[:, rng.integers(3)]
    slabs = np.digitize(along, np.quantile(along, np.sort(rng.uniform(0.1, 0.9, 2))))
    return Mesh(mesh.vertices, mesh.faces, rng.integers(20, 235, (3, 3), np.uint8)[slabs])


def inexact(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """As a drawing differs from the part that was made from it."""
    return perturbed(mesh.transformed(scaling(rng.uniform(0.97, 1.03, 3))), "warp", rng.uniform(0.003, 0.012))


def mirrored(mesh: Mesh) -> Mesh:
    return mesh.transformed(scaling((1, -1, 1)))


def built(path: Path, mesh: Mesh, view: View, rough: Path | None, rng: np.random.Generator) -> Made:
    """From a view, or from a rough mesh that is repaired to fit it. It is kept at `path`."""
    if not path.exists():
        view = realistic(view, rng)
        if rough is None:
            model = Model.from_view(view.frame, view.mask)
        else:
            model = Model.from_mesh(rough, frame=view.frame, mask=view.mask, fit="deform")
        model.save(path)
    model = Model.load(path)
    return model.prepared, Target(mesh, invert(model.T_cam_obj) @ view.truth)
