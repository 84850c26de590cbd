"""The settings of a study, from a TOML file. Paths in it are relative to the file, or start with `{data}`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from novapose.errors import InputError, naming
from novapose.evaluate.align import Method
from novapose.evaluate.perturb import Noise
from novapose.io.text import read_data
from novapose.jobs.options import ModelOptions

_PATHS = ("data", "models", "sizes", "detections")


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One way of getting meshes: a folder of them, or the solid from each object's view."""

    name: str
    models: str | None = None
    minutes: Annotated[float, msgspec.Meta(gt=0)] | None = None  # the time budget that they were made with

    @property
    def label(self) -> str:
        return self.name if self.minutes is None else f"{self.name}, {self.minutes:g} min"


class Fault(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    noise: Noise
    sigma: Annotated[float, msgspec.Meta(ge=0)] = 0.1
    units: str = "mm"  # of a σ that is a length


class Study(ModelOptions, frozen=True, kw_only=True):
    question: Literal["rq1", "rq2", "rq3"]
    data: str
    title: str | None = None
    split: str = "test"
    reference: str | None = None
    scenes: list[int] | None = None
    objects: list[int] | None = None
    detections: str | None = None
    sizes: str | None = None
    models: str | None = None
    align: Method = "multistart"
    repair: bool = True
    methods: tuple[Source, ...] = ()
    faults: tuple[Fault, ...] = ()

    @property
    def options(self) -> ModelOptions:
        return ModelOptions(**{name: getattr(self, name) for name in ModelOptions.__struct_fields__})


def _located(table: Any, folder: Path, data: str) -> Any:
    if isinstance(table, list):
        return [_located(entry, folder, data) for entry in table]
    if not isinstance(table, dict):
        return table
    entries = {key.lower().replace("-", "_"): _located(value, folder, data) for key, value in table.items()}
    paths = {key: text.replace("\\", "/") for key in _PATHS if isinstance(text := entries.get(key), str)}
    return entries | {key: str(folder / text.replace("{data}", data)) for key, text in paths.items()}


def read_study(path: Path, overrides: dict[str, Any]) -> Study:
    """`overrides` are settings from the command line."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: a study is a .toml file; see the examples folder")
    table = read_data(path, dict[str, Any])
    data = Path(str((_located(table, path.parent, "") | overrides).get("data"))).absolute()
    entries = _located(table, path.parent, str(data)) | overrides
    with naming(path):
        try:
            study = msgspec.convert(entries | {"question": str(entries.get("question")).lower()}, Study)
        except msgspec.ValidationError as error:
            raise InputError(f"{error}; the settings are listed in docs/studies.md") from error
        if len({method.label for method in study.methods}) < len(study.methods):
            raise InputError("two methods have the same name and minutes; rename one")
        if study.question == "rq2" and not study.methods:
            raise InputError("rq2 compares methods; add a [[methods]] table for each")
    return study
