"""The settings of a study, from a TOML file. Paths in it are relative to the file, or start with `{data}`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from novapose.app.options import ModelOptions
from novapose.core.errors import InputError, naming
from novapose.evaluation.align import Method
from novapose.evaluation.perturb import Noise
from novapose.io.text import read_data, setting

MODELS = ("view_model", "text_model", "networks")  # folders, or else names on the hub
_PATHS = ("data", "models", "sizes", "detections")


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One way of getting meshes: a folder of them, a generator, or the solid from each object's view.

    With both a folder and a generator, only the meshes that the folder lacks are generated.
    """

    name: str
    models: str | None = None
    generator: str | None = None
    minutes: Annotated[float, msgspec.Meta(gt=0)] | None = None  # the time budget for one mesh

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
    prompts: dict[str, str] = msgspec.field(default_factory=dict)

    @property
    def options(self) -> ModelOptions:
        return self.only(ModelOptions)

    @property
    def sources(self) -> tuple[Source, ...]:
        """The methods, and the study's own generator as one more."""
        own = [] if self.generator is None else [Source(self.generator, None, self.generator, self.minutes)]
        return (*self.methods, *(source for source in own if source not in self.methods))


def _located(table: Any, folder: Path, data: str) -> Any:
    if isinstance(table, list):
        return [_located(entry, folder, data) for entry in table]
    if not isinstance(table, dict):
        return table
    entries = dict(setting(k, v if k == "prompts" else _located(v, folder, data)) for k, v in table.items())
    paths = {key: text.replace("\\", "/") for key in _PATHS if isinstance(text := entries.get(key), str)}
    paths |= {key: text for key in MODELS if isinstance(text := entries.get(key), str) and (folder / text).is_dir()}
    return entries | {key: str(folder / text.replace("{data}", data)) for key, text in paths.items()}


def read_study(path: Path, overrides: dict[str, Any]) -> Study:
    """`overrides` are settings from the command line."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: a study is a .toml file; see the examples folder")
    table = read_data(path, dict[str, Any])
    overrides = {k: str(Path(v).absolute()) if k == "data" else v for k, v in overrides.items()}
    path = path.absolute()
    data = Path(str((_located(table, path.parent, "") | overrides).get("data"))).absolute()
    entries = _located(table, path.parent, str(data)) | overrides
    with naming(path):
        try:
            study = Study.of(entries)
        except InputError as error:
            raise InputError(f"{error}; the settings are listed in docs/studies.md") from error
        if len({method.label for method in study.sources}) < len(study.sources):
            raise InputError("two methods have the same name and minutes; rename one")
        if study.question == "rq2" and not study.sources:
            raise InputError("rq2 compares methods; add a [[methods]] table for each")
    return study
