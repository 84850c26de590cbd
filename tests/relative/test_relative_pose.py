import json
import pickle

import cv2
import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation
from torch.utils.flop_counter import FlopCounterMode

import novapose as nv
from novapose.core.orbit import orbit_rotation
from novapose.core.transforms import rotation, transform
from novapose.evaluation.relative_scores import PairError, accuracy, pair_errors
from novapose.io.datasets.pairs import paper_queries, read_pairs
from novapose.io.formats.mesh_export import write_mesh
from novapose.io.formats.photos import read_photo
from novapose.neural.loftr import loftr
from novapose.neural.priors.zero123 import Zero123
from novapose.neural.two_side.estimator import pruned
from novapose.neural.two_side.novel_views import ViewSynthesiser, lattice
from novapose.relative import matches
from novapose.relative.options import RelativeOptions
from tests.exact_views import ExactZero123, cutout_of, shot, speckled

EXACT = {"priors": [ExactZero123()], "matcher": "sift", "views": 24, "sets": 1, "batch": 64}


def errors(reference, query, **options):
    pose = nv.relative_pose(*reference[:2], *query[:2], **options)
    return *pair_errors(pose.T_query_ref, reference[2], query[2])[1:3], pose


def test_the_papers_frame_and_lattice():
    np.testing.assert_allclose(
        np.degrees(lattice(64)[[0, 1, -1]]), [[0, 199.503], [0.895, 61.995], [79.858, 176.514]], atol=1e-3
    )
    np.testing.assert_allclose(orbit_rotation(0.0, 0.0), [[0, 1, 0], [0, 0, -1], [-1, 0, 0]], atol=1e-12)
    kept, merged = pruned(lattice(64), np.radians(30))
    assert 35 <= kept.sum() + 1 <= 45 and merged > 0


def test_the_default_with_two_cameras_off_centre_rolled_and_from_below():
    reference, query = shot(-20, 70, aim=(0.1, -0.1, 0), fov=55), shot(-5, 95, distance=4, fov=30, side=200, roll=100)
    turn, shift, pose = errors(reference, query)
    assert turn < 10 and shift < 10 and pose.confidence > 0.5 and pose.method == "lifted"
    assert errors(shot(10, 0), shot(10, 170))[2].confidence < 0.5


def test_a_mesh_relates_opposite_views(tmp_path):
    write_mesh(tmp_path / "toy.glb", speckled())
    turn, shift, pose = errors(shot(20, 30), shot(-30, 200, distance=3.5), mesh=tmp_path / "toy.glb")
    assert turn < 5 and shift < 5 and pose.method == "mesh"


def test_plain_feature_matching_by_sift_and_the_loftr_wrapper():
    assert errors(shot(20, 90, side=448), shot(25, 105, side=448), method="features", matcher="sift")[0] < 12
    assert errors(shot(20, 0), shot(-60, 180), method="features", matcher="sift")[2].confidence < 0.2
    image = cutout_of(shot(20, 90)).rgba()
    found = {f"keypoints{k}": torch.tensor([[239.5, 263.5], [2, 2]]) for k in (0, 1)}
    np.testing.assert_allclose(loftr(lambda inputs: found)(image, image)[0], [[0, 0.1]], atol=1e-6)


def test_elevation_and_roll_come_from_generated_views():
    imaginer = ViewSynthesiser(ExactZero123(), matches.sift, RelativeOptions())
    for elevation in (10, 50):
        assert np.degrees(imaginer.elevation(cutout_of(shot(elevation, 100)).rgba(), 1)[0]) == pytest.approx(
            elevation, abs=7
        )


@pytest.mark.parametrize("method", ["two-side", "light", "id-pose", "e2vg"])
def test_each_diffusion_method_with_an_exact_denoiser(method):
    turn, shift, pose = errors(shot(25, 100), shot(48, 253, distance=3.2), method=method, **EXACT)
    assert turn < 15 and shift < 15 and pose.method == method


def test_cameras_below_the_object():
    options = EXACT | {"priors": [ExactZero123(lowest=-50)], "views": 12}
    assert errors(shot(-35, 100), shot(-25, 230), method="two-side", below=True, **options)[0] < 15


def test_in_plane_rotation_of_the_query():
    assert (
        errors(shot(25, 100), shot(30, 220, roll=22), method="two-side", in_plane=True, elevation=25, **EXACT)[0] < 15
    )


def test_the_router_and_several_devices_and_references():
    near = errors(shot(25, 100), shot(27, 108), method="light", **EXACT)
    assert near[2].method == "e2vg" and near[0] < 15
    one, two = (
        errors(shot(25, 100), shot(40, 280), method="two-side", **EXACT | {"priors": [ExactZero123()] * n})[2]
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one.T_query_ref, two.T_query_ref)
    assert nv.Relator([shot(20, azimuth)[:2] for azimuth in (0, 120, 240)]).estimate(*shot(25, 135)[:2]).reference == 1


def unet_work(folder, **options):
    """Floating-point operations in the UNet for a second query, when the reference's views are already there."""
    prior, query = Zero123(str(folder), torch.device("cpu")), shot(30, 200)[:2]
    relator = nv.Relator(
        [shot(30, 0)[:2]], priors=[prior], matcher="sift", elevation=30, steps=1, batch=256, route=False, **options
    )
    relator.estimate(*query)
    with FlopCounterMode(display=False) as counter:
        relator.estimate(*query)
    return counter.get_total_flops()


def test_the_light_version_does_a_third_of_the_work(zero123_folder):
    assert unet_work(zero123_folder, method="two-side") > 3 * unet_work(zero123_folder, method="light")


def save(path, view, *, alpha=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.dstack([view[0].rgb, view[1] * np.uint8(255)]) if alpha else view[0].rgb).save(path)
    return path


def test_photos_are_turned_as_their_exif_says(tmp_path):
    frame, mask, _ = shot(20, 60)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 6, 50
    Image.fromarray(np.rot90(frame.rgb[:200])).save(tmp_path / "a.JPG", exif=exif, quality=95)
    for stored in (mask[:200], np.rot90(mask[:200])):
        Image.fromarray(stored).save(tmp_path / "a_mask.png")
        photo = read_photo(tmp_path / "a.JPG")
        assert (
            np.array_equal(photo.mask, mask[:200]) and np.abs(photo.frame.rgb - frame.rgb[:200].astype(int)).mean() < 3
        )
    assert photo.camera_from == "EXIF" and photo.frame.K[0, 0] == pytest.approx(
        50 / 43.27 * np.hypot(256, 200), rel=1e-3
    )


def test_the_command_on_a_folder_of_queries(cli, tmp_path):
    reference, queries = shot(20, 90), [shot(25, 105, side=200), shot(20, 70)]
    save(tmp_path / "in" / "1.png", queries[0])
    save(tmp_path / "in" / "2.png", queries[1], alpha=False)
    (tmp_path / "in" / "3.png").write_bytes(b"damaged")
    found = json.loads(
        cli("relpose", save(tmp_path / "ref.png", reference), tmp_path / "in", "--out", out := tmp_path / "out")
    )
    assert (
        max(
            pair_errors(np.array(e["T_query_ref"]), reference[2], q[2])[1] for e, q in zip(found, queries, strict=False)
        )
        < 10
    )
    assert "damaged" in found[2]["reason"] and found[0]["intrinsics"] == ["default", "default"]
    assert (
        cv2.VideoCapture(str(out / "overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 2
        and (out / "1_relpose.jpg").exists()
    )


def test_several_objects_have_a_mask_each(cli, tmp_path):
    for name, azimuths in (("a", (90, 90)), ("b", (110, 60))):
        views = [shot(20, azimuth, fov=25, distance=4) for azimuth in azimuths]
        Image.fromarray(np.hstack([view[0].rgb for view in views])).save(tmp_path / f"{name}.png")
        for side, label in enumerate(("left", "right")):
            Image.fromarray(np.hstack([view[1] & (index == side) for index, view in enumerate(views)])).save(
                tmp_path / f"{name}_mask_{label}.png"
            )
    found = json.loads(cli("relpose", tmp_path / "a.png", tmp_path / "b.png", "--out", tmp_path / "out"))
    assert [entry["object"] for entry in found] == ["left", "right"] and found[0]["T_query_ref"][0][2] * found[1][
        "T_query_ref"
    ][0][2] < 0


def test_accuracy_is_averaged_over_objects():
    truth = transform(orbit_rotation(0.3, 1.0), (0, 0, 2))
    spun = truth @ transform(rotation((0, 0, 0.5))) @ np.linalg.inv(truth)
    np.testing.assert_allclose(pair_errors(spun, truth, truth), [0, np.degrees(0.5), 0, 0], atol=1e-5)
    scores = accuracy(
        [
            PairError(name, "", "", 40, error, 0, 0, 1, 0)
            for name, error in (("a", 3), ("a", 20), ("a", 50), ("a", 30), ("b", 12))
        ]
    )
    assert [scores[f"rotation_acc_{key}"] for key in (5, 15, 30, "30_min", "30_variance")] == [
        0.125,
        0.625,
        0.75,
        0.5,
        0.0625,
    ]
    assert scores["by_gap"]["30-60"] == {"count": 5, "within_30": 3}


def test_gso_and_navi_are_read_and_scored(cli, tmp_path):
    views, gso, navi = (
        [shot(20, azimuth) for azimuth in (80, 95, 110)],
        tmp_path / "gso" / "GSO_toy",
        tmp_path / "navi" / "toy" / "multiview_00",
    )
    notes = []
    for index, view in enumerate(views):
        save(gso / f"{index:03d}.png", view)
        save(navi / "images" / f"{index}.jpg", view, alpha=False)
        save(navi / "masks" / f"{index}.png", view)
        camera = {
            "q": Rotation.from_matrix(view[2][:3, :3]).as_quat(scalar_first=True).tolist(),
            "t": view[2][:3, 3].tolist(),
            "focal_length": view[0].K[0, 0],
        }
        notes.append({"filename": f"{index}.jpg", "image_size": [256, 256], "camera": camera})
    (navi / "annotations.json").write_text(json.dumps(notes))
    (gso / "meta.pkl").write_bytes(pickle.dumps((views[0][0].K, [view[2][:3] for view in views])))
    for options in ([tmp_path / "gso", "--rotated"], [tmp_path / "navi", "--axial", "toy"]):
        scores = cli.json("eval", "relpose", *options)
        assert (scores["count"], scores["rotation_acc_15"]) == (3, 1)
    (gso / "meta.pkl").write_bytes(pickle.dumps(print))
    assert "plain arrays" in cli.refused("eval", "relpose", tmp_path / "gso")
    pairs = [(j, i) for i in range(30) for j in range(30) if i != j]
    np.random.RandomState(0).shuffle(pairs)
    assert paper_queries(30) == list(dict.fromkeys(i for _, i in pairs))[:20]


def test_the_reference_pairs(data):
    assert sum(len(pairs.queries) for pairs in read_pairs(data / "two-view")) == 152
