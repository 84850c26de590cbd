"""Telling the layouts apart."""

from pathlib import Path

from novapose.core.errors import InputError
from novapose.io.datasets import bop, demo, hots, linemod
from novapose.io.datasets.records import DataSet
from novapose.io.formats.sizes import Sizes


def dataset_layout(root: Path) -> str | None:
    """The name of the layout, if the folder is a data set of several scenes."""
    if bop.splits(root):
        return "BOP"
    if linemod.sequences(root):
        return "LINEMOD"
    return "HOTS" if hots.is_hots(root) else None


def read_dataset(root: Path, split: str = "test", *, sizes: Sizes | None = None, with_images: bool = True) -> DataSet:
    """A data set in any layout. Only BOP has splits. Without `with_images`, annotated frames need no image."""
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    layout = dataset_layout(root)
    if layout == "BOP":
        return bop.read_bop(root, split)
    if split != "test":
        raise InputError(f"{root}: has no split named {split}; only the BOP layout has splits")
    if layout == "LINEMOD":
        return linemod.read_linemod(root, with_images=with_images)
    if layout == "HOTS":
        return hots.read_hots(root, sizes)
    if demo.is_demo(root):
        return demo.with_its_mesh(demo.read_demo(root))
    raise InputError(
        f"{root}: not a known layout; expected BOP (test/000001/scene_camera.json), LINEMOD (data/01/info.yml), "
        "HOTS (HOTS_v1/scene) or a demo folder (rgb/)"
    )
