import json

import numpy as np
import pytest
from PIL import Image

from novapose import InputError
from novapose.core.mesh import Mesh
from novapose.io.files import listing
from novapose.io.formats.cameras import read_camera
from novapose.io.formats.images import read_depth, read_mask, read_rgb
from novapose.io.formats.mesh_export import write_mesh
from novapose.io.formats.meshes import MESH_SUFFIXES, read_mesh
from novapose.io.text import csv_line, number, read_table

K = [[500.5, 0, 320], [0, 501, 240.25], [0, 0, 1]]
FLAT = np.ravel(K).tolist()
MASK = np.pad(np.ones((16, 16), bool), 16)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("K.txt", "500.5 0 320\n0 501 240.25\n0 0 1"),
        ("K.txt", "\ufeffCamera matrix\r\n\r\n500.5, 0, 320\r\n0, 501, 240.25\r\n0, 0, 1\r\n"),
        ("K.txt", "500,5;0;320\n0;501;240,25\n0;0;1\n"),
        ("K.txt", f"K = {K}  # of the left camera"),
        ("bop.json", json.dumps({"0": {"cam_K": FLAT}, "1": {"cam_K": FLAT}})),
        ("bop.JSON", json.dumps({"fx": 500.5, "fy": 501, "cx": 320, "cy": 240.25})),
        ("open3d.json", json.dumps({"intrinsic_matrix": np.transpose(K).ravel().tolist()})),
        ("ros.yaml", f"camera_matrix:\n  rows: 3\n  data: {FLAT}\ndistortion_model: plumb_bob"),
    ],
)
def test_intrinsics_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    assert read_camera(tmp_path / name).K.tolist() == K


def test_masks_as_people_save_them(tmp_path):
    grey = Image.fromarray(MASK * np.uint8(255))
    palette, cut_out = Image.fromarray(MASK.astype(np.uint8)).convert("P"), Image.new("RGB", grey.size, "white")
    palette.putpalette([0, 0, 0, 0, 0, 128])
    cut_out.putalpha(grey)
    blue = Image.fromarray(MASK[..., None] * np.uint8([0, 0, 9]))
    for name, image in {
        "a.png": Image.fromarray(MASK.astype(np.uint8)),
        "b.jpg": grey,
        "c.png": palette,
        "d.png": cut_out,
        "e.TIF": blue,
    }.items():
        image.save(tmp_path / name)
        np.testing.assert_array_equal(read_mask(tmp_path / name), MASK)


def test_depth_as_people_save_it(tmp_path):
    metres = np.where(MASK, np.float32(0.75), np.float32(np.nan))
    Image.fromarray(MASK * np.uint16(750)).save(tmp_path / "a.png")
    Image.fromarray(metres).save(tmp_path / "b.tiff")
    np.save(tmp_path / "c.npy", metres * 1000)
    for name in ("a.png", "b.tiff", "c.npy"):
        np.testing.assert_allclose(np.nan_to_num(read_depth(tmp_path / name)), MASK * 0.75, rtol=1e-6)


def test_pickles_and_huge_pictures_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="plain NumPy"):
        read_depth(tmp_path / "a.npy")
    (tmp_path / "b.ppm").write_bytes(b"P6 20000 2000 255 ")
    with pytest.raises(InputError, match="20000×2000"):
        read_rgb(tmp_path / "b.ppm")


def test_frames_sort_naturally_past_stray_files(tmp_path):
    for name in ("f10.PNG", "f2.png", ".DS_Store", "._f1.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in listing(tmp_path, (".png",))] == ["f2.png", "f10.PNG"]


def test_tables_as_people_save_them_and_text_stays_text(tmp_path):
    (tmp_path / "t.csv").write_text("Classes\n\ninstance;Id\r\napple;1\r\n;\r\n")
    assert [cells for _, cells in read_table(tmp_path / "t.csv", ("ID", "Instance"))] == [["1", "apple"]]
    assert csv_line(["=1+1", 'a,"b"', -1.5]) == '\'=1+1,"a,""b""",-1.5\n'


@pytest.mark.parametrize("suffix", [".glb", ".obj", ".ply"])
def test_textures_survive_writing(tmp_path, suffix):
    texture = np.random.default_rng(0).integers(255, size=(8, 8, 3), dtype=np.uint8)
    mesh = Mesh(
        np.eye(3), [[0, 1, 2]], None, np.array([[0.1, 0.1], [0.9, 0.2], [0.3, 0.8]]), (texture,), np.zeros(1, int)
    )
    write_mesh(tmp_path / f"é x{suffix}", mesh)
    face, weights = mesh.sample(50, np.random.default_rng(0))
    np.testing.assert_allclose(
        read_mesh(tmp_path / f"é x{suffix}").colours_at(face, weights), mesh.colours_at(face, weights), atol=6
    )


def test_textures_are_found_by_windows_paths_but_not_outside_the_folder(tmp_path, caplog):
    folder = tmp_path / "mesh"
    (folder / "maps").mkdir(parents=True)
    for path in (folder / "maps" / "Red.png", tmp_path / "private.png"):
        Image.new("RGB", (2, 2), "red").save(path)
    (folder / "m.obj").write_text("mtllib m.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n")
    for name, count in (("C:\\work\\maps\\red.PNG", 1), ("../private.png", 0), (tmp_path / "private.png", 0)):
        (folder / "m.mtl").write_text(f"newmtl a\nmap_Kd {name}\n")
        assert len(read_mesh(folder / "m.obj").textures) == count


def test_the_sample_meshes_open(data):
    meshes = {
        path.name: read_mesh(path) for path in (data / "mesh-files").rglob("*") if path.suffix.lower() in MESH_SUFFIXES
    }
    assert (
        len(meshes) > 8
        and all(mesh.diameter > 0 for mesh in meshes.values())
        and len(meshes["spider.obj"].textures) > 1
    )


def test_frames_named_by_time_and_masks_of_probabilities(tmp_path):
    for name in ("0.1", "0.05", "10.0", "2.5"):
        np.save(tmp_path / f"{name}.npy", np.where(MASK, 0.98, 0.01))
    assert [path.stem for path in listing(tmp_path, [".npy"])] == ["0.05", "0.1", "2.5", "10.0"]
    assert np.array_equal(read_mask(tmp_path / "0.1.npy"), MASK)


@pytest.mark.parametrize(
    "text", ["Results\n\n1;0,5\n2;0,25\n", "1,0.5\n2,0.25", "a,b\n1,0.5\nA,B\n2,0.25\n"], ids=range(3)
)
def test_tables_with_no_header_or_with_two(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert [number(b) for _, (_, b) in read_table(tmp_path / "t.csv", ["a", "b"])] == [0.5, 0.25]


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_meshes_of_like_names_keep_their_own_textures(tmp_path, suffix):
    names = {"杯子": 10, "瓶子": 100, "a b": 150, "a_b": 250}
    for name, grey in names.items():
        texture = np.full((4, 4, 3), grey, np.uint8)
        write_mesh(
            tmp_path / f"{name}{suffix}", Mesh(np.eye(3), [[0, 1, 2]], None, np.eye(3, 2), (texture,), np.zeros(1, int))
        )
    assert {name: read_mesh(tmp_path / f"{name}{suffix}").textures[0].max() for name in names} == names


TRIANGLE = "0 0 0\n2 0 0\n0 1 0\n"
PLY_FACES = "element face 1\nproperty list uchar int vertex_indices\n"
PLY_HEADER = "ply\nformat {} 1.0\ncomment Maß\nelement vertex 3\n{}" + PLY_FACES + "end_header\n"
XYZ = "".join(f"property float {axis}\n" for axis in "xyz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig"])
def test_mesh_text_as_windows_saves_it(tmp_path, encoding):
    corners = np.loadtxt(TRIANGLE.splitlines())
    facet = "facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 2 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
    texts = {
        "a.obj": "v 0 0 0\nv 2 0 0\nv 0 1 0\nv 9 9 9\n# Maß\nmtllib Tür.mtl\nvt 0 0\nusemtl grün\nf 1/1 2/1 3/1\n",
        "Tür.mtl": "newmtl grün\nmap_Kd grün.png\nnewmtl grön\nKd 1 0 0\n",
        "a.stl": f"solid Tür\n{facet}endsolid Tür\n",
        "a.off": f"OFF\n# Maß\n3 1 0\n{TRIANGLE}3 0 1 2\n",
        "a.ply": PLY_HEADER.format("ascii", XYZ) + f"{TRIANGLE}3 0 1 2\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode(encoding))
    body = corners.astype("<f4").tobytes() + b"\3" + np.arange(3, dtype="<i4").tobytes()
    (tmp_path / "b.ply").write_bytes(PLY_HEADER.format("binary_little_endian", XYZ).encode(encoding) + body)
    Image.new("RGB", (3, 3), (0, 200, 0)).save(tmp_path / "grün.png")
    for name in ("a.stl", "a.off", "a.ply", "b.ply", "a.obj"):
        mesh = read_mesh(tmp_path / name)
        np.testing.assert_array_equal(mesh.vertices[mesh.faces[0]], corners)
    assert mesh.textures[0][0, 0].tolist() == [0, 200, 0]
