import numpy as np
import pytest
import trimesh

from novapose.core.transforms import rotation, transform
from novapose.io.formats.meshes import as_mesh
from novapose.model.prepared import prepare
from novapose.model.symmetry_search import find_symmetry


def symmetries(shape, turn=(0.0, 0.0, 0.0)):
    return find_symmetry(prepare(as_mesh(shape).transformed(transform(rotation(turn), (1, 2, 3)))))


@pytest.mark.parametrize("turn", [(0.0, 0.0, 0.0), (0.3, 0.7, 1.1)], ids=["upright", "oblique"])
@pytest.mark.parametrize(("sides", "count"), [((150, 90, 1), 3), ((300, 10, 5), 3), ((300, 10, 10), 7)])
def test_plates_and_bars_have_all_their_symmetries_and_no_more(sides, count, turn):
    found = symmetries(trimesh.creation.box(sides), turn)
    assert len(found.discrete) == count and len(found.axes) == 0
    in_own_axes = rotation(turn).T @ found.discrete[:, :3, :3] @ rotation(turn)
    np.testing.assert_allclose(in_own_axes, np.rint(in_own_axes), atol=0.01)


def test_a_boss_in_one_corner_leaves_a_plate_no_symmetry():
    boss = trimesh.creation.box((20, 20, 8), transform(t=(50, 25, 5)))
    assert not symmetries(trimesh.creation.box((150, 90, 2)) + boss)
